//! Disk transfers that no thread waits in: those of io_uring and AIO.
//!
//! A job has no thread. Its CPU runs it between two threads, on its own stack, which parks like any call's. The CPU then
//! starts the next job, so that the disk has many requests at once, and goes on with its threads.

use super::cpu;
use crate::{Result, VOLUMES};
use alloc::{boxed::Box, collections::VecDeque};
use unikiln_hal::sync::{AtomicBool, PerCpu, Rank, Sendable, SpinLock};
use unikiln_hal::{memory_use, per_cpu, smp};

/// For each CPU.
const MAX_RUNNING: usize = 32;
/// Twice what a spare stack needs, so that jobs leave half of those to calls.
const PAGES_FOR_A_JOB: usize = 512;

trait Job: FnOnce() + Sendable {}
impl<T: FnOnce() + Sendable> Job for T {}

struct List {
    queued: VecDeque<Box<dyn Job>>,
    running: usize,
}

struct Jobs {
    list: SpinLock<List>,
    is_due: AtomicBool,
}

static JOBS: PerCpu<Jobs> = per_cpu!(Jobs {
    list: SpinLock::new(Rank::Leaf, List { queued: VecDeque::new(), running: 0 }),
    is_due: AtomicBool::new(false),
});

fn change<R>(action: impl FnOnce(&mut List) -> R) -> R {
    let (own, most) =
        (JOBS.get(), (memory_use().total_pages / PAGES_FOR_A_JOB / smp::cpu_count()).clamp(1, MAX_RUNNING));
    let mut list = own.list.lock();
    let result = action(&mut list);
    own.is_due.store(!list.queued.is_empty() && list.running < most);
    result
}

/// Makes room for the next [`add`].
pub fn reserve() -> Result<()> {
    Ok(JOBS.get().list.lock().queued.try_reserve(1)?)
}

/// The job starts once the current trap has been handled.
pub fn add(job: impl FnOnce() + Sendable + 'static) {
    change(|list| list.queued.push_back(Box::new(job)));
    if is_due() {
        cpu::reschedule();
    }
}

#[inline(always)]
pub fn is_due() -> bool {
    VOLUMES && JOBS.get().is_due.load()
}

/// The CPU must hold no thread. This parks, so it may return much later.
#[inline(never)]
pub fn run_next() {
    if let Some(job) = change(|list| list.queued.pop_front().inspect(|_| list.running += 1)) {
        job();
        change(|list| {
            list.running -= 1;
            if list.queued.is_empty() && list.queued.capacity() > 4 * MAX_RUNNING {
                list.queued = VecDeque::new();
            }
        });
    }
}
