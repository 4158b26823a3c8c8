//! Making and connecting sockets: internet, netlink and Unix ones.

pub mod address;
pub mod batch;
pub mod control;
mod devices;
pub mod message;
pub mod options;
mod unix;

use crate::file::{Object, OpenFile};
use crate::network::InternetSocket;
use crate::process::SignalOwner;
use crate::sched::{IN, OUT};
use crate::task::{Task, transfer::Stalled};
use crate::unix::{UnixSocket, identity_of};
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Fd};
use alloc::boxed::Box;
use linux_raw_sys::general::{CAP_NET_RAW, O_CLOEXEC, O_NONBLOCK, O_RDWR};
use linux_raw_sys::ioctl::{FIOGETOWN, FIOSETOWN, SIOCATMARK, SIOCGPGRP, SIOCSPGRP, TIOCOUTQ};
use linux_raw_sys::net::*;
use unikiln_hal::{console, sync::Shared};
use unikiln_net::{Family, Protocol, Shutdown};

const TCP: u32 = 6;
const UDP: u32 = 17;
const UDP_LITE: u32 = 136;
const NETLINK_SOCK_DIAG: u32 = 4;
pub const TYPE_BITS: u32 = 0xf;

#[derive(Clone, Copy)]
enum Socket<'a> {
    Internet(&'a InternetSocket),
    Unix(&'a UnixSocket),
}

impl<'a> Socket<'a> {
    #[inline]
    fn of(file: &'a OpenFile) -> Result<Self> {
        file.as_a().map(Self::Internet).or_else(|| file.as_a().map(Self::Unix)).ok_or(Errno::ENOTSOCK)
    }
}

fn unix_kind(kind: u32, protocol: u32) -> Result<u32> {
    ensure(protocol <= AF_UNIX, Errno::EPROTONOSUPPORT)?;
    match kind & TYPE_BITS {
        kind @ (SOCK_STREAM | SOCK_DGRAM | SOCK_SEQPACKET) => Ok(kind),
        SOCK_RAW => Ok(SOCK_DGRAM),
        _ => Err(Errno::ESOCKTNOSUPPORT),
    }
}

fn file_flags(flags: u32) -> Result<u32> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL).map(|()| O_RDWR | flags)
}

pub fn socket(task: &Task, family: u32, kind: u32, protocol: u32) -> Result {
    let flags = file_flags(kind & !TYPE_BITS)?;
    task.open_object(create(task, family, kind, protocol)?, flags)
}

fn create(task: &Task, family: u32, kind: u32, protocol: u32) -> Result<Box<dyn Object>> {
    /// Linux's `SOCK_MAX`.
    const TYPE_COUNT: u32 = 11;
    ensure(kind & TYPE_BITS < TYPE_COUNT, Errno::EINVAL)?;
    let is_netlink = family == AF_NETLINK;
    let (family, icmp) = match family {
        AF_INET | AF_NETLINK => (Family::Ipv4, 1),
        AF_INET6 => (Family::Ipv6, 58),
        AF_UNIX => return Ok(UnixSocket::new(unix_kind(kind, protocol)?)?),
        _ => return Err(Errno::EAFNOSUPPORT),
    };
    let protocol = match (kind & TYPE_BITS, protocol) {
        (SOCK_RAW | SOCK_DGRAM, 0) if is_netlink => Protocol::Netlink,
        (SOCK_RAW | SOCK_DGRAM, NETLINK_SOCK_DIAG) if is_netlink => {
            let socket = InternetSocket::open(family, Protocol::Netlink)?;
            return socket
                .ask(|stack, handle| stack.use_for_diagnostics(handle))
                .map(|()| socket as Box<dyn Object>);
        }
        _ if is_netlink => return Err(Errno::EPROTONOSUPPORT),
        (SOCK_STREAM, 0 | TCP) => Protocol::Tcp,
        (SOCK_DGRAM, 0 | UDP) => Protocol::Udp,
        (SOCK_DGRAM, UDP_LITE) => Protocol::UdpLite,
        (SOCK_DGRAM, _) if protocol == icmp => Protocol::Echo,
        (SOCK_RAW, 1..) if !task.process.can(CAP_NET_RAW) => return Err(Errno::EPERM),
        (SOCK_RAW, _) if protocol == icmp => Protocol::RawIcmp,
        (SOCK_STREAM | SOCK_DGRAM | SOCK_RAW, _) => return Err(Errno::EPROTONOSUPPORT),
        _ => return Err(Errno::ESOCKTNOSUPPORT),
    };
    Ok(InternetSocket::open(family, protocol)?)
}

pub fn socketpair(task: &mut Task, family: u32, kind: u32, protocol: u32, fds_at: usize) -> Result<()> {
    let flags = file_flags(kind & !TYPE_BITS)?;
    if family != AF_UNIX {
        return create(task, family, kind, protocol).and(Err(Errno::EOPNOTSUPP));
    }
    let pair = UnixSocket::pair(unix_kind(kind, protocol)?, identity_of(&task.process))?;
    task.install_pair(pair.map(|socket| OpenFile::new(socket, flags, None)), flags, fds_at)
}

pub fn bind(task: &mut Task, fd: Fd, at: usize, len: u32) -> Result<()> {
    let file = task.file(fd)?;
    match Socket::of(&file)? {
        Socket::Unix(socket) => unix::bind(task, socket, at, len),
        Socket::Internet(socket) => match address::read(task, socket, at, len)? {
            Some(address) => socket.bind(address),
            None => ensure(socket.protocol() == Protocol::Netlink, Errno::EAFNOSUPPORT),
        },
    }
}

pub fn listen(task: &Task, fd: Fd, backlog: i32) -> Result<()> {
    let file = task.file(fd)?;
    let socket = match Socket::of(&file)? {
        Socket::Internet(socket) => socket,
        Socket::Unix(socket) => return socket.listen(backlog, identity_of(&task.process)),
    };
    socket.listen(backlog)?;
    let local = socket.ask(|stack, handle| stack.local_address(handle))?;
    console::report(format_args!(
        r#"{{"event":"listen","address":"{}","port":{}}}"#,
        local.ip(),
        local.port()
    ));
    Ok(())
}

pub fn accept4(task: &mut Task, fd: Fd, at: usize, len_at: usize, flags: u32) -> Outcome {
    let (flags, file) = (file_flags(flags)?, task.file_to_wait_on(fd)?);
    let (listener, ticket) = (Socket::of(&file)?, file.ticket());
    task.process.ensure_free_descriptor()?;
    let accepted = match listener {
        Socket::Internet(listener) => listener.accept().and_then(|(socket, peer)| {
            if at != 0 {
                address::write(task, peer, at, len_at)?;
            }
            Ok(socket as Box<dyn Object>)
        }),
        Socket::Unix(listener) => unix::accept(task, listener, at, len_at),
    };
    match accepted {
        Ok(socket) => Ok(task.open_object(socket, flags)?),
        Err(error) => {
            task.wait_or_finish(Stalled { file: &file, events: IN, ticket, flags: 0, done: 0 }, error.into())
        }
    }
}

pub fn connect(task: &mut Task, fd: Fd, at: usize, len: u32) -> Outcome {
    let file = task.file_to_wait_on(fd)?;
    let socket = match Socket::of(&file)? {
        Socket::Internet(socket) => socket,
        Socket::Unix(socket) => return unix::connect(task, &file, socket, at, len),
    };
    let Some(address) = address::read(task, socket, at, len)? else {
        return Ok(socket.change(&|stack, handle| stack.disconnect(handle)).map(|()| 0)?);
    };
    let (ticket, is_first_run) = (file.ticket(), task.last_wait().is_none());
    let pending = match socket.connect(address) {
        Err(error @ (Errno::EINPROGRESS | Errno::EALREADY)) if !file.has_flag(O_NONBLOCK) => error,
        outcome => return Ok(outcome.map(|()| 0)?),
    };
    // On loopback the answer has come already.
    match socket.connect(address) {
        Err(Errno::EALREADY) => {}
        outcome => return Ok(outcome.map(|()| 0)?),
    }
    match task
        .wait_or_finish(Stalled { file: &file, events: OUT, ticket, flags: 0, done: 0 }, Stop::WOULD_BLOCK)
    {
        Err(Stop::WOULD_BLOCK) => Err(if is_first_run { pending } else { Errno::EINPROGRESS }.into()),
        outcome => outcome,
    }
}

pub fn shutdown(task: &Task, fd: Fd, how: u32) -> Result<()> {
    let file = task.file_to_wait_on(fd)?;
    let socket = Socket::of(&file)?;
    let how = *[Shutdown::Read, Shutdown::Write, Shutdown::Both].get(how as usize).ok_or(Errno::EINVAL)?;
    match socket {
        Socket::Unix(socket) => socket.shut_down(how != Shutdown::Write, how != Shutdown::Read),
        Socket::Internet(socket) => socket.change(&|stack, handle| stack.shutdown(handle, how))?,
    }
    Ok(())
}

/// The requests that only sockets take.
pub fn ioctl(task: &mut Task, file: &Shared<OpenFile>, request: u32, argument: usize) -> Result {
    let value = match (request, Socket::of(file)?) {
        (0x8910..=0x8970, _) => return devices::ioctl(task, request, argument).map(|()| 0),
        (TIOCOUTQ, Socket::Internet(socket)) => {
            socket.ask(|stack, handle| stack.unacknowledged_bytes(handle))?
        }
        (FIOSETOWN | SIOCSPGRP, _) => {
            let id = task.read(argument)?;
            return super::descriptor::set_owner(task, file, id).map(|()| 0);
        }
        (FIOGETOWN | SIOCGPGRP, _) => SignalOwner::of(file)?.id() as usize,
        (TIOCOUTQ, Socket::Unix(socket)) => socket.unsent_bytes(),
        (SIOCATMARK, Socket::Internet(socket)) if socket.protocol() == Protocol::Tcp => {
            socket.ask(|stack, handle| stack.is_at_mark(handle))?.into()
        }
        _ => return Err(Errno::ENOTTY),
    };
    task.write(argument, value as u32).map(|()| 0)
}
