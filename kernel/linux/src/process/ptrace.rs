//! What a tracer and its tracee share. The terms are those of `ptrace(2)`.
//!
//! A tracee's registers belong to its task, which no other CPU may touch. So it enters a ptrace-stop by leaving a copy
//! of them here, which the tracer reads and changes, and takes the copy back when it is restarted.

use super::context::Context;
use super::{CHILD_CHANGED, Process, Thread, watch::TRACING};
use crate::signal::Info;
use crate::{Errno, Result, errno::ensure};
use alloc::boxed::Box;
use linux_raw_sys::general::{CLD_TRAPPED, SA_NOCLDSTOP, SIGCHLD};
use unikiln_hal::sync::Shared;

/// The bits of what a tracee has been asked to stop for.
pub mod request {
    /// `PTRACE_ATTACH`. The tracee sends the signal to itself, so that no call on the fast path is cut short by it.
    pub const SIGSTOP: u8 = 1;
    /// `PTRACE_INTERRUPT`, which any ptrace-stop answers.
    pub const INTERRUPT: u8 = 2;
    /// Its process has been stopped or continued.
    pub const JOB_CONTROL: u8 = 4;
}

/// How the tracee was last restarted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restart {
    Continue,
    Syscall,
    SingleStep,
    Listen,
}

#[derive(Clone)]
pub struct Attachment {
    /// Any of its threads may make requests.
    pub tracer: Shared<Process>,
    pub is_seized: bool,
    /// Whether the tracee may gain privileges from `execve`.
    pub is_privileged: bool,
    /// `PTRACE_O_*`.
    pub options: u32,
    pub restart: Restart,
    pub requests: u8,
    /// What `wait` has yet to tell the tracer, as `wait4` gives it.
    pub wait_status: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StopKind {
    SyscallEnter,
    SyscallExit,
    Seccomp,
    SignalDelivery,
    /// A signal-delivery-stop for a signal that can be neither blocked nor ignored.
    Fault,
    /// Of a tracee that was not seized. It has no `siginfo`.
    Group,
    Event,
    Exit,
}

pub struct PtraceStop {
    pub kind: StopKind,
    pub context: Context,
    pub info: Info,
    /// For `PTRACE_GETEVENTMSG`.
    pub message: usize,
    /// Set once the tracee may go on: the signal to deliver, or 0.
    pub restarted_with: Option<u32>,
}

#[derive(Default)]
pub(super) struct Tracing {
    pub attachment: Option<Attachment>,
    /// It outlasts the attachment, until the tracee has taken its registers back.
    pub stop: Option<Box<PtraceStop>>,
    /// Held in place of `stop`, so that however many tracees stop at once, they need no more memory than they had.
    pub reserve: Option<Box<Context>>,
    /// Whether it must exit with no stop on the way.
    pub is_killed: bool,
}

/// How far a tracee is with its ptrace-stop.
pub enum Progress {
    Stopped,
    Restarted(Box<PtraceStop>),
    Killed,
}

impl Thread {
    #[inline]
    pub fn attachment(&self) -> Option<Attachment> {
        self.has_tracing().then(|| self.watch.tracing.lock().attachment.clone()).flatten()
    }

    #[inline]
    pub fn is_traced(&self) -> bool {
        self.has_tracing() && self.watch.tracing.lock().attachment.is_some()
    }

    pub fn is_in_ptrace_stop(&self) -> bool {
        self.has_tracing() && self.watch.tracing.lock().stop.is_some()
    }

    /// Returns whether it has a tracer.
    pub fn request_stop(&self, requests: u8) -> bool {
        let is_traced =
            self.watch.tracing.lock().attachment.as_mut().map(|it| it.requests |= requests).is_some();
        if is_traced {
            self.waker.interrupt();
        }
        is_traced
    }

    /// For the tracee. Returns whether any of `requests` had been made.
    pub fn take_requests(&self, requests: u8) -> bool {
        self.watch.tracing.lock().attachment.as_mut().is_some_and(|it| {
            let left = it.requests & !requests;
            core::mem::replace(&mut it.requests, left) != left
        })
    }

    /// For the tracee. `code` is the signal, with any `PTRACE_EVENT_*` in its second byte.
    pub fn enter_ptrace_stop(&self, mut stop: Box<PtraceStop>, code: u32) {
        let mut tracing = self.watch.tracing.lock();
        let tracer = tracing.attachment.as_mut().map(|attachment| {
            attachment.wait_status = Some(code << 8 | 0x7f);
            attachment.requests &= !request::INTERRUPT;
            attachment.tracer.clone()
        });
        if tracer.is_none() {
            stop.restarted_with = Some(stop.undelivered_signal());
        }
        (tracing.stop, tracing.reserve) = (Some(stop), None);
        drop(tracing);
        let Some(tracer) = tracer else { return };
        if !tracer.action(SIGCHLD).has(SA_NOCLDSTOP) {
            tracer.signal(Info { value: code as usize & 0x7f, ..self.as_child_info(CLD_TRAPPED) });
        }
        tracer.watchers.notify(CHILD_CHANGED);
    }

    /// A `SIGCHLD` about this thread.
    pub fn as_child_info(&self, code: u32) -> Info {
        Info::new(SIGCHLD, code as i32, [self.tid().0, self.process.credentials().real().uid])
    }

    /// For a tracee that has entered a ptrace-stop.
    pub fn leave_ptrace_stop(&self) -> Progress {
        let tracing = &mut *self.watch.tracing.lock();
        let is_exiting = tracing.stop.as_ref().is_some_and(|stop| stop.kind == StopKind::Exit);
        if if is_exiting { tracing.is_killed } else { !self.is_alive() } {
            tracing.stop = None;
            tracing.attachment.iter_mut().for_each(|attachment| attachment.wait_status = None);
            return Progress::Killed;
        }
        let Some(stop) = tracing.stop.take_if(|stop| stop.restarted_with.is_some()) else {
            return Progress::Stopped;
        };
        tracing.reserve = Some(Box::default());
        Progress::Restarted(stop)
    }

    /// For a thread that has seen its tracer go. Returns false if another has come.
    pub fn end_tracing(&self) -> bool {
        let mut tracing = self.watch.tracing.lock();
        if tracing.attachment.is_none() {
            tracing.reserve = None;
            self.watch.flags.fetch_and(!TRACING);
        }
        tracing.attachment.is_none()
    }

    /// For a tracer's request, which needs the tracee to be in a ptrace-stop. `action` runs under a spin lock.
    pub fn while_stopped<T>(
        &self,
        action: impl FnOnce(&mut Attachment, &mut PtraceStop) -> Result<T>,
    ) -> Result<T> {
        let Tracing { attachment: Some(attachment), stop: Some(stop), .. } = &mut *self.watch.tracing.lock()
        else {
            return Err(Errno::ESRCH);
        };
        ensure(
            stop.restarted_with.is_none() && (self.is_alive() || stop.kind == StopKind::Exit),
            Errno::ESRCH,
        )?;
        action(attachment, stop)
    }
}

impl PtraceStop {
    /// The signal that the tracee would have taken with no tracer, or 0.
    pub(super) fn undelivered_signal(&self) -> u32 {
        if matches!(self.kind, StopKind::SignalDelivery | StopKind::Fault) { self.info.signal } else { 0 }
    }
}

impl Process {
    /// For a process that is ending: none of its threads waits for a tracer any longer.
    pub fn skip_exit_stops(&self) {
        for thread in self.signals.lock().threads.iter().filter(|thread| thread.has_tracing()) {
            thread.watch.tracing.lock().is_killed = true;
            thread.waker.interrupt();
        }
    }
}
