//! The loop that each processor runs: choose a thread, run it until it traps, and handle the trap.

use crate::Kernel;
use alloc::boxed::Box;
use unikiln_hal::{self as hal, Trap};

impl Kernel {
    #[inline(always)]
    fn handle(&mut self, trap: Trap) {
        match trap {
            Trap::Syscall => self.system_call(),
            Trap::Interrupt => self.handle_interrupts(),
            Trap::PageFault { address, access } => self.handle_page_fault(address, access),
            Trap::Exception => self.handle_exception(),
        }
    }
}

#[cfg(not(all(feature = "smp", target_os = "none")))]
pub fn run(mut kernel: Box<Kernel>) -> ! {
    loop {
        while kernel.needs_attention && !kernel.prepare_return() {
            kernel.idle(crate::task::scheduler::NEVER);
        }
        let trap = hal::run_user(&mut kernel.thread().registers);
        kernel.handle(trap);
    }
}

#[cfg(all(feature = "smp", target_os = "none"))]
pub fn run(kernel: Box<Kernel>) -> ! {
    hal::smp::start_cpus(kernel, |mut cpu| {
        // The first processor to get here finds the first thread current. The others find nobody.
        cpu.state().needs_attention = true;
        loop {
            let kernel = cpu.state();
            if kernel.needs_attention && !kernel.prepare_return() {
                if kernel.prepare_to_sleep(crate::task::scheduler::NEVER) {
                    let own = kernel.leave_kernel();
                    cpu.idle();
                    cpu.state().enter_kernel(own);
                }
                cpu.state().take_interrupts();
                continue;
            }
            // The thread is out of reach while it runs, so its registers are kept here meanwhile.
            let mut registers = kernel.thread().registers.clone();
            let own = kernel.leave_kernel();
            let trap = cpu.run_user(&mut registers);
            let kernel = cpu.state();
            kernel.enter_kernel(own);
            kernel.thread().registers = registers;
            if trap == Trap::Interrupt || !kernel.thread().is_doomed {
                kernel.handle(trap);
            }
        }
    })
}
