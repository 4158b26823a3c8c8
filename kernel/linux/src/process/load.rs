//! The load averages. Keeping them wakes the machine every five seconds, so that begins when a program first asks.

use super::threads;
use crate::sched::alarms::{Alarm, Ring};
use crate::time::SECOND;
use unikiln_hal::sync::{AtomicBool, AtomicU64, Shared};
use unikiln_hal::time;

/// A load of 1, as in `sysinfo`.
pub const ONE: u64 = 1 << 16;
const PERIOD_NANOSECONDS: u64 = 5 * SECOND;
/// What is left after one period of the averages over 1, 5 and 15 minutes.
const DECAY: [u64; 3] = [60_296, 64_453, 65_173];

static AVERAGES: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
static IS_KEPT: AtomicBool = AtomicBool::new(false);

pub fn runnable() -> usize {
    let awake = threads().filter(|thread| !thread.waker.is_asleep());
    awake.filter(|thread| !thread.process.is_stopped() && !thread.is_in_ptrace_stop()).count()
}

pub fn averages() -> [u64; 3] {
    if !IS_KEPT.swap(true) {
        Alarm::set(time::now() + PERIOD_NANOSECONDS, Shared::new(Tick));
    }
    AVERAGES.each_ref().map(AtomicU64::load)
}

struct Tick;

impl Ring for Tick {
    fn ring(self: Shared<Self>) {
        let load = runnable() as u64;
        for (average, decay) in AVERAGES.iter().zip(DECAY) {
            average.store(average.load() * decay / ONE + load * (ONE - decay));
        }
        Alarm::set(time::now() + PERIOD_NANOSECONDS, self);
    }
}
