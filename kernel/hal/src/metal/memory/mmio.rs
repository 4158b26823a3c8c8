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
            unsafe { kernel_map::map(base + at, (physical - offset + at) | entry::DATA | entry::UNCACHED) }
                .unwrap_or_else(|_| out_of_memory());
        }
        Self { base: base + offset, bytes }
    }

    /// Memory that a hypervisor shares.
    ///
    /// # Safety
    /// The range must lie outside the RAM that the kernel hands out.
    pub unsafe fn memory(physical: usize, bytes: usize) -> Self {
        kernel_map::map_direct(physical..physical + bytes);
        Self { base: pointer::<u8>(physical) as usize, bytes }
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

    /// Where the range starts in the kernel's address space.
    pub fn address(self) -> usize {
        self.base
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

    #[cfg(feature = "network")]
    pub fn atomic(&self, offset: usize) -> &core::sync::atomic::AtomicU64 {
        // SAFETY: as in `read`.
        unsafe { core::sync::atomic::AtomicU64::from_ptr(self.at(offset)) }
    }

    /// For memory that the device has handed over, and not for registers.
    #[cfg(feature = "network")]
    pub fn read_bytes(self, offset: usize, bytes: &mut [u8]) {
        assert!(offset + bytes.len() <= self.bytes);
        // SAFETY: the range is in bounds, and no reference reaches it.
        unsafe {
            bytes.as_mut_ptr().copy_from_nonoverlapping((self.base + offset) as *const u8, bytes.len())
        };
    }

    #[cfg(feature = "network")]
    pub fn write_bytes(self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.bytes);
        // SAFETY: as in `read_bytes`.
        unsafe { bytes.as_ptr().copy_to_nonoverlapping((self.base + offset) as *mut u8, bytes.len()) };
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
