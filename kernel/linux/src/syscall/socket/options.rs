//! Socket options. The stack keeps the integers; timeouts belong to the file, since the stack never blocks.

use super::{Kind, find};
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::net::*;
use unikiln_net::SocketOption;
use zerocopy::IntoBytes;

/// The index in the file's timeouts.
fn timeout(level: u32, name: u32) -> Option<usize> {
    [SO_RCVTIMEO_OLD, SO_SNDTIMEO_OLD].iter().position(|&option| level == SOL_SOCKET && option == name)
}

pub fn set(k: &mut Kernel, descriptor: i32, level: u32, name: u32, address: usize, bytes: i32) -> Result {
    let (file, kind) = find(k, descriptor)?;
    if let Some(index) = timeout(level, name) {
        ensure(bytes >= 16, Errno::EINVAL)?;
        let [seconds, fraction]: [i64; 2] = k.read(address)?;
        let nanoseconds = Unit::Microseconds.decode([seconds.max(0), fraction]).map_err(|_| Errno::EDOM)?;
        k.files[file].timeouts[index] =
            if seconds < 0 { Some(0) } else { Some(nanoseconds).filter(|&time| time != 0) };
        return Ok(0);
    }
    let option = SocketOption::from_linux(level, name).ok_or(Errno::ENOPROTOOPT)?;
    ensure(bytes >= if option == SocketOption::Linger { 8 } else { 4 }, Errno::EINVAL)?;
    let value = match option {
        SocketOption::Linger => {
            k.read(address).map(|[on, seconds]: [i32; 2]| if on == 0 { -1 } else { seconds.max(0) })?
        }
        _ => k.read(address)?,
    };
    match (kind, option) {
        (Kind::Internet(socket), _) => k.network.stack().set_option(socket, option, value)?,
        (Kind::Pair(ends, _), SocketOption::SendBuffer) => {
            ends.outgoing
                .into_iter()
                .for_each(|pipe| k.pipes[pipe].capacity = 2 * value.clamp(4096, 1 << 20) as usize);
        }
        // As on Linux, the other general options make no difference to a local socket.
        (Kind::Pair(..), _) => ensure(level == SOL_SOCKET, Errno::EOPNOTSUPP)?,
    }
    k.note_socket_activity();
    Ok(0)
}

pub fn get(
    k: &mut Kernel,
    descriptor: i32,
    level: u32,
    name: u32,
    address: usize,
    bytes_at: usize,
) -> Result {
    let (file, kind) = find(k, descriptor)?;
    let room = usize::try_from(k.read::<i32>(bytes_at)?).map_err(|_| Errno::EINVAL)?;
    let (value, bytes) = match (timeout(level, name), SocketOption::from_linux(level, name)) {
        (Some(index), _) => (Unit::Microseconds.encode(k.files[file].timeouts[index].unwrap_or(0)), 16),
        (_, Some(SocketOption::Linger)) => match integer(k, kind, SocketOption::Linger)? {
            ..0 => ([0; 2], 8),
            seconds => ([(seconds as u64) << 32 | 1, 0], 8),
        },
        (_, Some(option)) => ([integer(k, kind, option)? as u64, 0], 4),
        _ => return Err(Errno::ENOPROTOOPT),
    };
    k.write_bytes(address, &value.as_bytes()[..room.min(bytes)])?;
    k.write(bytes_at, room.min(bytes) as u32).map(|()| 0)
}

fn integer(k: &mut Kernel, kind: Kind, option: SocketOption) -> Result<i32> {
    use SocketOption::*;
    Ok(match (kind, option) {
        (Kind::Internet(socket), _) => k.network.stack().option(socket, option)?,
        (Kind::Pair(_, kind), Type) => kind as i32,
        (Kind::Pair(ends, _), SendBuffer) => ends.outgoing.map_or(0, |pipe| k.pipes[pipe].capacity as i32),
        (Kind::Pair(ends, _), ReceiveBuffer) => ends.incoming.map_or(0, |pipe| k.pipes[pipe].capacity as i32),
        (_, Domain) => AF_UNIX as i32,
        (_, Linger) => -1,
        (_, Error | Protocol | IsListening | ReuseAddress | ReusePort | KeepAlive | Broadcast) => 0,
        _ => return Err(Errno::EOPNOTSUPP),
    })
}
