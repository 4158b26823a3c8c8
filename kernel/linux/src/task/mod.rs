//! Threads and processes. A process owns its descriptors and signal actions, and its threads share them.
//! The threads hold the address space, since `vfork` lends it and `execve` replaces it under those that it dooms.

#[cfg(all(feature = "smp", target_os = "none"))]
mod cpus;
pub mod credentials;
pub mod exec;
pub mod exit;
pub mod family;
pub mod futex;
mod process;
pub mod scheduler;
pub mod wait;

use crate::memory::space::SpaceId;
use crate::signal::ThreadSignals;
use crate::{Errno, Kernel, Result};
pub use process::{FIRST_PID, FIRST_PROCESS, MAX_DESCRIPTORS, Process, Settings};
use unikiln_hal::{Registers, VectorState};

pub type ThreadId = usize;
pub type ProcessId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Running, or in the queue.
    Runnable,
    Blocked,
    /// It is removed when the next thread is chosen.
    Exited,
}

pub struct Thread {
    pub registers: Registers,
    /// Stale while the scheduler has this thread's state loaded in the processor.
    pub vectors: VectorState,
    pub segment_bases: [usize; 2],
    pub tid: u32,
    pub process: ProcessId,
    pub space: SpaceId,
    pub state: State,
    /// It exits as soon as it has a processor.
    pub is_doomed: bool,
    /// The processor whose current thread it is, and a bit for each that it may run on.
    pub cpu: Option<u8>,
    pub affinity: u32,
    pub call: wait::Call,
    pub signals: ThreadSignals,
    pub clear_tid_at: usize,
    pub robust_list: usize,
    pub name: [u8; 16],
    pub cpu_nanoseconds: u64,
}

impl Thread {
    pub fn new(tid: u32, process: ProcessId, space: SpaceId) -> Self {
        Self {
            registers: Registers::default(),
            vectors: VectorState::default(),
            segment_bases: [0; 2],
            tid,
            process,
            space,
            state: State::Runnable,
            is_doomed: false,
            cpu: None,
            affinity: all_cpus(),
            call: wait::Call::default(),
            signals: ThreadSignals::default(),
            clear_tid_at: 0,
            robust_list: 0,
            name: [0; 16],
            cpu_nanoseconds: 0,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.state != State::Exited && !self.is_doomed
    }

    pub fn set_name(&mut self, name: &[u8]) {
        self.name = [0; 16];
        self.name[..15].iter_mut().zip(name).for_each(|(to, &from)| *to = from);
    }
}

pub fn all_cpus() -> u32 {
    (1 << unikiln_hal::smp::cpu_count()) - 1
}

impl Kernel {
    /// The thread with this id, where 0 is the caller.
    pub fn find_thread(&self, tid: i32) -> Result<ThreadId> {
        if tid == 0 {
            return Ok(self.current);
        }
        let found = self.threads.iter().find(|(_, thread)| thread.tid == tid as u32 && thread.is_alive());
        found.map(|(id, _)| id).ok_or(Errno::ESRCH)
    }

    /// The process with this id, or with a thread that has it.
    pub fn find_process(&self, pid: i32) -> Result<ProcessId> {
        match self.processes.iter().find(|(_, process)| process.pid == pid as u32) {
            Some((id, _)) => Ok(id),
            None => self.find_thread(pid).map(|thread| self.threads[thread].process),
        }
    }

    pub fn live_threads(&self, process: ProcessId) -> impl Iterator<Item = ThreadId> + use<'_> {
        self.processes[process].threads.iter().copied().filter(|&id| self.threads[id].is_alive())
    }

    /// Ids count up, and are reused only after they wrap.
    pub fn next_tid(&mut self) -> u32 {
        const MAX_TID: u32 = 1 << 22;
        loop {
            self.last_tid = self.last_tid.checked_add(1).unwrap_or(MAX_TID);
            let tid = self.last_tid % MAX_TID;
            if tid > FIRST_PID && (self.last_tid < MAX_TID || self.find_process(tid as i32).is_err()) {
                return tid;
            }
        }
    }
}
