//! Physical and virtual memory.
//!
//! | Addresses from          | Hold                          |
//! | ----------------------- | ----------------------------- |
//! | 0                       | The running program           |
//! | `0xffff_8000_0000_0000` | All physical memory, in order |
//! | `0xffff_ff80_0000_0000` | The heap                      |
//! | `0xffff_ffff_0000_0000` | Device registers              |
//! | `0xffff_ffff_8010_0000` | The kernel                    |

pub mod copy;
mod entry;
pub mod frame;
mod heap;
pub mod kernel_map;
mod large;
pub mod mmio;
pub mod page_table;
pub mod user;

use core::ops::Range;

const DIRECT_MAP: usize = 0xffff_8000_0000_0000;
const HEAP_BASE: usize = 0xffff_ff80_0000_0000;
const DEVICE_BASE: usize = 0xffff_ffff_0000_0000;
const KERNEL_BASE: usize = 0xffff_ffff_8000_0000;

pub fn init(ram: &[Range<usize>], reserved: &[Range<usize>]) {
    frame::init(ram, reserved);
    ram.iter().cloned().for_each(kernel_map::map_direct);
    kernel_map::protect_kernel();
}

#[inline(always)]
pub fn pointer<T>(physical: usize) -> *mut T {
    (DIRECT_MAP + physical) as *mut T
}

/// # Safety
/// The range must be in the direct map, and must not change while the slice is in use.
pub unsafe fn bytes(physical: Range<usize>) -> &'static [u8] {
    // SAFETY: passed on to the caller.
    unsafe { core::slice::from_raw_parts(pointer(physical.start), physical.len()) }
}
