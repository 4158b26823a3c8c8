//! `seccomp`, and the same through `prctl`. `watched` applies the filters.

use crate::bpf::Program;
use crate::process::seccomp::Reach;
use crate::task::Task;
use crate::{Errno, Result, budget, errno::ensure};
use linux_raw_sys::general::CAP_SYS_ADMIN;
use linux_raw_sys::ptrace::*;

/// A kill is logged with or without the flag for that. No defence against speculation is on, for the other to turn off.
const FLAGS: u32 = SECCOMP_FILTER_FLAG_TSYNC
    | SECCOMP_FILTER_FLAG_TSYNC_ESRCH
    | SECCOMP_FILTER_FLAG_LOG
    | SECCOMP_FILTER_FLAG_SPEC_ALLOW;

const ACTIONS: [u32; 7] = [
    SECCOMP_RET_KILL_PROCESS,
    SECCOMP_RET_KILL_THREAD,
    SECCOMP_RET_TRAP,
    SECCOMP_RET_ERRNO,
    SECCOMP_RET_TRACE,
    SECCOMP_RET_LOG,
    SECCOMP_RET_ALLOW,
];

pub fn seccomp(task: &mut Task, operation: u32, flags: u32, address: usize) -> Result {
    match (operation, flags) {
        (SECCOMP_SET_MODE_STRICT, 0) if address == 0 => task.thread.enter_strict_mode().map(|()| 0),
        (SECCOMP_SET_MODE_FILTER, _) if flags & !FLAGS == 0 => add_filter(task, flags, address),
        (SECCOMP_GET_ACTION_AVAIL, 0) => {
            ensure(ACTIONS.contains(&task.read(address)?), Errno::EOPNOTSUPP).map(|()| 0)
        }
        _ => Err(Errno::EINVAL),
    }
}

/// `PR_SET_SECCOMP`.
pub fn set_mode(task: &mut Task, mode: usize, address: usize) -> Result {
    match mode.try_into() {
        Ok(SECCOMP_MODE_STRICT) => seccomp(task, SECCOMP_SET_MODE_STRICT, 0, 0),
        Ok(SECCOMP_MODE_FILTER) => seccomp(task, SECCOMP_SET_MODE_FILTER, 0, address),
        _ => Err(Errno::EINVAL),
    }
}

/// `address` is that of a `struct sock_fprog`.
fn add_filter(task: &mut Task, flags: u32, address: usize) -> Result {
    let [count, instructions_at]: [usize; 2] = task.read(address)?;
    let (count, credentials) = (usize::from(count as u16), task.process.credentials());
    ensure((1..=BPF_MAXINSNS as usize).contains(&count), Errno::EINVAL)?;
    // A filter could otherwise mislead a set-user-id program.
    ensure(credentials.has_no_new_privileges || credentials.can(CAP_SYS_ADMIN), Errno::EACCES)?;
    ensure(instructions_at != 0, Errno::EINVAL)?;
    budget::ensure_room()?;
    let filter = Program::check(task.read_array(instructions_at, count)?)?;
    let reach = if flags & SECCOMP_FILTER_FLAG_TSYNC == 0 { Reach::Caller } else { Reach::WholeProcess };
    match task.thread.add_filter(filter, reach)? {
        Some(_) if flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH != 0 => Err(Errno::ESRCH),
        diverged => Ok(diverged.map_or(0, |tid| tid.0 as usize)),
    }
}
