//! Who traces whom. It is part of `Control`, since a tracer waits for its tracees as for its children.
//!
//! A tracee stays in the list after its end, until its tracer has heard of that. The end of a process's first thread
//! stands for that of the process, and the parent hears of it only after the tracer.

use super::control::Control;
use super::ptrace::Attachment;
use super::{CHILD_CHANGED, Process, Thread, WaitStatus, watch::TRACING};
use crate::signal::Info;
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::boxed::Box;
use linux_raw_sys::general::{CLD_TRAPPED, SIGKILL};
use linux_raw_sys::ptrace::PTRACE_O_EXITKILL;
use unikiln_hal::sync::Shared;

/// The low byte of the status of a stop.
const STOPPED: u32 = 0x7f;

impl Thread {
    fn is_traced_by(&self, tracer: Pid) -> bool {
        self.watch.tracing.lock().attachment.as_ref().is_some_and(|it| it.tracer.pid == tracer)
    }

    fn is_leader(&self) -> bool {
        self.tid() == self.process.pid
    }

    fn unreported_status(&self) -> Option<u32> {
        self.watch.tracing.lock().attachment.as_ref()?.wait_status
    }
}

impl Control {
    /// The caller has checked that the tracer is allowed to.
    pub fn attach(&mut self, tracee: &Shared<Thread>, attachment: Attachment) -> Result<()> {
        ensure(!tracee.is_traced() && tracee.is_alive() && !attachment.tracer.has_ended(), Errno::EPERM)?;
        budget::push(&mut self.tracees, tracee.clone())?;
        let mut tracing = tracee.watch.tracing.lock();
        (tracing.attachment, tracing.reserve) = (Some(attachment), Some(Box::default()));
        tracee.watch.flags.fetch_or(TRACING);
        drop(tracing);
        // It may have been told to exit meanwhile, and have looked for a tracer already.
        if !tracee.is_alive() {
            self.detach(tracee);
            return Err(Errno::EPERM);
        }
        Ok(())
    }

    pub fn tracees(&self, tracer: Pid) -> impl Iterator<Item = &Shared<Thread>> {
        self.tracees.iter().filter(move |thread| thread.is_traced_by(tracer))
    }

    /// Lets a tracee go. If it is in a ptrace-stop that the tracer has not heard of, it keeps its signal.
    pub fn detach(&mut self, tracee: &Thread) {
        self.detach_with(tracee, None);
    }

    /// As `detach`, where the tracer may name the signal, or 0 for none.
    pub fn detach_with(&mut self, tracee: &Thread, signal: Option<u32>) {
        let Some(attachment) = self.remove_tracee(tracee, signal) else { return };
        attachment.tracer.watchers.notify(CHILD_CHANGED);
        if tracee.is_leader() && tracee.process.has_ended() {
            self.tell_parent(&tracee.process, tracee.process.final_status());
        }
    }

    fn remove_tracee(&mut self, tracee: &Thread, signal: Option<u32>) -> Option<Attachment> {
        let mut tracing = tracee.watch.tracing.lock();
        let attachment = tracing.attachment.take()?;
        if let Some(stop) = &mut tracing.stop {
            let kept = if attachment.wait_status.is_some() { stop.undelivered_signal() } else { 0 };
            stop.restarted_with.get_or_insert(signal.unwrap_or(kept));
        }
        drop(tracing);
        tracee.waker.interrupt();
        self.tracees.retain(|other| !core::ptr::eq(&**other, tracee));
        Some(attachment)
    }

    /// For a tracer that has ended.
    pub(super) fn detach_all(&mut self, tracer: Pid) {
        loop {
            let Some(tracee) = self.tracees(tracer).next().cloned() else { return };
            if tracee.attachment().is_some_and(|it| it.options & PTRACE_O_EXITKILL != 0) {
                tracee.process.signal(Info::from_kernel(SIGKILL));
            }
            self.detach(&tracee);
        }
    }

    /// For `execve` in another thread than the first: the first vanishes, and its tracer is not told.
    pub fn forget_old_leader(&mut self, successor: &Thread) {
        let is_old = |it: &&Shared<Thread>| it.tid() == successor.tid() && !core::ptr::eq(&***it, successor);
        if let Some(old) = self.tracees.iter().find(is_old).cloned() {
            self.detach(&old);
        }
    }

    /// For a thread that exits, and is not its process's first.
    pub fn tell_tracer(&self, tracee: &Thread, status: WaitStatus) {
        let tracer = tracee.watch.tracing.lock().attachment.as_mut().map(|attachment| {
            attachment.wait_status = Some(status.encode());
            attachment.tracer.clone()
        });
        if let Some(tracer) = tracer {
            tracer.signal(describe(tracee, status.encode()));
            tracer.watchers.notify(CHILD_CHANGED);
        }
    }

    /// For a process that has ended. Returns whether its first thread has a tracer.
    pub(super) fn tell_leaders_tracer(&self, process: &Process) -> bool {
        let leader = self.tracees.iter().find(|it| it.is_leader() && it.process.pid == process.pid);
        leader.inspect(|leader| self.tell_tracer(leader, process.final_status())).is_some()
    }

    /// For `wait`: a change in one of the tracees that are `chosen`, as `wait4` and as `waitid` give it.
    /// `wants_ends` is `WEXITED`. The end of a process comes after those of its other threads.
    pub fn tracee_change(
        &self,
        tracer: Pid,
        chosen: impl Fn(&Thread) -> bool,
        wants_ends: bool,
    ) -> Option<(Shared<Thread>, u32, Info)> {
        let changes = self.tracees(tracer).filter(|it| chosen(it));
        let changes = changes.filter_map(|it| Some((it, it.unreported_status()?)));
        let (tracee, status) = changes
            .filter(|(_, status)| wants_ends || status & 0xff == STOPPED)
            .min_by_key(|(it, _)| it.is_leader() && it.process.has_ended())?;
        Some((tracee.clone(), status, describe(tracee, status)))
    }

    /// For a change that `wait` has reported. A tracee that has ended is removed.
    pub fn acknowledge_tracee(&mut self, tracee: &Thread, status: u32) {
        if status & 0xff == STOPPED {
            let mut tracing = tracee.watch.tracing.lock();
            tracing.attachment.as_mut().map(|it| it.wait_status.take_if(|newest| *newest == status));
            return;
        }
        let process = &tracee.process;
        if tracee.is_leader() && tracee.is_traced_by(process.parent.get()) {
            let parent = self.remove_tracee(tracee, None).map(|attachment| attachment.tracer);
            process.bequeath_usage(parent.as_deref());
            self.reap(process);
        } else {
            self.detach(tracee);
        }
    }
}

fn describe(tracee: &Thread, status: u32) -> Info {
    let [low, high, ..] = status.to_le_bytes();
    let (code, value) = match u32::from(low) {
        STOPPED => (CLD_TRAPPED, status >> 8),
        0 => WaitStatus::Exited(high).code_and_value(),
        _ => WaitStatus::Killed(low).code_and_value(),
    };
    Info { value: value as usize, ..tracee.as_child_info(code) }
}
