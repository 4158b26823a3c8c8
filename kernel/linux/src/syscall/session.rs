//! Process groups and sessions.

use crate::process::{control, find_process};
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Pid};

pub fn getpgid(pid: Pid) -> Result<Pid> {
    if PROCESSES && pid == Pid::INIT {
        return Ok(Pid::INIT);
    }
    find_process(pid).map(|process| process.group.get())
}

pub fn getsid(pid: Pid) -> Result<Pid> {
    if PROCESSES && pid == Pid::INIT {
        return Ok(Pid::INIT);
    }
    find_process(pid).map(|process| process.session.get())
}

pub fn setpgid(task: &Task, pid: Pid, group: Pid) -> Result<()> {
    ensure(!group.is_negative(), Errno::EINVAL)?;
    let process = find_process(pid)?;
    control::lock().set_group(&task.process, &process, if group == Pid::ZERO { process.pid } else { group })
}

pub fn setsid(task: &Task) -> Result<Pid> {
    control::lock().start_session(&task.process).map(|()| task.process.pid)
}

pub fn vhangup(task: &Task) -> Result<()> {
    ensure(task.process.can(linux_raw_sys::general::CAP_SYS_TTY_CONFIG), Errno::EPERM)?;
    crate::terminal::end_session(task.process.session.get());
    Ok(())
}
