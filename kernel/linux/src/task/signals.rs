//! Acting on a thread's signals, just before it returns to the program.

use super::Task;
use crate::process::Target;
use crate::sched::cpu;
use crate::signal::{Action, AlternateStack, DEFAULT_HANDLER, Info, Set, bit};
use crate::{Errno, PROCESSES, Result, errno::ensure, gated::Gated, ids::Pid};
use linux_raw_sys::general::*;
use unikiln_hal::console;

const SYSCALL_INSTRUCTION_BYTES: usize = 2;

#[derive(Default)]
pub struct State {
    pub stack: AlternateStack,
    /// The mask to go back to after a call such as `ppoll`, which brings its own.
    saved_mask: Option<Set>,
    /// The number of the call that a signal has just cut short, if it may be restarted.
    pub(super) interrupted_call: Option<usize>,
    /// Whether any handler keeps it from running again, even one with `SA_RESTART`.
    pub(super) is_restart_only_unhandled: Gated<bool>,
}

impl Task {
    /// Blocks the signals of the set at `address`, if any, until this call has ended and its handlers have been entered.
    pub fn use_mask_for_call(&mut self, address: usize, set_bytes: usize) -> Result<()> {
        if address != 0 && self.signals.saved_mask.is_none() {
            ensure(set_bytes == size_of::<Set>(), Errno::EINVAL)?;
            let mask = self.read(address)?;
            self.signals.saved_mask = Some(self.thread.blocked());
            self.thread.set_blocked(mask);
            cpu::need_attention();
        }
        Ok(())
    }

    /// The call in the registers ends with `EINTR`, or runs again if no handler forbids that.
    pub fn interrupt_call(&mut self) {
        self.signals.interrupted_call =
            Some(core::mem::replace(&mut self.registers.rax, Errno::EINTR.0.wrapping_neg()));
        self.signals.is_restart_only_unhandled = Gated::default();
        cpu::need_attention();
    }

    /// Sends this thread a signal that its own call has caused, such as `SIGPIPE`.
    #[cold]
    pub fn signal_self(&self, signal: u32) {
        // Only a real-time signal can be refused.
        let _ = Target::Thread(self.thread.clone()).send(self.process.own_signal(signal, SI_USER as i32));
    }

    #[inline]
    pub fn deliver_signals(&mut self) {
        let signals = &self.signals;
        if signals.saved_mask.is_some() || signals.interrupted_call.is_some() || self.thread.is_interrupted()
        {
            self.deliver_each();
        }
    }

    #[cold]
    fn deliver_each(&mut self) {
        if self.registers.rax != Errno::EINTR.0.wrapping_neg() {
            self.restore_saved_mask();
        }
        while self.thread.is_alive()
            && let Some(info) = self.thread.take_signal(!self.thread.blocked())
        {
            self.deliver(info, self.process.action(info.signal));
        }
        self.restart_interrupted_call();
        self.restore_saved_mask();
    }

    pub(super) fn deliver(&mut self, info: Info, action: Action) {
        if action.ignores(info.signal) {
            return;
        }
        if action.handler == DEFAULT_HANDLER {
            return self.take_default_action(info);
        }
        if action.has(SA_RESTART) && self.signals.is_restart_only_unhandled.get() != Some(&true) {
            self.restart_interrupted_call();
        }
        self.signals.interrupted_call = None;
        if PROCESSES {
            self.tracee.interrupted_deadline = None;
        }
        self.restart_sequence();
        let blocked = self.thread.blocked();
        let old_mask = self.signals.saved_mask.take().unwrap_or(blocked);
        if action.has(SA_RESETHAND) {
            self.process.set_action(info.signal, Action { handler: DEFAULT_HANDLER, ..action });
        }
        if self.push_signal_frame(info, action, old_mask).is_ok() {
            self.thread.set_blocked(
                blocked | action.mask | if action.has(SA_NODEFER) { 0 } else { bit(info.signal) },
            );
        } else if info.signal == SIGSEGV {
            self.die_of_fault(info);
        } else {
            self.raise_fault(Info::fault(SIGSEGV, SI_KERNEL, 0));
        }
    }

    pub(super) fn restart_interrupted_call(&mut self) {
        if let Some(number) = self.signals.interrupted_call.take() {
            self.registers.rax = number;
            self.registers.rip = self.registers.rip.wrapping_sub(SYSCALL_INSTRUCTION_BYTES);
        }
    }

    pub(super) fn restore_saved_mask(&mut self) {
        if let Some(mask) = self.signals.saved_mask.take() {
            self.thread.set_blocked(mask);
        }
    }

    /// The default action of a signal that is not ignored by default. That may be only to stop.
    #[inline(always)]
    pub fn take_default_action(&mut self, info: Info) {
        if PROCESSES {
            self.prepare_dump(info);
        }
        self.process.take_default_action(info.signal);
    }

    #[inline(always)]
    pub fn raise_fault(&mut self, info: Info) {
        if self.thread.has_tracing() { self.defer_fault(info) } else { self.force_signal(info) }
    }

    /// A fault cannot wait or be ignored, since the instruction would only fault again.
    pub(super) fn force_signal(&mut self, info: Info) {
        let action = self.process.action(info.signal);
        if self.thread.blocked() & bit(info.signal) != 0 || !action.has_handler() {
            return self.die_of_fault(info);
        }
        self.deliver(info, action);
    }

    fn die_of_fault(&mut self, info: Info) {
        // Another thread may have unmapped its memory on the way out.
        if !self.thread.is_alive() {
            return cpu::need_attention();
        }
        let (signal, address, ip) = (info.signal, info.address(), self.registers.rip);
        // A report is about the program's own end.
        let is_program = self.process.pid == Pid::FIRST;
        if is_program {
            console::report(format_args!(
                r#"{{"event":"fault","signal":{signal},"address":"{address:#x}","ip":"{ip:#x}"}}"#
            ));
        }
        let victim = crate::report::Unpadded(if is_program { "The program" } else { "A child process" });
        self.take_default_action(info);
        // From a dump, the host can say more.
        if !(PROCESSES && self.process.is_dumping_to_host()) {
            console::log(format_args!(
                "{victim} was killed by signal {signal}: a fault at {ip:#x}, address {address:#x}."
            ));
        }
    }
}
