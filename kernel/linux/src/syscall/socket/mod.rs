//! Making and connecting sockets: TCP and UDP, and pairs of local ones.

pub mod address;
pub mod message;
pub mod options;

use crate::file::pipe::{Ends, Pipe};
use crate::file::watch::{IN, OUT};
use crate::file::{FileId, Object};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{O_CLOEXEC, O_NONBLOCK, O_RDWR};
use linux_raw_sys::net::*;
use unikiln_hal::console;
use unikiln_net::{Family, Protocol, Shutdown, Socket};

const TCP: u32 = 6;
const UDP: u32 = 17;
const TYPE_BITS: u32 = 0xf;
/// Linux's default size of a socket's buffer.
const PAIR_CAPACITY: usize = 212_992;

#[derive(Clone, Copy)]
enum Kind {
    Internet(Socket),
    /// With its `SOCK_*` type.
    Pair(Ends, u32),
}

fn find(k: &mut Kernel, descriptor: i32) -> Result<(FileId, Kind)> {
    let file = k.file_to_wait_on(descriptor)?;
    match k.files[file].object {
        Object::Socket(socket) => Ok((file, Kind::Internet(socket))),
        Object::Pipe(ends @ Ends { socket_type: Some(kind), .. }) => Ok((file, Kind::Pair(ends, kind))),
        _ => Err(Errno::ENOTSOCK),
    }
}

/// `for_pair` is the error for one of a pair.
fn internet(k: &mut Kernel, descriptor: i32, for_pair: Errno) -> Result<(FileId, Socket)> {
    if let (file, Kind::Internet(socket)) = find(k, descriptor)? { Ok((file, socket)) } else { Err(for_pair) }
}

fn file_flags(flags: u32) -> Result<u32> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL).map(|()| flags)
}

pub fn socket(k: &mut Kernel, family: u32, kind: u32, protocol: u32) -> Result {
    let flags = file_flags(kind & !TYPE_BITS)?;
    let family = match family {
        AF_INET => Family::Ipv4,
        AF_INET6 => Family::Ipv6,
        AF_UNIX => return k.not_implemented("socket(AF_UNIX)").or(Err(Errno::EAFNOSUPPORT)),
        _ => return Err(Errno::EAFNOSUPPORT),
    };
    let protocol = match (kind & TYPE_BITS, protocol) {
        (SOCK_STREAM, 0 | TCP) => Protocol::Tcp,
        (SOCK_DGRAM, 0 | UDP) => Protocol::Udp,
        (SOCK_STREAM | SOCK_DGRAM, _) => return Err(Errno::EPROTONOSUPPORT),
        _ => return Err(Errno::ESOCKTNOSUPPORT),
    };
    let socket = k.network.stack().open(family, protocol)?;
    k.open_socket(socket, flags)
}

pub fn socketpair(k: &mut Kernel, family: u32, kind: u32, protocol: u32, address: usize) -> Result {
    let (flags, kind) = (file_flags(kind & !TYPE_BITS)?, kind & TYPE_BITS);
    ensure(family == AF_UNIX, Errno::EOPNOTSUPP)?;
    ensure(protocol <= AF_UNIX, Errno::EPROTONOSUPPORT)?;
    ensure(matches!(kind, SOCK_STREAM | SOCK_DGRAM | SOCK_SEQPACKET), Errno::ESOCKTNOSUPPORT)?;
    let [one, other] = [(); 2].map(|()| Some(k.pipes.insert(Pipe::new(PAIR_CAPACITY, None))));
    let files = [(one, other), (other, one)].map(|(incoming, outgoing)| {
        k.create_pipe_file(Ends { incoming, outgoing, socket_type: Some(kind) }, O_RDWR | flags, None)
    });
    k.install_pair(files, flags, address)
}

pub fn bind(k: &mut Kernel, descriptor: i32, address: usize, bytes: u32) -> Result {
    let (_, socket) = internet(k, descriptor, Errno::EINVAL)?;
    let address = address::read(k, address, bytes)?.ok_or(Errno::EAFNOSUPPORT)?;
    k.network.stack().bind(socket, address)?;
    Ok(0)
}

pub fn listen(k: &mut Kernel, descriptor: i32, backlog: i32) -> Result {
    let (_, socket) = internet(k, descriptor, Errno::EINVAL)?;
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
    let (flags, (file, listener)) = (file_flags(flags)?, internet(k, descriptor, Errno::EINVAL)?);
    k.free_descriptor(0)?;
    let (socket, peer) = match k.network.stack().accept(listener) {
        Ok(accepted) => accepted,
        Err(error) => return k.wait_or_finish(file, IN, 0, 0, error.into()),
    };
    if address != 0 {
        address::write(k, Some(peer), address, bytes_at).inspect_err(|_| k.close_socket(socket))?;
    }
    let descriptor = k.open_socket(socket, flags)?;
    let accepted = k.file(descriptor as i32)?;
    k.files[accepted].timeouts = k.files[file].timeouts;
    Ok(descriptor)
}

pub fn connect(k: &mut Kernel, descriptor: i32, address: usize, bytes: u32) -> Result {
    let (file, socket) = internet(k, descriptor, Errno::EISCONN)?;
    let result = match address::read(k, address, bytes)? {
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
        Kind::Pair(ends, _) => {
            k.leave_pipes(
                file,
                ends.incoming.filter(|_| how != Shutdown::Write),
                ends.outgoing.filter(|_| how != Shutdown::Read),
            );
        }
        Kind::Internet(socket) => {
            let result = k.network.stack().shutdown(socket, how);
            k.note_socket_activity();
            k.pass_on_network_events();
            result?;
        }
    }
    Ok(0)
}
