//! Scheduling. There is one policy.

use crate::task::scheduler::SLICE_NANOSECONDS;
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

#[inline]
pub fn sched_yield(k: &mut Kernel) -> Result {
    k.yield_now();
    Ok(0)
}

pub fn get_affinity(k: &mut Kernel, tid: i32, bytes: usize, address: usize) -> Result {
    ensure(bytes > 0 && bytes.is_multiple_of(8), Errno::EINVAL)?;
    let cpus = k.threads[k.find_thread(tid)?].affinity;
    k.write(address, u64::from(cpus)).map(|()| 8)
}

pub fn set_affinity(k: &mut Kernel, tid: i32, bytes: usize, address: usize) -> Result {
    let (thread, mut mask) = (k.find_thread(tid)?, [0; 4]);
    k.read_bytes(address, &mut mask[..bytes.min(4)])?;
    let cpus = u32::from_le_bytes(mask) & crate::task::all_cpus();
    ensure(cpus != 0, Errno::EINVAL)?;
    k.threads[thread].affinity = cpus;
    k.reschedule();
    Ok(0)
}

/// Process 1 is the kernel's own part, and programs ask about it as their parent.
pub fn get_policy(k: &mut Kernel, tid: i32) -> Result {
    ensure(tid >= 0, Errno::EINVAL)?;
    ensure(tid == 1 || k.find_thread(tid).is_ok(), Errno::ESRCH).map(|()| SCHED_NORMAL as usize)
}

pub fn get_interval(k: &mut Kernel, tid: i32, address: usize) -> Result {
    get_policy(k, tid)?;
    k.write(address, Unit::Nanoseconds.encode(SLICE_NANOSECONDS)).map(|()| 0)
}

pub fn set_policy(k: &mut Kernel, tid: i32, policy: u32, parameters: usize) -> Result {
    k.find_thread(tid)?;
    let (priority, highest) = (k.read::<u32>(parameters)? as usize, priority_limit(policy, 99)?);
    ensure((highest.min(1)..=highest).contains(&priority), Errno::EINVAL)?;
    ensure(policy == SCHED_NORMAL, Errno::EPERM).map(|()| 0)
}

pub fn priority_limit(policy: u32, for_realtime: usize) -> Result {
    match policy {
        SCHED_FIFO | SCHED_RR => Ok(for_realtime),
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok(0),
        _ => Err(Errno::EINVAL),
    }
}

fn nice(k: &mut Kernel, kind: u32, id: i32) -> Result<&mut i32> {
    ensure(kind <= PRIO_USER, Errno::EINVAL)?;
    let process = k.find_process(if kind == PRIO_USER { 0 } else { id })?;
    Ok(&mut k.processes[process].settings.nice)
}

pub fn getpriority(k: &mut Kernel, kind: u32, id: i32) -> Result {
    Ok((20 - *nice(k, kind, id)?) as usize)
}

pub fn setpriority(k: &mut Kernel, kind: u32, id: i32, value: i32) -> Result {
    let may_raise = k.process().credentials.can(CAP_SYS_NICE);
    let nice = nice(k, kind, id)?;
    ensure(may_raise || value >= *nice, Errno::EACCES)?;
    *nice = value.clamp(-20, 19);
    Ok(0)
}
