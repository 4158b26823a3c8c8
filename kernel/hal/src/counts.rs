//! Running totals of the events that cost time. Each CPU adds to its own, so they need no atomic addition.

use crate::sync::{AtomicUsize, PerCpu};

const KINDS: usize = 6;

static TOTALS: PerCpu<[AtomicUsize; KINDS]> = crate::per_cpu!([const { AtomicUsize::new(0) }; KINDS]);

pub struct Count(usize);

impl Count {
    /// A variant that reports none keeps none.
    #[inline(always)]
    pub fn add(&self, amount: usize) {
        if cfg!(feature = "counts") {
            let total = &TOTALS.get()[self.0];
            total.store(total.load().wrapping_add(amount));
        }
    }

    /// The sum over all CPUs.
    #[inline]
    pub fn get(&self) -> usize {
        TOTALS.iter().fold(0, |sum, totals| sum.wrapping_add(totals[self.0].load()))
    }
}

pub const SYSTEM_CALLS: Count = Count(0);
pub const INTERRUPTS: Count = Count(1);
/// Writes to a device's doorbell, each of which leaves the guest.
pub const NOTIFICATIONS: Count = Count(2);
pub const PAGE_FAULTS: Count = Count(3);
pub const THREAD_SWITCHES: Count = Count(4);
/// Between a program and the kernel, and from file to file.
pub const BYTES_COPIED: Count = Count(5);
