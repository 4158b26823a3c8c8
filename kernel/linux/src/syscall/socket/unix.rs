//! What the socket calls do for Unix sockets: their addresses, control messages and options.

use super::address::write_truncated;
use super::control::{self, HEADER_BYTES, append};
use crate::file::{FileId, watch::IN};
use crate::task::wait::has_passed;
use crate::unix::{Envelope, Identity};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{CAP_SYS_ADMIN, O_CLOEXEC, O_NONBLOCK};
use linux_raw_sys::net::*;
use zerocopy::{FromBytes, IntoBytes};

const MAX_NAME_BYTES: usize = 108;
const MAX_FILES: usize = 253;

/// A `sun_path`, or `None` for `AF_UNSPEC`.
pub fn read_name(k: &mut Kernel, address: usize, len: u32) -> Result<Option<Vec<u8>>> {
    ensure((2..=2 + MAX_NAME_BYTES).contains(&(len as usize)), Errno::EINVAL)?;
    let mut name: Vec<u8> = k.read_array(address.wrapping_add(2), len as usize - 2)?;
    if name.first() != Some(&0) {
        name.truncate(name.iter().take_while(|&&byte| byte != 0).count());
    }
    match k.read::<u16>(address)?.into() {
        AF_UNSPEC => Ok(None),
        AF_UNIX => Ok(Some(name)),
        _ => Err(Errno::EINVAL),
    }
}

pub fn write_name(k: &mut Kernel, name: &[u8], address: usize, len_at: usize) -> Result {
    let end: &[u8] = if name.first().is_some_and(|&first| first != 0) { &[0] } else { &[] };
    write_truncated(k, &[&(AF_UNIX as u16).to_le_bytes(), name, end].concat(), address, len_at)
}

pub fn connect(k: &mut Kernel, file: FileId, address: usize, len: u32) -> Result {
    let name = read_name(k, address, len)?;
    let result = k.connect_unix(file, name.as_deref());
    if result != Err(Errno::EAGAIN) || k.files[file].flags & O_NONBLOCK != 0 {
        return result;
    }
    let deadline = k.deadline_after(k.files[file].timeouts[1]);
    if has_passed(deadline) { result } else { Err(k.sleep(deadline, Errno::RESTARTABLE)) }
}

pub fn accept(k: &mut Kernel, listener: FileId, address: usize, len_at: usize, flags: u32) -> Result {
    let file = match k.accept_unix(listener) {
        Ok(file) => file,
        Err(error) => return k.wait_or_finish(listener, IN, 0, 0, error),
    };
    if address != 0 {
        let name = k.unix(file).peer_name.clone().unwrap_or_default();
        write_name(k, &name, address, len_at).inspect_err(|_| k.release_file(file))?;
    }
    k.files[file].flags |= flags & O_NONBLOCK;
    k.install(file, flags, 0)
}

pub fn read_control(k: &mut Kernel, address: usize, len: usize, envelope: &mut Envelope) -> Result<()> {
    control::read(k, [address, len], &mut |k, level, kind, data| {
        match (level, kind) {
            (SOL_SOCKET, SCM_RIGHTS) => {
                for &number in data.as_chunks().0 {
                    envelope.files.push(k.file_or_path(i32::from_le_bytes(number))?);
                }
            }
            (SOL_SOCKET, SCM_CREDENTIALS) => envelope.sender = Some(claimed_identity(k, data)?),
            _ => ensure(level != SOL_SOCKET, Errno::EINVAL)?,
        }
        Ok(())
    })?;
    ensure(envelope.files.len() <= MAX_FILES, Errno::EINVAL)
}

fn claimed_identity(k: &mut Kernel, data: &[u8]) -> Result<Identity> {
    let (claim, process) = (Identity::read_from_bytes(data).map_err(|_| Errno::EINVAL)?, k.process());
    let [uids, gids] = process.credentials.ids;
    let is_own = claim[0] == process.pid && uids.contains(&claim[1]) && gids.contains(&claim[2]);
    ensure(is_own || process.credentials.can(CAP_SYS_ADMIN), Errno::EPERM).map(|()| claim)
}

/// Gives the files descriptors, or else releases them. Returns the control messages, and whether any was cut short.
pub fn deliver_control(k: &mut Kernel, envelope: Envelope, room: usize, flags: u32) -> (Vec<u8>, bool) {
    let mut control = Vec::new();
    let mut was_cut = envelope
        .sender
        .is_some_and(|sender| !append(&mut control, room, SOL_SOCKET, SCM_CREDENTIALS, sender.as_bytes()));
    let (most, mut numbers) = (room.saturating_sub(control.len() + HEADER_BYTES) / 4, Vec::new());
    for &file in &envelope.files {
        if numbers.len() == most {
            k.release_file(file);
        } else if let Ok(number) =
            k.install(file, if flags & MSG_CMSG_CLOEXEC == 0 { 0 } else { O_CLOEXEC }, 0)
        {
            numbers.push(number as u32);
        }
    }
    was_cut |= numbers.len() < envelope.files.len();
    if !numbers.is_empty() {
        append(&mut control, room, SOL_SOCKET, SCM_RIGHTS, numbers.as_bytes());
    }
    (control, was_cut)
}

/// As on Linux, the other general options make no difference to a Unix socket.
pub fn set_option(k: &mut Kernel, file: FileId, level: u32, name: u32, value: i32) -> Result {
    ensure(level == SOL_SOCKET, Errno::EOPNOTSUPP)?;
    match name {
        SO_SNDBUF | SO_RCVBUF => {
            k.unix(file).capacities[usize::from(name == SO_RCVBUF)] = 2 * value.clamp(2304, 4 << 20) as usize
        }
        SO_PASSCRED => k.unix(file).passes_identity = value != 0,
        SO_REUSEADDR | SO_REUSEPORT | SO_KEEPALIVE | SO_BROADCAST | SO_LINGER => {}
        _ => return Err(Errno::ENOPROTOOPT),
    }
    Ok(0)
}

pub fn option(k: &mut Kernel, file: FileId, level: u32, name: u32) -> Result<Vec<u8>> {
    ensure(level == SOL_SOCKET, Errno::EOPNOTSUPP)?;
    let socket = k.unix(file);
    let value = match name {
        SO_PEERCRED => return Ok(socket.peer_identity.unwrap_or([0, u32::MAX, u32::MAX]).as_bytes().into()),
        SO_LINGER => return Ok([0; 8].into()),
        SO_TYPE => socket.kind,
        SO_DOMAIN => AF_UNIX,
        SO_SNDBUF | SO_RCVBUF => socket.capacities[usize::from(name == SO_RCVBUF)] as u32,
        SO_PASSCRED => socket.passes_identity.into(),
        SO_ACCEPTCONN => socket.backlog.is_some().into(),
        SO_ERROR => u32::from(core::mem::take(&mut socket.was_reset)) * Errno::ECONNRESET.0 as u32,
        SO_PROTOCOL | SO_REUSEADDR | SO_REUSEPORT | SO_KEEPALIVE | SO_BROADCAST => 0,
        _ => return Err(Errno::ENOPROTOOPT),
    };
    Ok(value.to_le_bytes().into())
}
