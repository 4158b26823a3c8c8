//! Socket addresses, as programs write them.

use super::{Socket, unix};
use crate::network::InternetSocket;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use core::net::{SocketAddr, SocketAddrV6};
use linux_raw_sys::net::{AF_INET, AF_INET6, AF_NETLINK, AF_UNSPEC};
use unikiln_net::Protocol;

const MAX_BYTES: usize = 128;
const V4_BYTES: usize = 16;
const V6_BYTES: usize = 28;

/// `None` for `AF_UNSPEC`, and for netlink, where the only peer is the kernel.
pub fn read(
    task: &mut Task,
    socket: &InternetSocket,
    address: usize,
    len: u32,
) -> Result<Option<SocketAddr>> {
    let (mut bytes, len) = ([0; MAX_BYTES], len as usize);
    ensure((2..=MAX_BYTES).contains(&len), Errno::EINVAL)?;
    task.read_bytes(address, &mut bytes[..len])?;
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    match u16::from_le_bytes([bytes[0], bytes[1]]).into() {
        family if socket.protocol() == Protocol::Netlink => {
            ensure(family == AF_NETLINK, Errno::EINVAL).map(|()| None)
        }
        AF_UNSPEC => Ok(None),
        AF_INET if len >= V4_BYTES => {
            Ok(Some((core::array::from_fn::<u8, 4, _>(|at| bytes[4 + at]), port).into()))
        }
        // The scope may be left out.
        AF_INET6 if len >= V6_BYTES - 4 => Ok(Some(
            SocketAddrV6::new(core::array::from_fn::<u8, 16, _>(|at| bytes[8 + at]).into(), port, 0, 0)
                .into(),
        )),
        AF_INET | AF_INET6 => Err(Errno::EINVAL),
        _ if len < V4_BYTES => Err(Errno::EINVAL),
        _ => Err(Errno::EAFNOSUPPORT),
    }
}

pub fn write(task: &mut Task, value: SocketAddr, address: usize, len_at: usize) -> Result<()> {
    let mut bytes = [0; V6_BYTES];
    let (family, len) = match value {
        SocketAddr::V4(value) => {
            bytes[4..8].copy_from_slice(&value.ip().octets());
            (AF_INET, V4_BYTES)
        }
        SocketAddr::V6(value) => {
            bytes[8..24].copy_from_slice(&value.ip().octets());
            bytes[24..].copy_from_slice(&value.scope_id().to_le_bytes());
            (AF_INET6, V6_BYTES)
        }
    };
    bytes[0] = family as u8;
    bytes[2..4].copy_from_slice(&value.port().to_be_bytes());
    write_truncated(task, &bytes[..len], address, len_at)
}

/// As `write`, for a socket that may be netlink's.
pub fn write_for(
    task: &mut Task,
    socket: &InternetSocket,
    value: SocketAddr,
    address: usize,
    len_at: usize,
) -> Result<()> {
    if socket.protocol() != Protocol::Netlink {
        return write(task, value, address, len_at);
    }
    let words = [AF_NETLINK, value.port().into(), 0].map(u32::to_le_bytes);
    write_truncated(task, words.as_flattened(), address, len_at)
}

/// Writes as much as the program has room for, and the whole length.
#[inline]
pub fn write_truncated(task: &mut Task, bytes: &[u8], address: usize, len_at: usize) -> Result<()> {
    let room = usize::try_from(task.read::<i32>(len_at)?).map_err(|_| Errno::EINVAL)?;
    if room > 0 && !bytes.is_empty() {
        task.write_bytes(address, &bytes[..bytes.len().min(room)])?;
    }
    task.write(len_at, bytes.len() as u32)
}

pub fn getsockname(task: &mut Task, fd: Fd, address: usize, len_at: usize) -> Result<()> {
    let file = task.file(fd)?;
    match Socket::of(&file)? {
        Socket::Internet(socket) => {
            write_for(task, socket, socket.ask(|stack, handle| stack.local_address(handle))?, address, len_at)
        }
        Socket::Unix(socket) => unix::write_name(task, &socket.name(), address, len_at),
    }
}

pub fn getpeername(task: &mut Task, fd: Fd, address: usize, len_at: usize) -> Result<()> {
    let file = task.file(fd)?;
    match Socket::of(&file)? {
        Socket::Internet(socket) => {
            write(task, socket.ask(|stack, handle| stack.peer_address(handle))?, address, len_at)
        }
        Socket::Unix(socket) => unix::write_name(task, &socket.peer_name()?, address, len_at),
    }
}
