//! What is due at a monotonic time. Each CPU keeps the alarms that were set on it, earliest first.

use super::{NEVER, Waker, cpu};
use crate::{Result, budget};
use alloc::collections::VecDeque;
use unikiln_hal::sync::{AtomicU64, PerCpu, Rank, Shareable, Shared, SpinLock};
use unikiln_hal::{per_cpu, smp};

/// An alarm may ring early, or just after it was cancelled. So whatever it rings looks at the clock for itself.
pub trait Ring: Shareable {
    fn ring(self: Shared<Self>);

    /// Whether it may be put off until the running thread's slice ends.
    fn can_wait(&self) -> bool {
        false
    }
}

impl Ring for Waker {
    fn ring(self: Shared<Self>) {
        self.wake();
    }

    /// An ordinary thread that woke would not run before then anyway.
    fn can_wait(&self) -> bool {
        !crate::SMP && (!crate::PROCESSES || self.policy().priority == 0)
    }
}

struct Alarms {
    /// A sorted deque: short sleeps land near one end and long timeouts near the other, where inserting is cheap.
    list: SpinLock<VecDeque<(u64, Shared<dyn Ring>)>>,
    /// The time of the first, for a look with no lock.
    next: AtomicU64,
}

static ALARMS: PerCpu<Alarms> =
    per_cpu!(Alarms { list: SpinLock::new(Rank::Alarms, VecDeque::new()), next: AtomicU64::new(NEVER) });

impl Alarms {
    /// Removes the first alarm at or after `from` that is `wanted`, if it is due by `until`.
    fn take(&self, from: u64, until: u64, wanted: *const ()) -> Option<Shared<dyn Ring>> {
        let mut list = self.list.lock();
        let mut at = list.partition_point(|alarm| alarm.0 < from);
        loop {
            let alarm = list.get(at).filter(|alarm| alarm.0 <= until)?;
            if wanted.is_null() || core::ptr::addr_eq(Shared::as_ptr(&alarm.1), wanted) {
                break;
            }
            at += 1;
        }
        let alarm = list.remove(at);
        self.next.store(list.front().map_or(NEVER, |first| first.0));
        alarm.map(|alarm| alarm.1)
    }
}

/// Names an alarm that has been set, so that any CPU can cancel it.
pub struct Alarm {
    at: u64,
    cpu: usize,
}

impl Alarm {
    pub fn set(at: u64, target: Shared<dyn Ring>) -> Self {
        // A time of 0 is kept for `ring_all`.
        let (own, at) = (ALARMS.get(), at.max(1));
        let mut list = own.list.lock();
        let index = list.partition_point(|alarm| alarm.0 <= at);
        list.insert(index, (at, target));
        own.next.store(own.next.load().min(at));
        cpu::need_attention();
        Self { at, cpu: smp::current_cpu() }
    }

    /// Does nothing if it has already rung.
    pub fn cancel<T: Ring>(self, target: &T) {
        ALARMS.of(self.cpu).take(self.at, self.at, core::ptr::from_ref(target).cast());
    }
}

/// When this CPU's first alarm is due.
#[inline(always)]
pub fn next() -> u64 {
    ALARMS.get().next.load()
}

/// When to interrupt a thread that may run until `slice_end`.
#[inline]
pub fn next_when_busy(slice_end: u64) -> u64 {
    let can_wait = || ALARMS.get().list.lock().front().is_some_and(|first| first.1.can_wait());
    if next() < slice_end && can_wait() { slice_end } else { next() }
}

#[inline]
pub fn ring_due(now: u64) {
    while next() <= now
        && let Some(target) = ALARMS.get().take(0, now, core::ptr::null())
    {
        target.ring();
    }
}

/// For when the wall clock has been set: each alarm works out its time again.
pub fn ring_all() {
    for alarms in ALARMS.iter() {
        let mut list = alarms.list.lock();
        list.iter_mut().for_each(|alarm| alarm.0 = 0);
        alarms.next.store(if list.is_empty() { NEVER } else { 0 });
        drop(list);
        while let Some(target) = alarms.take(0, 0, core::ptr::null()) {
            target.ring();
        }
    }
}

/// Makes room on every CPU for `count` alarms.
pub(super) fn reserve(count: usize) -> Result<()> {
    ALARMS.iter().try_for_each(|alarms| budget::set_capacity(&mut alarms.list.lock(), count))
}
