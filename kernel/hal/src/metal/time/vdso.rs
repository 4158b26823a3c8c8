//! The vDSO, through which programs read the clocks without a system call. All processes share its one page.

use crate::metal::out_of_memory;
use crate::sync::Once;
use crate::wall_clock::SLEW_SHIFT;
use crate::{Frame, OutOfMemory};
use core::sync::atomic::{Ordering, compiler_fence};

core::arch::global_asm!(include_str!("vdso.s"), slew_shift = const SLEW_SHIFT, clock_at = const CLOCK_AT);

unsafe extern "C" {
    static vdso_start: u8;
    static vdso_end: u8;
}

/// Where the page holds the published words of the wall clock, and then the TSC's scale. No code shares their cache line.
const CLOCK_AT: usize = 2048;
const SCALE_INDEX: usize = 5;

static PAGE: Once<Frame> = Once::new();

pub(super) fn init(scale: u64) {
    let (start, end) = (&raw const vdso_start, &raw const vdso_end);
    let page = PAGE.set(Frame::zeroed().unwrap_or_else(|_| out_of_memory()));
    // SAFETY: the two symbols bound the object, which is read-only.
    page.write(0, unsafe { core::slice::from_raw_parts(start, end as usize - start as usize) });
    publish(SCALE_INDEX, scale);
}

/// Programs see the words change in the order of these calls.
pub(super) fn publish(index: usize, word: u64) {
    PAGE.write(CLOCK_AT + 8 * index, &word.to_le_bytes());
    compiler_fence(Ordering::Release);
}

/// The page that holds the shared object. Map it as a private page, so that a program's write copies it.
pub fn vdso() -> Result<Frame, OutOfMemory> {
    Ok(Frame::clone(&PAGE))
}
