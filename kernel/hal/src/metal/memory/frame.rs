//! The allocator of physical pages. It deals in physical addresses, and never touches a free page.
//!
//! The last pages are a reserve for the kernel's small allocations, which cannot fail: with them it can still return an
//! error, or end a process. Nothing that a program maps comes from the reserve.

use super::bitmap::Bitmap;
#[cfg(feature = "smp")]
use super::frame_cache;
use super::pointer;
use crate::sync::{CacheLine, Rank, SpinLock};
use crate::{LARGE_PAGE_BYTES, MemoryUse, OutOfMemory, PAGE_BYTES};
use core::ops::Range;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The page where further processors start.
pub const TRAMPOLINE: usize = PAGE_BYTES;
/// That, and the low memory that firmware still uses: its data area, and everything from its extended one up to 1 MiB.
const FIRMWARE: [Range<usize>; 2] = [0..TRAMPOLINE + PAGE_BYTES, 0x9_f000..0x10_0000];
const MAX_RESERVE_PAGES: usize = (4 << 20) / PAGE_BYTES;

/// How far into the reserve an allocation may go.
#[derive(Clone, Copy, PartialEq)]
pub enum Reserve {
    All = 0,
    Half = 1,
    Untouched = 2,
}

/// The free pages that are in no CPU's cache.
pub(super) struct Pool {
    pages: SpinLock<Bitmap>,
    /// Written under the lock, and read without it.
    count: AtomicUsize,
}

pub(super) static POOL: CacheLine<Pool> =
    CacheLine(Pool { pages: SpinLock::new(Rank::Frames, Bitmap::empty()), count: AtomicUsize::new(0) });
static TOTAL_PAGES: AtomicUsize = AtomicUsize::new(0);
static HALF_RESERVE_PAGES: AtomicUsize = AtomicUsize::new(0);
/// The address of the table behind `word`.
static WORDS: AtomicUsize = AtomicUsize::new(0);

impl Reserve {
    /// How many pages the pool could give.
    #[inline(always)]
    pub(super) fn room(self) -> usize {
        POOL.0.count.load(Relaxed).saturating_sub(self as usize * HALF_RESERVE_PAGES.load(Relaxed))
    }

    #[inline]
    pub(super) fn has_room_for(self, pages: usize) -> bool {
        #[cfg(feature = "smp")]
        if self.room() < pages {
            frame_cache::empty();
        }
        self.room() >= pages
    }
}

impl Pool {
    /// Lets `take` remove `count` pages, unless that would go too far into the reserve.
    #[inline(always)]
    pub(super) fn take(
        &self,
        count: usize,
        reserve: Reserve,
        take: impl FnOnce(&mut Bitmap) -> Option<usize>,
    ) -> Result<usize, OutOfMemory> {
        let mut pages = self.pages.lock();
        if reserve.room() < count {
            return Err(OutOfMemory);
        }
        let first = take(&mut pages).ok_or(OutOfMemory)?;
        self.count.store(self.count.load(Relaxed) - count, Relaxed);
        Ok(first * PAGE_BYTES)
    }

    /// Lets `give` add `count` pages.
    #[inline(always)]
    pub(super) fn give(&self, count: usize, give: impl FnOnce(&mut Bitmap)) {
        let mut pages = self.pages.lock();
        give(&mut pages);
        self.count.store(self.count.load(Relaxed) + count, Relaxed);
    }
}

/// # Safety
/// Call it once. `ram` must be memory that is unused but for `reserved`, and its start must be in the direct map.
pub(super) unsafe fn init(ram: &[Range<usize>], reserved: &[Range<usize>]) {
    let pages = ram.iter().map(|range| range.end).max().unwrap_or(0) / PAGE_BYTES;
    let bitmap_words = Bitmap::words_for(pages);
    let bitmap_bytes = bitmap_words * size_of::<usize>();
    let tables_bytes = (bitmap_bytes + pages * size_of::<u32>()).next_multiple_of(PAGE_BYTES);
    let mut tables = 0;
    each_free_range(ram, reserved, &mut |free| {
        if free.len() >= tables_bytes && (tables == 0 || free.start < tables) {
            tables = free.start;
        }
    });
    assert!(tables != 0, "no memory to boot");
    WORDS.store(pointer::<u8>(tables + bitmap_bytes) as usize, Relaxed);
    // SAFETY: the memory is free, and is left out of the pool below.
    *POOL.0.pages.lock() =
        Bitmap::new(unsafe { core::slice::from_raw_parts_mut(pointer(tables), bitmap_words) });
    each_free_range(ram, reserved, &mut |free| {
        let start = if free.start == tables { tables + tables_bytes } else { free.start };
        // SAFETY: passed on to the caller.
        unsafe { free_run(start, (free.end - start) / PAGE_BYTES) };
    });
    set_total(POOL.0.count.load(Relaxed) + tables_bytes / PAGE_BYTES);
}

#[inline(always)]
fn set_total(pages: usize) {
    TOTAL_PAGES.store(pages, Relaxed);
    HALF_RESERVE_PAGES.store((pages / 64).min(MAX_RESERVE_PAGES) / 2, Relaxed);
}

/// Adds memory that was reserved at first.
///
/// # Safety
/// It must start on a page, lie in the `ram` that [`init`] had, and have no further use.
#[cfg(feature = "paging")]
pub(crate) unsafe fn adopt(range: Range<usize>) {
    // SAFETY: passed on to the caller.
    unsafe { free_run(range.start, range.len() / PAGE_BYTES) };
    set_total(total_pages() + range.len() / PAGE_BYTES);
}

/// Gives `found` each run of whole pages that lies in `ram` and is not reserved.
fn each_free_range(ram: &[Range<usize>], reserved: &[Range<usize>], found: &mut dyn FnMut(Range<usize>)) {
    for range in ram {
        let (mut start, end) = (range.start.next_multiple_of(PAGE_BYTES), range.end & !(PAGE_BYTES - 1));
        while start < end {
            let holes = reserved.iter().chain(&FIRMWARE).filter(|hole| hole.end > start && !hole.is_empty());
            let hole = holes.min_by_key(|hole| hole.start).cloned().unwrap_or(end..end);
            let free = start..(hole.start & !(PAGE_BYTES - 1)).min(end);
            if !free.is_empty() {
                found(free);
            }
            start = hole.end.min(end).next_multiple_of(PAGE_BYTES);
        }
    }
}

#[inline(always)]
pub(super) fn total_pages() -> usize {
    TOTAL_PAGES.load(Relaxed)
}

/// The free pages include the reserve.
#[inline]
pub fn memory_use() -> MemoryUse {
    let free_pages = Reserve::All.room();
    #[cfg(feature = "smp")]
    let free_pages = (free_pages + frame_cache::pages()).min(total_pages());
    MemoryUse { total_pages: total_pages(), free_pages }
}

/// Whether memory above the reserve is free. An operation that keeps memory asks this first.
#[inline]
pub fn has_room() -> bool {
    Reserve::Untouched.has_room_for(1)
}

#[inline]
pub fn has_room_for(bytes: usize) -> bool {
    Reserve::Untouched.has_room_for(bytes.div_ceil(PAGE_BYTES))
}

/// A page with any contents.
#[inline]
pub fn allocate(reserve: Reserve) -> Result<usize, OutOfMemory> {
    #[cfg(feature = "smp")]
    if let Some(page) = frame_cache::take() {
        return Ok(page);
    }
    POOL.0.take(1, reserve, Bitmap::take)
}

#[inline]
pub fn allocate_zeroed(reserve: Reserve) -> Result<usize, OutOfMemory> {
    let page = allocate(reserve)?;
    // SAFETY: the page is ours alone.
    unsafe { pointer::<u8>(page).write_bytes(0, PAGE_BYTES) };
    Ok(page)
}

/// Neighbouring pages with any contents, for a device.
pub fn allocate_run(pages: usize) -> Result<usize, OutOfMemory> {
    allocate_run_within(pages, Reserve::All)
}

pub(super) fn allocate_run_within(pages: usize, reserve: Reserve) -> Result<usize, OutOfMemory> {
    POOL.0.take(pages, reserve, |free| free.take_run(pages))
}

/// The run behind a large page, with any contents.
pub(super) fn allocate_large() -> Result<usize, OutOfMemory> {
    const PAGES: usize = LARGE_PAGE_BYTES / PAGE_BYTES;
    POOL.0.take(PAGES, Reserve::Untouched, |free| free.take_aligned(PAGES))
}

/// # Safety
/// The page must be allocated, and nothing may use it afterwards, not even through a stale translation.
#[inline]
pub(super) unsafe fn free(page: usize) {
    #[cfg(feature = "smp")]
    frame_cache::give(page);
    #[cfg(not(feature = "smp"))]
    POOL.0.give(1, |free| free.give(page / PAGE_BYTES));
}

/// # Safety
/// As for [`free`], for each page.
pub(super) unsafe fn free_run(start: usize, pages: usize) {
    POOL.0.give(pages, |free| free.give_run(start / PAGE_BYTES..start / PAGE_BYTES + pages));
}

/// A word for whoever has allocated the page, with any contents at first. A `Frame` keeps its count there.
///
/// # Safety
/// The page must be allocated.
#[inline(always)]
pub(super) unsafe fn word(page: usize) -> &'static AtomicU32 {
    // SAFETY: the table covers all memory.
    unsafe { &*(WORDS.load(Relaxed) as *const AtomicU32).add(page / PAGE_BYTES) }
}
