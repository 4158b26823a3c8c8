//! The heap: one run of virtual addresses, which takes frames as it grows and returns them as it shrinks.
//! The program is all that the machine is for, so a heap that cannot grow ends it as out of memory.

use super::{DEVICE_BASE, HEAP_BASE, frame, kernel_map};
use crate::PAGE_BYTES;
use crate::metal::{lock::Lock, out_of_memory};
use core::alloc::{GlobalAlloc, Layout};
use core::ptr::NonNull;
use talc::base::{Talc, binning::Binning};
use talc::{DefaultBinning, source::Source};

/// Free space at the top that is kept, so that a steady load maps and unmaps nothing.
const SLACK_BYTES: usize = 1 << 20;

#[derive(Debug)]
struct Frames {
    end: usize,
}

// SAFETY: neither method uses the heap, and both offer only pages that are mapped for it alone.
unsafe impl Source for Frames {
    const TRACK_HEAP_END: bool = true;

    fn acquire<B: Binning>(talc: &mut Talc<Self, B>, layout: Layout) -> Result<(), ()> {
        let start = talc.source.end;
        let bytes = (layout.size() + layout.align() + 2 * PAGE_BYTES).next_multiple_of(PAGE_BYTES);
        if bytes > DEVICE_BASE - start {
            return Err(());
        }
        // SAFETY: the pages lie just past the heap's end, which is page-aligned.
        unsafe {
            for page in (start..start + bytes).step_by(PAGE_BYTES) {
                kernel_map::map(page, frame::allocate().map_err(drop)? | kernel_map::DATA).map_err(drop)?;
            }
            talc.source.end += bytes;
            if start == HEAP_BASE {
                talc.claim(start as *mut u8, bytes).ok_or(())?;
            } else {
                talc.extend(NonNull::new_unchecked(start as *mut u8), (start + bytes) as *mut u8);
            }
        }
        Ok(())
    }

    unsafe fn resize(&mut self, unused: *mut u8, end: *mut u8, _: bool) -> *mut u8 {
        // Other processors may hold translations of the heap, so with several it never shrinks.
        if crate::MAX_CPUS == 1 && end as usize - unused as usize > 2 * SLACK_BYTES {
            while self.end > unused as usize + SLACK_BYTES {
                self.end -= PAGE_BYTES;
                // SAFETY: no allocation lies above `unused`, and the new end tells talc that the page is gone.
                unsafe { frame::free(kernel_map::unmap(self.end)) };
            }
        }
        self.end as *mut u8
    }
}

struct Heap(Lock<Talc<Frames, DefaultBinning>>);

#[global_allocator]
static HEAP: Heap = Heap(Lock::new(Talc::new(Frames { end: HEAP_BASE })));

// SAFETY: talc keeps the contract, and the lock gives it one caller at a time.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller passes no empty layout.
        self.0.with(|talc| unsafe { talc.allocate(layout) }).unwrap_or_else(|| out_of_memory()).as_ptr()
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a block from `alloc`, with its layout.
        self.0.with(|talc| unsafe { talc.deallocate(block, layout) });
    }
}
