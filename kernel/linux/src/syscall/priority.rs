//! Scheduling policies, nice values and I/O priorities. Each belongs to a thread.

use crate::process::{Thread, find_thread, threads};
use crate::sched::{Policy, ROUND_NANOSECONDS, SLICE_NANOSECONDS};
use crate::task::Task;
use crate::time::Unit;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::*;
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::Shared;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const HIGHEST_PRIORITY: u32 = 99;

/// `struct sched_attr`, in its first version.
#[derive(Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Attributes {
    bytes: u32,
    kind: u32,
    flags: u64,
    nice: i32,
    priority: u32,
    deadline_times: [u64; 3],
}

/// Process 1 is the kernel's own part, and programs ask about it as their parent.
fn policy_of(tid: Pid) -> Result<Policy> {
    ensure(!tid.is_negative(), Errno::EINVAL)?;
    if tid == Pid::INIT {
        Ok(Policy::default())
    } else {
        find_thread(tid).map(|thread| thread.waker.policy())
    }
}

pub fn may_schedule(task: &Task, thread: &Thread) -> Result<()> {
    let (own, other) = (task.process.credentials(), thread.process.credentials());
    ensure(own.can(CAP_SYS_NICE) || other.ids[0][..2].contains(&own.ids[0][1]), Errno::EPERM)
}

/// Whether a caller may lower a thread's nice value to `nice`.
fn may_favour(task: &Task, thread: &Thread, nice: i8) -> bool {
    PROCESSES && (20 - nice) as usize <= thread.process.limits.soft(RLIMIT_NICE)
        || task.process.can(CAP_SYS_NICE)
}

pub fn priority_limit(kind: u32, for_realtime: u32) -> Result<u32> {
    match kind {
        SCHED_FIFO | SCHED_RR => Ok(for_realtime),
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok(0),
        _ => Err(Errno::EINVAL),
    }
}

pub fn get_policy(tid: Pid) -> Result<u32> {
    let policy = policy_of(tid)?;
    Ok(if PROCESSES {
        u32::from(policy.kind) | (u32::from(policy.resets_on_fork) * SCHED_RESET_ON_FORK)
    } else {
        0
    })
}

pub fn get_parameters(task: &mut Task, tid: Pid, address: usize) -> Result<()> {
    ensure(address != 0, Errno::EINVAL)?;
    task.write(address, u32::from(policy_of(tid)?.priority))
}

pub fn get_interval(task: &mut Task, tid: Pid, address: usize) -> Result<()> {
    let interval = match policy_of(tid)?.kind.into() {
        SCHED_FIFO => 0,
        SCHED_RR => ROUND_NANOSECONDS,
        _ => SLICE_NANOSECONDS,
    };
    task.write(address, Unit::Nanoseconds.encode(interval))
}

/// With no `kind`, the thread keeps its own.
pub fn set_policy(task: &mut Task, tid: Pid, kind: Option<u32>, parameters: usize) -> Result<()> {
    ensure(parameters != 0, Errno::EINVAL)?;
    let (priority, kind) = (task.read::<u32>(parameters)?, kind.unwrap_or(get_policy(tid)?));
    if !PROCESSES {
        let highest = priority_limit(kind, HIGHEST_PRIORITY)?;
        ensure((highest.min(1)..=highest).contains(&priority), Errno::EINVAL)?;
        return ensure(kind == SCHED_NORMAL, Errno::EPERM);
    }
    let (flags, nice) = ((kind & SCHED_RESET_ON_FORK != 0).into(), policy_of(tid)?.nice.into());
    let kind = kind & !SCHED_RESET_ON_FORK;
    change(task, tid, &Attributes { kind, flags, nice, priority, ..Attributes::default() })
}

fn change(task: &Task, tid: Pid, wanted: &Attributes) -> Result<()> {
    let highest = priority_limit(wanted.kind, HIGHEST_PRIORITY)?;
    ensure((highest.min(1)..=highest).contains(&wanted.priority), Errno::EINVAL)?;
    ensure(wanted.kind != SCHED_DEADLINE, Errno::EINVAL)?;
    ensure(tid != Pid::INIT, Errno::EPERM)?;
    let thread = find_thread(tid)?;
    let old = thread.waker.policy();
    let new = Policy {
        kind: wanted.kind as u8,
        priority: wanted.priority as u8,
        nice: if highest == 0 { wanted.nice.clamp(-20, 19) as i8 } else { old.nice },
        resets_on_fork: wanted.flags as u8 & SCHED_FLAG_RESET_ON_FORK as u8,
    };
    may_schedule(task, &thread)?;
    let leaves_idle = u32::from(old.kind) == SCHED_IDLE && new.kind != old.kind;
    ensure(new.nice >= old.nice && !leaves_idle || may_favour(task, &thread, new.nice), Errno::EPERM)?;
    let limit = thread.process.limits.soft(RLIMIT_RTPRIO);
    let is_within_limit = usize::from(new.priority) <= limit.max(old.priority.into())
        && (new.priority == 0 || new.kind == old.kind || limit > 0)
        && new.resets_on_fork >= old.resets_on_fork;
    ensure(is_within_limit || task.process.can(CAP_SYS_NICE), Errno::EPERM)?;
    if new != old {
        thread.waker.set_policy(new);
    }
    Ok(())
}

pub fn get_attributes(task: &mut Task, tid: Pid, address: usize, room: u32, flags: u32) -> Result<()> {
    let bytes = size_of::<Attributes>() as u32;
    ensure(address != 0 && (bytes..=PAGE_BYTES as u32).contains(&room) && flags == 0, Errno::EINVAL)?;
    let Policy { kind, priority, nice, resets_on_fork } = policy_of(tid)?;
    let (nice, flags) = (if priority == 0 { nice.into() } else { 0 }, resets_on_fork.into());
    let (kind, priority) = (kind.into(), priority.into());
    task.write(address, Attributes { bytes, kind, flags, nice, priority, deadline_times: [0; 3] })
}

pub fn set_attributes(task: &mut Task, tid: Pid, address: usize, flags: u32) -> Result<()> {
    const KNOWN: u32 = SCHED_FLAG_RESET_ON_FORK | SCHED_FLAG_KEEP_POLICY | SCHED_FLAG_KEEP_PARAMS;
    /// With the limits on utilisation, which only a flag brings into play.
    const LATEST_BYTES: usize = 56;
    ensure(address != 0 && !tid.is_negative() && flags == 0, Errno::EINVAL)?;
    let mut wanted: Attributes = task.read(address)?;
    let bytes = if wanted.bytes == 0 { size_of::<Attributes>() } else { wanted.bytes as usize };
    if !(size_of::<Attributes>()..=PAGE_BYTES).contains(&bytes)
        || !task.is_zero_past(address, LATEST_BYTES, bytes)?
    {
        return task.write(address, LATEST_BYTES as u32).and(Err(Errno::E2BIG));
    }
    let old = policy_of(tid)?;
    ensure(wanted.flags & u64::from(SCHED_FLAG_UTIL_CLAMP) == 0, Errno::EOPNOTSUPP)?;
    ensure(wanted.flags & !u64::from(KNOWN) == 0, Errno::EINVAL)?;
    if wanted.flags as u32 & SCHED_FLAG_KEEP_POLICY != 0 {
        wanted.kind = old.kind.into();
    }
    if wanted.flags as u32 & SCHED_FLAG_KEEP_PARAMS != 0 {
        (wanted.nice, wanted.priority) = (old.nice.into(), old.priority.into());
    }
    change(task, tid, &wanted)
}

/// Visits one thread, or those of a process group or of a user. `kind` is `PRIO_*`, and an `id` of 0 is the caller's.
/// One failure does not keep the others from their turn.
fn each_thread(
    task: &Task,
    kind: u32,
    id: u32,
    visit: &mut dyn FnMut(&Shared<Thread>) -> Result<()>,
) -> Result<()> {
    ensure(kind <= PRIO_USER, Errno::EINVAL)?;
    if kind == PRIO_PROCESS || !PROCESSES {
        return visit(&find_thread(Pid(if kind == PRIO_PROCESS { id } else { 0 }))?);
    }
    let id_of = |thread: &Thread| match kind {
        PRIO_PGRP => thread.process.group.get().0,
        _ => thread.process.credentials().real().uid,
    };
    let id = if id == 0 { id_of(&task.thread) } else { id };
    let results = threads().filter(|thread| id_of(thread) == id).map(|thread| visit(&thread));
    results.reduce(Result::and).unwrap_or(Err(Errno::ESRCH))
}

/// The call gives 20 less the nice value, so that it is never negative.
pub fn getpriority(task: &Task, kind: u32, id: u32) -> Result<u32> {
    let mut least = i8::MAX;
    if PROCESSES && (kind, Pid(id)) == (PRIO_PROCESS, Pid::INIT) {
        return Ok(20);
    }
    each_thread(task, kind, id, &mut |thread| {
        least = least.min(thread.waker.policy().nice);
        Ok(())
    })?;
    Ok((20 - least) as u32)
}

pub fn setpriority(task: &Task, kind: u32, id: u32, value: i32) -> Result<()> {
    ensure(!PROCESSES || (kind, Pid(id)) != (PRIO_PROCESS, Pid::INIT), Errno::EPERM)?;
    let nice = value.clamp(-20, 19) as i8;
    each_thread(task, kind, id, &mut |thread| {
        let old = thread.waker.policy();
        if PROCESSES {
            may_schedule(task, thread)?;
        }
        ensure(nice >= old.nice || may_favour(task, thread, nice), Errno::EACCES)?;
        if nice != old.nice {
            thread.waker.set_policy(Policy { nice, ..old });
        }
        Ok(())
    })
}

const IO_CLASS_SHIFT: u32 = 13;
const IO_REALTIME: u32 = 1;
const IO_BEST_EFFORT: u32 = 2;
const IO_IDLE: u32 = 3;
const IO_LEVELS: u32 = 8;

/// Its kinds of id are those of `getpriority`, counted from 1.
pub fn ioprio_get(task: &Task, kind: u32, id: u32) -> Result<u32> {
    let mut best = u32::MAX;
    each_thread(task, kind.wrapping_sub(1), id, &mut |thread| {
        let by_nice = (IO_BEST_EFFORT << IO_CLASS_SHIFT) + (thread.waker.policy().nice + 20) as u32 / 5;
        let own = thread.traits().io_priority.into();
        best = best.min(if own == 0 && kind - 1 != PRIO_PROCESS { by_nice } else { own });
        Ok(())
    })?;
    Ok(best)
}

pub fn ioprio_set(task: &Task, kind: u32, id: u32, value: u32) -> Result<()> {
    match (value >> IO_CLASS_SHIFT, value % (1 << IO_CLASS_SHIFT)) {
        (IO_REALTIME, ..IO_LEVELS) => {
            ensure(task.process.can(CAP_SYS_NICE) || task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
        }
        (0, 0) | (IO_BEST_EFFORT, ..IO_LEVELS) | (IO_IDLE, _) => {}
        _ => return Err(Errno::EINVAL),
    }
    each_thread(task, kind.wrapping_sub(1), id, &mut |thread| {
        may_schedule(task, thread).map(|()| thread.traits.lock().io_priority = value as u16)
    })
}
