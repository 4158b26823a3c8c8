//! Scheduling policies, as `sched(7)` describes them. Until a program chooses one, they cost a test of one flag.
//!
//! A run queue is sorted by real-time priority, with the ordinary threads last. Those take turns, and their nice values
//! decide how long a turn is: the heaviest thread gets a whole slice, and each other one its share of that.

use super::{SLICE_NANOSECONDS, Waker};
use crate::PROCESSES;
use alloc::collections::VecDeque;
use linux_raw_sys::general::{SCHED_FIFO, SCHED_IDLE, SCHED_RR};
use unikiln_hal::sync::{AtomicBool, AtomicU64, Shared};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The turn of a `SCHED_RR` thread.
pub const ROUND_NANOSECONDS: u64 = 100_000_000;
/// A shorter slice would be spent on switching.
const LEAST_SLICE_NANOSECONDS: u64 = 100_000;
/// As on Linux, a real-time thread that never waits leaves a twentieth of its CPU to the others after this long.
const THROTTLE_NANOSECONDS: u64 = 950_000_000;
/// How many of the waiting threads a slice is weighed against.
const MOST_RIVALS: usize = 16;

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn is_in_use() -> bool {
    PROCESSES && IS_IN_USE.load()
}

pub(super) fn start_using() {
    IS_IN_USE.store(true);
}

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Policy {
    /// `SCHED_*`.
    pub kind: u8,
    /// From 1 to 99 for the real-time kinds, and otherwise 0.
    pub priority: u8,
    pub nice: i8,
    /// 1 for `SCHED_RESET_ON_FORK`.
    pub resets_on_fork: u8,
}

impl Policy {
    /// What a new thread gets from its parent.
    pub fn inherited(self) -> Self {
        match self.kind.into() {
            _ if !PROCESSES || self.resets_on_fork == 0 => self,
            SCHED_FIFO | SCHED_RR => Self::default(),
            _ => Self { nice: self.nice.max(0), resets_on_fork: 0, ..self },
        }
    }

    /// Each step of the nice value is worth a factor of 1.25.
    fn weight(self) -> u64 {
        let steps = if u32::from(self.kind) == SCHED_IDLE { 46 } else { self.nice + 20 };
        (0..steps).fold(1 << 24, |weight, _| weight * 4 / 5)
    }
}

/// A real-time thread's use of its CPU. The times are readings of its own clock.
#[derive(Default)]
pub struct Turn {
    /// Whether it may go on ahead of its equals, after losing the CPU.
    pub(super) goes_on: AtomicBool,
    began_at: AtomicU64,
    last_waited_at: AtomicU64,
}

/// Queues a real-time thread. Returns whether it has just become runnable, and so may outrank the running one.
#[cold]
pub(super) fn insert(queue: &mut VecDeque<Shared<Waker>>, thread: Shared<Waker>) -> bool {
    let (policy, turn, used) = (thread.policy(), &*thread.turn, thread.cpu_nanoseconds());
    let has_waited = thread.is_waiting.load() || used == 0;
    let is_round_over =
        u32::from(policy.kind) == SCHED_RR && used.saturating_sub(turn.began_at.load()) >= ROUND_NANOSECONDS;
    let goes_on = turn.goes_on.swap(true) && !has_waited && !is_round_over;
    if !goes_on {
        turn.began_at.store(used);
    }
    if has_waited {
        turn.last_waited_at.store(used);
    }
    let is_throttled = used.saturating_sub(turn.last_waited_at.load()) >= THROTTLE_NANOSECONDS;
    if is_throttled {
        turn.last_waited_at.store(used - THROTTLE_NANOSECONDS + 19 * SLICE_NANOSECONDS);
    }
    let outranks = |other: &Shared<Waker>| other.policy().priority < policy.priority + u8::from(goes_on);
    queue.insert(queue.iter().position(outranks).unwrap_or(queue.len()), thread);
    if is_throttled
        && let Some(at) = queue.iter().position(|other| other.policy().priority == 0)
        && let Some(ordinary) = queue.remove(at)
    {
        queue.push_front(ordinary);
    }
    has_waited
}

#[cold]
pub(super) fn slice(queue: &VecDeque<Shared<Waker>>, thread: &Waker) -> u64 {
    let own = thread.policy();
    let rivals = queue.iter().take(MOST_RIVALS).map(|rival| rival.policy());
    match rivals.filter(|rival| rival.priority == 0).map(Policy::weight).max() {
        Some(heaviest) if own.priority == 0 => {
            (SLICE_NANOSECONDS * own.weight() / heaviest).clamp(LEAST_SLICE_NANOSECONDS, SLICE_NANOSECONDS)
        }
        _ => SLICE_NANOSECONDS,
    }
}
