//! The ticket lock: CPUs get it in the order in which they asked.
//!
//! Taking it costs one atomic addition, and releasing it a plain store.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub struct TicketLock {
    next: AtomicU32,
    /// Only the holder writes it.
    serving: AtomicU32,
}

impl TicketLock {
    pub const fn new() -> Self {
        Self { next: AtomicU32::new(0), serving: AtomicU32::new(0) }
    }

    #[inline]
    pub fn lock(&self) {
        let ticket = self.next.fetch_add(1, Relaxed);
        if self.serving.load(Acquire) != ticket {
            self.wait(ticket);
        }
    }

    #[cold]
    #[inline(never)]
    fn wait(&self, ticket: u32) {
        super::spin_until(|| self.serving.load(Acquire) == ticket);
    }

    #[inline]
    pub fn try_lock(&self) -> bool {
        let ticket = self.serving.load(Acquire);
        self.next.compare_exchange(ticket, ticket.wrapping_add(1), Relaxed, Relaxed).is_ok()
    }

    #[inline(always)]
    pub fn unlock(&self) {
        self.serving.store(self.serving.load(Relaxed).wrapping_add(1), Release);
    }
}
