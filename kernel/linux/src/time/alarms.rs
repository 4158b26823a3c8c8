//! Everything that is due at a monotonic time, earliest first.

use super::interval::TimerId;
use crate::Kernel;
use crate::task::{ThreadId, scheduler::NEVER};
use alloc::collections::VecDeque;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Alarm {
    Thread(ThreadId),
    Timer(TimerId),
}

/// A sorted deque: short sleeps land near one end and long timeouts near the other, where inserting is cheap.
#[derive(Default)]
pub struct Alarms(VecDeque<(u64, Alarm)>);

impl Alarms {
    pub fn add(&mut self, at: u64, alarm: Alarm) {
        self.0.insert(self.0.partition_point(|entry| entry.0 <= at), (at, alarm));
    }

    pub fn remove(&mut self, at: u64, alarm: Alarm) {
        let first = self.0.partition_point(|entry| entry.0 < at);
        if let Some(offset) =
            self.0.range(first..).take_while(|entry| entry.0 == at).position(|entry| entry.1 == alarm)
        {
            self.0.remove(first + offset);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn next(&self) -> u64 {
        self.0.front().map_or(NEVER, |entry| entry.0)
    }

    /// When to interrupt a thread that may run until `slice_end`.
    pub fn next_when_busy(&self, slice_end: u64) -> u64 {
        match self.0.front() {
            Some(&(at, Alarm::Thread(_))) => at.max(slice_end),
            _ => self.next(),
        }
    }
}

impl Kernel {
    #[inline]
    pub fn ring_alarms(&mut self, now: u64) {
        while self.alarms.next() <= now
            && let Some((_, alarm)) = self.alarms.0.pop_front()
        {
            match alarm {
                Alarm::Thread(thread) => self.wake(thread),
                Alarm::Timer(timer) => self.expire_timer(timer),
            }
        }
    }
}
