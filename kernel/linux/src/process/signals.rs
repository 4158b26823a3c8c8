//! Sending signals, and ending or stopping a process's threads.
//!
//! Sending takes spin locks only, so a timer or a terminal can do it. A sender makes the signal pending and then reads
//! the masks. A thread changes its mask and then reads what is pending. So one of the two always finds a taker.

use super::{Process, Thread, WaitStatus, control, crash::Crash, files, processes, ptrace::request};
use crate::gated::Gated;
use crate::sched::{IN, cpu};
use crate::signal::{Action, DEFAULT_HANDLER, Info, MAX_SIGNAL, STOPPING, Set, UNBLOCKABLE, bit};
use crate::{PROCESSES, Result, ids::Pid};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::{RLIMIT_CPU, RLIMIT_SIGPENDING, SI_TIMER, SIGCONT, SIGKILL, SIGSTOP, SIGXCPU};
use unikiln_hal::sync::Shared;

/// What a process's `signals` lock guards.
pub(super) struct State {
    actions: [Action; MAX_SIGNAL as usize],
    /// Oldest first.
    pub threads: Vec<Shared<Thread>>,
    /// How the process ends, once that is settled.
    pub ending: Option<WaitStatus>,
    pub crash: Gated<Option<Box<Crash>>>,
    /// The signal that has stopped it.
    stop_signal: Gated<Option<u32>>,
    /// The CPU time of the threads that have gone.
    pub cpu_nanoseconds: u64,
}

impl Default for State {
    fn default() -> Self {
        Self {
            actions: [Action::default(); _],
            threads: Vec::new(),
            ending: None,
            crash: Gated::default(),
            stop_signal: Gated::default(),
            cpu_nanoseconds: 0,
        }
    }
}

impl State {
    pub fn inherit(&mut self, parent: &Self) {
        self.actions = parent.actions;
    }

    fn action(&mut self, signal: u32) -> &mut Action {
        &mut self.actions[(signal as usize - 1) % MAX_SIGNAL as usize]
    }

    /// Like Linux, it prefers the first thread.
    fn taker<'a>(&'a self, only: Option<&'a Shared<Thread>>, signal: u32) -> Option<&'a Shared<Thread>> {
        only.map_or(&self.threads[..], core::slice::from_ref).iter().find(|thread| {
            thread.is_alive() && (!thread.blocked() | thread.awaited_signals.load()) & bit(signal) != 0
        })
    }

    fn doom_all_but(&self, spared: Option<&Thread>) {
        for thread in &self.threads {
            if !spared.is_some_and(|spared| core::ptr::eq(spared, &**thread)) {
                thread.is_doomed.store(true);
                thread.waker.interrupt();
            }
        }
    }
}

/// Whom a signal is for, or whose CPU time a clock reads.
#[derive(Clone)]
pub enum Target {
    Process(Shared<Process>),
    Thread(Shared<Thread>),
}

impl Target {
    pub fn process(&self) -> &Shared<Process> {
        match self {
            Self::Process(process) => process,
            Self::Thread(thread) => &thread.process,
        }
    }

    /// Only a real-time signal can be refused.
    pub fn send(&self, info: Info) -> Result<()> {
        self.process().send_to(if let Self::Thread(thread) = self { Some(thread) } else { None }, info)
    }
}

impl Process {
    /// A signal whose sender is this process.
    pub fn own_signal(&self, signal: u32, code: i32) -> Info {
        Info::new(signal, code, [self.pid.0, self.credentials().real().uid])
    }

    /// For a sender that has nobody to tell of a full queue.
    pub fn signal(self: &Shared<Self>, info: Info) {
        let _ = self.send_to(None, info);
    }

    /// Sends a signal of the kernel's own to each process of a group. It takes the lock of `control`.
    pub fn signal_group(group: Pid, signal: u32) {
        processes().filter(|it| it.group.get() == group).for_each(|it| it.signal(Info::from_kernel(signal)));
    }

    fn send_to(self: &Shared<Self>, thread: Option<&Shared<Thread>>, info: Info) -> Result<()> {
        let signal = info.signal;
        if PROCESSES && bit(signal) & (STOPPING | bit(SIGCONT)) != 0 {
            self.cancel_opposite(signal);
        }
        if PROCESSES && signal == SIGKILL {
            self.skip_exit_stops();
        }
        let mut state = self.signals.lock();
        let action = *state.action(signal);
        // The thread may unblock the signal later, and a tracer sees even one that is ignored.
        let must_queue = state
            .taker(thread, signal)
            .is_none_or(|taker| taker.blocked() & bit(signal) != 0 || taker.is_traced());
        if state.ending.is_some() || !must_queue && action.ignores(signal) {
            return Ok(());
        }
        // These two need no thread to take them, and a stop then interrupts no call.
        if signal == SIGKILL
            || !must_queue && action.handler == DEFAULT_HANDLER && bit(signal) & STOPPING != 0
        {
            drop(state);
            self.take_default_action(signal);
            return Ok(());
        }
        thread
            .map_or(&self.pending, |thread| &thread.pending)
            .add(info, self.limits.soft(RLIMIT_SIGPENDING))?;
        state.taker(thread, signal).into_iter().for_each(|taker| taker.waker.interrupt());
        drop(state);
        files::SIGNAL_WATCHERS.notify(IN);
        Ok(())
    }

    /// For a signal that is not ignored by default.
    pub fn take_default_action(self: &Shared<Self>, signal: u32) {
        if bit(signal) & STOPPING == 0 {
            return self.end(WaitStatus::Killed(signal as u8));
        }
        let process = self.clone();
        cpu::defer(move || {
            let mut control = control::lock();
            // Nothing would continue a group that has no parent in its session, so a terminal's signals pass it by.
            if (signal == SIGSTOP || !control.is_orphaned(process.group.get()))
                && process.set_stopped(Some(signal))
            {
                // Its threads on other CPUs must have left their program before the parent hears of it.
                unikiln_hal::smp::synchronize();
                control.tell_parent(&process, WaitStatus::Stopped(signal as u8));
            }
        });
    }

    /// Stopping and continuing each discard the other, and continuing works whatever the signal's action is.
    fn cancel_opposite(self: &Shared<Self>, signal: u32) {
        self.discard_signals(if signal == SIGCONT { STOPPING } else { bit(SIGCONT) });
        if signal == SIGCONT {
            let process = self.clone();
            cpu::defer(move || {
                let mut control = control::lock();
                if process.set_stopped(None) {
                    control.tell_parent(&process, WaitStatus::Continued);
                }
            });
        }
    }

    /// With no signal it is continued. Returns whether that is a change. A tracer hears of it either way.
    fn set_stopped(&self, signal: Option<u32>) -> bool {
        let (mut state, is_stopped) = (self.signals.lock(), signal.is_some());
        if state.ending.is_some() {
            return false;
        }
        *state.stop_signal = signal;
        let has_changed = self.is_stopped.swap(is_stopped) != is_stopped;
        for thread in &state.threads {
            if !thread.request_stop(request::JOB_CONTROL) && has_changed {
                thread.waker.interrupt();
            }
        }
        has_changed
    }

    /// `None` unless it is stopped.
    pub fn stop_signal(&self) -> Option<u32> {
        *self.signals.lock().stop_signal
    }

    #[inline(always)]
    pub fn is_stopped(&self) -> bool {
        PROCESSES && self.is_stopped.load()
    }

    /// Has every thread exit. The first status that a process is given is the one that counts.
    pub fn end(&self, status: WaitStatus) {
        let mut state = self.signals.lock();
        state.ending.get_or_insert(status);
        self.is_stopped.store(false);
        state.doom_all_but(None);
    }

    pub fn ending(&self) -> Option<WaitStatus> {
        self.signals.lock().ending
    }

    /// For a process whose threads have all gone.
    pub(super) fn final_status(&self) -> WaitStatus {
        self.ending().unwrap_or(WaitStatus::Exited(0))
    }

    pub fn action(&self, signal: u32) -> Action {
        *self.signals.lock().action(signal)
    }

    /// Returns the old action. Pending signals that the new one ignores are discarded.
    pub fn set_action(&self, signal: u32, action: Action) -> Action {
        let old = core::mem::replace(self.signals.lock().action(signal), action);
        if action.ignores(signal) {
            self.discard_signals(bit(signal));
        }
        old
    }

    /// As a new program starts. Ignored signals stay so.
    pub fn forget_handlers(&self) {
        for action in &mut self.signals.lock().actions {
            *action = Action { handler: usize::from(action.is_set_to_ignore()), ..Action::default() };
        }
    }

    /// Those that any of its threads may take.
    pub fn pending_signals(&self) -> Set {
        self.pending.set()
    }

    fn discard_signals(&self, set: Set) {
        let state = self.signals.lock();
        self.pending.discard(set);
        state.threads.iter().for_each(|thread| thread.pending.discard(set));
    }

    /// Finds other takers for the pending signals, after one thread has blocked them or exited.
    pub fn hand_over_signals(&self) {
        let (mut left, state) = (self.pending.set(), self.signals.lock());
        while left != 0 {
            state
                .taker(None, left.trailing_zeros() + 1)
                .into_iter()
                .for_each(|taker| taker.waker.interrupt());
            left &= left - 1;
        }
    }

    /// Counts those that have been told to exit, too.
    pub fn thread_count(&self) -> usize {
        self.signals.lock().threads.len()
    }

    /// The oldest thread that has not been told to exit.
    pub fn first_thread(&self) -> Option<Shared<Thread>> {
        self.signals.lock().threads.iter().find(|thread| thread.is_alive()).cloned()
    }

    /// Raises the signals of `RLIMIT_CPU`. As on Linux, each `SIGXCPU` moves the soft limit on by a second.
    #[cold]
    pub fn enforce_cpu_limit(self: &Shared<Self>) {
        let Some([soft, hard]) = self.limits.get(RLIMIT_CPU) else { return };
        let seconds = self.cpu_nanoseconds() / crate::time::SECOND;
        if seconds >= soft {
            self.limits.set(RLIMIT_CPU, [hard.min(soft + 1), hard]);
            self.signal(Info::from_kernel(if seconds >= hard { SIGKILL } else { SIGXCPU }));
        }
    }

    /// It never goes back, though the clocks of threads on other CPUs are read in passing.
    pub fn cpu_nanoseconds(&self) -> u64 {
        let state = self.signals.lock();
        let sum =
            state.threads.iter().fold(state.cpu_nanoseconds, |sum, it| sum + it.waker.cpu_nanoseconds());
        if crate::SMP { self.last_cpu_reading.fetch_max(sum).max(sum) } else { sum }
    }
}

impl Thread {
    #[inline(always)]
    pub fn blocked(&self) -> Set {
        self.blocked.load()
    }

    /// Those sent to it alone.
    pub fn own_pending_signals(&self) -> Set {
        self.pending.set()
    }

    #[inline(always)]
    pub fn pending_signals(&self) -> Set {
        self.pending.set() | self.process.pending.set()
    }

    /// Whether it must leave a wait: for a signal, or to exit.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.pending_signals() & !self.blocked() != 0 || !self.is_alive()
    }

    /// For the thread itself: `call` finds it interrupted, as if by a signal.
    pub fn while_interrupted(&self, call: impl FnOnce()) {
        self.pending.with_phantom(call);
    }

    pub fn has_living_siblings(&self) -> bool {
        self.process.signals.lock().threads.iter().any(|other| other.is_alive() && other.tid() != self.tid())
    }

    pub fn set_blocked(&self, mask: Set) {
        let old = self.blocked.swap(mask & !UNBLOCKABLE);
        if self.pending_signals() & (old ^ mask) != 0 {
            cpu::need_attention();
            self.process.hand_over_signals();
        }
    }

    pub fn take_signal(&self, wanted: Set) -> Option<Info> {
        let info = self.pending.take(wanted).or_else(|| self.process.pending.take(wanted))?;
        if info.code == SI_TIMER {
            self.process.timers.note_overruns(info.source);
        }
        Some(info)
    }

    /// `exit`. The last thread to call it ends the process, with its `code`.
    pub fn exit(&self, code: u8) {
        let mut state = self.process.signals.lock();
        self.is_doomed.store(true);
        if !state.threads.iter().any(|thread| thread.is_alive()) {
            state.ending.get_or_insert(WaitStatus::Exited(code));
        }
        cpu::need_attention();
    }

    /// For `execve`: has the other threads exit, unless another has already told this one to. Returns whether it is alone.
    pub fn doom_others(&self) -> bool {
        let state = self.process.signals.lock();
        if self.is_alive() {
            state.doom_all_but(Some(self));
        }
        self.is_alive() && state.threads.len() == 1
    }
}
