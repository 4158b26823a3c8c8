//! The heap. Small blocks come from slabs, and larger ones are whole pages: neighbours in the direct map if there is
//! such a run, and otherwise scattered ones. Whatever is freed goes back to the frame allocator.
//!
//! An allocator cannot tell whether its caller can handle failure, so the size decides how much of the reserve a block
//! may take: all of it up to a page, half of it up to `MEDIUM_BYTES`, and none beyond.

use super::frame::{self, Reserve};
#[cfg(not(feature = "smp"))]
use super::slab as small;
#[cfg(feature = "smp")]
use super::slab_cache as small;
use super::{DIRECT_MAP, SCATTERED_BASE, pointer, scattered, slab};
use crate::sync::{AtomicBool, PerCpu};
use crate::{OutOfMemory, PAGE_BYTES};
use core::alloc::{GlobalAlloc, Layout};

const MEDIUM_BYTES: usize = 64 << 10;

static HAS_REFUSED: PerCpu<AtomicBool> = crate::per_cpu!(AtomicBool::new(false));

/// Whether this CPU's last request for pages failed. If so, a panic most likely comes from an infallible allocation.
pub fn has_just_refused() -> bool {
    HAS_REFUSED.get().load()
}

pub struct Heap;

// SAFETY: each block is part of a slab or of pages that nothing else has, and `slab::class` sees to its alignment.
unsafe impl GlobalAlloc for Heap {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match slab::class(layout) {
            Some(class) => small::take(class),
            None if layout.align() <= PAGE_BYTES => allocate_pages(layout.size().div_ceil(PAGE_BYTES)),
            None => core::ptr::null_mut(),
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller passes a block from `alloc`, with its layout.
        unsafe {
            match slab::class(layout) {
                Some(class) => small::give(class, block),
                None => free_pages(block, layout.size().div_ceil(PAGE_BYTES)),
            }
        }
    }
}

/// Returns null if there are none.
#[inline(never)]
pub(super) fn allocate_pages(pages: usize) -> *mut u8 {
    let block = if pages == 1 { frame::allocate(Reserve::All).map(pointer) } else { allocate_several(pages) };
    HAS_REFUSED.get().store(block.is_err());
    block.unwrap_or_default()
}

fn allocate_several(pages: usize) -> Result<*mut u8, OutOfMemory> {
    let reserve = if pages <= MEDIUM_BYTES / PAGE_BYTES { Reserve::Half } else { Reserve::Untouched };
    if !reserve.has_room_for(pages) {
        return Err(OutOfMemory);
    }
    frame::allocate_run_within(pages, reserve).map(pointer).or_else(|_| scattered::allocate(pages, reserve))
}

/// # Safety
/// The block must come from [`allocate_pages`] with that count, and have no further use.
#[inline(never)]
pub(super) unsafe fn free_pages(block: *mut u8, pages: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        match block.addr() {
            address if pages == 1 => frame::free(address - DIRECT_MAP),
            address if address < SCATTERED_BASE => frame::free_run(address - DIRECT_MAP, pages),
            address => scattered::free(address, pages),
        }
    }
}
