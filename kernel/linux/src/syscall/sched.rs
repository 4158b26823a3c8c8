//! Scheduling. There is one CPU, and one policy.

use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

#[inline]
pub fn sched_yield(k: &mut Kernel) -> Result {
    k.yield_now();
    Ok(0)
}

pub fn get_affinity(k: &mut Kernel, tid: i32, bytes: usize, address: usize) -> Result {
    ensure(bytes > 0 && bytes.is_multiple_of(8), Errno::EINVAL)?;
    k.find_thread(tid)?;
    k.write(address, 1_u64).map(|()| 8)
}

pub fn set_affinity(k: &mut Kernel, tid: i32, bytes: usize, address: usize) -> Result {
    k.find_thread(tid)?;
    ensure(bytes > 0 && k.read::<u8>(address)? & 1 != 0, Errno::EINVAL).map(|()| 0)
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
    Ok(&mut k.processes[process].nice)
}

pub fn getpriority(k: &mut Kernel, kind: u32, id: i32) -> Result {
    Ok((20 - *nice(k, kind, id)?) as usize)
}

pub fn setpriority(k: &mut Kernel, kind: u32, id: i32, value: i32) -> Result {
    let is_root = k.process().credentials.is_root();
    let nice = nice(k, kind, id)?;
    ensure(is_root || value >= *nice, Errno::EACCES)?;
    *nice = value.clamp(-20, 19);
    Ok(0)
}
