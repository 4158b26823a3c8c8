//! Four-level page tables: the entry format, and the walk that kernel and program tables share.

use super::{frame, large, pointer};
use crate::OutOfMemory;

pub const PRESENT: usize = 1;
pub const WRITABLE: usize = 1 << 1;
pub const USER: usize = 1 << 2;
pub const UNCACHED: usize = 3 << 3;
/// Accessed and dirty are set from the start, which saves the processor from writing them.
pub const TOUCHED: usize = 3 << 5;
pub const LARGE: usize = 1 << 7;
pub const GLOBAL: usize = 1 << 8;
pub const NO_EXECUTE: usize = 1 << 63;
pub const ADDRESS: usize = 0x000f_ffff_ffff_f000;
pub const ENTRIES: usize = 512;
/// Level 0 maps pages, and level 3 is the root.
pub const ROOT_LEVEL: usize = 3;

pub const fn span(level: usize) -> usize {
    1 << (12 + 9 * level)
}

#[inline(always)]
pub fn slot(table: usize, address: usize, level: usize) -> *mut usize {
    pointer::<usize>(table).wrapping_add(address / span(level) % ENTRIES)
}

/// The entry that maps the page at `address`, small or large, if the tables above it exist.
///
/// # Safety
/// `root` must be a root table.
#[inline]
pub unsafe fn find(root: usize, address: usize) -> Option<*mut usize> {
    let mut table = root;
    for level in [3, 2, 1] {
        let above = slot(table, address, level);
        // SAFETY: `table` is a page table.
        match unsafe { *above } {
            0 => return None,
            value if value & LARGE != 0 => return Some(above),
            value => table = value & ADDRESS,
        }
    }
    Some(slot(table, address, 0))
}

/// The entry for `address` at `level`, making the tables above it as needed. A large page on the way is split.
///
/// # Safety
/// `root` must be a root table, and any such page a program's.
pub unsafe fn make(root: usize, address: usize, level: usize) -> Result<*mut usize, OutOfMemory> {
    let user = if address < super::DIRECT_MAP { USER } else { 0 };
    let mut table = root;
    for above in (level + 1..ROOT_LEVEL + 1).rev() {
        // SAFETY: `table` is a page table.
        let entry = unsafe { &mut *slot(table, address, above) };
        if *entry == 0 {
            *entry = frame::allocate_zeroed()? | PRESENT | WRITABLE | TOUCHED | user;
        } else if *entry & LARGE != 0 {
            // SAFETY: passed on to the caller.
            unsafe { large::split(entry) };
        }
        table = *entry & ADDRESS;
    }
    Ok(slot(table, address, level))
}
