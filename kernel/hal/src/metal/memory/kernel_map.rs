//! The upper half of every address space. No page in it is both writable and executable.

use super::entry::{self, DATA, LARGE, NO_EXECUTE, PRESENT, WRITABLE};
use super::frame::{self, Reserve};
use super::{DIRECT_MAP, KERNEL_BASE, SCATTERED_BASE};
use crate::metal::cpu::instructions::load_root;
use crate::sync::{Rank, SpinLock};
use crate::{OutOfMemory, PAGE_BYTES};
use core::ops::Range;

/// The root entries that the upper half hangs from. They never change after boot.
pub(super) const ROOT_ENTRIES: [usize; 2] = [256, 511];

/// Held while tables are added. They are never removed.
static GROWTH: SpinLock<()> = SpinLock::new(Rank::KernelMap, ());

// Defined by `link.ld` and `boot.s`.
unsafe extern "C" {
    static boot_root: u8;
    static text_start: u8;
    static text_end: u8;
    static data_start: u8;
    static stack_guard: u8;
    static kernel_end: u8;
}

fn physical(symbol: *const u8) -> usize {
    symbol as usize - KERNEL_BASE
}

pub(super) fn root() -> usize {
    physical(&raw const boot_root)
}

pub fn kernel_range() -> Range<usize> {
    physical(&raw const text_start)..physical(&raw const kernel_end)
}

/// Extends the direct map, which the boot code makes for the first GiB.
pub fn map_direct(range: Range<usize>) {
    let step = entry::span(1);
    for address in (range.start.max(entry::span(2)) / step * step..range.end).step_by(step) {
        // SAFETY: the direct map holds large pages only, and each gets the one value that it can have.
        unsafe { set(DIRECT_MAP + address, 1, address | DATA | LARGE) }.expect("no memory to boot");
    }
}

/// Replaces the boot code's mapping of the kernel with one by sections, and drops the identity map.
pub(super) fn protect_kernel() {
    let new_table = || frame::allocate_zeroed(Reserve::All).expect("no memory to boot");
    let (directory, mut table) = (new_table(), 0);
    // SAFETY: the kernel keeps its addresses, and nothing uses the identity map any more.
    unsafe {
        for page in kernel_range().step_by(PAGE_BYTES) {
            if table == 0 || page.is_multiple_of(entry::span(1)) {
                table = new_table();
                entry::slot(directory, page, 1).set(table | PRESENT | WRITABLE);
            }
            entry::slot(table, page, 0).set(match page {
                _ if page < physical(&raw const text_end) => page | DATA & !(WRITABLE | NO_EXECUTE),
                _ if page < physical(&raw const data_start) => page | DATA & !WRITABLE,
                _ if page == physical(&raw const stack_guard) => 0,
                _ => page | DATA,
            });
        }
        let high = entry::slot(root(), KERNEL_BASE, 3).get() & entry::ADDRESS;
        entry::slot(high, KERNEL_BASE, 2).set(directory | PRESENT | WRITABLE);
        let direct = entry::slot(root(), DIRECT_MAP, 3);
        direct.set(direct.get() | NO_EXECUTE);
        entry::slot(root(), 0, 3).set(0);
        load_root(root());
    }
}

/// # Safety
/// `address` must be an unused page of the scattered or the device window, which the caller owns.
pub(super) unsafe fn map(address: usize, value: usize) -> Result<(), OutOfMemory> {
    // SAFETY: those regions hold no large pages.
    unsafe { set(address, 0, value) }
}

/// # Safety
/// The entry must be the caller's to set, with no large page above it.
unsafe fn set(address: usize, level: usize, value: usize) -> Result<(), OutOfMemory> {
    let _growth = GROWTH.lock();
    // SAFETY: the lock keeps others from making tables.
    unsafe { entry::make(root(), address, level)?.set(value) };
    Ok(())
}

/// Makes the page absent. Its entry still names the frame, until it is mapped again.
///
/// # Safety
/// `address` must be a page that [`map`] mapped, and that nothing uses any more.
pub(super) unsafe fn unmap(address: usize) {
    // SAFETY: the page is mapped, so its tables exist.
    let slot = unsafe { entry::find(root(), address).unwrap_unchecked() };
    slot.set(slot.get() & entry::ADDRESS);
}

/// The frame that was last mapped at `address`.
///
/// # Safety
/// The address must lie above the direct map, where all pages are small, in a page that has been mapped.
pub(super) unsafe fn frame_at(address: usize) -> usize {
    // SAFETY: the page's tables exist.
    unsafe { entry::find(root(), address).unwrap_unchecked().get() & entry::ADDRESS }
}

/// Where a device finds a byte that the kernel can read, and how many bytes lie side by side from there.
#[inline(always)]
pub fn physical_run(byte: &u8) -> (usize, usize) {
    let address = core::ptr::from_ref(byte) as usize;
    if address < SCATTERED_BASE {
        return (address - DIRECT_MAP, usize::MAX);
    }
    core::hint::cold_path();
    // SAFETY: the byte is mapped.
    (unsafe { frame_at(address) } + address % PAGE_BYTES, PAGE_BYTES - address % PAGE_BYTES)
}

/// Maps the first GiB at its physical addresses in the kernel's own table, for as long as `action` runs.
#[cfg(feature = "smp")]
pub fn with_identity_map(action: impl FnOnce()) {
    // SAFETY: the kernel's own table has nothing else in its lower half, and no program runs in it.
    let (low, direct) = unsafe { (entry::slot(root(), 0, 3), entry::slot(root(), DIRECT_MAP, 3)) };
    low.set(direct.get() & !NO_EXECUTE);
    action();
    low.set(0);
}
