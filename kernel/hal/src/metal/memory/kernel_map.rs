//! The upper half of every address space. No page in it is both writable and executable.

use super::entry::{self, GLOBAL, LARGE, NO_EXECUTE, PRESENT, TOUCHED, WRITABLE};
use super::{DIRECT_MAP, KERNEL_BASE, frame, pointer};
use crate::metal::cpu::instructions::invalidate_page;
use crate::{OutOfMemory, PAGE_BYTES};
use core::arch::asm;
use core::ops::Range;

pub(super) const DATA: usize = PRESENT | WRITABLE | GLOBAL | TOUCHED | NO_EXECUTE;
/// The root entries that the upper half hangs from. They never change after boot.
pub(super) const ROOT_ENTRIES: [usize; 2] = [256, 511];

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
        unsafe {
            *entry::make(root(), DIRECT_MAP + address, 1).expect("no memory to boot") = address | DATA | LARGE
        };
    }
}

/// Replaces the boot code's mapping of the kernel with one by sections, and drops the identity map.
pub(super) fn protect_kernel() {
    let [directory, table] = [(); 2].map(|()| frame::allocate_zeroed().expect("no memory to boot"));
    // SAFETY: the kernel keeps its addresses, and nothing uses the identity map any more.
    // `link.ld` checks that one table covers the kernel.
    unsafe {
        for page in kernel_range().step_by(PAGE_BYTES) {
            *entry::slot(table, page, 0) = match page {
                _ if page < physical(&raw const text_end) => page | DATA & !(WRITABLE | NO_EXECUTE),
                _ if page < physical(&raw const data_start) => page | DATA & !WRITABLE,
                _ if page == physical(&raw const stack_guard) => 0,
                _ => page | DATA,
            };
        }
        *pointer(directory) = table | PRESENT | WRITABLE;
        let high = *entry::slot(root(), KERNEL_BASE, 3) & entry::ADDRESS;
        *entry::slot(high, KERNEL_BASE, 2) = directory | PRESENT | WRITABLE;
        *entry::slot(root(), DIRECT_MAP, 3) |= NO_EXECUTE;
        *entry::slot(root(), 0, 3) = 0;
        load_root(root());
    }
}

/// # Safety
/// `root` must be a root table with the kernel's upper half, and must live for as long as it is loaded.
pub(super) unsafe fn load_root(root: usize) {
    // SAFETY: passed on to the caller.
    unsafe { asm!("mov cr3, {}", in(reg) root, options(nostack)) };
}

/// # Safety
/// `address` must be an unused page of the heap or of the device window, which the caller owns.
pub(super) unsafe fn map(address: usize, value: usize) -> Result<(), OutOfMemory> {
    // SAFETY: those regions hold no large pages.
    unsafe { *entry::make(root(), address, 0)? = value };
    Ok(())
}

/// Returns the frame that was mapped.
///
/// # Safety
/// `address` must be a page that [`map`] mapped, and that nothing uses any more.
pub(super) unsafe fn unmap(address: usize) -> usize {
    // SAFETY: the page is mapped, so its tables exist.
    let value = unsafe { entry::find(root(), address).unwrap_unchecked().replace(0) };
    invalidate_page(address);
    value & entry::ADDRESS
}

/// Where a device finds a byte that the kernel can read, and how many bytes lie side by side from there.
#[inline]
pub fn physical_run(byte: &u8) -> (usize, usize) {
    let address = core::ptr::from_ref(byte) as usize;
    if address < super::HEAP_BASE {
        return (address - DIRECT_MAP, usize::MAX);
    }
    // SAFETY: the byte is mapped, and above the direct map all pages are small.
    let value = unsafe { *entry::find(root(), address).unwrap_unchecked() };
    ((value & entry::ADDRESS) + address % PAGE_BYTES, PAGE_BYTES - address % PAGE_BYTES)
}

/// Maps the first GiB at its physical addresses in the kernel's own table, for as long as `action` runs.
#[cfg(feature = "smp")]
pub fn with_identity_map(action: impl FnOnce()) {
    let low = entry::slot(root(), 0, 3);
    // SAFETY: the kernel's own table has nothing else in its lower half, and no program runs in it.
    unsafe { *low = *entry::slot(root(), DIRECT_MAP, 3) & !NO_EXECUTE };
    action();
    // SAFETY: as above.
    unsafe { *low = 0 };
}
