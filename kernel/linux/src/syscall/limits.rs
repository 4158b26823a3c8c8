//! Resource limits.

use crate::task::MAX_DESCRIPTORS;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SYS_RESOURCE, RLIMIT_NOFILE};

pub fn prlimit(k: &mut Kernel, pid: i32, resource: u32, new_at: usize, old_at: usize) -> Result {
    let process = k.find_process(pid)?;
    let old = *k.processes[process].settings.limits.get(resource as usize).ok_or(Errno::EINVAL)?;
    if let Some([soft, hard]) = k.read_optional::<[u64; 2]>(new_at)? {
        ensure(soft <= hard, Errno::EINVAL)?;
        ensure(hard <= old[1] || k.process().credentials.can(CAP_SYS_RESOURCE), Errno::EPERM)?;
        ensure(resource != RLIMIT_NOFILE || hard <= MAX_DESCRIPTORS, Errno::EPERM)?;
        k.processes[process].settings.limits[resource as usize] = [soft, hard];
    }
    k.write_optional(old_at, old).map(|()| 0)
}
