//! Sending and receiving with flags, addresses and control messages.

use super::{Socket, address, control, unix};
use crate::file::Message;
use crate::file::buffers::{Buffers, Span};
use crate::network::Ancillary;
use crate::task::Task;
use crate::unix::Envelope;
use crate::{Errno, Outcome, Result, errno::ensure, ids::Fd};
use alloc::{boxed::Box, vec::Vec};
use core::mem::offset_of;
use linux_raw_sys::general::UIO_MAXIOV;
use linux_raw_sys::net::{
    MSG_CMSG_CLOEXEC, MSG_CTRUNC, MSG_DONTWAIT, MSG_ERRQUEUE, MSG_OOB, MSG_TRUNC, MSG_WAITALL, msghdr,
};
use unikiln_net::Protocol;

const MSG_FASTOPEN: u32 = 0x2000_0000;
pub const NO_CONTROL: Span = [0; 2];

pub fn send(
    task: &mut Task,
    fd: Fd,
    spans: &[Span],
    flags: u32,
    [to, to_len]: Span,
    control: Span,
) -> Outcome {
    let (file, to_len) = (task.file_to_wait_on(fd)?, if to == 0 { 0 } else { to_len as u32 });
    let socket = Socket::of(&file)?;
    if flags & (MSG_OOB | MSG_FASTOPEN) != 0 {
        ensure(flags & MSG_OOB == 0 || matches!(socket, Socket::Internet(_)), Errno::EOPNOTSUPP)?;
        if flags & MSG_FASTOPEN != 0
            && matches!(socket, Socket::Internet(it) if it.protocol() == Protocol::Tcp)
        {
            connect_first(task, fd, to, to_len)?;
        }
    }
    let mut message = Message { flags, ..Message::default() };
    match socket {
        _ if to_len == 0 && control[1] == 0 => {}
        Socket::Internet(socket) => {
            if to_len != 0 && socket.protocol() != Protocol::Tcp {
                message.address = address::read(task, socket, to, to_len)?;
            }
            if control[1] != 0 {
                message.ancillary = Some(Box::new(control::read_for_datagram(task, control)?));
            }
        }
        Socket::Unix(socket) => {
            message.ancillary = Some(unix::read_envelope(task, socket, (to, to_len), control)?)
        }
    }
    task.write_file(&file, &mut Buffers::user(spans)?, &mut message)
}

/// `MSG_FASTOPEN`. As on a Linux that has no cookie from the server, the data follows the handshake.
#[cold]
fn connect_first(task: &mut Task, fd: Fd, to: usize, to_len: u32) -> Outcome<()> {
    match super::connect(task, fd, to, to_len) {
        // An earlier run has connected, and then waited for room.
        Err(stop) if stop == Errno::EISCONN.into() && task.last_wait().is_some() => Ok(()),
        outcome => outcome.map(drop),
    }
}

pub struct Received {
    /// What the call returns.
    pub result: usize,
    pub control_bytes: usize,
    /// `msg_flags`.
    pub flags: u32,
}

#[inline(always)]
pub fn receive(
    task: &mut Task,
    fd: Fd,
    spans: &[Span],
    flags: u32,
    [from, from_len_at]: [usize; 2],
    [control_at, room]: Span,
) -> Outcome<Received> {
    let file = task.file_to_wait_on(fd)?;
    let socket = Socket::of(&file)?;
    let mut message = Message { flags, ..Message::default() };
    if flags & (MSG_OOB | MSG_ERRQUEUE) != 0 {
        ensure(
            matches!(socket, Socket::Internet(_)),
            if flags & MSG_OOB == 0 { Errno::EAGAIN } else { Errno::EINVAL },
        )?;
        message.flags = flags & !MSG_WAITALL | MSG_DONTWAIT;
    }
    match socket {
        Socket::Unix(_) => message.ancillary = Some(Box::<Envelope>::default()),
        Socket::Internet(socket) if socket.protocol() != Protocol::Tcp => {
            message.ancillary = Some(Box::<Ancillary>::default());
        }
        Socket::Internet(_) => {}
    }
    let bytes = task.read_file(&file, &mut Buffers::user(spans)?, &mut message)?;
    let whole = message.datagram_bytes.unwrap_or(bytes);
    let mut received = Received {
        result: if flags & MSG_TRUNC == 0 { bytes } else { whole },
        control_bytes: 0,
        flags: flags & (MSG_OOB | MSG_ERRQUEUE) | if whole > bytes { MSG_TRUNC } else { 0 },
    };
    if message.ancillary.is_some() {
        let (control, was_cut) = describe(task, socket, message, [from, from_len_at], room)?;
        task.write_bytes(control_at, &control)?;
        received.control_bytes = control.len();
        received.flags |= if was_cut { MSG_CTRUNC } else { 0 };
    } else if from != 0 {
        address::write_truncated(task, &[], from, from_len_at)?;
    }
    Ok(received)
}

/// Writes the sender's address. Returns the control messages, and whether any was cut short.
fn describe(
    task: &mut Task,
    socket: Socket,
    message: Message,
    [from, len_at]: [usize; 2],
    room: usize,
) -> Result<(Vec<u8>, bool)> {
    let Some(ancillary) = message.ancillary else { return Ok(Default::default()) };
    match (socket, message.address, ancillary.downcast_ref::<Envelope>()) {
        _ if from == 0 => {}
        (Socket::Internet(socket), Some(sender), _) => {
            address::write_for(task, socket, sender, from, len_at)?
        }
        (.., Some(Envelope { source: name @ Some(_), .. })) => unix::write_name(task, name, from, len_at)?,
        _ => task.write(len_at, 0_u32)?,
    }
    Ok(match ancillary.downcast::<Envelope>() {
        Ok(envelope) => unix::deliver_control(task, *envelope, room, message.flags),
        Err(other) => other.downcast_ref().map(|it| control::of_datagram(it, room)).unwrap_or_default(),
    })
}

pub fn recvfrom(task: &mut Task, fd: Fd, span: Span, flags: u32, from: [usize; 2]) -> Outcome {
    receive(task, fd, &[span], flags, from, NO_CONTROL).map(|received| received.result)
}

/// A `struct msghdr`: its name, its data and its control messages.
pub fn read_header(task: &mut Task, header: usize) -> Result<(Span, Vec<Span>, Span)> {
    let [[name, name_len], [spans, count], control]: [Span; 3] = task.read(header)?;
    ensure(name == 0 || name_len as i32 >= 0, Errno::EINVAL)?;
    ensure(count <= UIO_MAXIOV as usize, Errno::EMSGSIZE)?;
    // As on Linux, a name longer than any address is cut short.
    Ok(([name, (name_len as u32 as usize).min(128)], task.read_spans(spans, count)?, control))
}

pub fn sendmsg(task: &mut Task, fd: Fd, header: usize, flags: u32) -> Outcome {
    let (to, spans, control) = read_header(task, header)?;
    send(task, fd, &spans, flags, to, control)
}

pub fn recvmsg(task: &mut Task, fd: Fd, header: usize, flags: u32) -> Outcome {
    let ([from, _], spans, control) = read_header(task, header)?;
    let received =
        receive(task, fd, &spans, flags, [from, header + offset_of!(msghdr, msg_namelen)], control)?;
    let outcome = [received.control_bytes as u32, 0, received.flags | flags & MSG_CMSG_CLOEXEC];
    task.write(header + offset_of!(msghdr, msg_controllen), outcome)?;
    Ok(received.result)
}
