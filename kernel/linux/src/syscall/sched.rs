//! Scheduling. There is one policy.

use crate::process::{Process, find_process, find_thread};
use crate::sched::{CpuSet, NEVER, SLICE_NANOSECONDS, alarms, cpu, run_queue};
use crate::task::Task;
use crate::time::Unit;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::*;
use unikiln_hal::{smp, sync::Shared};

#[inline]
pub fn sched_yield() {
    if run_queue::is_contended() || alarms::next() != NEVER {
        cpu::reschedule();
    }
}

pub fn getcpu(task: &mut Task, cpu_at: usize, node_at: usize) -> Result<()> {
    task.write_optional(cpu_at, smp::current_cpu() as u32)?;
    task.write_optional(node_at, 0_u32)
}

pub fn get_affinity(task: &mut Task, tid: Pid, bytes: usize, address: usize) -> Result {
    ensure(bytes > 0 && bytes.is_multiple_of(8), Errno::EINVAL)?;
    task.write(address, u64::from(find_thread(tid)?.waker.affinity().0)).map(|()| 8)
}

pub fn set_affinity(task: &mut Task, tid: Pid, bytes: usize, address: usize) -> Result<()> {
    let (thread, mut mask) = (find_thread(tid)?, [0; 4]);
    task.read_bytes(address, &mut mask[..bytes.min(4)])?;
    let cpus = u32::from_le_bytes(mask) & CpuSet::all().0;
    ensure(cpus != 0, Errno::EINVAL).map(|()| thread.waker.set_affinity(CpuSet(cpus)))
}

/// Process 1 is the kernel's own part, and programs ask about it as their parent.
pub fn get_policy(tid: Pid) -> Result<u32> {
    ensure(!tid.is_negative(), Errno::EINVAL)?;
    ensure(tid == Pid::INIT || find_thread(tid).is_ok(), Errno::ESRCH).map(|()| SCHED_NORMAL)
}

pub fn get_parameters(task: &mut Task, tid: Pid, address: usize) -> Result<()> {
    ensure(address != 0, Errno::EINVAL)?;
    get_policy(tid)?;
    task.write(address, 0_i32)
}

pub fn get_interval(task: &mut Task, tid: Pid, address: usize) -> Result<()> {
    get_policy(tid)?;
    task.write(address, Unit::Nanoseconds.encode(SLICE_NANOSECONDS))
}

pub fn set_policy(task: &mut Task, tid: Pid, policy: u32, parameters: usize) -> Result<()> {
    ensure(parameters != 0, Errno::EINVAL)?;
    get_policy(tid)?;
    let (priority, highest) = (task.read::<u32>(parameters)?, priority_limit(policy, 99)?);
    ensure((highest.min(1)..=highest).contains(&priority), Errno::EINVAL)?;
    ensure(policy == SCHED_NORMAL, Errno::EPERM)
}

pub fn priority_limit(policy: u32, for_realtime: u32) -> Result<u32> {
    match policy {
        SCHED_FIFO | SCHED_RR => Ok(for_realtime),
        SCHED_NORMAL | SCHED_BATCH | SCHED_IDLE | SCHED_DEADLINE => Ok(0),
        _ => Err(Errno::EINVAL),
    }
}

fn prioritised(kind: u32, id: Pid) -> Result<Shared<Process>> {
    ensure(kind <= PRIO_USER, Errno::EINVAL)?;
    find_process(if kind == PRIO_USER { Pid::ZERO } else { id })
}

/// The call gives 20 less the nice value, so that it is never negative.
pub fn getpriority(kind: u32, id: Pid) -> Result<u32> {
    Ok(20_u32.wrapping_sub(prioritised(kind, id)?.nice.load()))
}

pub fn setpriority(task: &Task, kind: u32, id: Pid, value: i32) -> Result<()> {
    let nice = &prioritised(kind, id)?.nice;
    ensure(task.process.can(CAP_SYS_NICE) || value >= nice.load().cast_signed(), Errno::EACCES)?;
    nice.store(value.clamp(-20, 19).cast_unsigned());
    Ok(())
}
