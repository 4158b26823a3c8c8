//! Pages that lie side by side, to be filled once and then kept for good, as the image's own are.

use super::frame::{self, Reserve};
use super::pointer;
use crate::{OutOfMemory, PAGE_BYTES};

pub struct Run {
    start: usize,
    count: usize,
}

impl Run {
    /// With any contents. `count` is at least 1.
    pub fn new(count: usize) -> Result<Self, OutOfMemory> {
        let start = match count {
            0 => Err(OutOfMemory),
            1 => frame::allocate(Reserve::Untouched),
            _ => frame::allocate_run_within(count, Reserve::Untouched),
        }?;
        Ok(Self { start, count })
    }

    pub fn pages(&mut self) -> &mut [[u8; PAGE_BYTES]] {
        // SAFETY: the pages are mapped and ours alone, and RAM always holds some bytes.
        unsafe { core::slice::from_raw_parts_mut(pointer(self.start), self.count) }
    }

    /// The pages can be mapped as `Backing::Image`.
    pub fn keep(self) -> &'static [[u8; PAGE_BYTES]] {
        let run = core::mem::ManuallyDrop::new(self);
        // SAFETY: they are never freed or written again.
        unsafe { core::slice::from_raw_parts(pointer(run.start), run.count) }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // SAFETY: the pages are ours, and nothing borrows them.
        unsafe { frame::free_run(self.start, self.count) };
    }
}
