//! Running totals of the events that cost time. Only kernel code touches them, so they need no atomic addition.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub struct Count(AtomicUsize);

impl Count {
    /// The minimal variant reports none, and so keeps none.
    #[inline(always)]
    pub fn add(&self, amount: usize) {
        if cfg!(feature = "network") {
            self.0.store(self.get().wrapping_add(amount), Relaxed);
        }
    }

    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

pub static SYSTEM_CALLS: Count = Count(AtomicUsize::new(0));
pub static INTERRUPTS: Count = Count(AtomicUsize::new(0));
/// Writes to a device's doorbell, each of which leaves the guest.
pub static NOTIFICATIONS: Count = Count(AtomicUsize::new(0));
pub static PAGE_FAULTS: Count = Count(AtomicUsize::new(0));
pub static THREAD_SWITCHES: Count = Count(AtomicUsize::new(0));
/// Between a program and the kernel, and from file to file.
pub static BYTES_COPIED: Count = Count(AtomicUsize::new(0));
