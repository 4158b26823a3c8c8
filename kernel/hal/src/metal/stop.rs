//! Every way in which the machine stops. None of them allocates.

use super::{console, platform::power};
use core::fmt::Arguments;
use core::panic::PanicInfo;
use unikiln_abi::record::Kind;

const SIGKILL: u8 = 9;

/// Sends the exit record and powers off.
pub fn exit(code: u8, signal: u8) -> ! {
    console::send(Kind::Exit, &[code, signal]);
    console::drain();
    power::off()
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

/// Sends no exit record, which is how the host knows a crash.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    // That is how an allocation that cannot fail ends when there is no memory for it.
    let is_from_alloc = || info.location().is_some_and(|at| at.file().ends_with("alloc.rs"));
    if super::memory::heap::has_just_refused() && (!cfg!(feature = "network") || is_from_alloc()) {
        out_of_memory();
    }
    // Never looking at `info` lets the compiler drop every message and location: a tenth of the minimal variant.
    if cfg!(feature = "network") {
        let (file, line) = info.location().map_or(("", 0), |at| (at.file(), at.line()));
        console::log(format_args!("Kernel panic at {file}:{line}: {}", info.message()));
    } else {
        console::send(Kind::Log, b"Kernel panic. An image with the network kernel would say where.");
    }
    console::drain();
    power::off()
}
