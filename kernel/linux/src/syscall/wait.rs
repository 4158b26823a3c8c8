//! Waiting for children, and the descriptors that stand for processes.

use super::clock::usage;
use crate::file::Object;
use crate::signal::Info;
use crate::task::{Process, family::Status, scheduler::NEVER};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

const KINDS_OF_CHILD: u32 = __WNOTHREAD | __WALL | __WCLONE;

#[derive(Clone, Copy)]
enum Choice {
    Any,
    Process(u32),
    Group(u32),
}

impl Choice {
    fn includes(self, child: &Process, options: u32) -> bool {
        let is_right_kind =
            options & __WALL != 0 || (child.exit_signal != SIGCHLD) == (options & __WCLONE != 0);
        is_right_kind
            && match self {
                Self::Any => true,
                Self::Process(pid) => child.pid == pid,
                Self::Group(group) => child.settings.group == group,
            }
    }
}

/// `None` if nothing has happened and the caller will not wait.
fn take_news(
    k: &mut Kernel,
    choice: Choice,
    options: u32,
    usage_at: usize,
) -> Result<Option<(Status, Info)>> {
    let children = k.processes[k.current_process].children.iter().map(|&id| (id, &k.processes[id]));
    let mut chosen = children.filter(|(_, child)| choice.includes(child, options)).peekable();
    ensure(chosen.peek().is_some(), Errno::ECHILD)?;
    let is_wanted = |news: &Status| match news {
        Status::Exited(_) | Status::Killed(_) => options & WEXITED != 0,
        Status::Stopped(_) => options & WSTOPPED != 0,
        Status::Continued => options & WCONTINUED != 0,
    };
    let Some((id, child, news)) =
        chosen.find_map(|(id, child)| Some((id, child, child.news.filter(is_wanted)?)))
    else {
        if options & WNOHANG != 0 {
            return Ok(None);
        }
        let (current, waiters) = (k.current, &mut k.process().waiters);
        waiters.extend(Some(current).filter(|current| !waiters.contains(current)));
        return Err(k.block(NEVER, Errno::RESTARTABLE));
    };
    let (info, used) = (news.info(SIGCHLD, child), child.cpu_nanoseconds + child.children_cpu_nanoseconds);
    match news {
        _ if options & WNOWAIT != 0 => {}
        Status::Exited(_) | Status::Killed(_) => k.reap(id),
        Status::Stopped(_) | Status::Continued => k.processes[id].news = None,
    }
    k.write_optional(usage_at, usage(used)).map(|()| Some((news, info)))
}

pub fn wait4(k: &mut Kernel, pid: i32, status_at: usize, options: u32, usage_at: usize) -> Result {
    ensure(options & !(WNOHANG | WUNTRACED | WCONTINUED | KINDS_OF_CHILD) == 0, Errno::EINVAL)?;
    let choice = match pid {
        -1 => Choice::Any,
        0 => Choice::Group(k.process().settings.group),
        1.. => Choice::Process(pid as u32),
        _ => Choice::Group(pid.unsigned_abs()),
    };
    let Some((news, info)) = take_news(k, choice, options | WEXITED, usage_at)? else { return Ok(0) };
    k.write_optional(status_at, news.encode()).map(|()| info.source[0] as usize)
}

pub fn waitid(k: &mut Kernel, kind: u32, id: i32, info_at: usize, options: u32, usage_at: usize) -> Result {
    const EVENTS: u32 = WEXITED | WSTOPPED | WCONTINUED;
    ensure(
        options & !(EVENTS | WNOHANG | WNOWAIT | KINDS_OF_CHILD) == 0 && options & EVENTS != 0,
        Errno::EINVAL,
    )?;
    let choice = match (kind, id) {
        (P_ALL, _) => Choice::Any,
        (P_PID, 1..) => Choice::Process(id as u32),
        (P_PGID, 0) => Choice::Group(k.process().settings.group),
        (P_PGID, 1..) => Choice::Group(id as u32),
        (P_PIDFD, 0..) => Choice::Process(pid_of(k, id)? as u32),
        _ => return Err(Errno::EINVAL),
    };
    let info = take_news(k, choice, options, usage_at)?.map(|(_, info)| info).unwrap_or_default();
    k.write_optional(info_at, info).map(|()| 0)
}

pub fn pidfd_open(k: &mut Kernel, pid: i32, flags: u32) -> Result {
    ensure(pid > 0 && flags & !O_NONBLOCK == 0, Errno::EINVAL)?;
    ensure(k.processes[k.find_process(pid)?].pid == pid as u32, Errno::EINVAL)?;
    k.open_object(Object::Process(pid as u32), O_RDWR | O_CLOEXEC | flags)
}

pub fn pid_of(k: &mut Kernel, descriptor: i32) -> Result<i32> {
    let file = k.file(descriptor)?;
    if let Object::Process(pid) = k.files[file].object { Ok(pid as i32) } else { Err(Errno::EBADF) }
}
