//! A traced thread's side of `ptrace(2)`: when it stops for its tracer, and what it does once it is restarted.
//!
//! A thread has no kernel stack to stop on. So what is due for a stop is only noted here, and the run loop takes one
//! step at a time until nothing is left. Stops come in Linux's order: a call's event, the call's end, a fault, the
//! tracer's requests, and then each signal.

use super::{Task, wait::Wait};
use crate::process::control;
use crate::process::ptrace::{Attachment, Progress, PtraceStop, Restart, StopKind, request};
use crate::process::{Target, WaitStatus};
use crate::sched::cpu;
use crate::signal::{Info, bit};
use crate::{Errno, ids::Pid};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use linux_raw_sys::ptrace::*;
use unikiln_hal::{self as hal, Breakpoints, Trap};

const TRAP_FLAG: usize = 1 << X86_EFLAGS_TF_BIT;
const RESUME_FLAG: usize = 1 << X86_EFLAGS_RF_BIT;
const DEBUG_VECTOR: usize = 1;

#[derive(Default)]
pub struct State {
    /// `orig_rax`: the call by which the thread entered the kernel, if it did.
    pub call: Option<usize>,
    /// Whether the end of that call is still to be reported.
    is_in_call: bool,
    is_stopped: bool,
    has_reported_exit: bool,
    /// Whether the trap flag is set for the tracer's sake. That is so only while the program runs.
    is_stepping: bool,
    /// How it ends, if a seccomp filter has killed it alone.
    pub killed_by: Option<WaitStatus>,
    /// A `PTRACE_EVENT_*` and its message.
    event: Option<(u32, usize)>,
    fault: Option<Info>,
    /// The address after a call that was cut short, and its deadline, which it keeps if it runs again.
    pub(super) interrupted_deadline: Option<(usize, u64)>,
    pub(super) breakpoints: Breakpoints,
}

/// What a thread is to do about the ptrace-stop that it may be in.
pub enum Resumption {
    WasNotStopped,
    StaysStopped,
    GoesOn(StopKind),
}

impl Attachment {
    pub fn wants(&self, event: u32) -> bool {
        self.options & 1 << event != 0
    }
}

impl Task {
    /// `code` is the signal that the tracer sees, with any `PTRACE_EVENT_*` in its second byte.
    fn stop(&mut self, kind: StopKind, code: u32, info: Info, message: usize) {
        let stop = PtraceStop { kind, context: self.context(), info, message, restarted_with: None };
        self.tracee.is_stopped = true;
        self.thread.enter_ptrace_stop(Box::new(stop), code);
        cpu::need_attention();
    }

    /// For a stop that no signal has caused.
    fn stop_for(&mut self, kind: StopKind, code: u32, message: usize) {
        let source = self.thread.as_child_info(0).source;
        self.stop(kind, code, Info::new(code & 0x7f, code as i32, source), message);
    }

    fn stop_for_call(&mut self, kind: StopKind, attachment: &Attachment) {
        let mark = if attachment.options & PTRACE_O_TRACESYSGOOD == 0 { 0 } else { 0x80 };
        let is_entry = kind == StopKind::SyscallEnter;
        let message = if is_entry { PTRACE_EVENTMSG_SYSCALL_ENTRY } else { PTRACE_EVENTMSG_SYSCALL_EXIT };
        self.stop_for(kind, SIGTRAP | mark, message as usize);
    }

    /// For a call that a tracee has just made. Returns whether it has stopped before the call.
    pub fn enter_traced_call(&mut self, attachment: &Attachment) -> bool {
        (self.tracee.call, self.tracee.is_in_call) = (Some(self.registers.rax), true);
        if attachment.restart == Restart::Syscall {
            self.registers.rax = Errno::ENOSYS.0.wrapping_neg();
            self.stop_for_call(StopKind::SyscallEnter, attachment);
        }
        self.tracee.is_stopped
    }

    /// `SECCOMP_RET_TRACE`. The call fails unless a tracer has asked for these stops.
    pub fn stop_for_filter(&mut self, data: u32) {
        self.registers.rax = Errno::ENOSYS.0.wrapping_neg();
        if self.thread.attachment().is_some_and(|it| it.wants(PTRACE_EVENT_SECCOMP)) {
            self.stop_for(StopKind::Seccomp, SIGTRAP | PTRACE_EVENT_SECCOMP << 8, data as usize);
        }
    }

    /// After a stop before a call, whose number the tracer may have changed.
    pub fn replace_call(&mut self, number: usize) {
        (self.registers.rax, self.signals.interrupted_call) = (number, None);
    }

    pub fn has_failed_with_eintr(&self) -> bool {
        self.registers.rax == Errno::EINTR.0.wrapping_neg() && self.signals.interrupted_call.is_none()
    }

    /// For a call that has ended with `EINTR`. With a tracer even an ignored signal interrupts, and so does a request
    /// to stop. The program must not notice those, so the call runs again unless a handler does.
    pub fn restart_unless_handled(&mut self, number: usize, deadline: Option<u64>) {
        (self.signals.interrupted_call, *self.signals.is_restart_only_unhandled) = (Some(number), true);
        self.tracee.interrupted_deadline = deadline.map(|deadline| (self.registers.rip, deadline));
    }

    /// For the first run of a call.
    pub fn keep_interrupted_deadline(&mut self) {
        if let Some((address, deadline)) = self.tracee.interrupted_deadline.take()
            && address == self.registers.rip
        {
            self.pose_as_woken(Wait::Time, deadline);
        }
    }

    /// The tracer sees it before the thread's signals.
    pub(super) fn defer_fault(&mut self, info: Info) {
        self.tracee.fault = Some(info);
        cpu::need_attention();
    }

    /// Has the thread stop for `event` before its call goes on or ends, if its tracer has asked for that.
    pub fn note_event(&mut self, event: u32, message: usize) -> bool {
        let is_wanted = self.thread.attachment().is_some_and(|it| it.wants(event));
        if is_wanted {
            self.tracee.event = Some((event, message));
            // The call may be about to block.
            self.thread.waker.wake();
        }
        is_wanted
    }

    /// For a new thread or process that has not started. `event` says how it was made.
    #[cold]
    pub fn pass_on_tracer(&mut self, child: &Self, event: u32, flags: u32) {
        let is_reported =
            flags & CLONE_UNTRACED == 0 && self.note_event(event, child.thread.tid().0 as usize);
        let mut control = control::lock();
        if let Some(own) = self.thread.attachment().filter(|_| is_reported || flags & CLONE_PTRACE != 0) {
            let requests = if own.is_seized { request::INTERRUPT } else { request::SIGSTOP };
            let attachment = Attachment { restart: Restart::Continue, requests, wait_status: None, ..own };
            // It fails only if the child has been killed, or if there is no memory.
            let _ = control.attach(&child.thread, attachment);
        }
    }

    /// For a thread that has just entered a new program, and was `former_tid`.
    #[cold]
    pub(super) fn report_exec(&mut self, former_tid: Pid) {
        self.tracee.breakpoints = Breakpoints::default();
        let Some(attachment) = self.thread.attachment() else { return };
        if !attachment.is_privileged && !self.process.credentials().is_dumpable {
            // The tracer came after the program's privileges had been settled.
            control::lock().detach(&self.thread);
        } else if !self.note_event(PTRACE_EVENT_EXEC, former_tid.0 as usize) && !attachment.is_seized {
            self.signal_self(SIGTRAP);
        }
    }

    /// How the thread is ending.
    fn exit_status(&self) -> WaitStatus {
        let has_called_exit = self.tracee.call == Some(__NR_exit as usize);
        let code = if has_called_exit { self.registers.rdi as u8 } else { 0 };
        self.process.ending().or(self.tracee.killed_by).unwrap_or(WaitStatus::Exited(code))
    }

    /// For a thread that must exit. Returns whether it has stopped first.
    pub fn stop_before_exit(&mut self, attachment: &Attachment) -> bool {
        let status = self.exit_status();
        let stops = attachment.wants(PTRACE_EVENT_EXIT)
            && status != WaitStatus::Killed(SIGKILL as u8)
            && !core::mem::replace(&mut self.tracee.has_reported_exit, true);
        if stops {
            self.stop_for(StopKind::Exit, SIGTRAP | PTRACE_EVENT_EXIT << 8, status.encode() as usize);
        }
        stops
    }

    /// The end of a process's first thread is reported with that of the process.
    #[cold]
    pub(super) fn report_exit(&self) {
        if self.thread.tid() != self.process.pid {
            control::lock().tell_tracer(&self.thread, self.exit_status());
        }
    }

    /// Takes back the registers if the tracer has restarted the thread, and delivers the signal that it has named.
    pub fn resume(&mut self) -> Resumption {
        let stop = match self.tracee.is_stopped.then(|| self.thread.leave_ptrace_stop()) {
            None => return Resumption::WasNotStopped,
            Some(Progress::Stopped) => return Resumption::StaysStopped,
            Some(Progress::Killed) => None,
            Some(Progress::Restarted(stop)) => Some(*stop),
        };
        self.tracee.is_stopped = false;
        let Some(PtraceStop { kind, context, info, restarted_with, .. }) = stop else {
            return Resumption::WasNotStopped;
        };
        self.set_context(context);
        self.restart_sequence();
        match (kind, restarted_with.unwrap_or(0)) {
            (_, 0) => {}
            (StopKind::SyscallEnter | StopKind::SyscallExit, signal) => self.signal_self(signal),
            (StopKind::SignalDelivery | StopKind::Fault, signal) => self.inject(kind, signal, info),
            _ => {}
        }
        Resumption::GoesOn(kind)
    }

    fn inject(&mut self, kind: StopKind, signal: u32, original: Info) {
        let attachment = self.thread.attachment();
        let sender = attachment.as_ref().map_or(&self.process, |it| &it.tracer);
        let info =
            if signal == original.signal { original } else { sender.own_signal(signal, SI_USER as i32) };
        let action = self.process.action(signal);
        if kind == StopKind::Fault && signal == original.signal {
            self.force_signal(info);
        } else if self.thread.blocked() & bit(signal) != 0 {
            // Only a real-time signal can be refused.
            let _ = Target::Thread(self.thread.clone()).send(info);
            return;
        } else {
            self.deliver(info, action);
        }
        if action.has_handler() && attachment.is_some_and(|it| it.restart == Restart::SingleStep) {
            // The step ends at the handler's first instruction.
            self.tracee.event = Some((0, 0));
        }
    }

    /// Returns whether the thread has stopped for an event of its call.
    pub fn stop_for_event(&mut self) -> bool {
        let event = self.tracee.event.take();
        event.map(|(event, message)| self.stop_for(StopKind::Event, SIGTRAP | event << 8, message)).is_some()
    }

    /// For a tracee whose call, if any, has ended: makes the next stop that is due, or else readies it for its program.
    pub fn stop_or_return(&mut self, attachment: &Attachment) {
        if core::mem::take(&mut self.tracee.is_in_call) {
            match attachment.restart {
                Restart::Syscall => return self.stop_for_call(StopKind::SyscallExit, attachment),
                // The `syscall` instruction itself raises no trap.
                Restart::SingleStep if self.tracee.fault.is_none() => {
                    self.defer_fault(Info::fault(SIGTRAP, TRAP_BRKPT, self.registers.rip));
                }
                _ => {}
            }
        }
        if let Some(info) = self.tracee.fault.take() {
            return self.stop(StopKind::Fault, info.signal, info, 0);
        }
        if self.thread.take_requests(request::INTERRUPT | request::JOB_CONTROL) {
            match (self.process.stop_signal(), attachment.is_seized) {
                (signal, true) => {
                    return self.stop_for(
                        StopKind::Event,
                        signal.unwrap_or(SIGTRAP) | PTRACE_EVENT_STOP << 8,
                        0,
                    );
                }
                (Some(signal), false) => return self.stop_for(StopKind::Group, signal, 0),
                (None, false) => {}
            }
        }
        if attachment.restart == Restart::Listen {
            self.suspend();
            return cpu::need_attention();
        }
        if self.registers.rax != Errno::EINTR.0.wrapping_neg() {
            self.restore_saved_mask();
        }
        if let Some(info) = self.thread.take_signal(!self.thread.blocked()) {
            return self.stop(StopKind::SignalDelivery, info.signal, info, 0);
        }
        self.restart_interrupted_call();
        self.restore_saved_mask();
        self.publish_cpu();
        if !cpu::needs_attention() {
            self.arm_traps(attachment.restart);
        }
    }

    /// The very last thing before the program runs.
    fn arm_traps(&mut self, restart: Restart) {
        if restart == Restart::SingleStep && self.registers.rflags & TRAP_FLAG == 0 {
            (self.registers.rflags, self.tracee.is_stepping) = (self.registers.rflags | TRAP_FLAG, true);
        }
        if self.tracee.breakpoints.is_any_enabled() {
            hal::arm_breakpoints(&self.tracee.breakpoints);
        }
    }

    /// The very first thing after a thread that has, or had, a tracer has left its program.
    #[cold]
    pub fn disarm_traps(&mut self, trap: Trap) {
        let (state, registers) = (&mut *self.tracee, &mut self.registers);
        if core::mem::take(&mut state.is_stepping) {
            registers.rflags &= !TRAP_FLAG;
            registers.r11 &= if trap == Trap::Syscall { !TRAP_FLAG } else { usize::MAX };
        }
        let status = state.breakpoints.is_any_enabled().then(hal::disarm_breakpoints);
        if let Some(status) = status.filter(|_| trap == Trap::Exception && registers.vector == DEBUG_VECTOR) {
            state.breakpoints.status = status;
            if state.breakpoints.has_hit_instruction() {
                // It stopped before the instruction, and must not stop there again.
                registers.rflags |= RESUME_FLAG;
            }
        }
        state.call = None;
        cpu::need_attention();
    }

    /// For a thread whose tracer has gone. Returns false if another has come.
    pub fn forget_tracer(&mut self) -> bool {
        if !self.thread.end_tracing() {
            return false;
        }
        let kept = State { interrupted_deadline: self.tracee.interrupted_deadline, ..State::default() };
        if let Some(info) = core::mem::replace(&mut *self.tracee, kept).fault {
            self.force_signal(info);
        }
        true
    }
}
