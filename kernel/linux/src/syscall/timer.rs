//! Interval timers and POSIX timers.

use crate::process::timer::{FIRST_POSIX, Setting, Timer};
use crate::process::{Target, clock::Clock, find_thread};
use crate::signal::{Info, MAX_SIGNAL};
use crate::task::Task;
use crate::time::{SECOND, Unit};
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;

type Found = Result<Shared<Timer>>;

pub fn set(
    task: &mut Task,
    timer: Found,
    flags: u32,
    [new_at, old_at]: [usize; 2],
    unit: Unit,
) -> Result<()> {
    let old = timer?.set(Setting::decode(task.read(new_at)?, unit)?, flags);
    task.write_optional(old_at, old.encode(unit))
}

pub fn get(task: &mut Task, timer: Found, address: usize, unit: Unit) -> Result<()> {
    task.write(address, timer?.setting().encode(unit))
}

/// One of the process's three `ITIMER_*`, made when it is first named.
pub fn interval(task: &Task, which: u32) -> Found {
    let (number, own) = (which as usize, Target::Process(task.process.clone()));
    let signal = *[SIGALRM, SIGVTALRM, SIGPROF].get(number).ok_or(Errno::EINVAL)?;
    let clock = || if which == ITIMER_REAL { Clock::Monotonic } else { Clock::Cpu(own.clone()) };
    // This fails if it is there already.
    let _ = task.process.timers.add(number..number + 1, &|_, slot| {
        Timer::new(clock(), Some((own.clone(), Info::from_kernel(signal))), slot)
    });
    task.process.timers.get(number)
}

pub fn alarm(task: &Task, seconds: u32) -> Result {
    let left =
        interval(task, ITIMER_REAL)?.set(Setting { left: u64::from(seconds) * SECOND, interval: 0 }, 0).left;
    Ok(((left + SECOND / 2) / SECOND).max(left.min(1)) as usize)
}

pub fn posix(task: &Task, id: u32) -> Found {
    task.process.timers.get(FIRST_POSIX + id as usize)
}

#[inline(always)]
pub fn posix_to_set(task: &Task, id: u32, setting_at: usize) -> Found {
    ensure(!crate::PROCESSES || setting_at != 0, Errno::EINVAL)?;
    posix(task, id)
}

pub fn delete(task: &Task, id: u32) -> Result<()> {
    task.process.timers.delete(FIRST_POSIX + id as usize)
}

pub fn create(task: &mut Task, clock: i32, event_at: usize, id_at: usize) -> Result<()> {
    let (clock, event) = (Clock::named(clock)?, task.read_optional::<[u32; 5]>(event_at)?);
    let [low, high, signal, kind, tid] = event.unwrap_or([0, 0, SIGALRM, SIGEV_SIGNAL, 0]);
    ensure(kind == SIGEV_NONE || (1..=MAX_SIGNAL).contains(&signal), Errno::EINVAL)?;
    let own_thread =
        || find_thread(Pid(tid)).ok().filter(|thread| tid != 0 && thread.process.pid == task.process.pid);
    let target = match kind {
        SIGEV_NONE => None,
        SIGEV_SIGNAL | SIGEV_THREAD => Some(Target::Process(task.process.clone())),
        SIGEV_THREAD_ID => Some(Target::Thread(own_thread().ok_or(Errno::EINVAL)?)),
        _ => return Err(Errno::EINVAL),
    };
    budget::ensure_room().or(Err(Errno::EAGAIN))?;
    // Linux counts each timer as a queued signal.
    let numbers = FIRST_POSIX..FIRST_POSIX.saturating_add(task.process.limits.soft(RLIMIT_SIGPENDING));
    let number = task.process.timers.add(numbers, &|number, slot| {
        let id = number - FIRST_POSIX;
        let value = if event.is_some() { (high as usize) << 32 | low as usize } else { id };
        let info = Info { value, ..Info::new(signal, SI_TIMER, [id as u32, 0]) };
        Timer::new(clock.clone(), target.clone().map(|target| (target, info)), slot)
    })?;
    task.write(id_at, (number - FIRST_POSIX) as u32).inspect_err(|_| _ = task.process.timers.delete(number))
}
