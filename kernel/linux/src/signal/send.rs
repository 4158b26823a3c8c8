//! Making a signal pending, and waking a thread that will take it.

use super::{DEFAULT_HANDLER, Info, STOPPING, Set, UNBLOCKABLE, bit};
use crate::file::{Object, watch::IN};
use crate::task::{ProcessId, ThreadId, family::Status};
use crate::{EXTENDED, Errno, Kernel, Result};
use linux_raw_sys::general::{RLIMIT_SIGPENDING, SI_KERNEL, SI_TIMER, SIGCONT, SIGKILL, SIGRTMIN};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Process(ProcessId),
    Thread(ThreadId),
}

impl Kernel {
    pub fn send_signal(&mut self, target: Target, info: Info) -> Result<()> {
        let (process, signal) = (self.process_of(target), bit(info.signal));
        if self.processes[process].ending.is_some() {
            return Ok(());
        }
        if EXTENDED && signal & (STOPPING | bit(SIGCONT)) != 0 {
            self.cancel_opposite(process, info.signal);
        }
        let taker = self.choose_taker(target, signal);
        let is_blocked = taker.is_none_or(|thread| self.threads[thread].signals.blocked & signal != 0);
        if !is_blocked && self.processes[process].signals.action(info.signal).ignores(info.signal) {
            return Ok(());
        }
        // These two need no thread to take them, and a stop then interrupts no call.
        let is_default = self.processes[process].signals.action(info.signal).handler == DEFAULT_HANDLER;
        if info.signal == SIGKILL || !is_blocked && is_default && signal & STOPPING != 0 {
            self.take_default_action(process, info.signal);
            return Ok(());
        }
        let limit = self.processes[process].limit(RLIMIT_SIGPENDING);
        let pending = match target {
            Target::Process(id) => &mut self.processes[id].signals.pending,
            Target::Thread(id) => &mut self.threads[id].signals.pending,
        };
        let same_timer = |old: &&mut Info| {
            info.code == SI_TIMER && old.code == SI_TIMER && old.source[0] == info.source[0]
        };
        if let Some(old) = pending.queue.iter_mut().find(same_timer) {
            old.source[1] = old.source[1].saturating_add(info.source[1] + 1).min(i32::MAX as u32);
            return Ok(());
        }
        if info.signal < SIGRTMIN && pending.set & signal != 0 {
            return Ok(());
        }
        if info.signal >= SIGRTMIN && pending.queue.len() >= limit {
            return Err(Errno::EAGAIN);
        }
        pending.set |= signal;
        pending.queue.push(info);
        self.needs_attention = true;
        taker.into_iter().for_each(|thread| self.wake(thread));
        if is_blocked {
            self.notify_signal_files();
        }
        Ok(())
    }

    /// Sends a signal of the kernel's own to a process, or to the group whose negative `owner` is.
    #[inline(never)]
    pub fn signal_owner(&mut self, owner: i32, signal: u32) {
        for id in 0..self.processes.capacity() {
            if self
                .processes
                .get(id)
                .is_some_and(|it| it.pid as i32 == owner || -(it.settings.group as i32) == owner)
            {
                let _ = self.send_signal(Target::Process(id), Info::new(signal, SI_KERNEL as i32, [0; 2]));
            }
        }
    }

    pub(super) fn take_default_action(&mut self, process: ProcessId, signal: u32) {
        if bit(signal) & STOPPING == 0 {
            self.end_process(process, Status::Killed(signal as u8));
        } else if EXTENDED {
            self.stop_process(process, signal);
        }
    }

    /// Stopping and continuing each discard the other, and continuing works whatever the signal's action is.
    fn cancel_opposite(&mut self, process: ProcessId, signal: u32) {
        if signal == SIGCONT {
            self.continue_process(process);
        }
        self.discard_signals(process, if signal == SIGCONT { STOPPING } else { bit(SIGCONT) });
    }

    pub fn discard_signals(&mut self, process: ProcessId, set: Set) {
        let process = &mut self.processes[process];
        process.signals.pending.discard(set);
        process.threads.iter().for_each(|&thread| self.threads[thread].signals.pending.discard(set));
    }

    /// A signal whose sender is the current process.
    pub fn own_signal(&mut self, signal: u32, code: i32) -> Info {
        Info::new(signal, code, [self.process().pid, self.process().credentials.real().uid])
    }

    pub fn set_signal_mask(&mut self, mask: Set) {
        let old = core::mem::replace(&mut self.thread().signals.blocked, mask & !UNBLOCKABLE);
        if self.pending_signals() & (old ^ mask) != 0 {
            self.needs_attention = true;
            self.hand_over_signals();
        }
    }

    /// Finds other takers for the process's signals, after the current thread has blocked them or exited.
    pub fn hand_over_signals(&mut self) {
        let mut left = self.process().signals.pending.set;
        while left != 0 {
            let signal = 1 << left.trailing_zeros();
            left &= !signal;
            self.choose_taker(Target::Process(self.current_process), signal)
                .into_iter()
                .for_each(|thread| self.wake(thread));
        }
    }

    pub fn process_of(&self, target: Target) -> ProcessId {
        match target {
            Target::Process(id) => id,
            Target::Thread(id) => self.threads[id].process,
        }
    }

    /// Like Linux, it prefers the first thread.
    fn choose_taker(&self, target: Target, signal: Set) -> Option<ThreadId> {
        let takes = |&id: &ThreadId| {
            let thread = &self.threads[id];
            thread.is_alive() && (!thread.signals.blocked | thread.signals.awaited) & signal != 0
        };
        match target {
            Target::Thread(id) => Some(id).filter(takes),
            Target::Process(process) => self.processes[process].threads.iter().copied().find(takes),
        }
    }

    fn notify_signal_files(&mut self) {
        for file in 0..self.files.capacity() {
            if self.files.get(file).is_some_and(|file| matches!(file.object, Object::Signals(_))) {
                self.notify(file, IN);
            }
        }
    }
}
