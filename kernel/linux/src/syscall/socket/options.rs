//! `setsockopt` and `getsockopt`: Linux's layouts of the values. Each kind of socket keeps its own.

use super::{Socket, unix};
use crate::file::OpenFile;
use crate::network::{InternetSocket, Timeouts};
use crate::sched::{Events, IN, OUT};
use crate::task::Task;
use crate::time::Unit;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use alloc::vec::Vec;
use linux_raw_sys::net::*;
use unikiln_net::SocketOption;
use zerocopy::IntoBytes;

/// No option's value that we read is longer.
const MAX_VALUE_BYTES: usize = 256;

/// If the option is a timeout: the socket's timeouts, and the wait that this one bounds.
fn timeout(socket: Socket<'_>, level: u32, name: u32) -> Option<(&Timeouts, Events)> {
    let events = match (level, name) {
        (SOL_SOCKET, SO_RCVTIMEO_OLD | SO_RCVTIMEO_NEW) => IN,
        (SOL_SOCKET, SO_SNDTIMEO_OLD | SO_SNDTIMEO_NEW) => OUT,
        _ => return None,
    };
    Some(match socket {
        Socket::Internet(socket) => (&socket.timeouts, events),
        Socket::Unix(socket) => (&socket.timeouts, events),
    })
}

pub fn set(task: &mut Task, fd: Fd, level: u32, name: u32, at: usize, len: i32) -> Result<()> {
    let file = task.file(fd)?;
    // Servers switch these around each reply.
    if let (SOL_TCP, TCP_NODELAY | TCP_CORK, 4.., Some(socket)) =
        (level, name, len, file.as_a::<InternetSocket>())
    {
        let option = if name == TCP_CORK { SocketOption::Cork } else { SocketOption::NoDelay };
        return socket.set_option(option, task.read(at)?);
    }
    set_any(task, &file, level, name, at, len)
}

#[inline(never)]
fn set_any(task: &mut Task, file: &OpenFile, level: u32, name: u32, at: usize, len: i32) -> Result<()> {
    let (socket, len) = (Socket::of(file)?, usize::try_from(len).map_err(|_| Errno::EINVAL)?);
    if let Some((timeouts, events)) = timeout(socket, level, name) {
        ensure(len >= 16, Errno::EINVAL)?;
        let [seconds, fraction]: [i64; 2] = task.read(at)?;
        let nanoseconds = Unit::Microseconds.decode([seconds.max(0), fraction]).map_err(|_| Errno::EDOM)?;
        timeouts.set(events, if seconds < 0 { Some(0) } else { Some(nanoseconds).filter(|&time| time != 0) });
        return Ok(());
    }
    let socket = match socket {
        Socket::Internet(socket) => socket,
        Socket::Unix(socket) => {
            ensure(len >= 4, Errno::EINVAL)?;
            return unix::set_option(socket, level, name, task.read(at)?);
        }
    };
    let Some(option) = SocketOption::from_linux(level, name) else {
        let value: Vec<u8> = task.read_array(at, len.min(MAX_VALUE_BYTES))?;
        return socket.change(&|stack, handle| stack.set_structured_option(handle, level, name, &value));
    };
    let value = match len {
        8.. if option == SocketOption::Linger => {
            task.read(at).map(|[on, seconds]: [i32; 2]| if on == 0 { -1 } else { seconds.max(0) })?
        }
        4.. if option != SocketOption::Linger => task.read(at)?,
        // IPv4's own options may be given as one byte.
        1..4 if level == SOL_IP => task.read::<u8>(at)?.into(),
        _ => return Err(Errno::EINVAL),
    };
    socket.set_option(option, value)
}

pub fn get(task: &mut Task, fd: Fd, level: u32, name: u32, at: usize, len_at: usize) -> Result<()> {
    let file = task.file(fd)?;
    let socket = Socket::of(&file)?;
    let room = usize::try_from(task.read::<i32>(len_at)?).map_err(|_| Errno::EINVAL)?;
    let value = match (timeout(socket, level, name), socket) {
        (Some((timeouts, events)), _) => {
            Unit::Microseconds.encode(timeouts.get(events).map_or(0, |it| it.nanoseconds)).as_bytes().into()
        }
        (_, Socket::Internet(socket)) => internet_option(socket, level, name)?,
        (_, Socket::Unix(socket)) => unix::option(socket, level, name)?,
    };
    task.write_bytes(at, &value[..room.min(value.len())])?;
    task.write(len_at, room.min(value.len()) as u32)
}

fn internet_option(socket: &InternetSocket, level: u32, name: u32) -> Result<Vec<u8>> {
    let Some(option) = SocketOption::from_linux(level, name) else {
        return socket.ask(|stack, handle| stack.structured_option(handle, level, name));
    };
    let value = socket.ask(|stack, handle| stack.option(handle, option))?;
    Ok(if option == SocketOption::Linger {
        [(value >= 0).into(), value.max(0)].as_bytes().into()
    } else {
        value.as_bytes().into()
    })
}
