//! Process groups and sessions.

use crate::{Errno, Kernel, Result, errno::ensure};

pub fn getpgid(k: &mut Kernel, pid: i32) -> Result {
    k.find_process(pid).map(|id| k.processes[id].settings.group as usize)
}

pub fn getsid(k: &mut Kernel, pid: i32) -> Result {
    k.find_process(pid).map(|id| k.processes[id].settings.session as usize)
}

pub fn setpgid(k: &mut Kernel, pid: i32, group: i32) -> Result {
    ensure(group >= 0, Errno::EINVAL)?;
    let (id, session) = (k.find_process(pid)?, k.process().settings.session);
    let process = &k.processes[id];
    let is_child = process.parent == Some(k.current_process);
    ensure(is_child || id == k.current_process, Errno::ESRCH)?;
    ensure(process.settings.session == session && session != process.pid, Errno::EPERM)?;
    ensure(!is_child || !process.has_executed, Errno::EACCES)?;
    let group = if group == 0 { process.pid } else { group as u32 };
    let mut members = k.processes.iter().map(|(_, other)| &other.settings);
    ensure(
        group == process.pid || members.any(|other| other.group == group && other.session == session),
        Errno::EPERM,
    )?;
    k.processes[id].settings.group = group;
    Ok(0)
}

pub fn setsid(k: &mut Kernel) -> Result {
    let pid = k.process().pid;
    ensure(k.processes.iter().all(|(_, other)| other.settings.group != pid), Errno::EPERM)?;
    let settings = &mut k.process().settings;
    (settings.group, settings.session) = (pid, pid);
    Ok(pid as usize)
}
