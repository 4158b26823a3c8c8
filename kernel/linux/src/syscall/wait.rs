//! Waiting for children, and the descriptors that stand for processes.

use crate::process::control::{self, Child, Control};
use crate::process::{PidFd, Process, Thread, WaitStatus, find_process, usage};
use crate::signal::Info;
use crate::task::Task;
use crate::{Errno, Outcome, Result, errno::ensure, ids::Fd, ids::Pid};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;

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
        is_right_kind && self.names(child.process.pid, &child.process)
    }

    /// `id` is that of the process, or of one of its threads.
    fn names(self, id: Pid, process: &Process) -> bool {
        match self {
            Self::Any => true,
            Self::Process(pid) => id == pid,
            Self::Group(group) => process.group.get() == group,
        }
    }
}

/// A change, as `wait4` and as `waitid` give it. `None` if nothing has happened and the caller will not wait.
fn take_status(
    task: &mut Task,
    choice: Choice,
    options: u32,
    usage_at: usize,
) -> Outcome<Option<(u32, Info)>> {
    if usage_at != 0 {
        usage::keep_sampling();
    }
    let (ticket, mut control) = (task.process.watchers.ticket(), control::lock());
    let (own, is_chosen) = (task.process.pid, |tracee: &Thread| choice.names(tracee.tid(), &tracee.process));
    let (process, status, info) = match control.tracee_change(own, is_chosen, options & WEXITED != 0) {
        Some((tracee, status, info)) => {
            if options & WNOWAIT == 0 {
                control.acknowledge_tracee(&tracee, status);
            }
            (tracee.process.clone(), status, info)
        }
        None => match child_change(&control, own, choice, options) {
            Ok(Some((child, status))) => {
                if options & WNOWAIT == 0 {
                    control.acknowledge(&child);
                }
                (child.clone(), status.encode(), status.info(SIGCHLD, &child))
            }
            Err(error) if !control.tracees(own).any(|tracee| is_chosen(tracee)) => return Err(error.into()),
            _ => {
                drop(control);
                return if options & WNOHANG == 0 { Err(task.wait_for_child(ticket)) } else { Ok(None) };
            }
        },
    };
    drop(control);
    if usage_at != 0 {
        task.write(usage_at, super::usage::encode(process.usage_with_children()))?;
    }
    Ok(Some((status, info)))
}

/// `ECHILD` if no child is chosen.
fn child_change(
    control: &Control,
    parent: Pid,
    choice: Choice,
    options: u32,
) -> Result<Option<(Shared<Process>, WaitStatus)>> {
    let (from, most) = if let Choice::Process(pid) = choice { (pid, 1) } else { (Pid::ZERO, usize::MAX) };
    let candidates = control.children(parent, from).take(most);
    let mut chosen = candidates.filter(|child| choice.includes(child, options)).peekable();
    ensure(chosen.peek().is_some(), Errno::ECHILD)?;
    let is_wanted = |child: &Child, status: WaitStatus| match status {
        WaitStatus::Exited(_) | WaitStatus::Killed(_) => options & WEXITED != 0,
        // A parent that is the tracer too hears of each stop once, as the tracer.
        WaitStatus::Stopped(_) => {
            options & WSTOPPED != 0
                && !control.tracees(parent).any(|tracee| tracee.tid() == child.process.pid)
        }
        WaitStatus::Continued => options & WCONTINUED != 0,
    };
    Ok(chosen
        .find_map(|it| Some((it.process.clone(), it.wait_status.filter(|&status| is_wanted(it, status))?))))
}

pub fn wait4(task: &mut Task, whom: i32, status_at: usize, options: u32, usage_at: usize) -> Outcome<u32> {
    ensure(options & !(WNOHANG | WUNTRACED | WCONTINUED | KINDS_OF_CHILD) == 0, Errno::EINVAL)?;
    ensure(whom != i32::MIN, Errno::ESRCH)?;
    let choice = match whom {
        -1 => Choice::Any,
        0 => Choice::Group(task.process.group.get()),
        1.. => Choice::Process(Pid(whom.unsigned_abs())),
        _ => Choice::Group(Pid(whom.unsigned_abs())),
    };
    let Some((status, info)) = take_status(task, choice, options | WEXITED, usage_at)? else { return Ok(0) };
    task.write_optional(status_at, status)?;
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
    let is_nonblocking = kind == P_PIDFD && options & WNOHANG == 0 && task.file(Fd(id))?.has_flag(O_NONBLOCK);
    let status =
        take_status(task, choice, if is_nonblocking { options | WNOHANG } else { options }, usage_at)?;
    ensure(status.is_some() || !is_nonblocking, Errno::EAGAIN)?;
    let info = status.map(|(_, info)| info).unwrap_or_default();
    Ok(task.write_optional(info_at, info)?)
}

pub fn pidfd_open(task: &Task, pid: Pid, flags: u32) -> Result {
    ensure(pid != Pid::ZERO && !pid.is_negative() && flags & !O_NONBLOCK == 0, Errno::EINVAL)?;
    let process = find_process(pid)?;
    ensure(process.pid == pid, Errno::EINVAL)?;
    task.open_object(Box::new(PidFd(process)), O_RDWR | O_CLOEXEC | flags)
}

/// The process that a descriptor stands for, unless it has been reaped: its id may belong to another by now.
pub fn process_of(task: &Task, fd: Fd) -> Result<Shared<Process>> {
    let process = task.file(fd)?.as_a::<PidFd>().ok_or(Errno::EBADF)?.0.clone();
    let is_current = find_process(process.pid).is_ok_and(|found| Shared::ptr_eq(&found, &process));
    ensure(is_current, Errno::ESRCH).map(|()| process)
}

pub fn pidfd_getfd(task: &Task, pidfd: Fd, fd: Fd, flags: u32) -> Result {
    ensure(flags == 0, Errno::EINVAL)?;
    let process = process_of(task, pidfd)?;
    ensure(!process.has_ended(), Errno::ESRCH)?;
    task.process.may_inspect(&process)?;
    task.process.install(process.descriptors.file_or_path(fd)?, O_CLOEXEC)
}

/// Says whether two threads share a resource: 0 if so, and otherwise 1 or 2, by an order that stays the same.
pub fn kcmp(task: &Task, tids: [Pid; 2], kind: u32, fds: [Fd; 2]) -> Result {
    const FILE: u32 = 0;
    const MEMORY: u32 = 1;
    /// Descriptors, folders, signal handlers, I/O and semaphore undos, which only a process's own threads share.
    const OF_PROCESS: core::ops::RangeInclusive<u32> = 2..=6;
    ensure(!tids.contains(&Pid::ZERO), Errno::ESRCH)?;
    let processes = [find_process(tids[0])?, find_process(tids[1])?];
    processes.iter().try_for_each(|process| task.process.may_inspect(process))?;
    let address = |side: usize| match kind {
        FILE => processes[side].descriptors.file_or_path(fds[side]).map(|file| Shared::as_ptr(&file).addr()),
        MEMORY => Ok(processes[side].memory().map_or(0, |memory| Shared::as_ptr(&memory).addr())),
        _ => ensure(OF_PROCESS.contains(&kind), Errno::EINVAL)
            .map(|()| Shared::as_ptr(&processes[side]).addr()),
    };
    Ok([1, 0, 2][(address(0)?.cmp(&address(1)?) as isize + 1) as usize])
}
