//! A program's large pages. One is always writable, not executable and its table's alone: before it can be anything
//! else it is split into frames. That must not fail, so each keeps a spare page for their table.

use super::counted::Frame;
use super::entry::{self, ADDRESS, ENTRIES, LARGE, PRESENT, Slot, TOUCHED, USER, WRITABLE};
use super::frame::{self, Reserve};
use super::pointer;
use crate::{LARGE_PAGE_BYTES, PAGE_BYTES};
use core::sync::atomic::Ordering::Relaxed;

/// The address of a new one, full of zeros.
pub fn zeroed() -> Option<usize> {
    let page = frame::allocate_large().ok()?;
    // SAFETY: both are ours alone. Until it is split, the word of its first page holds the spare's number.
    unsafe {
        let Ok(spare) = frame::allocate(Reserve::Untouched) else {
            frame::free_run(page, ENTRIES);
            return None;
        };
        pointer::<u8>(page).write_bytes(0, LARGE_PAGE_BYTES);
        frame::word(page).store((spare / PAGE_BYTES) as u32, Relaxed);
        Some(page)
    }
}

/// # Safety
/// `page` must come from [`zeroed`], and be whole.
unsafe fn spare(page: usize) -> usize {
    // SAFETY: see `zeroed`.
    unsafe { frame::word(page).load(Relaxed) as usize * PAGE_BYTES }
}

/// Replaces the entry with a table of frames that maps the same. So a cached translation stays right, and
/// invalidating any page in it drops it.
///
/// # Safety
/// `slot` must map a page from [`zeroed`].
#[cold]
pub unsafe fn split(slot: &Slot) {
    let (page, flags) = (slot.get() & ADDRESS, slot.get() & !(ADDRESS | LARGE));
    // SAFETY: the spare page is ours, and each new entry takes the one reference to its frame.
    unsafe {
        let table = spare(page);
        for (index, small) in entry::slots(table).iter().enumerate() {
            small.set(Frame::first(page + index * PAGE_BYTES).into_raw() | flags);
        }
        entry::reset_tally(table);
        slot.set(table | PRESENT | WRITABLE | TOUCHED | USER);
    }
}

/// # Safety
/// `page` must come from [`zeroed`], be whole, and have no further use.
pub unsafe fn free(page: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        frame::free(spare(page));
        frame::free_run(page, ENTRIES);
    }
}
