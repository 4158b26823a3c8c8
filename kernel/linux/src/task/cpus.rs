//! Sharing the scheduler among several processors, which take turns in the kernel.

use super::scheduler::{NOBODY, Processor};
use super::{ProcessId, ThreadId};
use crate::{Kernel, memory::space::SpaceId};
use unikiln_hal::smp;

/// What a processor takes with it while others use the kernel's state.
pub struct Own(Processor, ThreadId, ProcessId, SpaceId);

impl Kernel {
    pub fn leave_kernel(&mut self) -> Own {
        let own = 1 << smp::current_cpu();
        if self.current == NOBODY {
            self.scheduler.sleeping |= own;
        }
        self.share_work();
        let thread = core::mem::replace(&mut self.current, NOBODY);
        Own(core::mem::take(&mut self.scheduler.cpu), thread, self.current_process, self.current_space)
    }

    pub fn enter_kernel(&mut self, own: Own) {
        Own(self.scheduler.cpu, self.current, self.current_process, self.current_space) = own;
        let own = 1 << smp::current_cpu();
        self.needs_attention = self.current == NOBODY || self.scheduler.poked & own != 0;
        self.scheduler.poked &= !own;
        self.scheduler.sleeping &= !own;
    }

    /// Wakes a sleeping processor for the first thread in the queue that one may run. It then does the same in its turn.
    fn share_work(&mut self) {
        let sleeping = self.scheduler.sleeping;
        if sleeping != 0
            && let Some(cpus) = self
                .scheduler
                .queue
                .iter()
                .map(|&id| self.threads[id].affinity & sleeping)
                .find(|&cpus| cpus != 0)
        {
            self.poke(cpus.trailing_zeros() as usize);
        }
    }
}
