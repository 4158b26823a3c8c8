//! The limits on a filesystem in memory.

use crate::types::{Errno, Result, ensure};
use linux_raw_sys::errno::ENOSPC;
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
}

impl Quota {
    pub fn new(total: u64) -> Self {
        Self { total, free: AtomicU64::new(total) }
    }

    pub fn free(&self) -> u64 {
        self.free.load()
    }

    pub fn take_one(&self) -> Result<()> {
        loop {
            let free = self.free.load();
            if self.free.compare_exchange(free, free.checked_sub(1).ok_or(Errno(ENOSPC))?).is_ok() {
                return Ok(());
            }
        }
    }

    pub fn give_back(&self, count: u64) {
        if count > 0 {
            self.free.fetch_add(count);
        }
    }
}
