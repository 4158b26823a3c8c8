//! Acting on page faults: a page, a signal, or when memory has run out, the end of a process.

use super::Task;
use crate::memory::{Refusal, page_start};
use crate::process::{Process, WaitStatus, processes};
use crate::sched::cpu;
use crate::signal::Info;
use crate::{PROCESSES, Result};
use linux_raw_sys::general::{BUS_ADRERR, RLIMIT_STACK, SEGV_ACCERR, SEGV_MAPERR, SIGBUS, SIGKILL, SIGSEGV};
use unikiln_hal::{self as hal, Access, Fault, PAGE_BYTES, console};

/// How much of the page cache is given up before a fault tries again.
const RECLAIM_PAGES: u64 = 256;

impl Task {
    #[inline(never)]
    pub fn handle_page_fault(&mut self, address: usize, access: Access) {
        hal::counts::PAGE_FAULTS.add(1);
        let (signal, code) = match self.resolve(address, access) {
            // After a want of memory, the instruction runs again once the victim has had its turn.
            Ok(()) | Err(Refusal::OutOfMemory) => return,
            Err(Refusal::Unmapped) => (SIGSEGV, SEGV_MAPERR),
            Err(Refusal::Forbidden) => (SIGSEGV, SEGV_ACCERR),
            Err(Refusal::BeyondFile) => (SIGBUS, BUS_ADRERR),
        };
        self.raise_fault(Info::fault(signal, code, address));
    }

    /// Brings in the page at which a copy stopped, and as many as it can of those that the copy still needs.
    #[cold]
    pub fn resolve_copy_fault(&mut self, fault: Fault, access: Access) -> Result<()> {
        self.resolve(fault.address, access)?;
        let _ = self.memory.populate(page_start(fault.address) + PAGE_BYTES..fault.end, access);
        Ok(())
    }

    fn resolve(&mut self, address: usize, access: Access) -> core::result::Result<(), Refusal> {
        loop {
            match self.memory.resolve(address, access, self.process.limits.soft(RLIMIT_STACK)) {
                Err(Refusal::OutOfMemory) if unikiln_fs::reclaim(RECLAIM_PAGES) => {}
                Err(Refusal::OutOfMemory) => {
                    kill_for_memory();
                    return Err(Refusal::OutOfMemory);
                }
                result => return result,
            }
        }
    }
}

/// Like Linux, it kills the largest process. The machine ends with the first one, though, so that one is spared for as long
/// as there is another, unless it holds most of the memory itself.
#[cold]
fn kill_for_memory() {
    if crate::network::shrink() {
        return;
    }
    if !PROCESSES {
        hal::out_of_memory();
    }
    cpu::reschedule();
    let pages = |process: &Process| process.memory().map_or(0, |memory| memory.lock().resident_pages());
    let total = hal::memory_use().total_pages as isize;
    let bias = |process: &Process| process.kill_bias.load().cast_signed() as isize;
    let (mut victim, mut most) = (None, isize::MIN);
    for process in processes().skip(1).filter(|it| !it.has_ended() && !it.is_agent()) {
        if process.ending().is_some() {
            // It is about to give its memory back.
            return process.skip_exit_stops();
        }
        let score = pages(&process) as isize + bias(&process) * total / 1000;
        if score >= most {
            (most, victim) = (score, Some(process));
        }
    }
    let is_first_to_blame = || pages(Process::first()) > hal::memory_use().total_pages / 2;
    // With volumes the machine must end as it does when the first process is killed, which leaves them clean.
    let first = || crate::volumes::is_any_mounted().then(|| Process::first().clone());
    let Some(victim) = victim.filter(|_| !is_first_to_blame()).or_else(first) else { hal::out_of_memory() };
    console::report(format_args!(r#"{{"event":"out_of_memory"}}"#));
    crate::kernel_log::write(format_args!("Process {} was killed: the guest is out of memory.", victim.pid));
    victim.end(WaitStatus::Killed(SIGKILL as u8));
}
