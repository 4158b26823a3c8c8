//! What a `Mutex` is made of where its holder can park: a ticket lock whose waiters park too.

use super::{AtomicU32, ParkQueue, spin_until};
use crate::{MAX_CPUS, park};

/// A holder that is running on another CPU most often lets go within this many turns.
const SPINS_BEFORE_PARKING: u32 = if MAX_CPUS == 1 { 0 } else { 1024 };

pub struct ParkingLock {
    next: AtomicU32,
    /// Only the holder writes it.
    serving: AtomicU32,
    waiters: ParkQueue,
}

impl ParkingLock {
    pub const fn new() -> Self {
        Self { next: AtomicU32::new(0), serving: AtomicU32::new(0), waiters: ParkQueue::new() }
    }

    #[inline]
    pub fn lock(&self) {
        let ticket = self.next.fetch_add(1);
        if self.serving.load() != ticket {
            self.wait(ticket);
        }
    }

    #[cold]
    #[inline(never)]
    fn wait(&self, ticket: u32) {
        let is_my_turn = || self.serving.load() == ticket;
        let mut spins_left = SPINS_BEFORE_PARKING;
        // While no call is parked, all who are ahead are running.
        spin_until(|| {
            spins_left = spins_left.saturating_sub(1);
            is_my_turn() || spins_left == 0 && park::is_any_parked()
        });
        self.waiters.wait_until(is_my_turn);
    }

    #[inline]
    pub fn try_lock(&self) -> bool {
        let ticket = self.serving.load();
        self.next.compare_exchange(ticket, ticket.wrapping_add(1)).is_ok()
    }

    #[inline]
    pub fn unlock(&self) {
        self.serving.store(self.serving.load().wrapping_add(1));
        self.waiters.wake_all();
    }
}
