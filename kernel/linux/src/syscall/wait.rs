//! Waiting for children, and the descriptors that stand for processes.

use super::clock::usage;
use crate::process::control::{self, Child};
use crate::process::{PidFd, WaitStatus, find_process};
use crate::signal::Info;
use crate::task::Task;
use crate::{Errno, Outcome, Result, errno::ensure, ids::Fd, ids::Pid};
use alloc::boxed::Box;
use linux_raw_sys::general::*;

const KINDS_OF_CHILD: u32 = __WNOTHREAD | __WALL | __WCLONE;

#[derive(Clone, Copy)]
enum Choice {
    Any,
    Process(Pid),
    Group(Pid),
}

impl Choice {
    fn includes(self, child: &Child, options: u32) -> bool {
        let is_right_kind =
            options & __WALL != 0 || (child.exit_signal != SIGCHLD) == (options & __WCLONE != 0);
        is_right_kind
            && match self {
                Self::Any => true,
                Self::Process(pid) => child.process.pid == pid,
                Self::Group(group) => child.process.group.get() == group,
            }
    }
}

/// `None` if nothing has happened and the caller will not wait.
fn take_status(
    task: &mut Task,
    choice: Choice,
    options: u32,
    usage_at: usize,
) -> Outcome<Option<(WaitStatus, Info)>> {
    let (ticket, mut control) = (task.process.watchers.ticket(), control::lock());
    let (from, most) = if let Choice::Process(pid) = choice { (pid, 1) } else { (Pid::ZERO, usize::MAX) };
    let candidates = control.children(task.process.pid, from).take(most);
    let mut chosen = candidates.filter(|child| choice.includes(child, options)).peekable();
    ensure(chosen.peek().is_some(), Errno::ECHILD)?;
    let is_wanted = |status: &WaitStatus| match status {
        WaitStatus::Exited(_) | WaitStatus::Killed(_) => options & WEXITED != 0,
        WaitStatus::Stopped(_) => options & WSTOPPED != 0,
        WaitStatus::Continued => options & WCONTINUED != 0,
    };
    let found = chosen.find_map(|it| Some((it.wait_status.filter(is_wanted)?, it.process.clone())));
    drop(chosen);
    let Some((status, child)) = found else {
        drop(control);
        return if options & WNOHANG == 0 { Err(task.wait_for_child(ticket)) } else { Ok(None) };
    };
    if options & WNOWAIT == 0 {
        control.acknowledge(&child);
    }
    drop(control);
    task.write_optional(usage_at, usage(child.cpu_nanoseconds() + child.children_cpu_nanoseconds()))?;
    Ok(Some((status, status.info(SIGCHLD, &child))))
}

pub fn wait4(task: &mut Task, whom: i32, status_at: usize, options: u32, usage_at: usize) -> Outcome<u32> {
    ensure(options & !(WNOHANG | WUNTRACED | WCONTINUED | KINDS_OF_CHILD) == 0, Errno::EINVAL)?;
    let choice = match whom {
        -1 => Choice::Any,
        0 => Choice::Group(task.process.group.get()),
        1.. => Choice::Process(Pid(whom.unsigned_abs())),
        _ => Choice::Group(Pid(whom.unsigned_abs())),
    };
    let Some((status, info)) = take_status(task, choice, options | WEXITED, usage_at)? else { return Ok(0) };
    task.write_optional(status_at, status.encode())?;
    Ok(info.source[0])
}

pub fn waitid(
    task: &mut Task,
    kind: u32,
    id: i32,
    info_at: usize,
    options: u32,
    usage_at: usize,
) -> Outcome<()> {
    const EVENTS: u32 = WEXITED | WSTOPPED | WCONTINUED;
    ensure(
        options & !(EVENTS | WNOHANG | WNOWAIT | KINDS_OF_CHILD) == 0 && options & EVENTS != 0,
        Errno::EINVAL,
    )?;
    let choice = match (kind, id) {
        (P_ALL, _) => Choice::Any,
        (P_PID, 1..) => Choice::Process(Pid(id.unsigned_abs())),
        (P_PGID, 0) => Choice::Group(task.process.group.get()),
        (P_PGID, 1..) => Choice::Group(Pid(id.unsigned_abs())),
        (P_PIDFD, 0..) => Choice::Process(task.file(Fd(id))?.as_a::<PidFd>().ok_or(Errno::EBADF)?.0.pid),
        _ => return Err(Errno::EINVAL.into()),
    };
    let info = take_status(task, choice, options, usage_at)?.map(|(_, info)| info).unwrap_or_default();
    Ok(task.write_optional(info_at, info)?)
}

pub fn pidfd_open(task: &Task, pid: Pid, flags: u32) -> Result {
    ensure(pid != Pid::ZERO && !pid.is_negative() && flags & !O_NONBLOCK == 0, Errno::EINVAL)?;
    let process = find_process(pid)?;
    ensure(process.pid == pid, Errno::EINVAL)?;
    task.open_object(Box::new(PidFd(process)), O_RDWR | O_CLOEXEC | flags)
}
