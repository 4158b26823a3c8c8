//! Clocks, and times as programs write them. Inside the kernel a time is nanoseconds.

pub mod alarms;
pub mod interval;

use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_hal::time;

pub const SECOND: u64 = 1_000_000_000;
/// The unit of `clock_t`.
pub const TICK_NANOSECONDS: u64 = SECOND / 100;

/// The unit of the second field of a pair such as `timespec`, in nanoseconds.
#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds = 1,
    Microseconds = 1000,
}

impl Unit {
    pub fn decode(self, [seconds, fraction]: [i64; 2]) -> Result<u64> {
        ensure(seconds >= 0 && (fraction as u64) < SECOND / self as u64, Errno::EINVAL)?;
        Ok((seconds as u64)
            .saturating_mul(SECOND)
            .saturating_add(fraction as u64 * self as u64)
            .min(i64::MAX as u64))
    }

    pub fn encode(self, nanoseconds: u64) -> [u64; 2] {
        [nanoseconds / SECOND, nanoseconds % SECOND / self as u64]
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Realtime,
    Monotonic,
    /// The processor time of the process or thread with this id.
    Process(u32),
    Thread(u32),
}

pub fn realtime() -> u64 {
    time::now().saturating_add_signed(time::epoch_offset())
}

impl Kernel {
    pub fn clock(&mut self, id: i32) -> Result<Clock> {
        // A negative id names a thread (bit 2) or a process, by the complement of its id.
        let (task, is_thread) = match id as u32 {
            CLOCK_REALTIME | CLOCK_REALTIME_COARSE | CLOCK_REALTIME_ALARM | CLOCK_TAI => {
                return Ok(Clock::Realtime);
            }
            CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE => return Ok(Clock::Monotonic),
            CLOCK_BOOTTIME | CLOCK_BOOTTIME_ALARM => return Ok(Clock::Monotonic),
            CLOCK_PROCESS_CPUTIME_ID => (0, false),
            CLOCK_THREAD_CPUTIME_ID => (0, true),
            _ if id < 0 && id & 3 != 3 => (!(id >> 3), id & 4 != 0),
            _ => return Err(Errno::EINVAL),
        };
        let clock = match is_thread {
            true => self.find_thread(task).map(|id| Clock::Thread(self.threads[id].tid)),
            false => self.find_process(task).map(|id| Clock::Process(self.processes[id].pid)),
        };
        clock.map_err(|_| Errno::EINVAL)
    }

    /// The clock of a thread that has ended reads 0.
    pub fn read_clock(&mut self, clock: Clock) -> u64 {
        match clock {
            Clock::Realtime => realtime(),
            Clock::Monotonic => time::now(),
            Clock::Process(pid) => {
                self.count_cpu_time();
                self.find_process(pid as i32).map_or(0, |id| self.processes[id].cpu_nanoseconds)
            }
            Clock::Thread(tid) => {
                self.count_cpu_time();
                self.find_thread(tid as i32).map_or(0, |id| self.threads[id].cpu_nanoseconds)
            }
        }
    }

    /// The earliest monotonic time at which `clock` can read `reading`.
    pub fn monotonic_deadline(&mut self, clock: Clock, reading: u64) -> u64 {
        match clock {
            Clock::Monotonic => reading,
            Clock::Realtime => reading.saturating_add_signed(-time::epoch_offset()),
            // Looking again at a clock that stands still must not keep the processor busy.
            _ => time::now().saturating_add(reading.saturating_sub(self.read_clock(clock)).max(1_000_000)),
        }
    }

    /// A duration that a null pointer makes endless.
    pub fn read_timeout(&mut self, address: usize, unit: Unit) -> Result<Option<u64>> {
        self.read_optional(address)?.map(|pair| unit.decode(pair)).transpose()
    }
}
