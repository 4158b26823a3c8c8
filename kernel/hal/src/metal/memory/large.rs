//! A program's large pages. One is always present, writable, not executable and its table's alone: before it can
//! be anything else it is split into frames. That must not fail, so each keeps a spare page for their table.

use super::entry::{self, ADDRESS, ENTRIES, LARGE, PRESENT, TOUCHED, USER, WRITABLE};
use super::{frame, pointer};
use crate::{LARGE_PAGE_BYTES, PAGE_BYTES};

/// The address of a new one, full of zeros.
pub fn zeroed() -> Option<usize> {
    let page = frame::allocate_large()?;
    // SAFETY: both are ours alone. Until it is split, the count of its first page is free to hold the spare's number.
    unsafe {
        let Ok(spare) = frame::allocate() else {
            frame::free_large(page);
            return None;
        };
        pointer::<u8>(page).write_bytes(0, LARGE_PAGE_BYTES);
        *frame::count(page) = (spare / PAGE_BYTES) as u32;
        Some(page)
    }
}

/// # Safety
/// `page` must come from [`zeroed`], and be whole.
unsafe fn spare(page: usize) -> usize {
    // SAFETY: see `zeroed`.
    unsafe { *frame::count(page) as usize * PAGE_BYTES }
}

/// Replaces the entry with a table of frames that maps the same. So a cached translation stays right, and
/// invalidating any page in it drops it.
///
/// # Safety
/// `slot` must map a page from [`zeroed`].
#[cold]
pub unsafe fn split(slot: &mut usize) {
    // SAFETY: the spare page is ours, and each new entry takes the one reference to its frame.
    unsafe {
        let table = spare(*slot & ADDRESS);
        for index in 0..ENTRIES {
            let small = (*slot & !LARGE) + index * PAGE_BYTES;
            *frame::count(small & ADDRESS) = 1;
            *entry::slot(table, index * PAGE_BYTES, 0) = small;
        }
        // Other processors may be walking the table.
        core::sync::atomic::fence(core::sync::atomic::Ordering::Release);
        *slot = table | PRESENT | WRITABLE | TOUCHED | USER;
    }
}

/// # Safety
/// `page` must come from [`zeroed`], be whole, and have no further use.
pub unsafe fn free(page: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        frame::free(spare(page));
        frame::free_large(page);
    }
}
