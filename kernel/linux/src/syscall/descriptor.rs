//! Duplicating, closing and configuring descriptors.

use super::arguments::Argument;
use crate::file::{OpenFile, device::Device, pipe, pipe::PipeEnd};
use crate::namespace::Namespace;
use crate::process::SignalOwner;
use crate::signal::MAX_SIGNAL;
use crate::task::Task;
use crate::terminal::TerminalEnd;
use crate::{Errno, Outcome, PROCESSES, Result, errno::ensure, ids::Fd, ids::Pid, leases};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX, FIONREAD, RNDGETENTCNT};
use unikiln_hal::sync::Shared;

const CHANGEABLE_FLAGS: u32 = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME | FASYNC;
/// As on Linux, a generator that has been seeded is always full.
const ENTROPY_BITS: u32 = 256;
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
        _ => control_file(task, fd, &task.file(fd)?, command, argument)?,
    })
}

/// The commands of `fcntl` that are for the open file.
fn control_file(task: &mut Task, fd: Fd, file: &Shared<OpenFile>, command: u32, argument: usize) -> Outcome {
    let pipe = || file.as_a::<PipeEnd>().map(|end| &end.pipe).ok_or(Errno::EBADF);
    match command {
        F_SETFL => {
            if PROCESSES && u32::decode(argument) & FASYNC != 0 {
                SignalOwner::of(file)?.set_descriptor(fd);
            }
            file.set_flags(CHANGEABLE_FLAGS, u32::decode(argument));
        }
        F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW => {
            super::lock::record_lock(task, file, command, argument)?;
        }
        F_SETOWN => set_owner(task, file, i32::decode(argument))?,
        F_GETOWN => return Ok(SignalOwner::of(file)?.id() as usize),
        F_GETOWN_EX => {
            let owner = SignalOwner::of(file)?;
            task.write(argument, [owner.kind(), owner.id().unsigned_abs()])?;
        }
        F_SETOWN_EX if PROCESSES => {
            let [kind, id] = task.read(argument)?;
            SignalOwner::of(file)?.set(kind, Pid(id), task.process.credentials().ids[0][1])?;
        }
        F_GETSIG if PROCESSES => return Ok(SignalOwner::of(file)?.signal().load() as usize),
        F_SETSIG if PROCESSES && u32::decode(argument) <= MAX_SIGNAL => {
            SignalOwner::of(file)?.signal().store(u32::decode(argument));
        }
        F_GETLEASE if PROCESSES => return Ok(leases::get(&SignalOwner::of(file)?) as usize),
        F_SETLEASE if PROCESSES => set_lease(task, fd, file, u32::decode(argument))?,
        F_NOTIFY if PROCESSES => {
            let folder = file.node().filter(|node| node.is_folder()).ok_or(Errno::ENOTDIR)?;
            crate::dnotify::request(
                file,
                folder.inode(),
                &own_signals(task, fd, file)?,
                u32::decode(argument),
            )?;
        }
        #[cfg(feature = "processes")]
        F_GET_SEALS => return Ok(file.regular().and_then(|node| node.seals()).ok_or(Errno::EINVAL)? as usize),
        #[cfg(feature = "processes")]
        F_ADD_SEALS => add_seals(file, u32::decode(argument))?,
        F_GETPIPE_SZ => return Ok(pipe()?.capacity()),
        F_SETPIPE_SZ => {
            let limit = if PROCESSES && task.process.can(CAP_SYS_RESOURCE) {
                usize::MAX
            } else {
                pipe::max_capacity()
            };
            return Ok(pipe()?.set_capacity(u32::decode(argument) as usize, limit)?);
        }
        _ => return Err(Errno::EINVAL.into()),
    }
    Ok(0)
}

/// `id` is a process, or a group's negative.
pub fn set_owner(task: &Task, file: &Shared<OpenFile>, id: i32) -> Result<()> {
    let kind = if id < 0 { F_OWNER_PGRP } else { F_OWNER_PID };
    let sender = if PROCESSES { task.process.credentials().ids[0][1] } else { 0 };
    SignalOwner::of(file)?.set(kind, Pid(id.unsigned_abs()), sender)
}

fn set_lease(task: &Task, fd: Fd, file: &Shared<OpenFile>, kind: u32) -> Result<()> {
    let node = file.regular().filter(|node| node.kind() == S_IFREG).ok_or(Errno::EINVAL)?;
    let credentials = task.process.credentials();
    ensure(credentials.effective().uid == node.stat().uid || credentials.can(CAP_LEASE), Errno::EACCES)?;
    leases::set(file, node.key(), &own_signals(task, fd, file)?, kind)
}

/// Has the file's signals go to the caller, unless they have an owner already.
fn own_signals(task: &Task, fd: Fd, file: &Shared<OpenFile>) -> Result<Shared<SignalOwner>> {
    let owner = SignalOwner::of(file)?;
    owner.set_descriptor(fd);
    if owner.id() == 0 {
        set_owner(task, file, task.process.pid.0.cast_signed())?;
    }
    Ok(owner)
}

#[cfg(feature = "processes")]
fn add_seals(file: &OpenFile, seals: u32) -> Result<()> {
    let node = file.regular().filter(|node| node.seals().is_some()).ok_or(Errno::EINVAL)?;
    ensure(file.is_writable(), Errno::EPERM)?;
    let may_write = |view: &crate::memory::regions::FileView| {
        view.file.is(node) && view.sharing == crate::memory::regions::Sharing::Shared
    };
    let is_mapped_for_writing = || {
        let mut spaces = crate::process::threads().filter_map(|thread| thread.process.memory());
        spaces.any(|space| space.lock().regions().iter().flat_map(|region| &region.view).any(may_write))
    };
    Ok(node.add_seals(seals, &is_mapped_for_writing)?)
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
        RNDGETENTCNT if PROCESSES && matches!(file.as_a(), Some(Device::Random | Device::Urandom)) => {
            task.write(argument, ENTROPY_BITS)?;
        }
        _ if PROCESSES && file.as_a::<Namespace>().is_some() => {
            return Ok(super::namespace::ioctl(task, &file, request, argument)?);
        }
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
