//! A process. It stays in the table after its last thread has gone, until its parent has waited for it.

use super::credentials::Credentials;
use super::family::Status;
use super::{ProcessId, ThreadId};
use crate::file::descriptors::Descriptors;
use crate::signal::ProcessSignals;
use crate::time::interval::TimerId;
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_fs::Inode;

/// The program is not process 1, whose signals Linux treats specially. The kernel does that one's work.
pub const FIRST_PID: u32 = 2;
pub const FIRST_PROCESS: ProcessId = 0;
pub const MAX_DESCRIPTORS: u64 = 1 << 20;
const UNLIMITED: u64 = u64::MAX;

/// What a child gets a copy of.
#[derive(Clone)]
pub struct Settings {
    pub group: u32,
    pub session: u32,
    pub umask: u32,
    /// Set by `chroot`.
    pub root: Option<Inode>,
    /// Soft and hard, by `RLIMIT_*`. Those on descriptors, processes, address space, stack, file size and queued signals are enforced.
    pub limits: [[u64; 2]; RLIM_NLIMITS as usize],
    /// Kept for the program to read back. The kernel has no priorities or core dumps.
    pub nice: i32,
    pub is_dumpable: bool,
    pub forgoes_privileges: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let mut limits = [[UNLIMITED; 2]; RLIM_NLIMITS as usize];
        limits[RLIMIT_STACK as usize][0] = 8 << 20;
        limits[RLIMIT_CORE as usize][0] = 0;
        limits[RLIMIT_NOFILE as usize] = [MAX_DESCRIPTORS; 2];
        limits[RLIMIT_SIGPENDING as usize] = [4096; 2];
        Self {
            group: FIRST_PID,
            session: 1,
            umask: 0o022,
            root: None,
            limits,
            nice: 0,
            is_dumpable: true,
            forgoes_privileges: false,
        }
    }
}

pub struct Process {
    pub pid: u32,
    pub threads: Vec<ThreadId>,
    pub descriptors: Descriptors,
    pub signals: ProcessSignals,
    /// Held in the filesystem.
    pub workdir: Inode,
    pub credentials: Credentials,
    pub settings: Settings,
    /// `None` for the first process, and for orphans.
    pub parent: Option<ProcessId>,
    pub children: Vec<ProcessId>,
    /// Its threads that wait for a child.
    pub waiters: Vec<ThreadId>,
    /// What its parent gets when it ends, and what it gets when its parent does. 0 is nothing.
    pub exit_signal: u32,
    pub orphan_signal: u32,
    /// The id of the thread that waits in `vfork` for it.
    pub lender: Option<u32>,
    pub has_executed: bool,
    pub adopts_orphans: bool,
    pub is_stopped: bool,
    /// How it ends, once that is settled.
    pub ending: Option<Status>,
    /// What its parent has not yet been told by `wait`.
    pub news: Option<Status>,
    pub started_at: u64,
    pub cpu_nanoseconds: u64,
    /// That of the children that it has waited for, and of theirs.
    pub children_cpu_nanoseconds: u64,
    /// By `ITIMER_*`.
    pub interval_timers: [Option<TimerId>; 3],
    pub posix_timers: Vec<TimerId>,
}

impl Process {
    pub fn new(pid: u32, workdir: Inode, credentials: Credentials, settings: Settings) -> Self {
        Self {
            pid,
            threads: Vec::new(),
            descriptors: Descriptors::default(),
            signals: ProcessSignals::default(),
            workdir,
            credentials,
            settings,
            parent: None,
            children: Vec::new(),
            waiters: Vec::new(),
            exit_signal: SIGCHLD,
            orphan_signal: 0,
            lender: None,
            has_executed: false,
            adopts_orphans: false,
            is_stopped: false,
            ending: None,
            news: None,
            started_at: unikiln_hal::time::now(),
            cpu_nanoseconds: 0,
            children_cpu_nanoseconds: 0,
            interval_timers: [None; 3],
            posix_timers: Vec::new(),
        }
    }

    pub fn limit(&self, resource: u32) -> usize {
        self.settings.limits[resource as usize][0] as usize
    }
}
