//! A thread as the scheduler sees it.
//!
//! The rest of the thread is its context. A CPU owns that while it runs the thread, and otherwise it lies here.

use super::priority::{self, Policy, Turn};
use super::{Slot, cpu, run_queue, wake_state::WakeState};
use crate::{PROCESSES, SMP, gated::Gated};
use alloc::boxed::Box;
use core::any::Any;
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, Rank, Sendable, Shared, SpinLock};
use unikiln_hal::{smp, time};

/// A bit for each CPU.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CpuSet(pub u32);

impl CpuSet {
    pub fn all() -> Self {
        Self((1 << smp::cpu_count()) - 1)
    }

    #[inline(always)]
    pub fn contains(self, cpu: usize) -> bool {
        !SMP || self.0 >> cpu & 1 != 0
    }
}

/// Its type belongs to a higher layer.
trait Context: Any + Sendable {}
impl<T: Any + Sendable> Context for T {}

/// Set in `Waker::cpu_time` while the thread runs.
const IS_RUNNING: u64 = 1;

pub struct Waker {
    state: WakeState,
    context: SpinLock<Option<Box<dyn Context>>>,
    /// Where it runs, or last ran.
    cpu: AtomicU32,
    affinity: AtomicU32,
    /// The bytes of a `Policy`.
    policy: AtomicU32,
    pub(super) turn: Gated<Turn>,
    /// Whether it is in a wait, which `/proc` shows.
    pub is_waiting: AtomicBool,
    /// The nanoseconds that it has run for. While it runs, the time at which it began is subtracted,
    /// so that any CPU can read the whole from one word.
    cpu_time: AtomicU64,
    _slot: Slot,
}

impl Waker {
    pub fn new(affinity: CpuSet, policy: Policy, slot: Slot) -> Shared<Self> {
        Shared::new(Self {
            state: WakeState::default(),
            context: SpinLock::new(Rank::Leaf, None),
            cpu: AtomicU32::new(smp::current_cpu() as u32),
            affinity: AtomicU32::new(affinity.0),
            policy: AtomicU32::new(zerocopy::transmute!(policy)),
            turn: Gated::default(),
            is_waiting: AtomicBool::new(false),
            cpu_time: AtomicU64::new(0),
            _slot: slot,
        })
    }

    /// Ends the thread's wait, or the next one if it has not yet blocked.
    pub fn wake(self: &Shared<Self>) {
        cpu::need_attention();
        if self.state.wake() {
            run_queue::add_woken(self.clone());
        }
    }

    /// As `wake`, and also brings a running thread into the kernel, where it looks at its signals.
    pub fn interrupt(self: &Shared<Self>) {
        self.wake();
        if SMP && self.cpu() != smp::current_cpu() {
            smp::poke(self.cpu());
        }
    }

    /// As `interrupt`, for what a thread that was blocked sees in any case.
    #[inline]
    pub fn summon(self: &Shared<Self>) {
        cpu::need_attention();
        if self.state.wake() {
            run_queue::add_woken(self.clone());
        } else if SMP && self.cpu() != smp::current_cpu() {
            smp::poke(self.cpu());
        }
    }

    /// Forgets the wake-ups so far. The thread must then look at its signals, and at what it waits for.
    #[inline(always)]
    pub fn acknowledge(&self) {
        self.state.acknowledge();
    }

    #[inline(always)]
    pub fn is_woken(&self) -> bool {
        self.state.is_woken()
    }

    /// Whether it waits, and nothing has woken it yet.
    pub fn is_asleep(&self) -> bool {
        self.is_waiting.load() && !self.is_woken()
    }

    /// For a thread whose context has been stored. One that was woken meanwhile stays runnable.
    #[inline]
    pub fn block(self: Shared<Self>) {
        if !self.state.try_block() {
            run_queue::add_preempted(self);
        }
    }

    #[inline]
    pub fn store_context<T: Any + Sendable>(&self, context: Box<T>) {
        let old = self.context.lock().replace(context);
        // There is never one, and so no code to drop it is needed.
        core::mem::forget(old);
    }

    /// For the CPU that has taken the thread from a run queue.
    #[inline]
    pub fn take_context<T: Any>(&self) -> Box<T> {
        if SMP {
            self.cpu.store(smp::current_cpu() as u32);
        }
        let context =
            self.context.lock().take().and_then(|context| (context as Box<dyn Any>).downcast().ok());
        context.expect("a queued thread has a context")
    }

    #[inline(always)]
    pub fn cpu(&self) -> usize {
        if SMP { self.cpu.load() as usize } else { 0 }
    }

    #[inline(always)]
    pub fn affinity(&self) -> CpuSet {
        CpuSet(self.affinity.load())
    }

    pub fn set_affinity(self: &Shared<Self>, cpus: CpuSet) {
        self.affinity.store(cpus.0);
        self.interrupt();
    }

    #[inline(always)]
    pub fn policy(&self) -> Policy {
        zerocopy::transmute!(self.policy.load())
    }

    /// The minimal kernel only keeps it.
    pub fn set_policy(self: &Shared<Self>, policy: Policy) {
        self.policy.store(zerocopy::transmute!(policy));
        if PROCESSES {
            priority::start_using();
            // A running thread's turn begins now, though it may not pass through a queue.
            self.turn.goes_on.store(true);
            run_queue::sort_in(self);
            cpu::preempt(self.cpu());
        }
    }

    /// Has a real-time thread go behind its equals when it is next queued.
    #[inline(always)]
    pub fn end_turn(&self) {
        self.turn.get().inspect(|turn| turn.goes_on.store(false));
    }

    #[inline(always)]
    pub fn start_clock(&self, now: u64) {
        self.cpu_time.store(self.cpu_time.load().wrapping_sub(now) | IS_RUNNING);
    }

    #[inline(always)]
    pub fn stop_clock(&self, now: u64) {
        self.cpu_time.store(self.cpu_time.load().wrapping_add(now) & !IS_RUNNING);
    }

    pub fn cpu_nanoseconds(&self) -> u64 {
        let word = self.cpu_time.load();
        // Two CPUs' clocks may differ a little, which must not wrap the sum.
        let sum = if word & IS_RUNNING == 0 { word } else { word.wrapping_add(time::now()) };
        sum.cast_signed().max(0).cast_unsigned()
    }
}
