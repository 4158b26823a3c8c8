//! Work that a thread does for its rings, as Linux's `task_work` is.
//!
//! An operation that waits is tried again by the thread that submitted it, which has its memory, descriptors and
//! credentials. That thread does so before it next runs its program, or in the middle of whatever call it is blocked in.

use super::Task;
use crate::file::OpenFile;
use crate::sched::{Waker, cpu};
use crate::{PROCESSES, Result};
use alloc::{collections::VecDeque, vec::Vec};
use unikiln_hal::sync::{AtomicBool, AtomicUsize, Rank, Shareable, Shared, SpinLock};

/// Where handlers find the arguments that an operation saved when it was submitted. No program has memory there.
pub const SAVED_AT: usize = 1 << 62;

pub trait Work: Shareable {
    /// There is no task once the thread has exited, or has begun another program. No lock is held.
    fn run(self: Shared<Self>, task: Option<&mut Task>);
}

#[derive(Default)]
struct List {
    /// Has room for one item from each [`Place`], so that adding one never allocates.
    items: VecDeque<Shared<dyn Work>>,
    is_orphaned: bool,
}

struct Queue {
    thread: Shared<Waker>,
    list: SpinLock<List>,
    places: AtomicUsize,
    /// Set under the lock, by whoever must then see to it that the list is run.
    is_pending: AtomicBool,
}

impl Queue {
    /// Runs only what is there at the start, so work that makes more work cannot keep the thread for ever.
    fn run(&self, mut task: Option<&mut Task>) {
        let list = self.list.lock();
        self.is_pending.store(false);
        let count = list.items.len();
        drop(list);
        for _ in 0..count {
            let Some(work) = self.list.lock().items.pop_front() else { break };
            work.run(task.as_deref_mut());
        }
    }
}

/// Room for one item in a thread's queue.
pub struct Place(Shared<Queue>);

impl Place {
    /// The item that was last added must have begun to run. This may be called under a wait queue's lock.
    #[inline]
    pub fn add(&self, work: Shared<dyn Work>) {
        let mut list = self.0.list.lock();
        list.items.push_back(work);
        if self.0.is_pending.load() {
            return;
        }
        self.0.is_pending.store(true);
        let is_orphaned = list.is_orphaned;
        drop(list);
        if is_orphaned { run_later(self.0.clone()) } else { self.0.thread.summon() }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.places.fetch_sub(1);
    }
}

#[cold]
fn run_later(orphan: Shared<Queue>) {
    cpu::defer(move || orphan.run(None));
}

#[derive(Default)]
pub struct State {
    /// Made when it is first needed.
    queue: Option<Shared<Queue>>,
    /// Those of `IORING_REGISTER_RING_FDS`.
    pub rings: Vec<Option<Shared<OpenFile>>>,
    /// What lies at [`SAVED_AT`] during an attempt.
    pub saved: Vec<u8>,
}

impl State {
    /// `None` unless `address` is that of saved arguments.
    pub(super) fn saved_from(&mut self, address: usize) -> Option<&mut [u8]> {
        let offset = address.checked_sub(SAVED_AT).filter(|_| !self.saved.is_empty())?;
        self.saved.get_mut(offset..)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(queue) = self.queue.take() {
            queue.list.lock().is_orphaned = true;
            run_later(queue);
        }
    }
}

impl Task {
    pub fn reserve_work(&mut self) -> Result<Place> {
        let thread = &self.thread.waker;
        let queue = self.work.queue.get_or_insert_with(|| {
            Shared::new(Queue {
                thread: thread.clone(),
                list: SpinLock::new(Rank::Leaf, List::default()),
                places: AtomicUsize::new(0),
                is_pending: AtomicBool::new(false),
            })
        });
        let (places, place) = (queue.places.fetch_add(1) + 1, Place(queue.clone()));
        let items = &mut queue.list.lock().items;
        items.try_reserve(places.saturating_sub(items.len()))?;
        Ok(place)
    }

    /// The thread must be in no wait queue.
    #[inline(always)]
    pub fn run_work(&mut self) {
        if PROCESSES && self.work.queue.as_ref().is_some_and(|queue| queue.is_pending.load()) {
            self.run_pending_work();
        }
    }

    /// The work knows nothing of the call that the thread may be in.
    #[inline(never)]
    fn run_pending_work(&mut self) {
        let wait = core::mem::take(&mut self.wait);
        self.work.queue.clone().inspect(|queue| queue.run(Some(self)));
        self.wait = wait;
    }
}
