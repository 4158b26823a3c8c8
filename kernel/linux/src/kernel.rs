//! The kernel's state.

use crate::file::{Files, epoll::Interest, lock::RecordLock, path::FileSystem, pipe::Pipe};
use crate::memory::space::{AddressSpace, SpaceId};
use crate::task::{Process, ProcessId, Thread, ThreadId, futex::Futexes, scheduler::Scheduler};
use crate::time::{alarms::Alarms, interval::IntervalTimer};
use crate::{ipc::Ipc, network::Network, report::Reports};
use alloc::{boxed::Box, vec::Vec};
use chacha20::{ChaCha20Rng, rand_core::Rng};
use slab::Slab;

pub struct Kernel {
    /// The thread whose trap is being handled, or `NOBODY`, with its process and its address space, which is active.
    pub current: ThreadId,
    pub current_process: ProcessId,
    pub current_space: SpaceId,
    /// Whether `prepare_return` has anything to do. Set it after any change to what should run next.
    pub needs_attention: bool,
    pub threads: Slab<Box<Thread>>,
    pub processes: Slab<Box<Process>>,
    pub spaces: Slab<AddressSpace>,
    pub last_tid: u32,
    pub scheduler: Scheduler,
    /// The threads in waits that are too rare to have a list each, such as for a lock on a file.
    pub sleepers: Vec<ThreadId>,
    pub futexes: Futexes,
    pub alarms: Alarms,
    pub timers: Slab<IntervalTimer>,
    pub files: Files,
    /// Files that are to be released before any program runs again.
    pub unreleased: Vec<crate::file::FileId>,
    pub pipes: Slab<Pipe>,
    pub terminals: Slab<crate::file::terminal::Terminal>,
    pub watches: crate::file::inotify::Watches,
    pub interests: Slab<Interest>,
    pub record_locks: Vec<RecordLock>,
    pub ipc: Ipc,
    /// The Unix sockets that have an address.
    #[cfg(feature = "network")]
    pub bound_sockets: Vec<crate::file::FileId>,
    pub fs: FileSystem,
    /// `/dev` is filled when a program first names a path.
    pub has_special_files: bool,
    /// Each list of supplementary groups that has been used.
    pub group_lists: Vec<&'static [u32]>,
    pub network: Network,
    pub random: ChaCha20Rng,
    pub host_name: [u8; 65],
    /// What the power button sends to the first process.
    pub stop_signal: u32,
    pub reports: Reports,
}

impl Kernel {
    #[inline(always)]
    pub fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    #[inline(always)]
    pub fn process(&mut self) -> &mut Process {
        &mut self.processes[self.current_process]
    }

    #[inline(always)]
    pub fn memory(&mut self) -> &mut AddressSpace {
        &mut self.spaces[self.current_space]
    }

    pub fn random_bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.random.fill_bytes(&mut bytes);
        bytes
    }
}
