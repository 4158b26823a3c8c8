//! Reading clocks, and sleeping. All processor time counts as the program's own.

use crate::task::wait::has_passed;
use crate::time::{Clock, SECOND, TICK_NANOSECONDS, Unit, realtime};
use crate::{Errno, Kernel, Result};
use linux_raw_sys::general::{RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD, TIMER_ABSTIME};
use unikiln_hal::{PAGE_BYTES, memory_use, time::now};

pub fn clock_gettime(k: &mut Kernel, clock: i32, address: usize) -> Result {
    let reading = k.clock(clock).map(|clock| k.read_clock(clock))?;
    k.write(address, Unit::Nanoseconds.encode(reading)).map(|()| 0)
}

pub fn gettimeofday(k: &mut Kernel, address: usize, zone_at: usize) -> Result {
    k.write_optional(address, Unit::Microseconds.encode(realtime()))?;
    k.write_optional(zone_at, 0_u64).map(|()| 0)
}

pub fn time(k: &mut Kernel, address: usize) -> Result {
    let seconds = (realtime() / SECOND) as usize;
    k.write_optional(address, seconds).map(|()| seconds)
}

pub fn clock_nanosleep(k: &mut Kernel, clock: i32, flags: u32, request_at: usize, left_at: usize) -> Result {
    let clock = k.clock(clock)?;
    if !matches!(clock, Clock::Realtime | Clock::Monotonic) {
        return Err(Errno::EOPNOTSUPP);
    }
    let (request, is_absolute) = (Unit::Nanoseconds.decode(k.read(request_at)?)?, flags & TIMER_ABSTIME != 0);
    let deadline =
        if is_absolute { k.monotonic_deadline(clock, request) } else { k.deadline_after(Some(request)) };
    if has_passed(deadline) {
        return Ok(0);
    }
    let error = k.block(deadline, Errno::EINTR);
    if error == Errno::EINTR && !is_absolute {
        k.write_optional(left_at, Unit::Nanoseconds.encode(deadline.saturating_sub(now())))?;
    }
    Err(error)
}

pub fn times(k: &mut Kernel, address: usize) -> Result {
    let now = k.count_cpu_time();
    let used = [k.process().cpu_nanoseconds, 0, k.process().children_cpu_nanoseconds, 0];
    k.write_optional(address, used.map(|time| time / TICK_NANOSECONDS))
        .map(|()| (now / TICK_NANOSECONDS) as usize)
}

pub fn getrusage(k: &mut Kernel, whose: i32, address: usize) -> Result {
    k.count_cpu_time();
    let nanoseconds = match whose {
        RUSAGE_CHILDREN => k.process().children_cpu_nanoseconds,
        _ if whose == RUSAGE_SELF as i32 => k.process().cpu_nanoseconds,
        _ if whose == RUSAGE_THREAD as i32 => k.thread().cpu_nanoseconds,
        _ => return Err(Errno::EINVAL),
    };
    k.write(address, usage(nanoseconds)).map(|()| 0)
}

/// `struct rusage`. The greatest resident size is given as all the memory that is in use now.
pub fn usage(nanoseconds: u64) -> [[u64; 2]; 9] {
    let (mut usage, memory) = ([[0; 2]; 9], memory_use());
    usage[0] = Unit::Microseconds.encode(nanoseconds);
    usage[2][0] = ((memory.total_pages - memory.free_pages) * PAGE_BYTES / 1024) as u64;
    usage
}
