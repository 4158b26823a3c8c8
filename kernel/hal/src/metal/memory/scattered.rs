//! Blocks of frames that lie anywhere, mapped side by side, as Linux's `vmalloc` makes them. They serve when physical
//! memory is fragmented, and for stacks: the page below each block is left unmapped, as a guard.

use super::bitmap::Bitmap;
use super::entry::{DATA, GLOBAL};
use super::frame::{self, Reserve};
use super::{DEVICE_BASE, SCATTERED_BASE, kernel_map, pointer};
use crate::metal::cpu::instructions::flush_tlb;
use crate::metal::smp;
use crate::sync::{Rank, SpinLock};
use crate::{OutOfMemory, PAGE_BYTES};

struct Window {
    free: Bitmap,
    /// The bitmap's page, until the first block is asked for. Most machines never do, and so never touch it.
    unused_storage: usize,
}

static WINDOW: SpinLock<Window> =
    SpinLock::new(Rank::Heap, Window { free: Bitmap::empty(), unused_storage: 0 });

/// Several times the memory, so that addresses do not run out before frames do.
fn window_pages() -> usize {
    (4 * frame::total_pages()).min((DEVICE_BASE - SCATTERED_BASE) / PAGE_BYTES)
}

pub(super) fn init() {
    let bytes = Bitmap::words_for(window_pages()) * size_of::<usize>();
    WINDOW.lock().unused_storage =
        frame::allocate_run(bytes.div_ceil(PAGE_BYTES)).expect("no memory to boot");
}

/// Returns the top of a stack that is never freed.
#[cfg(any(feature = "smp", feature = "volumes"))]
pub fn allocate_stack() -> Result<usize, OutOfMemory> {
    const PAGES: usize = 16;
    let bottom = allocate(PAGES, Reserve::Half)?.addr();
    // Global pages outlast a switch of page table.
    for address in (bottom..).step_by(PAGE_BYTES).take(PAGES) {
        // SAFETY: the page is ours, and keeps its frame. Its tables exist.
        unsafe { kernel_map::map(address, kernel_map::frame_at(address) | DATA)? };
    }
    Ok(bottom + PAGES * PAGE_BYTES)
}

/// The pages are not global, so that any flush drops them.
#[cold]
pub(super) fn allocate(pages: usize, reserve: Reserve) -> Result<*mut u8, OutOfMemory> {
    let start = SCATTERED_BASE + (take_addresses(pages + 1).ok_or(OutOfMemory)? + 1) * PAGE_BYTES;
    for mapped in 0..pages {
        // SAFETY: the addresses and the frame are ours, and nobody has seen them.
        unsafe {
            let result = frame::allocate(reserve).and_then(|page| {
                kernel_map::map(start + mapped * PAGE_BYTES, page | DATA & !GLOBAL)
                    .inspect_err(|_| frame::free(page))
            });
            if result.is_err() {
                release(start, pages, mapped);
                return Err(OutOfMemory);
            }
        }
    }
    Ok(start as *mut u8)
}

fn take_addresses(pages: usize) -> Option<usize> {
    let mut window = WINDOW.lock();
    let storage = core::mem::take(&mut window.unused_storage);
    if storage != 0 {
        let words = Bitmap::words_for(window_pages());
        // SAFETY: `init` allocated that much, and this happens once.
        window.free = Bitmap::new(unsafe { core::slice::from_raw_parts_mut(pointer(storage), words) });
        window.free.give_run(0..window_pages());
    }
    window.free.take_run(pages)
}

/// # Safety
/// The block must come from [`allocate`] with that count, and have no further use.
pub(super) unsafe fn free(start: usize, pages: usize) {
    // SAFETY: passed on to the caller.
    unsafe { release(start, pages, pages) };
}

/// # Safety
/// As for [`free`], where only the first `mapped` pages have frames.
#[cold]
unsafe fn release(start: usize, pages: usize, mapped: usize) {
    // SAFETY: the frames are freed only once no CPU can reach them.
    unsafe {
        (0..mapped).for_each(|page| kernel_map::unmap(start + page * PAGE_BYTES));
        flush_tlb();
        smp::synchronize();
        (0..mapped).for_each(|page| frame::free(kernel_map::frame_at(start + page * PAGE_BYTES)));
    }
    let first = (start - SCATTERED_BASE) / PAGE_BYTES;
    WINDOW.lock().free.give_run(first - 1..first + pages);
}
