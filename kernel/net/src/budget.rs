//! How much memory the stack may keep: no more than its budget, which shards share, and none that the machine lacks.
//!
//! Asking the other shards and the machine is too slow for every packet. So while there is plenty, a shard is granted
//! a little more than it asked for, and up to that level it asks nobody. What the others see of it is never less
//! than what it has claimed or been granted.

use alloc::sync::Arc;
use core::{
    cell::Cell,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

/// How far a grant goes beyond the claim that led to it.
const STEP: usize = 64 << 10;

/// The value is how many sixteenths of the budget the claim may fill. So bulk transfers cannot shut out new
/// connections, and neither can keep an existing connection from moving one buffer at a time.
#[derive(Clone, Copy)]
pub enum Claim {
    /// Another buffer for a queue that has one already.
    Bulk = 12,
    Socket = 14,
    FirstSend = 15,
    FirstReceive = 16,
}

pub struct Budget {
    sixteenth: usize,
    granted: Cell<usize>,
    /// This shard's part of `total`.
    reported: Cell<usize>,
    /// Of all shards. `None` if there is one.
    total: Option<Arc<AtomicUsize>>,
    machine_has_room: fn(usize) -> bool,
}

impl Budget {
    pub fn new(bytes: usize, total: Option<Arc<AtomicUsize>>, machine_has_room: fn(usize) -> bool) -> Self {
        Self { sixteenth: bytes / 16, granted: Cell::new(0), reported: Cell::new(0), total, machine_has_room }
    }

    pub fn eighth(&self) -> usize {
        2 * self.sixteenth
    }

    /// Whether the machine could spare an eighth of the budget.
    pub fn is_machine_roomy(&self) -> bool {
        (self.machine_has_room)(self.eighth())
    }

    /// Whether a shard that keeps `used` bytes may keep `more`.
    #[inline(always)]
    pub fn allows(&self, claim: Claim, used: usize, more: usize) -> bool {
        used + more <= self.granted.get() || self.ask(claim, used, more)
    }

    #[cold]
    #[inline(never)]
    fn ask(&self, claim: Claim, used: usize, more: usize) -> bool {
        let others = self.total.as_ref().map_or(0, |total| total.load(Relaxed) - self.reported.get());
        let fits = |claim: Claim, more: usize| {
            others + used + more <= self.sixteenth * claim as usize && (self.machine_has_room)(more)
        };
        if fits(Claim::Bulk, more + STEP) {
            self.granted.set(used + more + STEP);
        } else if !fits(claim, more) {
            return false;
        }
        self.report(self.granted.get().max(used + more));
        true
    }

    /// Whether use has fallen so far that [`Self::give_back`] is due.
    #[inline(always)]
    pub fn is_ample(&self, used: usize) -> bool {
        self.reported.get() > used + 4 * STEP
    }

    /// Keeps enough that a few requests, and the check for room that each window needs, ask nobody.
    pub fn give_back(&mut self, used: usize) {
        self.granted.set(self.granted.get().min(used + 2 * STEP));
        self.report(self.granted.get().max(used));
    }

    fn report(&self, bytes: usize) {
        let change = bytes.wrapping_sub(self.reported.replace(bytes));
        if let Some(total) = &self.total {
            total.fetch_add(change, Relaxed);
        }
    }
}
