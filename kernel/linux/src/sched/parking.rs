//! The scheduler's part in parking: what a CPU puts aside when a call waits for the disk, and when that call goes on.
//!
//! A parked call may hold locks, so once it is ready it comes before every queued thread. Its thread is in no run queue
//! meanwhile: a wake-up or a signal is only noted, and is seen when the call has ended.

use super::{Waker, cpu, run_queue};
use crate::VOLUMES;
use unikiln_hal::sync::{AtomicBool, AtomicU64, PerCpu, Rank, Shared, SpinLock};
use unikiln_hal::{ParkHooks, park, per_cpu, time};

/// The thread whose clock each CPU is running.
static RUNNING: PerCpu<SpinLock<Option<Shared<Waker>>>> = per_cpu!(SpinLock::new(Rank::Leaf, None));
/// How long that thread has been parked since the run loop last asked.
static PARKED_NANOSECONDS: PerCpu<AtomicU64> = per_cpu!(AtomicU64::new(0));
static IS_WRITE_BACK_DUE: AtomicBool = AtomicBool::new(false);

/// Has a CPU put its thread aside, and write the volumes back on its own stack.
#[cfg_attr(not(feature = "volumes"), allow(dead_code))]
pub fn request_write_back() {
    IS_WRITE_BACK_DUE.store(true);
    cpu::reschedule();
}

#[inline(always)]
pub fn is_write_back_due() -> bool {
    VOLUMES && IS_WRITE_BACK_DUE.load()
}

/// Returns whether this CPU is the one to do it.
#[cfg_attr(not(feature = "volumes"), allow(dead_code))]
pub fn claim_write_back() -> bool {
    IS_WRITE_BACK_DUE.swap(false)
}

pub fn start() {
    park::set_hooks(ParkHooks { on_ready: cpu::need_attention, around_switch });
}

#[inline(always)]
pub fn set_running(thread: Option<&Shared<Waker>>) {
    if VOLUMES {
        swap_running(thread.cloned());
    }
}

/// How long this CPU's thread has been parked since the last call.
#[inline(always)]
pub fn take_time_parked() -> u64 {
    let parked = if VOLUMES { PARKED_NANOSECONDS.get().load() } else { 0 };
    if parked > 0 {
        PARKED_NANOSECONDS.get().store(0);
    }
    parked
}

#[inline]
fn swap_running(thread: Option<Shared<Waker>>) -> Option<Shared<Waker>> {
    core::mem::replace(&mut RUNNING.get().lock(), thread)
}

fn around_switch(switch: &mut dyn FnMut()) {
    let (thread, tid) = (swap_running(None), cpu::current_tid());
    let (must_yield, hands_off) = (cpu::take_yield_request(), run_queue::set_hands_off(true));
    let parked = take_time_parked();
    let left_at = thread.as_ref().map(|thread| {
        let now = time::now();
        thread.stop_clock(now);
        now
    });
    switch();
    if let (Some(thread), Some(left_at)) = (&thread, left_at) {
        let now = time::now();
        thread.start_clock(now);
        PARKED_NANOSECONDS.get().store(parked + now.saturating_sub(left_at));
    }
    swap_running(thread);
    cpu::set_current_tid(tid);
    run_queue::set_hands_off(hands_off);
    if must_yield {
        cpu::reschedule();
    }
    // The flag may have been cleared for another thread, and the timer set for it.
    cpu::need_attention();
}
