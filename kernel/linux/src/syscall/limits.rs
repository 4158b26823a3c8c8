//! Resource limits.

use crate::process::{MAX_DESCRIPTORS, find_process};
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::{CAP_SYS_RESOURCE, RLIMIT_NOFILE};

pub fn prlimit(task: &mut Task, pid: Pid, resource: u32, new_at: usize, old_at: usize) -> Result<()> {
    let process = find_process(pid)?;
    if PROCESSES && process.pid != task.process.pid {
        let (own, other) = (task.process.credentials(), process.credentials());
        let is_same_user = (0..2).all(|kind| other.ids[kind] == [own.ids[kind][0]; 3]);
        ensure(is_same_user || own.can(CAP_SYS_RESOURCE), Errno::EPERM)?;
    }
    let limits = &process.limits;
    let old = limits.get(resource).ok_or(Errno::EINVAL)?;
    if let Some([soft, hard]) = task.read_optional::<[u64; 2]>(new_at)? {
        ensure(soft <= hard, Errno::EINVAL)?;
        ensure(hard <= old[1] || task.process.can(CAP_SYS_RESOURCE), Errno::EPERM)?;
        ensure(resource != RLIMIT_NOFILE || hard <= MAX_DESCRIPTORS, Errno::EPERM)?;
        limits.set(resource, [soft, hard]);
    }
    task.write_optional(old_at, old)
}
