//! Interval timers and POSIX timers.

use crate::signal::{Info, MAX_SIGNAL};
use crate::time::interval::{Effect, IntervalTimer, Setting, TimerId};
use crate::time::{Clock, SECOND, Unit};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

pub fn set(k: &mut Kernel, timer: TimerId, flags: u32, new_at: usize, old_at: usize, unit: Unit) -> Result {
    let new = k.read_timer_setting(new_at, unit)?;
    let old = k.set_timer(timer, new, flags);
    k.write_optional(old_at, old.encode(unit)).map(|()| 0)
}

pub fn get(k: &mut Kernel, timer: TimerId, address: usize, unit: Unit) -> Result {
    let setting = k.timer_setting(timer);
    k.write(address, setting.encode(unit)).map(|()| 0)
}

/// One of the process's three `ITIMER_*`, made when it is first named.
pub fn interval(k: &mut Kernel, which: u32) -> Result<TimerId> {
    let process = &mut k.processes[k.current_process];
    let signal = *[SIGALRM, SIGVTALRM, SIGPROF].get(which as usize).ok_or(Errno::EINVAL)?;
    let clock = if which == ITIMER_REAL { Clock::Monotonic } else { Clock::Process(process.pid) };
    let effect = Effect::SignalProcess(process.pid, Info::new(signal, SI_KERNEL as i32, [0; 2]));
    Ok(*process.interval_timers[which as usize]
        .get_or_insert_with(|| k.timers.insert(IntervalTimer::new(clock, effect))))
}

pub fn alarm(k: &mut Kernel, seconds: u32) -> Result {
    let timer = interval(k, ITIMER_REAL)?;
    let left = k.set_timer(timer, Setting { left: u64::from(seconds) * SECOND, interval: 0 }, 0).left;
    Ok(((left + SECOND / 2) / SECOND).max(left.min(1)) as usize)
}

pub fn posix(k: &mut Kernel, id: i32) -> Result<TimerId> {
    Some(id as usize).filter(|id| k.process().posix_timers.contains(id)).ok_or(Errno::EINVAL)
}

pub fn delete(k: &mut Kernel, id: i32) -> Result {
    let id = posix(k, id)?;
    k.process().posix_timers.retain(|&other| other != id);
    k.delete_timer(id);
    Ok(0)
}

pub fn create(k: &mut Kernel, clock: i32, event_at: usize, id_at: usize) -> Result {
    let (clock, id) = (k.clock(clock)?, k.timers.vacant_key() as u32);
    let [low, high, signal, kind, tid] =
        k.read_optional(event_at)?.unwrap_or([id, 0, SIGALRM, SIGEV_SIGNAL, 0]);
    ensure(kind == SIGEV_NONE || (1..=MAX_SIGNAL).contains(&signal), Errno::EINVAL)?;
    let info = Info { value: (high as usize) << 32 | low as usize, ..Info::new(signal, SI_TIMER, [0; 2]) };
    let effect = match kind {
        SIGEV_NONE => Effect::Nothing,
        SIGEV_SIGNAL | SIGEV_THREAD => Effect::SignalProcess(k.process().pid, info),
        SIGEV_THREAD_ID if tid != 0 && k.find_thread(tid as i32).is_ok() => Effect::SignalThread(tid, info),
        _ => return Err(Errno::EINVAL),
    };
    k.write(id_at, id)?;
    let id = k.timers.insert(IntervalTimer::new(clock, effect));
    k.timers[id].is_posix = true;
    k.process().posix_timers.push(id);
    Ok(0)
}
