//! Waiting. A call says what should wake it and returns `BLOCKED`. Once woken it runs again from the start,
//! and finds in [`Call`] all that it must remember. So a needless wake-up is always harmless.

use super::{State, ThreadId, futex, scheduler::NEVER};
use crate::file::{FileId, watch::Events};
use crate::time::alarms::Alarm;
use crate::{Errno, Kernel};
use alloc::vec::Vec;
use unikiln_hal::time;

/// What a call sleeps for, where others need to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    LockOf(super::ProcessId),
    Semaphore { set: i32, number: u16, is_for_zero: bool },
}

#[derive(Default)]
pub struct Call {
    /// The thread is inside a call that has blocked at least once.
    pub is_waiting: bool,
    pub deadline: Option<u64>,
    /// Bytes moved by earlier runs.
    pub progress: usize,
    /// The one file that the call waits on. The call holds it, in case its descriptor is closed meanwhile.
    pub file: Option<(FileId, Events)>,
    pub watched: Vec<FileId>,
    pub futex: Option<futex::Key>,
    pub awaited: Option<Awaited>,
    /// Set while its `vfork` child has neither run a program nor ended.
    pub awaits_child: bool,
}

impl Kernel {
    /// The deadline of a call that may wait for `nanoseconds`, counted from its first run.
    #[inline]
    pub fn deadline_after(&mut self, nanoseconds: Option<u64>) -> u64 {
        match (self.thread().call.deadline, nanoseconds) {
            (Some(deadline), _) => deadline,
            (None, Some(0)) => 0,
            (None, Some(nanoseconds)) => time::now().saturating_add(nanoseconds),
            (None, None) => NEVER,
        }
    }

    /// Blocks until woken or until `deadline`. With a signal to handle, it returns `interrupted` instead.
    pub fn block(&mut self, deadline: u64, interrupted: Errno) -> Errno {
        // Whichever way the call ends, what it has registered is then cleared.
        self.thread().call.is_waiting = true;
        if self.has_signal_to_handle() {
            return interrupted;
        }
        self.block_despite_signals(deadline)
    }

    pub fn block_despite_signals(&mut self, deadline: u64) -> Errno {
        if deadline != NEVER {
            self.alarms.add(deadline, Alarm::Thread(self.current));
        }
        let thread = self.thread();
        (thread.state, thread.call.deadline, thread.call.is_waiting) = (State::Blocked, Some(deadline), true);
        self.needs_attention = true;
        Errno::BLOCKED
    }

    /// Also makes a thread that is running look at its signals.
    pub fn wake(&mut self, id: ThreadId) {
        let thread = &mut self.threads[id];
        if thread.state == State::Blocked {
            thread.state = State::Runnable;
            if let Some(deadline) = thread.call.deadline.filter(|&deadline| deadline != NEVER) {
                self.alarms.remove(deadline, Alarm::Thread(id));
            }
            if thread.cpu.is_none() {
                self.scheduler.queue.push_back(id);
            }
        } else if let Some(cpu) = thread.cpu {
            self.poke(cpu.into());
        }
        self.needs_attention = true;
    }

    /// Some of the threads may have gone, and others may have their ids.
    pub fn wake_each(&mut self, threads: Vec<ThreadId>) {
        for id in threads {
            if self.threads.contains(id) {
                self.wake(id);
            }
        }
    }

    /// Blocks until the next [`Self::wake_sleepers`].
    pub fn sleep(&mut self, deadline: u64, interrupted: Errno) -> Errno {
        if !self.sleepers.contains(&self.current) {
            self.sleepers.push(self.current);
        }
        self.block(deadline, interrupted)
    }

    pub fn wake_sleepers(&mut self) {
        let sleepers = core::mem::take(&mut self.sleepers);
        self.wake_each(sleepers);
    }

    pub fn resume_call(&mut self) {
        self.stop_watching();
        self.system_call_slowly();
    }

    /// Forgets the call that has just ended.
    #[cold]
    pub fn end_wait(&mut self) {
        self.stop_watching();
        let call = &mut self.thread().call;
        (call.is_waiting, call.deadline, call.progress) = (false, None, 0);
        if let Some((file, events)) = call.file.take() {
            self.wake_next_waiter(file, events);
            self.release_file(file);
        }
    }

    fn stop_watching(&mut self) {
        self.thread().call.awaited = None;
        if let Some(key) = self.thread().call.futex.take() {
            self.futexes.remove(key, self.current);
        }
        while let Some(file) = self.thread().call.watched.pop() {
            self.unwatch(file);
        }
    }
}

#[inline]
pub fn has_passed(deadline: u64) -> bool {
    deadline == 0 || deadline != NEVER && deadline <= time::now()
}
