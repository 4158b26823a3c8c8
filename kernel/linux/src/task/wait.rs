//! Waiting. A thread has no kernel stack: its call says what should wake it, and returns `Stop::BLOCKED`.
//!
//! Once woken, the call runs again from its start, and finds in its [`Wait`] all that it must remember. By then the thread
//! has left every queue. So a needless wake-up is harmless, and a call that does not block again has nothing to undo.

use super::{Task, exec::Image};
use crate::file::OpenFile;
use crate::futex::{Futex, Waiter};
use crate::gated::Gated;
use crate::process::{Awaited, CHILD_CHANGED, Process};
use crate::sched::alarms::Alarm;
use crate::sched::{ALWAYS, Events, IN, NEVER, Ticket, WaitQueue, cpu};
use crate::{PROCESSES, Stop};
use alloc::{boxed::Box, vec::Vec};
use unikiln_hal::sync::Shared;
use unikiln_hal::time;

/// What a blocked call waits for, besides its deadline and a signal.
#[derive(Default)]
pub enum Wait {
    /// Nothing else: a sleep, `pause` or `sigtimedwait`.
    #[default]
    Time,
    File(FileWait),
    /// `poll` and `select`.
    AnyOf(Vec<Shared<OpenFile>>),
    Futex,
    /// `futex_waitv`: its place on each futex.
    Futexes(Gated<Vec<Shared<Waiter>>>),
    /// A change in one of the process's children.
    Child,
    /// A queue that all share who wait for a kind of thing, such as record locks.
    Queue(&'static WaitQueue),
    /// `vfork`: the child's next program, or its end.
    Vfork(Shared<Process>),
    /// `execve`: the end of the process's other threads.
    Exec(Box<Image>),
}

/// A wait to use one file. The call keeps to that file, even if its descriptor is closed meanwhile.
pub struct FileWait {
    pub file: Shared<OpenFile>,
    pub events: Events,
    /// How far the call had got: as a rule, the bytes that it has moved.
    pub progress: usize,
}

/// How far `sendmmsg` or `recvmmsg` has got. Its `Wait` is only that of the message in hand.
#[cfg(feature = "network")]
#[derive(Default)]
pub struct Batch {
    pub done: usize,
    pub deadline: Option<u64>,
}

#[derive(Default)]
pub struct State {
    /// Set from a call's first block until it ends.
    wait: Option<Wait>,
    deadline: u64,
    alarm: Option<Alarm>,
    /// Whether the task must give up its CPU.
    is_blocked: bool,
    is_in_queues: bool,
}

impl Task {
    /// What an earlier run of this call waited for.
    #[inline(always)]
    pub fn last_wait(&self) -> Option<&Wait> {
        self.wait.wait.as_ref()
    }

    #[inline(always)]
    pub fn last_file_wait(&self) -> Option<&FileWait> {
        if let Some(Wait::File(wait)) = self.last_wait() { Some(wait) } else { None }
    }

    /// The deadline of a call that may wait for `nanoseconds`, counted from its first run.
    #[inline]
    pub fn deadline_after(&self, nanoseconds: Option<u64>) -> u64 {
        match nanoseconds {
            _ if self.last_wait().is_some() => self.wait.deadline,
            Some(0) => 0,
            Some(nanoseconds) => time::now().saturating_add(nanoseconds),
            None => NEVER,
        }
    }

    /// Has the call that is about to run take itself for one that has waited already.
    pub(super) fn pose_as_woken(&mut self, wait: Wait, deadline: u64) {
        (self.wait.wait, self.wait.deadline) = (Some(wait), deadline);
    }

    /// Blocks until `deadline`, or gives `interrupted` once there is a signal to handle.
    pub fn sleep(&mut self, deadline: u64, interrupted: Stop) -> Stop {
        if self.thread.is_interrupted() { interrupted } else { self.block(Wait::Time, deadline) }
    }

    /// As `sleep`, and also wakes for the file's events. `ticket` was taken before the attempt that failed.
    pub fn wait_on_file(&mut self, wait: FileWait, ticket: Ticket, deadline: u64, interrupted: Stop) -> Stop {
        if self.thread.is_interrupted() {
            return interrupted;
        }
        let object = wait.file.object();
        // Every thread that waits for something other than input or room must see it.
        match object.wait_queue() {
            Some(queue) if object.wakes_all() || wait.events > u16::MAX.into() => {
                queue.join(&self.thread.waker, wait.events, ticket);
            }
            Some(queue) => queue.join_exclusively(&self.thread.waker, wait.events, ticket),
            None => {}
        }
        self.block(Wait::File(wait), deadline)
    }

    /// As `sleep`, and also wakes when `queue` is notified of `IN`. Other threads can see what is `awaited`.
    pub fn wait_on_queue(
        &mut self,
        (queue, ticket): (&'static WaitQueue, Ticket),
        awaited: Option<Awaited>,
        deadline: u64,
        interrupted: Stop,
    ) -> Stop {
        if self.thread.is_interrupted() {
            return interrupted;
        }
        *self.thread.awaited.lock() = awaited;
        queue.join(&self.thread.waker, IN, ticket);
        self.block(Wait::Queue(queue), deadline)
    }

    /// `ticket` is from the process's own watchers.
    pub fn wait_for_child(&mut self, ticket: Ticket) -> Stop {
        if self.thread.is_interrupted() {
            return Stop::RESTARTABLE;
        }
        self.process.watchers.join(&self.thread.waker, CHILD_CHANGED, ticket);
        self.block(Wait::Child, NEVER)
    }

    /// The caller then blocks with `Wait::Futex`.
    pub fn enqueue_on(&self, futex: &mut Futex, bits: u32) {
        futex.enqueue(&self.futex_waiter, self.thread.tid(), bits);
    }

    /// Blocks whether or not there is a signal. The caller has joined the queues that `wait` names.
    pub fn block(&mut self, wait: Wait, deadline: u64) -> Stop {
        let state = &mut self.wait;
        (state.wait, state.deadline, state.is_blocked, state.is_in_queues) =
            (Some(wait), deadline, true, true);
        if deadline != NEVER {
            state.alarm = Some(Alarm::set(deadline, self.thread.waker.clone()));
        }
        if PROCESSES {
            self.thread.waker.is_waiting.store(true);
            self.thread.meter.waits.add_one();
        }
        cpu::need_attention();
        Stop::BLOCKED
    }

    #[inline(always)]
    pub fn is_blocked(&self) -> bool {
        self.wait.is_blocked
    }

    /// For a stopped process. Whatever call the thread is in goes on once the process is continued.
    pub fn suspend(&mut self) {
        self.pass_on_event();
        self.wait.is_blocked = true;
    }

    /// Takes a thread that has been woken out of its queues. A futex's waker ends the call itself.
    #[inline]
    pub fn leave_queues(&mut self) {
        self.wait.is_blocked = false;
        if !core::mem::take(&mut self.wait.is_in_queues) {
            return;
        }
        let waker = &*self.thread.waker;
        if PROCESSES {
            waker.is_waiting.store(false);
        }
        if let Some(alarm) = self.wait.alarm.take() {
            alarm.cancel(waker);
        }
        let leave =
            |file: &Shared<OpenFile>| file.object().wait_queue().into_iter().for_each(|it| it.remove(waker));
        match &self.wait.wait {
            Some(Wait::File(wait)) => leave(&wait.file),
            Some(Wait::AnyOf(files)) => files.iter().for_each(leave),
            Some(Wait::Futex) if self.futex_waiter.leave() => {
                (self.registers.rax, self.wait.wait) = (0, None)
            }
            Some(Wait::Futexes(waiters)) if PROCESSES => {
                if let Some(index) = Waiter::leave_all(waiters) {
                    (self.registers.rax, self.wait.wait) = (index, None);
                }
            }
            Some(Wait::Child) if PROCESSES => self.process.watchers.remove(waker),
            Some(Wait::Queue(queue)) => {
                *self.thread.awaited.lock() = None;
                queue.remove(waker);
            }
            _ => {}
        }
    }

    /// For an operation of a ring. Until `end_attempt`, a handler sees a call that has waited on `file` until its deadline.
    #[cfg_attr(not(feature = "network"), allow(dead_code))]
    #[inline]
    pub fn begin_attempt(&mut self, file: Option<Shared<OpenFile>>) {
        self.wait.wait = file.map(|file| Wait::File(FileWait { file, events: 0, progress: 0 }));
        self.wait.deadline = 0;
    }

    #[cfg_attr(not(feature = "network"), allow(dead_code))]
    #[inline]
    pub fn end_attempt(&mut self) {
        if self.is_blocked() {
            self.leave_queues();
        }
        self.wait.wait = None;
    }

    /// Forgets the call that has just ended, and gives what it last waited for.
    #[inline]
    pub fn end_wait(&mut self) -> Option<Wait> {
        self.pass_on_event();
        self.wait.wait.take()
    }

    /// The thread may have been woken in place of others, and have left some of what they wait for.
    fn pass_on_event(&self) {
        if let Some(FileWait { file, events, .. }) = self.last_file_wait()
            && let Some(queue) = file.object().wait_queue()
        {
            queue.pass_on(*events, || file.object().readiness() & (events | ALWAYS) != 0);
        }
    }
}
