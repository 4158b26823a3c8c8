//! The part of a thread that others read or change, and the table of all threads by id.

use super::{Process, Traits, control, usage::Meter, watch::Watch};
use crate::gated::Gated;
use crate::sched::{CpuSet, Policy, Slot, Waker, cpu};
use crate::signal::Pending;
use crate::tunable::Tunable;
use crate::{Errno, PROCESSES, Result, budget, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Rank, Shared, SpinLock};

/// Linux's highest `pid_max`.
const MAX_ID: u64 = 1 << 22;
/// `pid_max`: every new id is below it.
pub static ID_LIMIT: Tunable = Tunable::new(MAX_ID as i128, 301..=MAX_ID as i128);

/// Sorted by id. Ids count up, so a new thread nearly always goes at the end.
static THREADS: SpinLock<Vec<Shared<Thread>>> = SpinLock::new(Rank::Leaf, Vec::new());
static LAST_ID: AtomicU64 = AtomicU64::new(Pid::FIRST.0 as u64);

/// What a thread waits for, where others need to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    /// A record lock that this process holds.
    LockOf(Pid),
    Semaphore {
        set: i32,
        number: u16,
        is_for_zero: bool,
    },
}

pub struct Thread {
    tid: AtomicU32,
    pub process: Shared<Process>,
    pub waker: Shared<Waker>,
    pub name: SpinLock<[u8; 16]>,
    /// The address of its list of robust futexes.
    pub robust_list: AtomicUsize,
    pub awaited: SpinLock<Option<Awaited>>,
    pub traits: Gated<SpinLock<Traits>>,
    pub meter: Gated<Meter>,
    pub(super) watch: Gated<Watch>,
    pub(super) pending: Pending,
    /// Its signal mask, and the signals that it takes all the same in `sigtimedwait`. Only it changes them.
    pub(super) blocked: AtomicU64,
    pub awaited_signals: AtomicU64,
    /// It exits the next time that it is in the kernel.
    pub(super) is_doomed: AtomicBool,
}

impl Thread {
    /// An id for a new thread or process. Ids are reused only after they wrap.
    pub fn next_id() -> Result<Pid> {
        let limit = id_limit();
        let mut tries = 0;
        while !PROCESSES || tries < limit {
            tries += 1;
            let count = LAST_ID.fetch_add(1) + 1;
            let id = Pid((count % limit) as u32);
            let is_used = || index_of(&THREADS.lock(), id).is_ok() || PROCESSES && control::lock().uses(id);
            if count < limit || id > Pid::FIRST && !is_used() {
                return Ok(id);
            }
        }
        Err(Errno::EAGAIN)
    }

    /// The id that was given out last.
    pub fn last_id() -> Pid {
        Pid((LAST_ID.load() % id_limit()) as u32)
    }

    /// A thread that has `parent`'s name, mask, affinity, policy and traits. It is in no table until `register`.
    pub fn new(tid: Pid, process: Shared<Process>, parent: Option<&Self>) -> Result<Shared<Self>> {
        let slot = Slot::take().or(Err(Errno::EAGAIN))?;
        Ok(Shared::new(Self {
            tid: AtomicU32::new(tid.0),
            process,
            waker: Waker::new(
                parent.map_or_else(CpuSet::all, |parent| parent.waker.affinity()),
                parent.map_or_else(Policy::default, |parent| parent.waker.policy().inherited()),
                slot,
            ),
            name: SpinLock::new(Rank::Leaf, parent.map_or([0; 16], |parent| *parent.name.lock())),
            robust_list: AtomicUsize::new(0),
            awaited: SpinLock::new(Rank::Leaf, None),
            traits: Gated::new(|| {
                SpinLock::new(
                    Rank::Leaf,
                    parent.map_or_else(Traits::default, |parent| parent.traits().inherited()),
                )
            }),
            meter: Gated::default(),
            watch: Gated::default(),
            pending: Pending::default(),
            blocked: AtomicU64::new(parent.map_or(0, Self::blocked)),
            awaited_signals: AtomicU64::new(0),
            is_doomed: AtomicBool::new(false),
        }))
    }

    /// Adds it to its process and to the table. That fails if `parent` has been told to exit, along with its process.
    pub fn register(self: &Shared<Self>, parent: Option<&Self>) -> Result<()> {
        let mut state = self.process.signals.lock();
        ensure(parent.is_none_or(Self::is_alive), Errno::EAGAIN)?;
        if PROCESSES && let Some(parent) = parent {
            self.inherit_watch(parent);
        }
        let mut table = THREADS.lock();
        table.try_reserve(1).or(Err(Errno::EAGAIN))?;
        budget::push(&mut state.threads, self.clone()).or(Err(Errno::EAGAIN))?;
        insert(&mut table, self.clone());
        Ok(())
    }

    /// Takes it out of its process and the table. Returns whether it was its process's last.
    pub fn unregister(&self) -> bool {
        let mut state = self.process.signals.lock();
        state.cpu_nanoseconds += self.waker.cpu_nanoseconds();
        if PROCESSES {
            self.process.ledger.add_thread(self);
        }
        let at = state.threads.iter().rposition(|other| core::ptr::eq(&**other, self));
        at.map(|at| state.threads.remove(at));
        remove(&mut THREADS.lock(), self.tid());
        if let [survivor] = &state.threads[..] {
            // It may be in `execve`, waiting to be alone.
            survivor.waker.wake();
        }
        state.threads.is_empty()
    }

    /// For `execve`, once all other threads have gone.
    pub fn become_leader(self: &Shared<Self>) {
        let mut table = THREADS.lock();
        remove(&mut table, self.tid());
        self.tid.store(self.process.pid.0);
        insert(&mut table, self.clone());
        cpu::set_current_tid(self.tid());
    }

    #[inline(always)]
    pub fn tid(&self) -> Pid {
        Pid(self.tid.load())
    }

    #[inline(always)]
    pub fn is_alive(&self) -> bool {
        !self.is_doomed.load()
    }

    pub fn traits(&self) -> Traits {
        *self.traits.lock()
    }

    pub fn set_name(&self, text: &[u8]) {
        let mut name = [0; 16];
        name[..15].iter_mut().zip(text).for_each(|(to, &from)| *to = from);
        *self.name.lock() = name;
    }
}

fn id_limit() -> u64 {
    if PROCESSES { ID_LIMIT.get() as u64 } else { MAX_ID }
}

fn index_of(table: &[Shared<Thread>], tid: Pid) -> core::result::Result<usize, usize> {
    table.binary_search_by_key(&tid, |thread| thread.tid())
}

fn insert(table: &mut Vec<Shared<Thread>>, thread: Shared<Thread>) {
    let (Ok(at) | Err(at)) = index_of(table, thread.tid());
    table.insert(at, thread);
}

/// The caller holds the thread, so it is not dropped under the lock.
fn remove(table: &mut Vec<Shared<Thread>>, tid: Pid) {
    if let Ok(at) = index_of(table, tid) {
        table.remove(at);
    }
}

/// The thread with the lowest id that is `tid` or higher.
fn thread_from(tid: Pid) -> Option<Shared<Thread>> {
    let table = THREADS.lock();
    let (Ok(at) | Err(at)) = index_of(&table, tid);
    table.get(at).cloned()
}

/// The living thread with this id, where 0 is the caller.
pub fn find_thread(tid: Pid) -> Result<Shared<Thread>> {
    if tid == Pid::ZERO {
        return Ok(current_thread());
    }
    thread_from(tid).filter(|thread| thread.tid() == tid && thread.is_alive()).ok_or(Errno::ESRCH)
}

/// The thread whose system call this is, for code that is not given the task.
pub fn current_thread() -> Shared<Thread> {
    thread_from(cpu::current_tid()).expect("a running thread is in the table")
}

pub fn thread_count() -> usize {
    THREADS.lock().len()
}

/// Every thread, in the order of their ids. No lock is held between two of them.
pub fn threads() -> impl Iterator<Item = Shared<Thread>> {
    threads_from(Pid::ZERO)
}

/// As `threads`, from the id `first` on.
pub fn threads_from(first: Pid) -> impl Iterator<Item = Shared<Thread>> {
    core::iter::successors(thread_from(first), |last| thread_from(Pid(last.tid().0 + 1)))
}
