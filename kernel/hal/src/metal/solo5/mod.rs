//! Solo5's `hvt` interface, version 2. Its tender gives memory and a few hypercalls, with no device or interrupt.
//!
//! So the timer is only a deadline. The kernel looks at it whenever it returns to the program, and sleeps until it when idle.
//! `formats/solo5.ts` adds the ELF notes that the tender asks for.

use super::memory::kernel_map::physical_run;
use super::platform::start_info::StartInfo;
use super::{memory, time};
use crate::sync::AtomicU64;
use core::arch::asm;

/// Whether this kernel is compiled for Solo5. It then boots nowhere else.
pub const SOLO5: bool = cfg!(feature = "solo5");

#[cfg(feature = "solo5")]
core::arch::global_asm!(include_str!("entry.s"), options(att_syntax));

const FIRST_PORT: u16 = 0x500;
const WALLTIME: u16 = 1;
const PUTS: u16 = 2;
const POLL: u16 = 3;
const HALT: u16 = 8;

static DEADLINE: AtomicU64 = AtomicU64::new(u64::MAX);

/// Reads `hvt_boot_info`, which also has the TSC's rate in kHz.
///
/// # Safety
/// `address` must be the tender's, and what it points to must be intact.
pub unsafe fn start_info(address: usize) -> (StartInfo, Option<u64>) {
    // SAFETY: passed on to the caller.
    unsafe {
        let [memory_bytes, _, tsc_hertz, command_line] = memory::pointer::<[usize; 4]>(address).read();
        (StartInfo::plain(memory_bytes, command_line), Some(tsc_hertz as u64 / 1000))
    }
}

/// Gives the tender a structure of 64-bit words, and returns it as the tender left it.
///
/// # Safety
/// The words must be what that call takes.
unsafe fn hypercall<const WORDS: usize>(number: u16, mut words: [u64; WORDS]) -> [u64; WORDS] {
    let pointer = words.as_mut_ptr();
    // SAFETY: the words are on the stack, which is one run of memory below 4 GiB. The tender writes only to them.
    unsafe {
        let address = physical_run(&*pointer.cast()).0 as u32;
        asm!("out dx, eax /* {} */", in(reg) pointer, in("dx") FIRST_PORT + number, in("eax") address, options(nostack));
    }
    words
}

/// To the tender's standard output.
pub fn write(mut bytes: &[u8]) {
    while let Some(first) = bytes.first() {
        let (address, run) = physical_run(first);
        let len = run.min(bytes.len());
        // SAFETY: the tender only reads that run.
        unsafe { hypercall(PUTS, [address as u64, len as u64]) };
        bytes = &bytes[len..];
    }
}

/// Nanoseconds since 1970.
pub fn wall_time() -> i64 {
    // SAFETY: it takes one word, for the answer.
    unsafe { hypercall(WALLTIME, [0])[0] as i64 }
}

pub fn set_timer(deadline: u64) {
    DEADLINE.store(deadline);
}

/// Whether the timer has run out. It says so once.
#[inline]
pub fn take_timer() -> bool {
    let is_due = time::now() >= DEADLINE.load();
    if is_due {
        DEADLINE.store(u64::MAX);
    }
    is_due
}

/// Returns once the timer has run out, or after a second if it is not set.
pub fn sleep() {
    let nanoseconds = DEADLINE.load().saturating_sub(time::now()).min(time::LONGEST_WAIT_NANOSECONDS);
    // SAFETY: it takes the timeout, and two words for the answer.
    unsafe { hypercall(POLL, [nanoseconds, 0, 0]) };
    DEADLINE.store(u64::MAX);
}

/// The tender exits with `status`.
pub fn halt(status: u8) -> ! {
    loop {
        // SAFETY: it takes a pointer for debuggers, which may be null, and the status.
        unsafe { hypercall(HALT, [0, status.into()]) };
    }
}
