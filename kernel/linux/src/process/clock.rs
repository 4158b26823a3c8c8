//! The clocks that a program can read, or set a timer on.

use super::{Target, find_process, find_thread};
use crate::sched::alarms;
use crate::{Errno, Result, ids::Pid};
use linux_raw_sys::general::*;
use unikiln_hal::{sync::AtomicU32, time};

/// Looking again at a CPU clock that stands still must not keep the CPU busy.
const LEAST_CPU_WAIT_NANOSECONDS: u64 = 1_000_000;

/// How many times the wall clock has been stepped.
static STEPS: AtomicU32 = AtomicU32::new(0);

pub(super) fn steps() -> u32 {
    STEPS.load()
}

/// Call this after the wall clock has been stepped. Whatever waits for one of its readings aims again.
pub fn note_step() {
    STEPS.fetch_add(1);
    alarms::ring_all();
}

#[derive(Clone)]
pub enum Clock {
    Realtime,
    Monotonic,
    Cpu(Target),
}

impl Clock {
    /// By its `clockid_t`.
    pub fn named(id: i32) -> Result<Self> {
        // A negative id names a thread (bit 2) or a process, by the complement of its id.
        let (owner, is_thread) = match id.cast_unsigned() {
            CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => {
                return Ok(Self::Realtime);
            }
            CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE => return Ok(Self::Monotonic),
            CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => return Ok(Self::Monotonic),
            CLOCK_PROCESS_CPUTIME_ID => (Pid::ZERO, false),
            CLOCK_THREAD_CPUTIME_ID => (Pid::ZERO, true),
            _ if id < 0 && id & 3 != 3 => (Pid((!(id >> 3)).cast_unsigned()), id & 4 != 0),
            _ => return Err(Errno::EINVAL),
        };
        let target = if is_thread {
            find_thread(owner).map(Target::Thread)
        } else {
            find_process(owner).map(Target::Process)
        };
        target.map(Self::Cpu).or(Err(Errno::EINVAL))
    }

    pub fn is_cpu_time(&self) -> bool {
        matches!(self, Self::Cpu(_))
    }

    pub fn read(&self) -> u64 {
        match self {
            Self::Realtime => time::realtime(),
            Self::Monotonic => time::now(),
            Self::Cpu(Target::Process(process)) => process.cpu_nanoseconds(),
            Self::Cpu(Target::Thread(thread)) => thread.waker.cpu_nanoseconds(),
        }
    }

    /// The earliest monotonic time at which the clock can show `reading`, unless it is set meanwhile.
    pub fn deadline_for(&self, reading: u64) -> u64 {
        match self {
            Self::Monotonic => reading,
            Self::Realtime => reading.saturating_add_signed(-time::epoch_offset()),
            Self::Cpu(_) => time::now()
                .saturating_add(reading.saturating_sub(self.read()).max(LEAST_CPU_WAIT_NANOSECONDS)),
        }
    }
}
