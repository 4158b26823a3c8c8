//! Device registers, and memory that a device shares with the kernel.

use super::{DEVICE_BASE, entry, frame, kernel_map, pointer};
use crate::PAGE_BYTES;
use crate::metal::out_of_memory;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static NEXT_ADDRESS: AtomicUsize = AtomicUsize::new(DEVICE_BASE);

/// A range that is mapped for ever, with checked volatile access to integers.
#[derive(Clone, Copy)]
pub struct Mmio {
    base: usize,
    bytes: usize,
}

impl Mmio {
    pub const EMPTY: Self = Self { base: 0, bytes: 0 };

    /// # Safety
    /// The range must be a device's registers, and the owner must let the device reach only memory that is the device's.
    pub unsafe fn registers(physical: usize, bytes: usize) -> Self {
        let offset = physical % PAGE_BYTES;
        let mapped = (offset + bytes).next_multiple_of(PAGE_BYTES);
        let base = NEXT_ADDRESS.fetch_add(mapped, Relaxed);
        for at in (0..mapped).step_by(PAGE_BYTES) {
            // SAFETY: each address of the window is handed out once.
            unsafe {
                kernel_map::map(base + at, (physical - offset + at) | kernel_map::DATA | entry::UNCACHED)
            }
            .unwrap_or_else(|_| out_of_memory());
        }
        Self { base: base + offset, bytes }
    }

    /// Zeroed, physically contiguous memory that is never freed, and its physical address.
    pub fn shared(bytes: usize) -> (Self, usize) {
        let physical = frame::allocate_run(bytes.div_ceil(PAGE_BYTES)).unwrap_or_else(|_| out_of_memory());
        // SAFETY: the run is ours alone.
        unsafe { pointer::<u8>(physical).write_bytes(0, bytes) };
        (Self { base: pointer::<u8>(physical) as usize, bytes }, physical)
    }

    /// As `shared`, for buffers: the bytes are whatever they were, and untouched pages cost the host nothing.
    #[cfg(feature = "router")]
    pub fn unzeroed(bytes: usize) -> (&'static mut [u8], usize) {
        let physical = frame::allocate_run(bytes.div_ceil(PAGE_BYTES)).unwrap_or_else(|_| out_of_memory());
        // SAFETY: the run is mapped, ours alone and never freed, and RAM always holds some bytes.
        (unsafe { core::slice::from_raw_parts_mut(pointer(physical), bytes) }, physical)
    }

    #[inline(always)]
    pub fn read<T: Copy + Into<u64>>(self, offset: usize) -> T {
        // SAFETY: `at` checks bounds and alignment, and every bit pattern is an integer.
        unsafe { self.at::<T>(offset).read_volatile() }
    }

    #[inline(always)]
    pub fn write<T: Copy + Into<u64>>(self, offset: usize, value: T) {
        // SAFETY: as in `read`.
        unsafe { self.at::<T>(offset).write_volatile(value) }
    }

    /// For the 64-bit registers that take only 32-bit writes.
    pub fn write_halves(self, offset: usize, value: usize) {
        self.write(offset, value as u32);
        self.write(offset + 4, (value >> 32) as u32);
    }

    #[inline(always)]
    fn at<T>(self, offset: usize) -> *mut T {
        let address = (self.base + offset) as *mut T;
        assert!(offset + size_of::<T>() <= self.bytes && address.is_aligned());
        address
    }
}
