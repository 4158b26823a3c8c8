//! Showing a task's registers as Linux would, to a tracer or in a core dump, and taking a tracer's changes back.
//!
//! Linux shows a call that a signal has cut short by its number in `orig_rax` and one of its own errors in `rax`.
//! Debuggers rely on that: gdb sets both aside while it calls a function in the program, and then puts them back.

use super::Task;
use crate::process::context::{Context, GeneralRegisters};
use crate::process::crash::DumpedThread;
use crate::signal::{DUMPING, Info, bit};
use crate::{Errno, Result};
use unikiln_hal::Registers;

const CODE_SELECTOR: usize = 0x33;
const STACK_SELECTOR: usize = 0x2b;
const NO_CALL: usize = usize::MAX;

/// The call runs again, unless a handler without `SA_RESTART` runs.
const ERESTARTSYS: usize = 512;
/// The call runs again, unless any handler runs.
const ERESTARTNOHAND: usize = 514;

/// In the order of `GeneralRegisters::upper`.
fn upper(registers: &mut Registers) -> [&mut usize; 10] {
    let Registers { r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, .. } = registers;
    [r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8]
}

impl Task {
    pub(super) fn context(&mut self) -> Context {
        let Registers { rax, rcx, rdx, rsi, rdi, rip, rflags, rsp, .. } = self.registers;
        let (orig_rax, rax) = match self.signals.interrupted_call {
            Some(number) if *self.signals.is_restart_only_unhandled => {
                (number, ERESTARTNOHAND.wrapping_neg())
            }
            Some(number) => (number, ERESTARTSYS.wrapping_neg()),
            None if self.last_wait().is_some() => (rax, Errno::ENOSYS.0.wrapping_neg()),
            None => (self.tracee.call.unwrap_or(NO_CALL), rax),
        };
        let general = GeneralRegisters {
            upper: upper(&mut self.registers).map(|register| *register),
            rax,
            rcx,
            rdx,
            rsi,
            rdi,
            orig_rax,
            rip,
            cs: CODE_SELECTOR,
            rflags,
            rsp,
            ss: STACK_SELECTOR,
            segment_bases: self.segment_bases,
            selectors: [0; 4],
        };
        let (breakpoints, blocked) = (self.tracee.breakpoints, self.thread.blocked());
        Context { general, vectors: self.vectors().clone(), breakpoints, blocked }
    }

    /// Flags that a program may not set are dropped when it next runs.
    pub(super) fn set_context(&mut self, Context { general, vectors, breakpoints, blocked }: Context) {
        let is_in_wait = self.last_wait().is_some();
        let own = &mut self.registers;
        upper(own).into_iter().zip(general.upper).for_each(|(register, value)| *register = value);
        (own.rcx, own.rdx, own.rsi, own.rdi) = (general.rcx, general.rdx, general.rsi, general.rdi);
        (own.rip, own.rflags, own.rsp) = (general.rip, general.rflags, general.rsp);
        (*self.vectors(), self.segment_bases) = (vectors, general.segment_bases);
        self.tracee.breakpoints = breakpoints;
        self.thread.set_blocked(blocked);
        // A call that is still waiting needs its number to go on.
        if is_in_wait {
            return;
        }
        let call = Some(general.orig_rax).filter(|&number| number as i32 >= 0);
        let restart = general.rax.wrapping_neg();
        let interrupted = call.filter(|_| matches!(restart, ERESTARTSYS | ERESTARTNOHAND));
        self.registers.rax = if interrupted.is_some() { Errno::EINTR.0.wrapping_neg() } else { general.rax };
        (self.tracee.call, self.signals.interrupted_call) = (call, interrupted);
        *self.signals.is_restart_only_unhandled = interrupted.is_some() && restart == ERESTARTNOHAND;
    }

    /// For a signal that is about to end the process. Some signals leave a core dump.
    #[cold]
    pub(super) fn prepare_dump(&mut self, info: Info) {
        if bit(info.signal) & DUMPING != 0 {
            let interrupted_stack = self.interrupted_stack_pointer().ok().flatten();
            self.process.begin_crash(info, self.thread.tid(), interrupted_stack);
        }
    }

    fn interrupted_stack_pointer(&mut self) -> Result<Option<usize>> {
        let is_on_alternate = self.signals.stack.contains(self.registers.rsp);
        is_on_alternate.then(|| self.stack_pointer_in_outermost_frame()).transpose()
    }

    /// For a thread that exits because its process has crashed.
    #[cold]
    pub(super) fn add_to_dump(&mut self) {
        let (context, thread) = (self.context(), &self.thread);
        let name = *thread.name.lock();
        let (tid, pending, usage) = (thread.tid(), thread.own_pending_signals(), thread.usage());
        self.process.add_to_dump(DumpedThread { tid, name, pending, usage, context });
    }
}
