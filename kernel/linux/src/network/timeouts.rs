//! `SO_RCVTIMEO` and `SO_SNDTIMEO`, for any kind of socket. The stack never blocks, so it knows nothing of them.

use crate::Errno;
use crate::file::Timeout;
use crate::sched::{Events, NEVER, OUT};
use unikiln_hal::sync::AtomicU64;

/// Nanoseconds, for a wait for input and for a wait for room.
pub struct Timeouts([AtomicU64; 2]);

impl Default for Timeouts {
    fn default() -> Self {
        Self([NEVER; 2].map(AtomicU64::new))
    }
}

impl Clone for Timeouts {
    fn clone(&self) -> Self {
        Self(self.0.each_ref().map(|timeout| AtomicU64::new(timeout.load())))
    }
}

impl Timeouts {
    /// `events` is `IN` or `OUT`.
    pub fn get(&self, events: Events) -> Option<Timeout> {
        let nanoseconds = self.0[usize::from(events == OUT)].load();
        (nanoseconds != NEVER).then_some(Timeout { nanoseconds, result: Err(Errno::EAGAIN) })
    }

    pub fn set(&self, events: Events, nanoseconds: Option<u64>) {
        self.0[usize::from(events == OUT)].store(nanoseconds.unwrap_or(NEVER));
    }
}
