//! Physical pages. Freed ones are reused first, so the host backs no more memory than the guest has needed at once.

use super::pointer;
use crate::metal::lock::Lock;
use crate::metal::platform::start_info::MAX_RAM_RANGES;
use crate::{LARGE_PAGE_BYTES, MemoryUse, OutOfMemory, PAGE_BYTES};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The page where further processors start.
pub const TRAMPOLINE: usize = PAGE_BYTES;
/// That, and the low memory that firmware still uses: its data area, and everything from its extended one up to 1 MiB.
const FIRMWARE: [Range<usize>; 2] = [0..TRAMPOLINE + PAGE_BYTES, 0x9_f000..0x10_0000];
/// Set in a page's count while its bytes are lent.
const LENT: u32 = 1 << 31;
const MAX_RANGES: usize = MAX_RAM_RANGES + 8;
const PAGES_IN_LARGE: usize = LARGE_PAGE_BYTES / PAGE_BYTES;

struct Allocator {
    /// Memory that has never been handed out.
    fresh: [Range<usize>; MAX_RANGES],
    /// The first freed page, which holds the address of the next. Zero ends the list.
    freed: usize,
    /// The same for large pages. They are broken up when small ones run out, and small ones never join again.
    freed_large: usize,
    usage: MemoryUse,
}

static ALLOCATOR: Lock<Allocator> = Lock::new(Allocator {
    fresh: [const { 0..0 }; MAX_RANGES],
    freed: 0,
    freed_large: 0,
    usage: MemoryUse { total_pages: 0, free_pages: 0 },
});
/// Physical address of the table of reference counts: one `u32` a page, valid while the page is a `Frame`.
static COUNTS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn init(ram: &[Range<usize>], reserved: &[Range<usize>]) {
    ALLOCATOR.with(|allocator| {
        let mut count = 0;
        for range in ram {
            let (mut start, end) = (range.start.next_multiple_of(PAGE_BYTES), range.end & !(PAGE_BYTES - 1));
            while start < end && count < MAX_RANGES {
                let holes =
                    reserved.iter().chain(&FIRMWARE).filter(|hole| hole.end > start && !hole.is_empty());
                let hole = holes.min_by_key(|hole| hole.start).cloned().unwrap_or(end..end);
                let free = start..(hole.start & !(PAGE_BYTES - 1)).min(end);
                if !free.is_empty() {
                    allocator.usage.total_pages += free.len() / PAGE_BYTES;
                    allocator.fresh[count] = free;
                    count += 1;
                }
                start = hole.end.min(end).next_multiple_of(PAGE_BYTES);
            }
        }
        allocator.usage.free_pages = allocator.usage.total_pages;
    });
    let pages = ram.iter().map(|range| range.end).max().unwrap_or(0) / PAGE_BYTES;
    COUNTS.store(
        allocate_run((pages * size_of::<u32>()).div_ceil(PAGE_BYTES)).expect("no memory to boot"),
        Relaxed,
    );
}

#[inline]
pub fn memory_use() -> MemoryUse {
    ALLOCATOR.with(|allocator| allocator.usage)
}

/// Neighbouring pages with any contents.
pub fn allocate_run(pages: usize) -> Result<usize, OutOfMemory> {
    ALLOCATOR.with(|allocator| {
        let range =
            allocator.fresh.iter_mut().find(|range| range.len() >= pages * PAGE_BYTES).ok_or(OutOfMemory)?;
        range.start += pages * PAGE_BYTES;
        allocator.usage.free_pages -= pages;
        Ok(range.start - pages * PAGE_BYTES)
    })
}

#[inline]
pub fn allocate() -> Result<usize, OutOfMemory> {
    let reused = ALLOCATOR.with(|allocator| {
        let page = allocator.freed;
        if page != 0 {
            // SAFETY: a freed page belongs to the allocator, and starts with the link.
            allocator.freed = unsafe { *pointer(page) };
            allocator.usage.free_pages -= 1;
        }
        page
    });
    if reused == 0 { allocate_more() } else { Ok(reused) }
}

fn allocate_more() -> Result<usize, OutOfMemory> {
    let Some(large) = reuse_large() else { return allocate_run(1) };
    // SAFETY: the large page is ours.
    unsafe { free_run(large + PAGE_BYTES..large + LARGE_PAGE_BYTES) };
    Ok(large)
}

fn reuse_large() -> Option<usize> {
    ALLOCATOR.with(|allocator| {
        let page = Some(allocator.freed_large).filter(|&page| page != 0)?;
        // SAFETY: as in `allocate`.
        allocator.freed_large = unsafe { *pointer(page) };
        allocator.usage.free_pages -= PAGES_IN_LARGE;
        Some(page)
    })
}

/// An aligned run with any contents. It is cut from fresh memory only while few small pages wait to be reused.
pub(super) fn allocate_large() -> Option<usize> {
    reuse_large().or_else(|| {
        let skipped = ALLOCATOR.with(|allocator| {
            let fresh_pages = allocator.fresh.iter().map(Range::len).sum::<usize>() / PAGE_BYTES;
            let may_grow = allocator.usage.free_pages - fresh_pages < 4 * PAGES_IN_LARGE;
            let range = allocator.fresh.iter_mut().find(|it| may_grow && it.len() >= 2 * LARGE_PAGE_BYTES)?;
            let skipped = range.start..range.start.next_multiple_of(LARGE_PAGE_BYTES);
            range.start = skipped.end + LARGE_PAGE_BYTES;
            allocator.usage.free_pages -= skipped.len() / PAGE_BYTES + PAGES_IN_LARGE;
            Some(skipped)
        })?;
        // SAFETY: those pages have just been taken.
        unsafe { free_run(skipped.clone()) };
        Some(skipped.end)
    })
}

/// # Safety
/// The page must come from [`allocate_large`], and nothing may use it afterwards.
pub(super) unsafe fn free_large(page: usize) {
    ALLOCATOR.with(|allocator| {
        // SAFETY: as in `free`.
        unsafe { *pointer(page) = allocator.freed_large };
        allocator.freed_large = page;
        allocator.usage.free_pages += PAGES_IN_LARGE;
    });
}

/// # Safety
/// As for [`free`], for each page.
unsafe fn free_run(mut pages: Range<usize>) {
    while !pages.is_empty() {
        pages.end -= PAGE_BYTES;
        // SAFETY: passed on to the caller.
        unsafe { free(pages.end) };
    }
}

#[inline]
pub fn allocate_zeroed() -> Result<usize, OutOfMemory> {
    let page = allocate()?;
    // SAFETY: the page is ours alone.
    unsafe { pointer::<u8>(page).write_bytes(0, PAGE_BYTES) };
    Ok(page)
}

/// # Safety
/// The page must come from [`allocate`], and nothing may use it afterwards.
#[inline]
pub(super) unsafe fn free(page: usize) {
    ALLOCATOR.with(|allocator| {
        // SAFETY: the page now belongs to the allocator.
        unsafe { *pointer(page) = allocator.freed };
        allocator.freed = page;
        allocator.usage.free_pages += 1;
    });
}

/// The table covers all memory, and only kernel code touches it.
#[inline]
pub(super) fn count(page: usize) -> *mut u32 {
    pointer::<u32>(COUNTS.load(Relaxed)).wrapping_add(page / PAGE_BYTES)
}

/// A counted reference to a page, which programs and files may share.
pub struct Frame(usize);

impl Frame {
    #[inline]
    pub fn zeroed() -> Result<Self, OutOfMemory> {
        let frame = Self(allocate_zeroed()?);
        // SAFETY: see `count`.
        unsafe { *frame.count() = 1 };
        Ok(frame)
    }

    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        let frame = Self(allocate()?);
        // SAFETY: see `count`.
        unsafe { *frame.count() = 1 };
        self.with(|bytes| frame.write(0, bytes));
        Ok(frame)
    }

    /// Lends the bytes. Lending a page that is already lent is a bug, and panics.
    pub fn with<R>(&self, action: impl FnOnce(&mut [u8; PAGE_BYTES]) -> R) -> R {
        // SAFETY: see `count`. The flag keeps a second reference from being made. A program's mapping of the
        // page is opaque to the compiler, and the kernel only copies such bytes, so any values will do.
        unsafe {
            assert!(*self.count() & LENT == 0);
            *self.count() |= LENT;
            let result = action(&mut *pointer(self.0));
            *self.count() &= !LENT;
            result
        }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.with(|page| page[offset..][..bytes.len()].copy_from_slice(bytes));
    }

    /// How many references to the page exist, mappings included.
    pub fn references(&self) -> u32 {
        // SAFETY: see `count`.
        unsafe { *self.count() & !LENT }
    }

    fn count(&self) -> *mut u32 {
        count(self.0)
    }

    pub(super) fn into_raw(self) -> usize {
        core::mem::ManuallyDrop::new(self).0
    }

    /// # Safety
    /// `page` must come from `into_raw`, and the result may be dropped only once for it.
    pub(super) unsafe fn from_raw(page: usize) -> Self {
        Self(page)
    }
}

impl Clone for Frame {
    fn clone(&self) -> Self {
        assert!(self.references() < LENT - 1);
        // SAFETY: see `count`.
        unsafe { *self.count() += 1 };
        Self(self.0)
    }
}

impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: see `count`. With the last reference goes the last use.
        unsafe {
            *self.count() -= 1;
            if self.references() == 0 {
                free(self.0);
            }
        }
    }
}
