//! The loop that each processor runs: choose a thread, run it until it traps, and handle the trap.

use crate::syscall::Call;
use crate::task::scheduler::NEVER;
use crate::{EXTENDED, Kernel};
use unikiln_hal::{self as hal, Registers, Trap, counts};

impl Kernel {
    /// Whether the boot has asked for anything that the fast path leaves out.
    fn is_observed(&self) -> bool {
        EXTENDED && (self.reports.traces_calls || self.reports.profile.deadline() != NEVER)
    }

    /// `call` means nothing unless the trap is one. Returns the thread's registers if it can go straight on.
    #[inline(always)]
    fn handle(&mut self, trap: Trap, call: Call, is_observed: bool) -> Option<&mut Registers> {
        match trap {
            _ if is_observed => self.handle_profiled(trap),
            Trap::Syscall => return self.system_call(call),
            _ => self.handle_slowly(trap),
        }
        None
    }

    #[inline(never)]
    pub fn handle_slowly(&mut self, trap: Trap) {
        match trap {
            Trap::Syscall => {
                counts::SYSTEM_CALLS.add(1);
                self.system_call_slowly();
            }
            Trap::Interrupt => self.handle_interrupts(),
            Trap::PageFault { address, access } => self.handle_page_fault(address, access),
            Trap::Exception => self.handle_exception(),
        }
    }

    /// Returns false if there is no thread to run.
    #[inline(always)]
    fn choose_thread(&mut self, is_observed: bool) -> bool {
        if !self.needs_attention {
            return true;
        }
        if is_observed { self.choose_profiled_thread() } else { self.prepare_return() }
    }
}

#[cfg(not(all(feature = "smp", target_os = "none")))]
pub fn run(kernel: &'static mut Kernel) -> ! {
    let is_observed = kernel.is_observed();
    loop {
        while !kernel.choose_thread(is_observed) {
            if is_observed {
                kernel.idle_profiled();
            } else {
                kernel.idle(NEVER);
            }
        }
        let mut next = Some(&mut kernel.thread().registers);
        while let Some(registers) = next {
            let (trap, call) = (hal::run_user(registers), Call::of(registers));
            next = kernel.handle(trap, call, is_observed);
        }
    }
}

#[cfg(all(feature = "smp", target_os = "none"))]
pub fn run(kernel: &'static mut Kernel) -> ! {
    hal::smp::start_cpus(kernel, |mut cpu| {
        let is_observed = cpu.state().is_observed();
        // The first processor to get here finds the first thread current. The others find nobody.
        cpu.state().needs_attention = true;
        loop {
            let kernel = cpu.state();
            if !kernel.choose_thread(is_observed) {
                if kernel.prepare_to_sleep(NEVER) {
                    if is_observed {
                        kernel.account(crate::profile::BETWEEN_THREADS);
                    }
                    let own = kernel.leave_kernel();
                    cpu.idle();
                    cpu.state().enter_kernel(own);
                    if is_observed {
                        cpu.state().account("idle");
                    }
                }
                cpu.state().take_interrupts();
                continue;
            }
            // The thread is out of reach while it runs, so its registers are kept here meanwhile.
            let mut registers = kernel.thread().registers.clone();
            if is_observed {
                kernel.account(crate::profile::ENTRY_AND_EXIT);
            }
            let own = kernel.leave_kernel();
            let (trap, call) = (cpu.run_user(&mut registers), Call::of(&registers));
            let trapped_at = is_observed.then(hal::time::now);
            let kernel = cpu.state();
            kernel.enter_kernel(own);
            kernel.thread().registers = registers;
            if let Some(trapped_at) = trapped_at {
                kernel.account_entry(trapped_at);
            }
            if trap == Trap::Interrupt || !kernel.thread().is_doomed {
                kernel.handle(trap, call, is_observed);
            }
        }
    })
}
