//! The runnable threads that have no CPU. Each CPU has a queue, and serves it round robin, after any real-time threads.
//!
//! A thread wakes where it last ran, and an idle CPU steals from the others. The exception is a hand-off: a thread that
//! has a habit of blocking just after it wakes another gives that one its own CPU, which saves waking a second CPU.
//! A CPU whose queue is not empty always has its timer set for the end of a slice, so no queued thread starves.

use super::{SLICE_NANOSECONDS, Waker, cpu, priority, wake_state::IdleCpus};
use crate::{Result, SMP, budget};
use alloc::collections::VecDeque;
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, PerCpu, Rank, Shared, SpinLock};
use unikiln_hal::{park, per_cpu, smp, time};

/// A thread that blocks within this time of waking another could have handed off its CPU.
const SOON_NANOSECONDS: u64 = 200_000;
/// How many times in a row it must do so to be trusted.
const HABIT_FROM: u8 = 3;

struct RunQueue {
    threads: SpinLock<VecDeque<Shared<Waker>>>,
    /// The length of `threads`, for a look with no lock.
    len: AtomicUsize,
    /// Whether the CPU expects to be free in a moment.
    hands_off: AtomicBool,
    /// When its thread first woke another, or 0.
    woke_at: AtomicU64,
}

static QUEUES: PerCpu<RunQueue> = per_cpu!(RunQueue {
    threads: SpinLock::new(Rank::RunQueue, VecDeque::new()),
    len: AtomicUsize::new(0),
    hands_off: AtomicBool::new(false),
    woke_at: AtomicU64::new(0),
});
static IDLE: IdleCpus = IdleCpus(AtomicU32::new(0));

impl RunQueue {
    fn push(&self, thread: Shared<Waker>) {
        if priority::is_in_use() && thread.policy().priority > 0 {
            return self.push_realtime(thread);
        }
        let mut threads = self.threads.lock();
        threads.push_back(thread);
        self.len.store(threads.len());
    }

    #[cold]
    fn push_realtime(&self, thread: Shared<Waker>) {
        let mut threads = self.threads.lock();
        let has_woken = priority::insert(&mut threads, thread);
        self.len.store(threads.len());
        drop(threads);
        let cpu = QUEUES.iter().position(|queue| core::ptr::eq(queue, self));
        cpu.filter(|_| has_woken).into_iter().for_each(cpu::preempt);
    }

    /// The first thread that may run on `cpu`.
    fn steal_for(&self, cpu: usize) -> Option<Shared<Waker>> {
        let mut threads = (self.len.load() > 0).then(|| self.threads.lock())?;
        let at = threads.iter().position(|thread| thread.affinity().contains(cpu))?;
        self.len.store(threads.len() - 1);
        threads.remove(at)
    }

    fn has_thread_for(&self, cpu: usize) -> bool {
        self.len.load() > 0 && self.threads.lock().iter().any(|thread| thread.affinity().contains(cpu))
    }
}

/// Whether a thread, or a parked call, is waiting for this CPU.
#[inline(always)]
pub fn is_contended() -> bool {
    QUEUES.get().len.load() > 0
        || park::has_ready()
        || super::parking::is_write_back_due()
        || super::jobs::is_due()
}

/// How long `thread`, which is getting this CPU, may keep it from others.
#[inline(always)]
pub fn slice_for(thread: &Waker) -> u64 {
    if priority::is_in_use() {
        priority::slice(&QUEUES.get().threads.lock(), thread)
    } else {
        SLICE_NANOSECONDS
    }
}

/// Moves a queued thread to where its new policy puts it.
pub(super) fn sort_in(thread: &Shared<Waker>) {
    for (cpu, queue) in QUEUES.iter().enumerate() {
        let mut threads = queue.threads.lock();
        if let Some(at) = threads.iter().position(|queued| Shared::ptr_eq(queued, thread)) {
            threads.remove(at);
            thread.end_turn();
            if thread.policy().priority == 0 {
                threads.push_back(thread.clone());
            } else {
                priority::insert(&mut threads, thread.clone());
            }
            drop(threads);
            return cpu::preempt(cpu);
        }
    }
}

/// Makes room in every queue for `count` threads.
pub(super) fn reserve(count: usize) -> Result<()> {
    QUEUES.iter().try_for_each(|queue| budget::set_capacity(&mut queue.threads.lock(), count))
}

/// For a thread that is new, or whose wait has ended.
#[inline]
pub fn add_woken(thread: Shared<Waker>) {
    let own = QUEUES.get();
    cpu::need_attention();
    if !SMP {
        return own.push(thread);
    }
    if own.woke_at.load() == 0 {
        own.woke_at.store(time::now());
    }
    if own.hands_off.load() && own.len.load() == 0 && thread.affinity().contains(smp::current_cpu()) {
        return own.push(thread);
    }
    add_to(thread.cpu(), thread);
}

/// For a thread that has just lost this CPU. It moves if another CPU's queue is much the shorter.
#[inline]
pub fn add_preempted(thread: Shared<Waker>) {
    let (own, here) = (QUEUES.get(), smp::current_cpu());
    if !SMP || own.len.load() == 0 && thread.affinity().contains(here) {
        return own.push(thread);
    }
    let is_shorter = |&cpu: &usize| QUEUES.of(cpu).len.load() + 1 < own.len.load();
    let shorter = (0..smp::cpu_count()).filter(is_shorter).find(|&cpu| thread.affinity().contains(cpu));
    add_to(shorter.unwrap_or(here), thread);
}

fn add_to(preferred: usize, thread: Shared<Waker>) {
    let allowed = thread.affinity();
    let target = if allowed.contains(preferred) { preferred } else { allowed.0.trailing_zeros() as usize };
    QUEUES.of(target).push(thread);
    let idle = IDLE.claim(allowed.0, target);
    if let Some(idle) = idle {
        smp::poke(idle);
    }
    if idle != Some(target) && target != smp::current_cpu() {
        cpu::interrupt_other_by(target, time::now() + SLICE_NANOSECONDS);
    }
}

/// The thread that this CPU should run next. Its affinity may have changed while it was queued.
#[inline]
pub fn take_next() -> Option<Shared<Waker>> {
    let own = QUEUES.get();
    if own.len.load() > 0 {
        let mut threads = own.threads.lock();
        let next = threads.pop_front();
        own.len.store(threads.len());
        if next.is_some() {
            return next;
        }
    }
    if SMP { QUEUES.iter().find_map(|queue| queue.steal_for(smp::current_cpu())) } else { None }
}

/// Halts this CPU until an interrupt arrives, unless there is a thread that it could run.
pub fn halt() {
    let here = smp::current_cpu();
    if !SMP || IDLE.enter(here, || is_contended() || QUEUES.iter().any(|queue| queue.has_thread_for(here))) {
        unikiln_hal::idle();
    }
    if SMP {
        IDLE.leave(here);
    }
}

/// Says whether the next thread to be woken here should wait for this CPU. Returns the old answer.
#[inline(always)]
pub fn set_hands_off(hands_off: bool) -> bool {
    let flag = &QUEUES.get().hands_off;
    let old = SMP && flag.load();
    if SMP {
        flag.store(hands_off);
    }
    old
}

/// A thread's record of blocking soon after it wakes another.
#[derive(Clone, Copy, Default)]
pub struct Habit(u8);

impl Habit {
    /// As the thread gets the CPU.
    #[inline(always)]
    pub fn apply(self) {
        if SMP {
            QUEUES.get().woke_at.store(0);
            set_hands_off(self.0 >= HABIT_FROM);
        }
    }

    /// As the thread gives up the CPU, or its slice ends.
    #[inline(always)]
    pub fn learn(&mut self, now: u64) {
        if SMP && let woke_at @ 1.. = QUEUES.get().woke_at.load() {
            self.0 = if now < woke_at + SOON_NANOSECONDS { self.0.saturating_add(1) } else { 0 };
        }
    }
}
