//! Socket addresses, as programs write them.

use super::{Kind, find, unix};
use crate::{Errno, Kernel, Result, errno::ensure};
use core::net::{SocketAddr, SocketAddrV6};
use linux_raw_sys::net::{AF_INET, AF_INET6, AF_NETLINK, AF_UNSPEC};
use unikiln_net::{Protocol, Socket};

const MAX_BYTES: usize = 128;
const V4_BYTES: usize = 16;
const V6_BYTES: usize = 28;

pub fn is_netlink(k: &mut Kernel, socket: Socket) -> bool {
    k.network.stack().protocol(socket) == Ok(Protocol::Netlink)
}

/// `None` for `AF_UNSPEC`, and for netlink, where the only peer is the kernel.
pub fn read(k: &mut Kernel, socket: Socket, address: usize, len: u32) -> Result<Option<SocketAddr>> {
    let (mut bytes, len) = ([0; MAX_BYTES], len as usize);
    ensure((2..=MAX_BYTES).contains(&len), Errno::EINVAL)?;
    k.read_bytes(address, &mut bytes[..len])?;
    let port = u16::from_be_bytes([bytes[2], bytes[3]]);
    match u16::from_le_bytes([bytes[0], bytes[1]]).into() {
        family if is_netlink(k, socket) => ensure(family == AF_NETLINK, Errno::EINVAL).map(|()| None),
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

pub fn write(k: &mut Kernel, value: SocketAddr, address: usize, len_at: usize) -> Result {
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
    write_truncated(k, &bytes[..len], address, len_at)
}

/// As `write`, for a socket that may be netlink's.
pub fn write_for(k: &mut Kernel, socket: Socket, value: SocketAddr, address: usize, len_at: usize) -> Result {
    if !is_netlink(k, socket) {
        return write(k, value, address, len_at);
    }
    let words = [AF_NETLINK, value.port().into(), 0].map(u32::to_le_bytes);
    write_truncated(k, words.as_flattened(), address, len_at)
}

/// Writes as much as the program has room for, and the whole length.
#[inline]
pub fn write_truncated(k: &mut Kernel, bytes: &[u8], address: usize, len_at: usize) -> Result {
    let room = usize::try_from(k.read::<i32>(len_at)?).map_err(|_| Errno::EINVAL)?;
    k.write_bytes(address, &bytes[..bytes.len().min(room)])?;
    k.write(len_at, bytes.len() as u32).map(|()| 0)
}

pub fn getsockname(k: &mut Kernel, descriptor: i32, address: usize, len_at: usize) -> Result {
    match find(k, descriptor)? {
        (_, Kind::Internet(socket)) => k
            .network
            .stack()
            .local_address(socket)
            .map(|local| write_for(k, socket, local, address, len_at))?,
        (file, Kind::Unix) => {
            let name = k.unix(file).name.clone();
            unix::write_name(k, &name, address, len_at)
        }
    }
}

pub fn getpeername(k: &mut Kernel, descriptor: i32, address: usize, len_at: usize) -> Result {
    match find(k, descriptor)? {
        (_, Kind::Internet(socket)) => {
            k.network.stack().peer_address(socket).map(|peer| write(k, peer, address, len_at))?
        }
        (file, Kind::Unix) => {
            let name = k.unix(file).peer_name.clone().ok_or(Errno::ENOTCONN)?;
            unix::write_name(k, &name, address, len_at)
        }
    }
}
