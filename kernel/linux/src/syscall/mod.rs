//! System calls. Each decodes its arguments and delegates. Calls on one subject share a file, and `table` lists them all.

mod attributes;
mod clock;
mod clone;
mod control;
mod credentials;
mod descriptor;
mod epoll;
mod folder;
mod futex;
mod io;
mod limits;
mod lock;
mod mmap;
mod mremap;
mod names;
mod notifier;
mod open;
mod pages;
mod poll;
mod sched;
mod signal;
#[cfg(feature = "network")]
mod socket;
mod stat;
mod system;
mod table;
mod timer;

use crate::{Errno, Kernel, Result};
use alloc::vec::Vec;
use unikiln_hal::console;

/// What has been reported already.
#[derive(Default)]
pub struct Unimplemented(Vec<&'static str>);

impl Kernel {
    /// Runs the call that the current thread's registers describe. They stay as they are while it waits.
    #[inline(always)]
    pub fn system_call(&mut self) {
        let registers = &self.thread().registers;
        let number = registers.rax;
        let result = table::dispatch(self, number);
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

    /// Reports a call, or a use of one, that the kernel lacks.
    #[cold]
    pub fn not_implemented(&mut self, name: &'static str) -> Result {
        if !self.unimplemented.0.contains(&name) {
            self.unimplemented.0.push(name);
            console::report(format_args!(r#"{{"event":"unimplemented","call":"{name}"}}"#));
            console::log(format_args!("The program called {name}, which is not implemented."));
        }
        Err(Errno::ENOSYS)
    }
}
