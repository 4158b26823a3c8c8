//! Giving up a CPU, and choosing CPUs.

use crate::process::find_thread;
use crate::sched::{CpuSet, NEVER, alarms, cpu, run_queue};
use crate::task::Task;

use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Pid};

use unikiln_hal::smp;

#[inline]
pub fn sched_yield(task: &Task) {
    if run_queue::is_contended() || alarms::next() != NEVER {
        task.thread.waker.end_turn();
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
    if PROCESSES {
        super::priority::may_schedule(task, &thread)?;
    }
    let cpus = u32::from_le_bytes(mask) & CpuSet::all().0;
    ensure(cpus != 0, Errno::EINVAL).map(|()| thread.waker.set_affinity(CpuSet(cpus)))
}
