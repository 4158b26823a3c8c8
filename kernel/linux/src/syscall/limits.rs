//! Resource limits.

use crate::process::{MAX_DESCRIPTORS, find_process};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::{CAP_SYS_RESOURCE, RLIMIT_NOFILE};

pub fn prlimit(task: &mut Task, pid: Pid, resource: u32, new_at: usize, old_at: usize) -> Result<()> {
    let limits = &find_process(pid)?.limits;
    let old = limits.get(resource).ok_or(Errno::EINVAL)?;
    if let Some([soft, hard]) = task.read_optional::<[u64; 2]>(new_at)? {
        ensure(soft <= hard, Errno::EINVAL)?;
        ensure(hard <= old[1] || task.process.can(CAP_SYS_RESOURCE), Errno::EPERM)?;
        ensure(resource != RLIMIT_NOFILE || hard <= MAX_DESCRIPTORS, Errno::EPERM)?;
        limits.set(resource, [soft, hard]);
    }
    task.write_optional(old_at, old)
}
