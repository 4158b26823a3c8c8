//! Duplicating, closing and configuring descriptors.

use crate::file::{FileId, Object, pipe::Ends, watch::OUT};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{FIOASYNC, FIOCLEX, FIONBIO, FIONCLEX, FIONREAD};
use unikiln_hal::PAGE_BYTES;

const CHANGEABLE_FLAGS: u32 = O_APPEND | O_NONBLOCK | O_DIRECT | O_NOATIME | FASYNC;
const CLOSE_RANGE_UNSHARE: u32 = 2;
const CLOSE_RANGE_CLOEXEC: u32 = 4;
const MAX_PIPE_BYTES: usize = 1 << 20;

pub fn dup(k: &mut Kernel, descriptor: i32, from: usize, flags: u32) -> Result {
    let file = k.file_or_path(descriptor)?;
    ensure(from == 0 || from < k.process().limit(RLIMIT_NOFILE), Errno::EINVAL)?;
    k.hold_file(file);
    k.install(file, flags, from)
}

pub fn dup2(k: &mut Kernel, old: i32, new: i32) -> Result {
    if old == new { k.file_or_path(old).map(|_| new as usize) } else { dup3(k, old, new, 0) }
}

pub fn dup3(k: &mut Kernel, old: i32, new: i32, flags: u32) -> Result {
    ensure(old != new && flags & !O_CLOEXEC == 0, Errno::EINVAL)?;
    let file = k.file_or_path(old)?;
    ensure((new as usize) < k.process().limit(RLIMIT_NOFILE), Errno::EBADF)?;
    k.hold_file(file);
    if let Some(replaced) = k.process().descriptors.replace(new as usize, file, flags) {
        k.close_file(replaced);
    }
    Ok(new as usize)
}

pub fn close_range(k: &mut Kernel, first: u32, last: u32, flags: u32) -> Result {
    ensure(first <= last && flags & !(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC) == 0, Errno::EINVAL)?;
    for number in first as usize..k.process().descriptors.end().min(last as usize + 1) {
        let _ = if flags & CLOSE_RANGE_CLOEXEC == 0 {
            k.close(number as i32)
        } else {
            set_flags(k, number as i32, FD_CLOEXEC)
        };
    }
    Ok(0)
}

fn set_flags(k: &mut Kernel, descriptor: i32, flags: u32) -> Result {
    k.process().descriptors.get(descriptor)?.closes_on_exec = flags & FD_CLOEXEC != 0;
    Ok(0)
}

pub fn fcntl(k: &mut Kernel, descriptor: i32, command: u32, argument: usize) -> Result {
    match command {
        F_DUPFD => return dup(k, descriptor, argument as u32 as usize, 0),
        F_DUPFD_CLOEXEC => return dup(k, descriptor, argument as u32 as usize, O_CLOEXEC),
        F_GETFD => return Ok(k.process().descriptors.get(descriptor)?.closes_on_exec.into()),
        F_SETFD => return set_flags(k, descriptor, argument as u32),
        F_GETFL => return k.file_or_path(descriptor).map(|file| k.files[file].flags as usize),
        _ => {}
    }
    let file = k.file(descriptor)?;
    match (command, &k.files[file].object) {
        (F_SETFL, _) => {
            k.files[file].flags =
                k.files[file].flags & !CHANGEABLE_FLAGS | argument as u32 & CHANGEABLE_FLAGS;
            Ok(0)
        }
        (F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW, _) => {
            super::lock::record_lock(k, file, command, argument)
        }
        (F_SETOWN, _) => {
            k.files[file].owner = argument as i32;
            Ok(0)
        }
        (F_GETOWN, _) => Ok(k.files[file].owner as usize),
        (F_GETOWN_EX, _) => {
            let owner = k.files[file].owner;
            k.write(argument, [if owner < 0 { F_OWNER_PGRP } else { F_OWNER_PID }, owner.unsigned_abs()])
                .map(|()| 0)
        }
        (F_GETPIPE_SZ, &Object::Pipe(ends)) => pipe_capacity(k, ends, None),
        (F_SETPIPE_SZ, &Object::Pipe(ends)) => pipe_capacity(k, ends, Some(argument as u32 as usize)),
        (F_GETPIPE_SZ | F_SETPIPE_SZ, _) => Err(Errno::EBADF),
        _ => Err(Errno::EINVAL),
    }
}

fn pipe_capacity(k: &mut Kernel, ends: Ends, wanted: Option<usize>) -> Result {
    let id = ends.incoming.or(ends.outgoing).ok_or(Errno::EBADF)?;
    if let Some(bytes) = wanted.map(|bytes| bytes.max(PAGE_BYTES).next_power_of_two()) {
        ensure(bytes <= MAX_PIPE_BYTES, Errno::EPERM)?;
        ensure(bytes >= k.pipes[id].bytes, Errno::EBUSY)?;
        k.pipes[id].capacity = bytes;
        k.notify_each(k.pipes[id].writers.clone(), OUT);
    }
    Ok(k.pipes[id].capacity)
}

pub fn ioctl(k: &mut Kernel, descriptor: i32, request: u32, argument: usize) -> Result {
    let file = k.file(descriptor)?;
    match (request, &k.files[file].object) {
        (FIOCLEX, _) => return set_flags(k, descriptor, FD_CLOEXEC),
        (FIONCLEX, _) => return set_flags(k, descriptor, 0),
        (FIONBIO | FIOASYNC, _) => {
            let flag = if request == FIONBIO { O_NONBLOCK } else { FASYNC };
            let wanted = if k.read::<i32>(argument)? == 0 { 0 } else { flag };
            k.files[file].flags = k.files[file].flags & !flag | wanted;
        }
        (FIONREAD, _) => unread_bytes(k, file).and_then(|bytes| k.write(argument, bytes as u32))?,
        (_, &Object::Terminal(id, side)) if crate::EXTENDED => {
            return k.control_terminal(id, side, request, argument);
        }
        #[cfg(feature = "network")]
        (0x8910..=0x8970, Object::Socket(_) | Object::Unix(_)) => {
            return super::socket::devices::ioctl(k, request, argument);
        }
        #[cfg(feature = "network")]
        (linux_raw_sys::ioctl::TIOCOUTQ, &Object::Socket(socket)) => {
            let bytes = k.network.stack().unacknowledged_bytes(socket)?;
            k.write(argument, bytes as u32)?;
        }
        _ => return Err(Errno::ENOTTY),
    }
    Ok(0)
}

fn unread_bytes(k: &mut Kernel, id: FileId) -> Result {
    let file = &k.files[id];
    match (&file.object, file.inode) {
        (Object::Regular, Some(inode)) => Ok(k.fs.stat(inode)?.size.wrapping_sub(file.position) as usize),
        (Object::Pipe(ends), _) => Ok(ends.incoming.or(ends.outgoing).map_or(0, |pipe| k.pipes[pipe].bytes)),
        (Object::Device(device), _) if device.is_stream() => Ok(0),
        (&Object::Terminal(id, side), _) if crate::EXTENDED => Ok(k.terminals[id].unread_bytes(side)),
        (Object::Inotify(queue), _) if crate::EXTENDED => Ok(queue.iter().map(|event| event.len()).sum()),
        #[cfg(feature = "network")]
        (&Object::Socket(socket), _) => Ok(k.network.stack().unread_bytes(socket)?),
        #[cfg(feature = "network")]
        (Object::Unix(socket), _) => Ok(socket.unread_bytes()),
        _ => Err(Errno::ENOTTY),
    }
}
