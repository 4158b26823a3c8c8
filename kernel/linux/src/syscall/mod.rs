//! System calls. Each decodes its arguments and delegates. Calls on one subject share a file, and `table` lists them all.

mod attributes;
mod capabilities;
mod clock;
mod clone;
mod control;
mod credentials;
mod descriptor;
mod epoll;
mod exec;
mod folder;
mod futex;
mod inotify;
mod io;
mod limits;
mod lock;
pub mod mmap;
mod mremap;
pub mod names;
mod notifier;
mod open;
mod pages;
mod poll;
mod sched;
mod session;
mod signal;
#[cfg(feature = "network")]
mod socket;
mod splice;
mod stat;
mod system;
mod table;
mod timer;
mod trace;
mod wait;

use crate::{EXTENDED, Errno, Kernel};
use unikiln_hal::Registers;

#[derive(Clone, Copy)]
pub struct Call {
    number: usize,
    arguments: [usize; 6],
}

impl Call {
    #[inline(always)]
    pub fn of(&Registers { rax, rdi, rsi, rdx, r10, r8, r9, .. }: &Registers) -> Self {
        Self { number: rax, arguments: [rdi, rsi, rdx, r10, r8, r9] }
    }
}

impl Kernel {
    /// Runs the call that the current thread's registers describe. They stay as they are while it waits.
    /// Returns them if the thread can go straight on.
    #[inline(always)]
    pub fn system_call(&mut self, call: Call) -> Option<&mut Registers> {
        let result = table::dispatch(self, call);
        let is_plain = !self.needs_attention & !self.thread().call.is_waiting;
        match result {
            Ok(value) if is_plain => {
                let registers = &mut self.thread().registers;
                registers.rax = value;
                Some(registers)
            }
            _ => {
                self.finish_call(call.number, result);
                None
            }
        }
    }

    /// The same, off the fast path: for a call that has waited, or that may be traced.
    #[inline(never)]
    pub fn system_call_slowly(&mut self) {
        let number = self.thread().registers.rax;
        let result = match EXTENDED && self.reports.traces_calls {
            true => self.traced_call(number, dispatch),
            false => dispatch(self, number),
        };
        self.finish_call(number, result);
    }

    #[inline(always)]
    fn finish_call(&mut self, number: usize, result: crate::Result) {
        let thread = self.thread();
        match result {
            Ok(value) => thread.registers.rax = value,
            Err(Errno::BLOCKED) => return,
            Err(Errno::RESTARTABLE) => {
                (thread.registers.rax, thread.signals.interrupted_call) =
                    (Errno::EINTR.0.wrapping_neg(), Some(number));
                self.needs_attention = true;
            }
            Err(error) => thread.registers.rax = error.0.wrapping_neg(),
        }
        if self.thread().call.is_waiting {
            self.end_wait();
        }
    }
}

#[inline(never)]
fn dispatch(k: &mut Kernel, number: usize) -> crate::Result {
    let call = Call { number, ..Call::of(&k.thread().registers) };
    table::dispatch(k, call)
}
