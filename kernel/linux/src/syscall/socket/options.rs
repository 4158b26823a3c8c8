//! Socket options. The stack keeps the integers; timeouts belong to the file, since the stack never blocks.

use super::{Kind, find, unix};
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::net::*;
use unikiln_net::{Socket, SocketOption};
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
    let Kind::Internet(socket) = kind else {
        ensure(bytes >= 4, Errno::EINVAL)?;
        return k.read(address).and_then(|value| unix::set_option(k, file, level, name, value));
    };
    let Some(option) = SocketOption::from_linux(level, name) else {
        let len = usize::try_from(bytes).map_err(|_| Errno::EINVAL)?;
        let value: Vec<u8> = k.read_array(address, len.min(256))?;
        return Ok(k.network.stack().set_structured_option(socket, level, name, &value).map(|()| 0)?);
    };
    // IPv4's own options may be given as one byte.
    let least = if option == SocketOption::Linger {
        8
    } else if level == SOL_IP {
        1
    } else {
        4
    };
    ensure(bytes >= least, Errno::EINVAL)?;
    let value = match option {
        SocketOption::Linger => {
            k.read(address).map(|[on, seconds]: [i32; 2]| if on == 0 { -1 } else { seconds.max(0) })?
        }
        _ if bytes < 4 => k.read::<u8>(address)?.into(),
        _ => k.read(address)?,
    };
    k.network.stack().set_option(socket, option, value)?;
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
    let value = match (timeout(level, name), kind) {
        (Some(index), _) => {
            Unit::Microseconds.encode(k.files[file].timeouts[index].unwrap_or(0)).as_bytes().into()
        }
        (_, Kind::Internet(socket)) => internet_option(k, socket, level, name)?,
        (_, Kind::Unix) => unix::option(k, file, level, name)?,
    };
    k.write_bytes(address, &value[..room.min(value.len())])?;
    k.write(bytes_at, room.min(value.len()) as u32).map(|()| 0)
}

fn internet_option(k: &mut Kernel, socket: Socket, level: u32, name: u32) -> Result<Vec<u8>> {
    let Some(option) = SocketOption::from_linux(level, name) else {
        return Ok(k.network.stack().structured_option(socket, level, name)?);
    };
    let value = k.network.stack().option(socket, option)?;
    Ok(if option == SocketOption::Linger {
        [(value >= 0).into(), value.max(0)].as_bytes().into()
    } else {
        value.as_bytes().into()
    })
}
