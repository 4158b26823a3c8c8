//! Scheduling: which threads can run, on which CPU, and what wakes the others.
//!
//! This layer knows a thread only as a [`Waker`]. Any code may wake one, under any lock of a rank before `RunQueue`.
//! Waking is only ever a hint to look again, so a needless wake-up is harmless.

pub mod alarms;
pub mod cpu;
#[allow(dead_code, reason = "only some variants have rings")]
pub mod jobs;
pub mod parking;
mod priority;
pub mod run_queue;
mod slot;
mod wait_queue;
mod wake_state;
mod waker;

pub use priority::{Policy, ROUND_NANOSECONDS};
pub use slot::Slot;
use unikiln_hal::sync::{AtomicU32, fence};
pub use wait_queue::{ALWAYS, Events, IN, OUT, Observer, Ticket, WaitQueue, events_if};
pub use waker::{CpuSet, Waker};

/// How long a thread may keep a CPU that another is waiting for.
pub const SLICE_NANOSECONDS: u64 = 3_000_000;
/// The deadline of what is never due.
pub const NEVER: u64 = u64::MAX;

/// A deadline of 0 has always passed, which saves reading the clock for a call that must not wait.
#[inline]
pub fn has_passed(deadline: u64) -> bool {
    deadline == 0 || deadline != NEVER && deadline <= unikiln_hal::time::now()
}
