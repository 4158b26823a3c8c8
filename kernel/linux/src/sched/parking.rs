//! The scheduler's part in parking: what a CPU puts aside when a call waits for the disk, and when that call goes on.
//!
//! A parked call may hold locks, so once it is ready it comes before every thread. Its thread is in no run queue
//! meanwhile: a wake-up or a signal is only noted, and is seen when the call has ended.

use super::{Waker, cpu, run_queue};
use crate::VOLUMES;
use unikiln_hal::sync::{AtomicBool, PerCpu, Rank, Shared, SpinLock};
use unikiln_hal::{ParkHooks, park, per_cpu, time};

/// The thread whose clock each CPU is running.
static RUNNING: PerCpu<SpinLock<Option<Shared<Waker>>>> = per_cpu!(SpinLock::new(Rank::Leaf, None));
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

#[inline]
fn swap_running(thread: Option<Shared<Waker>>) -> Option<Shared<Waker>> {
    core::mem::replace(&mut RUNNING.get().lock(), thread)
}

fn around_switch(switch: &mut dyn FnMut()) {
    let (thread, tid) = (swap_running(None), cpu::current_tid());
    let (must_yield, hands_off) = (cpu::take_yield_request(), run_queue::set_hands_off(true));
    thread.as_ref().inspect(|thread| thread.stop_clock(time::now()));
    switch();
    thread.as_ref().inspect(|thread| thread.start_clock(time::now()));
    swap_running(thread);
    cpu::set_current_tid(tid);
    run_queue::set_hands_off(hands_off);
    if must_yield {
        cpu::reschedule();
    }
    // The flag may have been cleared for another thread, and the timer set for it.
    cpu::need_attention();
}
