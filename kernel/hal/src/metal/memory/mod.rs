//! Physical and virtual memory.
//!
//! | Addresses from          | Hold                                                |
//! | ----------------------- | --------------------------------------------------- |
//! | 0                       | The running program                                 |
//! | `0xffff_8000_0000_0000` | All physical memory, in order: most of the heap too |
//! | `0xffff_ff80_0000_0000` | Stacks, and allocations made of scattered frames    |
//! | `0xffff_ffff_0000_0000` | Device registers                                    |
//! | `0xffff_ffff_8010_0000` | The kernel                                          |

mod bitmap;
pub mod copy;
pub mod counted;
mod entry;
pub mod frame;
#[cfg(feature = "smp")]
mod frame_cache;
pub mod heap;
pub mod kernel_map;
mod large;
pub mod mmio;
pub mod page_table;
pub mod root;
pub mod run;
pub mod scattered;
mod slab;
#[cfg(feature = "smp")]
mod slab_cache;
mod update;
pub mod user;

use core::ops::Range;

const DIRECT_MAP: usize = 0xffff_8000_0000_0000;
const SCATTERED_BASE: usize = 0xffff_ff80_0000_0000;
const DEVICE_BASE: usize = 0xffff_ffff_0000_0000;
const KERNEL_BASE: usize = 0xffff_ffff_8000_0000;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

pub fn init(ram: &[Range<usize>], reserved: &[Range<usize>]) {
    // SAFETY: this is the boot loader's map, and the boot tables map the low memory that comes first in it.
    unsafe { frame::init(ram, reserved) };
    ram.iter().cloned().for_each(kernel_map::map_direct);
    kernel_map::protect_kernel();
    scattered::init();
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
