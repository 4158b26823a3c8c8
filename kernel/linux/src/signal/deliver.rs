//! Acting on the current thread's signals, just before it returns to the program.

use super::{DEFAULT_HANDLER, Info, Set, bit};
use crate::task::FIRST_PROCESS;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_hal::console;

const SYSCALL_INSTRUCTION_BYTES: usize = 2;

impl Kernel {
    #[inline]
    pub fn pending_signals(&mut self) -> Set {
        self.thread().signals.pending.set | self.process().signals.pending.set
    }

    #[inline]
    pub fn has_signal_to_handle(&mut self) -> bool {
        self.pending_signals() & !self.thread().signals.blocked != 0 || self.thread().is_doomed
    }

    pub fn take_signal(&mut self, wanted: Set) -> Option<Info> {
        let info = self
            .thread()
            .signals
            .pending
            .take(wanted)
            .or_else(|| self.process().signals.pending.take(wanted))?;
        if info.code == SI_TIMER
            && let Some(timer) = self.timers.get_mut(info.source[0] as usize)
        {
            timer.overruns = info.source[1];
        }
        Some(info)
    }

    /// Blocks `[address, size]`'s signals until the current call has ended, and its handlers have been entered.
    pub fn use_mask_for_call(&mut self, address: usize, size: usize) -> Result<()> {
        if address != 0 && self.thread().signals.saved_mask.is_none() {
            ensure(size == size_of::<Set>(), Errno::EINVAL)?;
            let mask = self.read(address)?;
            self.thread().signals.saved_mask = Some(self.thread().signals.blocked);
            self.set_signal_mask(mask);
            self.needs_attention = true;
        }
        Ok(())
    }

    #[inline]
    pub fn deliver_signals(&mut self) {
        let signals = &self.thread().signals;
        if signals.saved_mask.is_some() || signals.interrupted_call.is_some() || self.has_signal_to_handle() {
            self.deliver_each();
        }
    }

    #[cold]
    fn deliver_each(&mut self) {
        if self.thread().registers.rax != Errno::EINTR.0.wrapping_neg() {
            self.restore_saved_mask();
        }
        while !self.thread().is_doomed {
            let wanted = !self.thread().signals.blocked;
            let Some(info) = self.take_signal(wanted) else { break };
            self.deliver(info);
        }
        self.restart_interrupted_call();
        self.restore_saved_mask();
    }

    fn deliver(&mut self, info: Info) {
        let action = *self.process().signals.action(info.signal);
        if action.ignores(info.signal) {
            return;
        }
        if action.handler == DEFAULT_HANDLER {
            return self.take_default_action(self.current_process, info.signal);
        }
        if action.has(SA_RESTART) {
            self.restart_interrupted_call();
        }
        let signals = &mut self.thread().signals;
        signals.interrupted_call = None;
        let (blocked, old_mask) = (signals.blocked, signals.saved_mask.take().unwrap_or(signals.blocked));
        if action.has(SA_RESETHAND) {
            self.process().signals.action(info.signal).handler = DEFAULT_HANDLER;
        }
        if self.push_signal_frame(info, action, old_mask).is_ok() {
            self.set_signal_mask(
                blocked | action.mask | if action.has(SA_NODEFER) { 0 } else { bit(info.signal) },
            );
        } else if info.signal == SIGSEGV {
            self.die_of_fault(info);
        } else {
            self.raise_fault(Info::fault(SIGSEGV, SI_KERNEL, 0));
        }
    }

    fn restart_interrupted_call(&mut self) {
        let thread = self.thread();
        if let Some(number) = thread.signals.interrupted_call.take() {
            thread.registers.rax = number;
            thread.registers.rip -= SYSCALL_INSTRUCTION_BYTES;
        }
    }

    fn restore_saved_mask(&mut self) {
        if let Some(mask) = self.thread().signals.saved_mask.take() {
            self.set_signal_mask(mask);
        }
    }

    /// A fault cannot wait or be ignored, since the instruction would only fault again.
    pub fn raise_fault(&mut self, info: Info) {
        let is_blocked = self.thread().signals.blocked & bit(info.signal) != 0;
        if is_blocked || !self.process().signals.action(info.signal).has_handler() {
            return self.die_of_fault(info);
        }
        self.deliver(info);
    }

    fn die_of_fault(&mut self, info: Info) {
        let (signal, address, ip) = (info.signal, info.address(), self.thread().registers.rip);
        // A report is about the program's own end.
        let is_program = self.current_process == FIRST_PROCESS;
        if is_program {
            console::report(format_args!(
                r#"{{"event":"fault","signal":{signal},"address":"{address:#x}","ip":"{ip:#x}"}}"#
            ));
        }
        let victim = if is_program { "The program" } else { "A child process" };
        console::log(format_args!(
            "{victim} was killed by signal {signal}: a fault at {ip:#x}, address {address:#x}."
        ));
        self.take_default_action(self.current_process, signal);
    }
}
