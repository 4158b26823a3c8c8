//! Processes and threads, as other threads see them. What only a thread itself touches is in its `Task`.
//!
//! A process lives on after its last thread, until its parent has waited for it. Its parts have a spin lock each.
//! Only the tree of parents and children needs the sleeping lock of [`control`], which no frequent call takes.

#[cfg_attr(not(feature = "network"), allow(dead_code, reason = "it is for rings"))]
pub mod aio;
mod async_io;
pub mod clock;
pub mod context;
pub mod control;
pub mod crash;
pub mod credentials;
mod files;
mod host_name;
mod limits;
pub mod load;
pub mod power_button;
pub mod ptrace;
pub mod seccomp;
mod signals;
mod status;
mod thread;
pub mod timer;
mod tracees;
mod traits;
pub mod usage;
mod watch;

use crate::file::{OpenFile, descriptors::Descriptors};
use crate::gated::Gated;
use crate::keys::OwnKeyrings;
use crate::memory::AddressSpace;
use crate::sched::{Events, WaitQueue, Waker};
use crate::signal::Pending;
use crate::{Errno, PROCESSES, Result, ids::Pid};
pub use async_io::SignalOwner;
use credentials::Credentials;
pub use files::{PidFd, SignalFd, TimerFd};
pub use host_name::{DOMAIN_NAME, HOST_NAME, Name};
pub use limits::{Limits, MAX_DESCRIPTORS};
use linux_raw_sys::general::RLIMIT_NOFILE;
pub use signals::Target;
pub use status::WaitStatus;
pub use thread::{
    Awaited, ID_LIMIT, Thread, current_thread, find_thread, thread_count, threads, threads_from,
};
pub use traits::Traits;
use unikiln_fs::{Inode, Location, Unmap};
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, Once, Rank, Shared, SpinLock};

/// An event of `Process::watchers` that no program sees: a child has ended, stopped or continued.
pub const CHILD_CHANGED: Events = 1 << 24;

/// Anonymous memory, ELF headers and private large pages.
const DEFAULT_DUMP_FILTER: u32 = 0x33;

static FIRST: Once<Shared<Process>> = Once::new();

/// Where a process's paths start, and the modes that its new files lack.
#[derive(Clone)]
pub struct Folders {
    pub root: Location,
    pub workdir: Location,
    pub umask: u32,
}

/// An id that any CPU may read. It is changed only under the lock of `control`.
pub struct SharedPid(AtomicU32);

impl SharedPid {
    fn new(pid: Pid) -> Self {
        Self(AtomicU32::new(pid.0))
    }

    #[inline]
    pub fn get(&self) -> Pid {
        Pid(self.0.load())
    }

    fn set(&self, pid: Pid) {
        self.0.store(pid.0);
    }
}

pub struct Process {
    pub pid: Pid,
    pub parent: SharedPid,
    pub group: SharedPid,
    pub session: SharedPid,
    pub started_at: u64,
    pub descriptors: Descriptors,
    pub aio: Gated<aio::Contexts>,
    pub limits: Limits,
    pub timers: timer::Timers,
    /// Threads that wait for a child, and `pidfd`s, which hear `IN` when it has ended.
    pub watchers: WaitQueue,
    pub ledger: Gated<usage::Ledger>,
    /// `oom_score_adj`, as the bits of an `i32`: thousandths of all memory that count against it when that runs out.
    pub kill_bias: Gated<AtomicU32>,
    /// Whether it is the agent of `unikiln run`, or descends from that. Reports and traces leave such a process out.
    pub is_from_agent: Gated<AtomicBool>,
    /// `coredump_filter` of `core(5)`.
    pub dump_filter: Gated<AtomicU32>,
    pub keyrings: Gated<SpinLock<OwnKeyrings>>,
    /// What it gets when its parent ends, or 0.
    pub parent_death_signal: AtomicU32,
    /// Whether it adopts its orphaned descendants.
    pub is_subreaper: AtomicBool,
    /// These two are replaced whole, so a call can keep using the ones that it began with.
    credentials: SpinLock<Shared<Credentials>>,
    folders: SpinLock<Shared<Folders>>,
    /// `None` once its last thread has gone.
    memory: SpinLock<Option<Shared<AddressSpace>>>,
    signals: SpinLock<signals::State>,
    pending: Pending,
    is_stopped: AtomicBool,
    has_ended: AtomicBool,
    /// The thread that waits in `vfork` until this process runs a program or ends.
    vfork_parent: SpinLock<Option<Shared<Waker>>>,

    /// The most that its CPU clock has read.
    last_cpu_reading: AtomicU64,
}

impl Process {
    fn new(pid: Pid, credentials: Credentials, folders: Folders, memory: Shared<AddressSpace>) -> Self {
        Self {
            pid,
            parent: SharedPid::new(Pid::INIT),
            group: SharedPid::new(pid),
            session: SharedPid::new(Pid::INIT),
            started_at: unikiln_hal::time::now(),
            descriptors: Descriptors::default(),
            aio: Gated::default(),
            limits: Limits::default(),
            timers: timer::Timers::default(),
            watchers: WaitQueue::new(),
            ledger: Gated::default(),
            kill_bias: Gated::default(),
            is_from_agent: Gated::default(),
            dump_filter: Gated::new(|| AtomicU32::new(DEFAULT_DUMP_FILTER)),
            keyrings: Gated::new(|| SpinLock::new(Rank::Leaf, OwnKeyrings::default())),
            parent_death_signal: AtomicU32::new(0),
            is_subreaper: AtomicBool::new(false),
            credentials: SpinLock::new(Rank::Leaf, Shared::new(credentials)),
            folders: SpinLock::new(Rank::Descriptors, Shared::new(folders)),
            memory: SpinLock::new(Rank::Leaf, Some(memory)),
            signals: SpinLock::new(Rank::Signals, signals::State::default()),
            pending: Pending::default(),
            is_stopped: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            vfork_parent: SpinLock::new(Rank::Leaf, None),

            last_cpu_reading: AtomicU64::new(0),
        }
    }

    /// The process of the image's program, with no threads yet.
    pub fn start_first(
        credentials: Credentials,
        root: Location,
        memory: Shared<AddressSpace>,
    ) -> Shared<Self> {
        let folders = Folders { workdir: root.clone(), root, umask: 0o022 };
        let process = FIRST.set(Shared::new(Self::new(Pid::FIRST, credentials, folders, memory)));
        if PROCESSES {
            control::lock().insert(process.clone());
        }
        process.clone()
    }

    pub fn first() -> &'static Shared<Self> {
        &FIRST
    }

    /// It is spared by `kill -1`, and when memory runs out.
    pub fn is_agent(&self) -> bool {
        PROCESSES && self.pid == Pid::AGENT && self.is_from_agent.load()
    }

    /// A copy with no threads, which `Control::add_child` then puts in the tree.
    pub fn fork(&self, pid: Pid, memory: Shared<AddressSpace>) -> Result<Shared<Self>> {
        let (credentials, own) = ((*self.credentials()).clone(), self.folders());
        let folders = Folders { root: own.root.split(), workdir: own.workdir.split(), umask: own.umask };
        let mut child = Self::new(pid, credentials, folders, memory);
        child.descriptors = self.descriptors.fork()?;
        child.limits.copy_from(&self.limits);
        *(*child.keyrings).get_mut() = OwnKeyrings { process: None, ..self.keyrings.lock().clone() };
        child.kill_bias.store(self.kill_bias.load());
        child.is_from_agent.store(self.is_from_agent.load());
        child.dump_filter.store(self.dump_filter.load());
        child.signals.get_mut().inherit(&self.signals.lock());
        Ok(Shared::new(child))
    }

    #[inline]
    pub fn credentials(&self) -> Shared<Credentials> {
        self.credentials.lock().clone()
    }

    /// `change` runs under a spin lock, so that two threads' changes never undo each other.
    pub fn change_credentials<R>(&self, change: impl FnOnce(&mut Credentials) -> R) -> R {
        change(Shared::make_mut(&mut self.credentials.lock()))
    }

    pub fn can(&self, capability: u32) -> bool {
        self.credentials.lock().can(capability)
    }

    /// Whether it may look into `other`, or take what that holds.
    pub fn may_inspect(&self, other: &Self) -> Result<()> {
        let (own, theirs) = (self.credentials(), other.credentials());
        let is_same_user = (0..2).all(|kind| theirs.ids[kind] == [own.ids[kind][0]; 3]) && theirs.is_dumpable;
        let is_allowed = self.pid == other.pid
            || is_same_user && own.has_capabilities_of(&theirs)
            || own.can(linux_raw_sys::general::CAP_SYS_PTRACE);
        crate::errno::ensure(is_allowed, Errno::EPERM)
    }

    /// Its memory, if `asker` may look into it. `execve` changes memory and credentials together, under the same lock.
    pub fn inspect_memory(&self, asker: &Self) -> Result<Option<Shared<AddressSpace>>> {
        let _control = control::lock();
        asker.may_inspect(self).map(|()| self.memory())
    }

    #[inline]
    pub fn folders(&self) -> Shared<Folders> {
        self.folders.lock().clone()
    }

    /// As `change_credentials`.
    pub fn change_folders<R>(&self, change: impl FnOnce(&mut Folders) -> R) -> R {
        change(Shared::make_mut(&mut self.folders.lock()))
    }

    pub fn memory(&self) -> Option<Shared<AddressSpace>> {
        self.memory.lock().clone()
    }

    /// Returns the old one, which the caller drops outside the lock.
    pub fn replace_memory(&self, memory: Option<Shared<AddressSpace>>) -> Option<Shared<AddressSpace>> {
        let old = core::mem::replace(&mut *self.memory.lock(), memory);
        self.aio.get().inspect(|contexts| contexts.clear());
        if let (Some(ledger), Some(old)) = (self.ledger.get(), &old) {
            let peak = old.lock().peak_pages();
            ledger.note_peak(peak);
        }
        old
    }

    /// Gives `file` the lowest free descriptor. `flags` may have `O_CLOEXEC`.
    pub fn install(&self, file: Shared<OpenFile>, flags: u32) -> Result {
        self.descriptors.install(file, flags, 0, self.limits.soft(RLIMIT_NOFILE))
    }

    /// For a call that must fail before it changes anything.
    pub fn ensure_free_descriptor(&self) -> Result<()> {
        self.descriptors.ensure_free(self.limits.soft(RLIMIT_NOFILE))
    }

    /// Whether all its threads have gone, and all that it held has been let go.
    pub fn has_ended(&self) -> bool {
        self.has_ended.load()
    }

    pub fn set_vfork_parent(&self, parent: Shared<Waker>) {
        *self.vfork_parent.lock() = Some(parent);
    }

    pub fn has_vfork_parent(&self) -> bool {
        self.vfork_parent.lock().is_some()
    }

    pub fn release_vfork_parent(&self) {
        let parent = self.vfork_parent.lock().take();
        parent.into_iter().for_each(|parent| parent.wake());
    }
}

/// The process with this id, or with a thread that has it. 0 is the caller's. It takes the lock of `control` only
/// for a process whose first thread has gone.
pub fn find_process(pid: Pid) -> Result<Shared<Process>> {
    match find_thread(pid) {
        Ok(thread) => Ok(thread.process.clone()),
        Err(_) if PROCESSES => control::lock().get(pid).cloned().ok_or(Errno::ESRCH),
        Err(_) if pid == Pid::FIRST => Ok(FIRST.clone()),
        Err(error) => Err(error),
    }
}

/// The process with the lowest id that is `pid` or higher.
pub fn process_from(pid: Pid) -> Option<Shared<Process>> {
    control::lock().after(Pid(pid.0.saturating_sub(1))).cloned()
}

/// Every process, in the order of their ids. No lock is held between two of them.
pub fn processes() -> impl Iterator<Item = Shared<Process>> {
    let next = |last: &Shared<Process>| PROCESSES.then(|| control::lock().after(last.pid).cloned()).flatten();
    core::iter::successors(Some(FIRST.clone()), next)
}

/// Drops some bytes of a file from every address space. It takes only spin locks, since the caller holds the inode.
pub fn unmap_file(inode: &Inode, bytes: core::ops::Range<u64>, which: Unmap) {
    let mut last = Pid::ZERO;
    for thread in threads() {
        if core::mem::replace(&mut last, thread.process.pid) != last
            && let Some(memory) = thread.process.memory()
        {
            memory.lock().discard_file(inode, bytes.clone(), which);
        }
    }
}
