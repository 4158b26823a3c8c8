//! Reading clocks, and sleeping.

use crate::process::clock::Clock;
use crate::sched::has_passed;
use crate::task::Task;
use crate::time::{SECOND, Unit};
use crate::{Errno, Outcome, Result, Stop, errno::ensure};
use linux_raw_sys::general::TIMER_ABSTIME;
use unikiln_hal::time::{now, realtime};

pub fn clock_gettime(task: &mut Task, clock: i32, address: usize) -> Result<()> {
    task.write(address, Unit::Nanoseconds.encode(Clock::named(clock)?.read()))
}

pub fn clock_getres(task: &mut Task, clock: i32, address: usize) -> Result<()> {
    Clock::named(clock)?;
    task.write_optional(address, Unit::Nanoseconds.encode(1))
}

pub fn gettimeofday(task: &mut Task, address: usize, zone_at: usize) -> Result<()> {
    task.write_optional(address, Unit::Microseconds.encode(realtime()))?;
    task.write_optional(zone_at, 0_u64)
}

pub fn time(task: &mut Task, address: usize) -> Result {
    let seconds = (realtime() / SECOND) as usize;
    task.write_optional(address, seconds).map(|()| seconds)
}

pub fn clock_nanosleep(
    task: &mut Task,
    clock: i32,
    flags: u32,
    request_at: usize,
    left_at: usize,
) -> Outcome<()> {
    let clock = Clock::named(clock)?;
    ensure(!clock.is_cpu_time(), Errno::EOPNOTSUPP)?;
    let (request, is_absolute) =
        (Unit::Nanoseconds.decode(task.read(request_at)?)?, flags & TIMER_ABSTIME != 0);
    let deadline = if is_absolute { clock.deadline_for(request) } else { task.deadline_after(Some(request)) };
    if has_passed(deadline) {
        return Ok(());
    }
    let stop = task.sleep(deadline, Stop::INTERRUPTED);
    if stop == Stop::INTERRUPTED && !is_absolute {
        task.write_optional(left_at, Unit::Nanoseconds.encode(deadline.saturating_sub(now())))?;
    }
    Err(stop)
}
