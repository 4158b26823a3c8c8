//! Making and connecting sockets: internet, netlink and Unix ones.

pub mod address;
mod control;
pub mod devices;
pub mod message;
pub mod options;
mod unix;

use crate::file::watch::{IN, OUT};
use crate::file::{FileId, Object};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{CAP_NET_RAW, O_CLOEXEC, O_NONBLOCK};
use linux_raw_sys::net::*;
use unikiln_hal::console;
use unikiln_net::{Family, Protocol, Shutdown, Socket};

const TCP: u32 = 6;
const UDP: u32 = 17;
const UDP_LITE: u32 = 136;
const TYPE_BITS: u32 = 0xf;

#[derive(Clone, Copy)]
enum Kind {
    Internet(Socket),
    Unix,
}

fn find(k: &mut Kernel, descriptor: i32) -> Result<(FileId, Kind)> {
    let file = k.file_to_wait_on(descriptor)?;
    match k.files[file].object {
        Object::Socket(socket) => Ok((file, Kind::Internet(socket))),
        Object::Unix(_) => Ok((file, Kind::Unix)),
        _ => Err(Errno::ENOTSOCK),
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
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL).map(|()| flags)
}

pub fn socket(k: &mut Kernel, family: u32, kind: u32, protocol: u32) -> Result {
    let flags = file_flags(kind & !TYPE_BITS)?;
    let is_netlink = family == AF_NETLINK;
    let (family, icmp) = match family {
        AF_INET | AF_NETLINK => (Family::Ipv4, 1),
        AF_INET6 => (Family::Ipv6, 58),
        AF_UNIX => {
            let file = k.create_unix(unix_kind(kind, protocol)?, flags);
            return k.install(file, flags, 0);
        }
        _ => return Err(Errno::EAFNOSUPPORT),
    };
    let protocol = match (kind & TYPE_BITS, protocol) {
        (SOCK_RAW | SOCK_DGRAM, 0) if is_netlink => Protocol::Netlink,
        _ if is_netlink => return Err(Errno::EPROTONOSUPPORT),
        (SOCK_STREAM, 0 | TCP) => Protocol::Tcp,
        (SOCK_DGRAM, 0 | UDP) => Protocol::Udp,
        (SOCK_DGRAM, UDP_LITE) => Protocol::UdpLite,
        (SOCK_DGRAM, _) if protocol == icmp => Protocol::Echo,
        (SOCK_RAW, 1..) if !k.process().credentials.can(CAP_NET_RAW) => return Err(Errno::EPERM),
        (SOCK_RAW, _) if protocol == icmp => Protocol::RawIcmp,
        (SOCK_STREAM | SOCK_DGRAM | SOCK_RAW, _) => return Err(Errno::EPROTONOSUPPORT),
        _ => return Err(Errno::ESOCKTNOSUPPORT),
    };
    let socket = k.network.stack().open(family, protocol)?;
    k.open_socket(socket, flags)
}

pub fn socketpair(k: &mut Kernel, family: u32, kind: u32, protocol: u32, address: usize) -> Result {
    let flags = file_flags(kind & !TYPE_BITS)?;
    ensure(family == AF_UNIX, Errno::EOPNOTSUPP)?;
    let kind = unix_kind(kind, protocol)?;
    let files = [(); 2].map(|()| k.create_unix(kind, flags));
    k.pair_unix(files);
    k.install_pair(files, flags, address)
}

pub fn bind(k: &mut Kernel, descriptor: i32, address: usize, bytes: u32) -> Result {
    let socket = match find(k, descriptor)? {
        (_, Kind::Internet(socket)) => socket,
        (file, Kind::Unix) => {
            return unix::read_name(k, address, bytes)?
                .ok_or(Errno::EINVAL)
                .and_then(|name| k.bind_unix(file, name));
        }
    };
    match address::read(k, socket, address, bytes)? {
        Some(address) => k.network.stack().bind(socket, address)?,
        None => ensure(address::is_netlink(k, socket), Errno::EAFNOSUPPORT)?,
    }
    Ok(0)
}

pub fn listen(k: &mut Kernel, descriptor: i32, backlog: i32) -> Result {
    let socket = match find(k, descriptor)? {
        (_, Kind::Internet(socket)) => socket,
        (file, Kind::Unix) => return k.listen_unix(file, backlog),
    };
    k.network.stack().listen(socket, backlog)?;
    let local = k.network.stack().local_address(socket)?;
    console::report(format_args!(
        r#"{{"event":"listen","address":"{}","port":{}}}"#,
        local.ip(),
        local.port()
    ));
    Ok(0)
}

pub fn accept4(k: &mut Kernel, descriptor: i32, address: usize, bytes_at: usize, flags: u32) -> Result {
    let (flags, (file, kind)) = (file_flags(flags)?, find(k, descriptor)?);
    k.free_descriptor(0)?;
    let Kind::Internet(listener) = kind else { return unix::accept(k, file, address, bytes_at, flags) };
    let (socket, peer) = match k.network.stack().accept(listener) {
        Ok(accepted) => accepted,
        Err(error) => return k.wait_or_finish(file, IN, 0, 0, error.into()),
    };
    if address != 0 {
        address::write(k, peer, address, bytes_at).inspect_err(|_| k.close_socket(socket))?;
    }
    let descriptor = k.open_socket(socket, flags)?;
    let accepted = k.file(descriptor as i32)?;
    k.files[accepted].timeouts = k.files[file].timeouts;
    Ok(descriptor)
}

pub fn connect(k: &mut Kernel, descriptor: i32, address: usize, bytes: u32) -> Result {
    let (file, kind) = find(k, descriptor)?;
    let Kind::Internet(socket) = kind else { return unix::connect(k, file, address, bytes) };
    let result = match address::read(k, socket, address, bytes)? {
        Some(address) => k.network.stack().connect(socket, address),
        None => k.network.stack().disconnect(socket),
    };
    let result = match result.map_err(Errno::from) {
        Err(error @ (Errno::EINPROGRESS | Errno::EALREADY)) => {
            match k.wait_or_finish(file, OUT, 0, 0, Errno::EAGAIN) {
                Err(Errno::EAGAIN) => {
                    Err(if k.thread().call.is_waiting { Errno::EINPROGRESS } else { error })
                }
                waited => waited,
            }
        }
        other => other.map(|()| 0),
    };
    // Only now, since on loopback the answer comes at once and must find the thread waiting.
    k.note_socket_activity();
    result
}

pub fn shutdown(k: &mut Kernel, descriptor: i32, how: u32) -> Result {
    let (file, kind) = find(k, descriptor)?;
    let how = *[Shutdown::Read, Shutdown::Write, Shutdown::Both].get(how as usize).ok_or(Errno::EINVAL)?;
    match kind {
        Kind::Unix => k.shut_down_unix(file, how != Shutdown::Write, how != Shutdown::Read),
        Kind::Internet(socket) => {
            let result = k.network.stack().shutdown(socket, how);
            k.note_socket_activity();
            k.pass_on_network_events();
            result?;
        }
    }
    Ok(0)
}
