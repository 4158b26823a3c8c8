//! The vDSO, through which programs read the clocks without a system call.

use super::{SCALE, epoch_offset};
use crate::{Frame, OutOfMemory};
use core::sync::atomic::Ordering::Relaxed;

core::arch::global_asm!(include_str!("vdso.s"));

unsafe extern "C" {
    static vdso_start: u8;
    static vdso_clock: u8;
    static vdso_end: u8;
}

/// A page that holds the shared object, with this machine's clock filled in.
pub fn vdso() -> Result<Frame, OutOfMemory> {
    let start = &raw const vdso_start;
    let offset = |symbol: *const u8| symbol as usize - start as usize;
    let page = Frame::zeroed()?;
    // SAFETY: the two symbols bound the object, which is read-only.
    page.write(0, unsafe { core::slice::from_raw_parts(start, offset(&raw const vdso_end)) });
    let clock = [SCALE.load(Relaxed).to_le_bytes(), epoch_offset().to_le_bytes()];
    page.write(offset(&raw const vdso_clock), clock.as_flattened());
    Ok(page)
}
