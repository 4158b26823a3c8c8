//! The limits on a filesystem in memory.

use crate::types::{Result, ensure};
use linux_raw_sys::errno::ENOSPC;
#[cfg(feature = "smp")]
use unikiln_hal::sync::PerCpu;
use unikiln_hal::sync::{AtomicU64, AtomicUsize};
use unikiln_hal::{PAGE_BYTES, has_room_for, memory_use};

/// Files leave this much memory free above the kernel's reserve, so that a program lives to see its `ENOSPC`.
static HEADROOM_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn set_headroom() {
    HEADROOM_BYTES.store(memory_use().total_pages * PAGE_BYTES / 64);
}

#[inline]
pub fn headroom_bytes() -> usize {
    HEADROOM_BYTES.load()
}

/// Comes before an operation that keeps memory.
pub fn ensure_room() -> Result<()> {
    ensure(has_room_for(headroom_bytes()), ENOSPC)
}

/// A count of pages or of inodes that never exceeds its total.
pub struct Quota {
    pub total: u64,
    free: AtomicU64,
    /// What each CPU has taken from `free`, and not yet used.
    #[cfg(feature = "smp")]
    spare: PerCpu<AtomicU64>,
}

/// Takes up to `most` from a count, and gives how much it got.
fn take(count: &AtomicU64, most: u64) -> u64 {
    loop {
        let old = count.load();
        if count.compare_exchange(old, old.saturating_sub(most)).is_ok() {
            return old.min(most);
        }
    }
}

#[cfg(not(feature = "smp"))]
impl Quota {
    pub fn new(total: u64) -> Self {
        Self { total, free: AtomicU64::new(total) }
    }

    pub fn free(&self) -> u64 {
        self.free.load()
    }

    pub fn take_one(&self) -> Result<()> {
        ensure(take(&self.free, 1) > 0, ENOSPC)
    }

    pub fn give_back(&self, count: u64) {
        self.free.fetch_add(count);
    }
}

#[cfg(feature = "smp")]
impl Quota {
    /// How much a CPU takes at once.
    const BATCH: u64 = 32;

    pub fn new(total: u64) -> Self {
        Self { total, free: AtomicU64::new(total), spare: PerCpu::from_fn(|_| AtomicU64::new(0)) }
    }

    /// It is exact while no other CPU takes or gives back.
    pub fn free(&self) -> u64 {
        self.spare.iter().fold(self.free.load(), |sum, spare| sum + spare.load()).min(self.total)
    }

    pub fn take_one(&self) -> Result<()> {
        if take(self.spare.get(), 1) > 0 {
            return Ok(());
        }
        // Near the end of the quota no batch is on its way between two counts, where another CPU would miss it.
        match take(&self.free, if self.free.load() > 4 * Self::BATCH { Self::BATCH } else { 1 }) {
            0 => ensure(self.spare.iter().any(|spare| take(spare, 1) > 0), ENOSPC),
            taken => {
                self.spare.get().fetch_add(taken - 1);
                Ok(())
            }
        }
    }

    pub fn give_back(&self, count: u64) {
        if count > 0 {
            let own = self.spare.get();
            if own.load() + count > 2 * Self::BATCH { &self.free } else { own }.fetch_add(count);
        }
    }
}
