//! Every way in which the machine stops. None of them allocates.

use super::solo5::{self, SOLO5};
use super::{console, platform::power};
use core::fmt::Arguments;
use core::panic::PanicInfo;
use unikiln_abi::record::Kind;

const SIGKILL: u8 = 9;

/// Sends the exit record and powers off.
pub fn exit(code: u8, signal: u8) -> ! {
    console::send(Kind::Exit, &[code, signal]);
    power_off(if signal == 0 { code } else { 128 + signal })
}

/// Only Solo5 can pass on the status, which is as a shell gives it.
#[inline(always)]
fn power_off(status: u8) -> ! {
    console::drain();
    if SOLO5 { solo5::halt(status) } else { power::off() }
}

pub fn out_of_memory() -> ! {
    console::send(Kind::Report, br#"{"event":"out_of_memory"}"#);
    console::log(format_args!("The program was killed: the guest is out of memory."));
    exit(0, SIGKILL)
}

/// `reason` must need no escaping in JSON.
pub fn start_failed(reason: Arguments) -> ! {
    console::report(format_args!(r#"{{"event":"start_failed","reason":"{reason}"}}"#));
    console::log(reason);
    exit(127, 0)
}

/// Never looking at a panic's `info` lets the compiler drop every message and location, which the two small variants
/// for programs cannot afford. A quick build, which checks the order of locks, always has them.
const HAS_PANIC_MESSAGES: bool =
    cfg!(any(lock_order, feature = "smp", feature = "volumes", feature = "router"));

/// Sends no exit record, which is how the host knows a crash.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    // That is how an allocation that cannot fail ends when there is no memory for it.
    let is_from_alloc = || info.location().is_some_and(|at| at.file().ends_with("alloc.rs"));
    if super::memory::heap::has_just_refused() && (!HAS_PANIC_MESSAGES || is_from_alloc()) {
        out_of_memory();
    }
    if HAS_PANIC_MESSAGES {
        let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
        console::log(format_args!("Kernel panic at {file}:{line}: {}", info.message()));
    } else if !cfg!(feature = "network") {
        console::send(Kind::Log, b"Kernel panic. With --cpus 2 the kernel would say where.");
    } else {
        console::send(
            Kind::Log,
            b"Kernel panic. With --cpus 2 the kernel would name the line. It was called from:",
        );
        log_callers();
    }
    power_off(u8::MAX)
}

/// The words on the stack that are addresses of code, innermost first. There are no frame pointers, so some are stale.
fn log_callers() {
    const MOST: usize = 12;
    unsafe extern "C" {
        static text_start: u8;
        static text_end: u8;
        static stack_end: u8;
    }
    let text = (&raw const text_start).addr()..(&raw const text_end).addr();
    let mut logged = 0;
    let mut at: usize;
    // SAFETY: it reads a register.
    unsafe { core::arch::asm!("mov {}, rsp", out(reg) at, options(nomem, nostack)) };
    // These variants have the boot stack, and an emergency stack that other statics follow.
    let end = (at + 2048).min((&raw const stack_end).addr());
    while at < end && logged < MOST {
        let word: usize;
        // SAFETY: the word is on this stack.
        unsafe { core::arch::asm!("mov {}, [{}]", out(reg) word, in(reg) at, options(readonly, nostack)) };
        if text.contains(&word) {
            console::log(format_args!("{word:#x}"));
            logged += 1;
        }
        at += size_of::<usize>();
    }
}
