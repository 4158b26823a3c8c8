//! Four-level page tables: the entry format, and the walk that kernel and program tables share.
//!
//! Other CPUs may be walking a table while it changes, so each entry changes in one store, after what it points to.

use super::frame::{self, Reserve};
use super::{large, pointer};
use crate::{OutOfMemory, USER_END};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, Release};

pub const PRESENT: usize = 1;
pub const WRITABLE: usize = 1 << 1;
pub const USER: usize = 1 << 2;
pub const UNCACHED: usize = 3 << 3;
/// Accessed and dirty are set from the start, so the processor never writes to an entry.
pub const TOUCHED: usize = 3 << 5;
pub const LARGE: usize = 1 << 7;
pub const GLOBAL: usize = 1 << 8;
/// Set, among the bits that the processor ignores, where a program's page is not part of the image.
pub const COUNTED: usize = 1 << 9;
pub const NO_EXECUTE: usize = 1 << 63;
pub const ADDRESS: usize = 0x000f_ffff_ffff_f000;
/// The flags of the kernel's data.
pub const DATA: usize = PRESENT | WRITABLE | GLOBAL | TOUCHED | NO_EXECUTE;
pub const ENTRIES: usize = 512;
/// Level 0 maps pages, and level 3 is the root.
pub const ROOT_LEVEL: usize = 3;

/// The place of one entry. Zero is an unused one.
#[repr(transparent)]
pub struct Slot(AtomicUsize);

impl Slot {
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: usize) {
        self.0.store(value, Release);
    }
}

/// How many bytes an entry at `level` covers.
#[inline(always)]
pub const fn span(level: usize) -> usize {
    1 << (12 + 9 * level)
}

#[inline(always)]
pub const fn index(address: usize, level: usize) -> usize {
    (address >> (12 + 9 * level)) % ENTRIES
}

/// # Safety
/// `table` must be a page table for as long as the result is used, and whoever sets an entry answers for its meaning.
#[inline(always)]
pub unsafe fn slots<'a>(table: usize) -> &'a [Slot; ENTRIES] {
    // SAFETY: passed on to the caller.
    unsafe { &*pointer(table) }
}

/// # Safety
/// As for [`slots`].
#[inline(always)]
pub unsafe fn slot<'a>(table: usize, address: usize, level: usize) -> &'a Slot {
    // SAFETY: passed on to the caller.
    unsafe { &slots(table)[index(address, level)] }
}

/// The word of a table's own page holds the count behind `PageTable::tally`.
///
/// # Safety
/// `table` must be a page table.
#[inline(always)]
pub unsafe fn reset_tally(table: usize) {
    // SAFETY: passed on to the caller.
    unsafe { frame::word(table).store(0, Relaxed) };
}

/// The entry that maps the page at `address`, small or large, if the tables above it exist.
///
/// # Safety
/// As for [`slots`], and `root` must be a root table.
#[inline]
pub unsafe fn find<'a>(root: usize, address: usize) -> Option<&'a Slot> {
    // Written out, since a compiler that optimises for size would keep a loop, and every fault comes here.
    let used = |slot: &Slot| Some(slot.get()).filter(|&value| value != 0);
    // SAFETY: each used entry above level 0 names a table, unless it is a large page, which only level 1 has.
    unsafe {
        let upper = used(slot(root, address, 3))?;
        let middle = slot(used(slot(upper & ADDRESS, address, 2))? & ADDRESS, address, 1);
        let value = used(middle)?;
        Some(if value & LARGE != 0 { middle } else { slot(value & ADDRESS, address, 0) })
    }
}

/// The entry for `address` at `level`, making the tables above it as needed. A large page on the way is split.
///
/// # Safety
/// As for [`find`]. Nobody else may be changing the tables, and any such large page must be a program's.
pub unsafe fn make<'a>(root: usize, address: usize, level: usize) -> Result<&'a Slot, OutOfMemory> {
    let mut table = root;
    for above in (level + 1..ROOT_LEVEL + 1).rev() {
        // SAFETY: `table` is a page table.
        let entry = unsafe { slot(table, address, above) };
        if entry.get() == 0 {
            let (user, reserve) =
                if address < USER_END { (USER, Reserve::Untouched) } else { (0, Reserve::All) };
            let below = frame::allocate_zeroed(reserve)?;
            // SAFETY: the page is new.
            unsafe { reset_tally(below) };
            entry.set(below | PRESENT | WRITABLE | TOUCHED | user);
        } else if entry.get() & LARGE != 0 {
            // SAFETY: passed on to the caller.
            unsafe { large::split(entry) };
        }
        table = entry.get() & ADDRESS;
    }
    // SAFETY: as above.
    Ok(unsafe { slot(table, address, level) })
}
