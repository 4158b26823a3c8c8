//! What each CPU must do before it next runs a program, and its one hardware timer.

use super::NEVER;
use crate::{PROCESSES, SMP, ids::Pid};
use alloc::{boxed::Box, vec::Vec};
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, PerCpu, Rank, Sendable, SpinLock, fence};
use unikiln_hal::{self as hal, Interrupts, per_cpu, smp, time};

trait Work: FnOnce() + Sendable {}
impl<T: FnOnce() + Sendable> Work for T {}

struct Cpu {
    needs_attention: AtomicBool,
    must_yield: AtomicBool,
    current_tid: AtomicU32,
    /// When the timer fires. It is only ever moved earlier, since setting it costs more than a needless interrupt.
    timer_at: AtomicU64,
    has_deferred: AtomicBool,
    deferred: SpinLock<Vec<Box<dyn Work>>>,
}

static CPUS: PerCpu<Cpu> = per_cpu!(Cpu {
    needs_attention: AtomicBool::new(false),
    must_yield: AtomicBool::new(false),
    current_tid: AtomicU32::new(0),
    timer_at: AtomicU64::new(NEVER),
    has_deferred: AtomicBool::new(false),
    deferred: SpinLock::new(Rank::Leaf, Vec::new()),
});

/// Takes this CPU off the fast path. Call it after any change to its signals, its deadlines or what it should run.
#[inline(always)]
pub fn need_attention() {
    CPUS.get().needs_attention.store(true);
}

#[inline(always)]
pub fn needs_attention() -> bool {
    CPUS.get().needs_attention.load()
}

#[inline(always)]
pub fn clear_attention() {
    CPUS.get().needs_attention.store(false);
}

/// Sends the current thread to the back of the run queue, once its trap has been handled.
#[inline]
pub fn reschedule() {
    CPUS.get().must_yield.store(true);
    need_attention();
}

/// As `reschedule`, for any CPU. If the request crosses that CPU's own, it is met at the end of the slice.
#[cold]
pub(super) fn preempt(cpu: usize) {
    CPUS.of(cpu).must_yield.store(true);
    if SMP && cpu != smp::current_cpu() { smp::poke(cpu) } else { need_attention() }
}

#[inline(always)]
pub fn take_yield_request() -> bool {
    let flag = &CPUS.get().must_yield;
    let was_set = flag.load();
    flag.store(false);
    was_set
}

/// The thread whose trap this CPU is handling.
pub fn current_tid() -> Pid {
    Pid(CPUS.get().current_tid.load())
}

#[inline(always)]
pub fn set_current_tid(tid: Pid) {
    CPUS.get().current_tid.store(tid.0);
}

/// For code that holds a lock which `work` must not run under. It runs before this CPU returns to a program.
pub fn defer(work: impl FnOnce() + Sendable + 'static) {
    if PROCESSES {
        let cpu = CPUS.get();
        cpu.deferred.lock().push(Box::new(work));
        cpu.has_deferred.store(true);
        need_attention();
    }
}

/// Returns whether there was any.
#[inline(always)]
pub fn run_deferred() -> bool {
    let cpu = CPUS.get();
    let has_work = PROCESSES && cpu.has_deferred.load();
    if has_work {
        cpu.has_deferred.store(false);
        let all = core::mem::take(&mut *cpu.deferred.lock());
        all.into_iter().for_each(|work| work());
    }
    has_work
}

/// Makes sure of a timer interrupt on this CPU, at `deadline` or before.
#[inline]
pub fn interrupt_by(deadline: u64) {
    let timer_at = &CPUS.get().timer_at;
    if deadline < timer_at.load() {
        timer_at.store(deadline);
        time::set_timer(deadline);
    }
}

/// Makes sure that another CPU enters the kernel by `deadline`, and sees what was written before this call.
pub(super) fn interrupt_other_by(cpu: usize, deadline: u64) {
    fence();
    if deadline < CPUS.of(cpu).timer_at.load() {
        smp::poke(cpu);
    }
}

#[inline]
pub fn take_interrupts() -> Interrupts {
    let interrupts = hal::take_interrupts();
    if interrupts.timer {
        CPUS.get().timer_at.store(NEVER);
        if SMP {
            // Pairs with `interrupt_other_by`.
            fence();
        }
    }
    interrupts
}
