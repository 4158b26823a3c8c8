//! Duplicating, closing and configuring descriptors.

use super::arguments::Argument;
use crate::file::{OpenFile, pipe::PipeEnd};
use crate::process::SignalOwner;
use crate::task::Task;
use crate::terminal::TerminalEnd;
use crate::{Errno, Outcome, PROCESSES, Result, errno::ensure, ids::Fd};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX, FIONREAD};
use unikiln_hal::sync::Shared;

const CHANGEABLE_FLAGS: u32 = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME | FASYNC;
const CLOSE_RANGE_UNSHARE: u32 = 2;
const CLOSE_RANGE_CLOEXEC: u32 = 4;

/// The new descriptor is `from` or higher.
pub fn dup(task: &Task, fd: Fd, from: u32, flags: u32) -> Result {
    let (descriptors, limit) = (&task.process.descriptors, task.process.limits.soft(RLIMIT_NOFILE));
    let file = descriptors.file_or_path(fd)?;
    ensure(from == 0 || (from as usize) < limit, Errno::EINVAL)?;
    descriptors.install(file, flags, from as usize, limit)
}

pub fn dup2(task: &Task, old: Fd, new: Fd) -> Result {
    if old == new {
        task.process.descriptors.file_or_path(old).map(|_| new.index())
    } else {
        dup3(task, old, new, 0)
    }
}

pub fn dup3(task: &Task, old: Fd, new: Fd, flags: u32) -> Result {
    ensure(old != new && flags & !O_CLOEXEC == 0, Errno::EINVAL)?;
    let file = task.process.descriptors.file_or_path(old)?;
    ensure(new.index() < task.process.limits.soft(RLIMIT_NOFILE), Errno::EBADF)?;
    if let Some(replaced) = task.process.descriptors.replace(new, file, flags)? {
        task.release(replaced);
    }
    Ok(new.index())
}

pub fn close_range(task: &Task, first: u32, last: u32, flags: u32) -> Result<()> {
    ensure(first <= last && flags & !(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) == 0, Errno::EINVAL)?;
    let descriptors = &task.process.descriptors;
    for fd in (first as usize..descriptors.end().min(last as usize + 1)).map(Fd::decode) {
        let _ = if flags & CLOSE_RANGE_CLOEXEC == 0 {
            task.close(fd)
        } else {
            descriptors.set_closes_on_exec(fd, true)
        };
    }
    Ok(())
}

pub fn fcntl(task: &mut Task, fd: Fd, command: u32, argument: usize) -> Outcome {
    let (descriptors, value) = (&task.process.descriptors, u32::decode(argument));
    Ok(match command {
        F_DUPFD => dup(task, fd, value, 0)?,
        F_DUPFD_CLOEXEC => dup(task, fd, value, O_CLOEXEC)?,
        F_GETFD => descriptors.closes_on_exec(fd)?.into(),
        F_SETFD => descriptors.set_closes_on_exec(fd, value & FD_CLOEXEC != 0).map(|()| 0)?,
        F_GETFL => descriptors.file_or_path(fd)?.flags() as usize,
        _ => control_file(task, &task.file(fd)?, command, argument)?,
    })
}

/// The commands of `fcntl` that are for the open file.
fn control_file(task: &mut Task, file: &Shared<OpenFile>, command: u32, argument: usize) -> Outcome {
    let pipe = || file.as_a::<PipeEnd>().map(|end| &end.pipe).ok_or(Errno::EBADF);
    match command {
        F_SETFL => file.set_flags(CHANGEABLE_FLAGS, u32::decode(argument)),
        F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => {
            super::lock::record_lock(task, file, command, argument)?;
        }
        F_SETOWN => SignalOwner::set(file, i32::decode(argument))?,
        F_GETOWN => return Ok(SignalOwner::get(file) as usize),
        F_GETOWN_EX => {
            let owner = SignalOwner::get(file);
            task.write(argument, [if owner < 0 { F_OWNER_PGRP } else { F_OWNER_PID }, owner.unsigned_abs()])?;
        }
        F_GETPIPE_SZ => return Ok(pipe()?.capacity()),
        F_SETPIPE_SZ => return Ok(pipe()?.set_capacity(u32::decode(argument) as usize)?),
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

pub fn ioctl(task: &mut Task, fd: Fd, request: u32, argument: usize) -> Outcome {
    let file = task.file(fd)?;
    match request {
        FIOCLEX | FIONCLEX => task.process.descriptors.set_closes_on_exec(fd, request == FIOCLEX)?,
        FIONBIO | FIOASYNC => {
            let flag = if request == FIONBIO { O_NONBLOCK } else { FASYNC };
            file.set_flags(flag, if task.read::<i32>(argument)? == 0 { 0 } else { flag });
        }
        FIONREAD => task.write(argument, file.object().unread_bytes(&file)? as u32)?,
        #[cfg(feature = "network")]
        _ if file.object().kind() == crate::file::Kind::Socket => {
            return Ok(super::socket::ioctl(task, &file, request, argument)?);
        }
        _ => {
            let end = file.as_a::<TerminalEnd>().filter(|_| PROCESSES).ok_or(Errno::ENOTTY)?;
            return super::terminal::ioctl(task, end, request, argument);
        }
    }
    Ok(0)
}
