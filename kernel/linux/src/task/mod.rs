//! Threads and processes. A process owns its address space, descriptors and signal actions; its threads share them.

pub mod exit;
pub mod futex;
pub mod scheduler;
pub mod wait;

use crate::file::descriptors::Descriptors;
use crate::memory::space::AddressSpace;
use crate::signal::{ProcessSignals, ThreadSignals};
use crate::time::interval::TimerId;
use crate::{Errno, Kernel, Result};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, User};
use unikiln_hal::{Registers, VectorState};

pub type ThreadId = usize;
pub type ProcessId = usize;

pub const UNLIMITED: u64 = u64::MAX;
pub const MAX_DESCRIPTORS: u64 = 1 << 20;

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
    pub state: State,
    pub call: wait::Call,
    pub signals: ThreadSignals,
    pub clear_tid_at: usize,
    pub robust_list: usize,
    pub name: [u8; 16],
    pub cpu_nanoseconds: u64,
}

impl Thread {
    pub fn new(tid: u32, process: ProcessId) -> Self {
        Self {
            registers: Registers::default(),
            vectors: VectorState::default(),
            segment_bases: [0; 2],
            tid,
            process,
            state: State::Runnable,
            call: wait::Call::default(),
            signals: ThreadSignals::default(),
            clear_tid_at: 0,
            robust_list: 0,
            name: [0; 16],
            cpu_nanoseconds: 0,
        }
    }

    pub fn set_name(&mut self, name: &[u8]) {
        self.name = [0; 16];
        self.name[..15].iter_mut().zip(name).for_each(|(to, &from)| *to = from);
    }
}

/// User ids and group ids, each as real, effective and saved.
pub struct Credentials {
    pub ids: [[u32; 3]; 2],
    pub groups: Vec<u32>,
}

impl Credentials {
    pub fn new(uid: u32, gid: u32) -> Self {
        Self { ids: [[uid; 3], [gid; 3]], groups: Vec::new() }
    }

    pub fn real(&self) -> User {
        User { uid: self.ids[0][0], gid: self.ids[1][0] }
    }

    pub fn effective(&self) -> User {
        User { uid: self.ids[0][1], gid: self.ids[1][1] }
    }

    pub fn is_root(&self) -> bool {
        self.effective().uid == 0
    }
}

pub struct Process {
    pub pid: u32,
    pub memory: AddressSpace,
    pub descriptors: Descriptors,
    pub signals: ProcessSignals,
    /// Held in the filesystem.
    pub workdir: Inode,
    pub program_path: Vec<u8>,
    pub umask: u32,
    pub credentials: Credentials,
    /// Soft and hard, by `RLIMIT_*`. Those on descriptors, stack and queued signals are enforced.
    pub limits: [[u64; 2]; RLIM_NLIMITS as usize],
    pub live_threads: usize,
    pub cpu_nanoseconds: u64,
    /// Kept for the program to read back. The kernel has no priorities, core dumps or set-user-id programs.
    pub nice: i32,
    pub is_dumpable: bool,
    pub forgoes_privileges: bool,
    /// By `ITIMER_*`.
    pub interval_timers: [Option<TimerId>; 3],
}

impl Process {
    pub fn new(pid: u32, memory: AddressSpace, workdir: Inode, credentials: Credentials) -> Self {
        let mut limits = [[UNLIMITED; 2]; RLIM_NLIMITS as usize];
        limits[RLIMIT_STACK as usize][0] = 8 << 20;
        limits[RLIMIT_CORE as usize][0] = 0;
        limits[RLIMIT_NOFILE as usize] = [MAX_DESCRIPTORS; 2];
        limits[RLIMIT_SIGPENDING as usize] = [4096; 2];
        Self {
            pid,
            memory,
            descriptors: Descriptors::default(),
            signals: ProcessSignals::default(),
            workdir,
            program_path: Vec::new(),
            umask: 0o022,
            credentials,
            limits,
            live_threads: 1,
            cpu_nanoseconds: 0,
            nice: 0,
            is_dumpable: true,
            forgoes_privileges: false,
            interval_timers: [None; 3],
        }
    }

    pub fn limit(&self, resource: u32) -> usize {
        self.limits[resource as usize][0] as usize
    }
}

impl Kernel {
    /// The thread with this id, where 0 is the caller.
    pub fn find_thread(&self, tid: i32) -> Result<ThreadId> {
        if tid == 0 {
            return Ok(self.current);
        }
        let found =
            self.threads.iter().find(|(_, thread)| thread.tid == tid as u32 && thread.state != State::Exited);
        found.map(|(id, _)| id).ok_or(Errno::ESRCH)
    }

    /// The process with this id, or with a thread that has it.
    pub fn find_process(&self, pid: i32) -> Result<ProcessId> {
        match self.processes.iter().find(|(_, process)| process.pid == pid as u32) {
            Some((id, _)) => Ok(id),
            None => self.find_thread(pid).map(|thread| self.threads[thread].process),
        }
    }

    /// Ids count up, and are reused only after they wrap.
    pub fn next_tid(&mut self) -> u32 {
        const MAX_TID: u32 = 1 << 22;
        loop {
            self.last_tid = self.last_tid.checked_add(1).unwrap_or(MAX_TID);
            let tid = self.last_tid % MAX_TID;
            if tid > 1 && (self.last_tid < MAX_TID || self.find_process(tid as i32).is_err()) {
                return tid;
            }
        }
    }
}
