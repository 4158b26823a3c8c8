//! The kernel's state, and the loop that runs programs.

use crate::file::{Files, epoll::Interest, path::FileSystem, pipe::Pipe};
use crate::network::Network;
use crate::syscall::Unimplemented;
use crate::task::{Process, ProcessId, Thread, ThreadId, futex::Futexes, scheduler::Scheduler};
use crate::time::{alarms::Alarms, interval::IntervalTimer};
use alloc::boxed::Box;
use rand_chacha::{ChaCha20Rng, rand_core::Rng};
use slab::Slab;
use unikiln_hal::{self as hal, Trap};

pub struct Kernel {
    /// The thread whose trap is being handled, and its process. Their page table is the active one.
    pub current: ThreadId,
    pub current_process: ProcessId,
    /// Whether `prepare_return` has anything to do. Set it after any change to what should run next.
    pub needs_attention: bool,
    pub threads: Slab<Box<Thread>>,
    pub processes: Slab<Box<Process>>,
    pub last_tid: u32,
    pub scheduler: Scheduler,
    pub futexes: Futexes,
    pub alarms: Alarms,
    pub timers: Slab<IntervalTimer>,
    pub files: Files,
    pub pipes: Slab<Pipe>,
    pub interests: Slab<Interest>,
    pub fs: FileSystem,
    /// `/dev` and `/proc` are filled when a program first names a path.
    pub has_special_files: bool,
    pub network: Network,
    pub random: ChaCha20Rng,
    pub host_name: [u8; 65],
    pub unimplemented: Unimplemented,
}

impl Kernel {
    pub fn run(&mut self) -> ! {
        loop {
            if self.needs_attention {
                self.prepare_return();
            }
            match hal::run_user(&mut self.thread().registers) {
                Trap::Syscall => self.system_call(),
                Trap::Interrupt => self.handle_interrupts(),
                Trap::PageFault { address, access } => self.handle_page_fault(address, access),
                Trap::Exception => self.handle_exception(),
            }
        }
    }

    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    #[inline(always)]
    pub fn process(&mut self) -> &mut Process {
        &mut self.processes[self.current_process]
    }

    pub fn random_bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill_bytes(&mut bytes);
        bytes
    }
}
