//! What the socket calls do for Unix sockets: their addresses, control messages and options.

use super::address::write_truncated;
use super::control::{self, HEADER_BYTES, append};
use crate::file::{Object, OpenFile, buffers::Span};
use crate::path::Path;
use crate::sched::{NEVER, OUT, has_passed};
use crate::task::Task;
use crate::unix::{self, Address, BACKLOG_ROOM, Endpoint, Envelope, Identity, Name, UnixSocket, identity_of};
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Fd};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::{CAP_SYS_ADMIN, O_CLOEXEC, O_NONBLOCK, S_IFSOCK, W_OK};
use linux_raw_sys::net::*;
use unikiln_hal::sync::Shared;
use zerocopy::{FromBytes, IntoBytes};

const MAX_NAME_BYTES: usize = 108;
const MAX_FILES: usize = 253;
/// As on Linux, these general options read back, and make no difference to a Unix socket.
const IDLE_SWITCHES: [u32; 6] =
    [SO_REUSEADDR, SO_REUSEPORT, SO_KEEPALIVE, SO_BROADCAST, SO_DONTROUTE, SO_OOBINLINE];

/// A `sun_path`, or `None` for `AF_UNSPEC`.
fn read_name(task: &mut Task, at: usize, len: u32) -> Result<Option<Vec<u8>>> {
    ensure((2..=2 + MAX_NAME_BYTES).contains(&(len as usize)), Errno::EINVAL)?;
    let mut name: Vec<u8> = task.read_array(at.wrapping_add(2), len as usize - 2)?;
    if name.first() != Some(&0) {
        name.truncate(name.iter().take_while(|&&byte| byte != 0).count());
    }
    match task.read::<u16>(at)?.into() {
        AF_UNSPEC => Ok(None),
        AF_UNIX => Ok(Some(name)),
        _ => Err(Errno::EINVAL),
    }
}

pub fn write_name(task: &mut Task, name: &Name, at: usize, len_at: usize) -> Result<()> {
    let name = name.as_deref().unwrap_or_default();
    let end: &[u8] = if name.first().is_some_and(|&first| first != 0) { &[0] } else { &[] };
    write_truncated(task, &[&(AF_UNIX as u16).to_le_bytes(), name, end].concat(), at, len_at)
}

/// The socket that is bound to `name`.
fn find(task: &Task, from: &UnixSocket, name: Vec<u8>) -> Result<Shared<Endpoint>> {
    if *name.first().ok_or(Errno::EINVAL)? == 0 {
        return unix::find(&Address::Abstract(from.socket_type(), name.into()));
    }
    let path = Path::new(&task.thread, name);
    let file = path.lookup(0)?;
    file.access(path.user(), W_OK)?;
    unix::find(&Address::File(file.key()))
}

pub fn bind(task: &mut Task, socket: &UnixSocket, at: usize, len: u32) -> Result<()> {
    let name = read_name(task, at, len)?.ok_or(Errno::EINVAL)?;
    match name.first() {
        None => socket.autobind(),
        Some(0) => socket.bind(&name, None),
        Some(_) => {
            let path = Path::new(&task.thread, name);
            let made = path.at().mknod(S_IFSOCK | path.masked(0o777), 0).map_err(Errno::from);
            let file =
                made.map_err(|error| if error == Errno::EEXIST { Errno::EADDRINUSE } else { error })?;
            socket.bind(&path.text, Some(file)).inspect_err(|_| _ = path.at().unlink())
        }
    }
}

pub fn connect(task: &mut Task, file: &OpenFile, socket: &UnixSocket, at: usize, len: u32) -> Outcome {
    let ticket = BACKLOG_ROOM.ticket();
    let target = read_name(task, at, len)?.map(|name| find(task, socket, name)).transpose()?;
    let result = socket.connect(target, identity_of(&task.process));
    if result == Err(Errno::EAGAIN) && !file.has_flag(O_NONBLOCK) {
        let deadline = task.deadline_after(socket.timeouts.get(OUT).map(|timeout| timeout.nanoseconds));
        if !has_passed(deadline) {
            let interrupted = if deadline == NEVER { Stop::RESTARTABLE } else { Stop::INTERRUPTED };
            return Err(task.wait_on_queue((&BACKLOG_ROOM, ticket), None, deadline, interrupted));
        }
    }
    Ok(result.map(|()| 0)?)
}

pub fn accept(task: &mut Task, listener: &UnixSocket, at: usize, len_at: usize) -> Result<Box<dyn Object>> {
    let socket = listener.accept()?;
    if at != 0 {
        write_name(task, &socket.peer_name().unwrap_or_default(), at, len_at)?;
    }
    Ok(socket)
}

/// What goes with a message that has a destination or control messages.
pub fn read_envelope(
    task: &mut Task,
    socket: &UnixSocket,
    (to, to_len): (usize, u32),
    control: Span,
) -> Result<Box<Envelope>> {
    let mut envelope = Box::<Envelope>::default();
    // A call that has waited half way has sent its files.
    let sends_files = task.progress() == 0;
    control::read(task, control, &mut |task, level, kind, data| {
        match (level, kind) {
            (SOL_SOCKET, SCM_RIGHTS) => {
                ensure(envelope.files.len() + data.len() / 4 <= MAX_FILES, Errno::EINVAL)?;
                for &number in data.as_chunks().0.iter().filter(|_| sends_files) {
                    let file = task.process.descriptors.file_or_path(Fd(i32::from_le_bytes(number)))?;
                    // As on Linux. The ring may hold the socket, and the collector of sockets cannot see that.
                    #[cfg(feature = "processes")]
                    ensure(!crate::syscall::ring::is_ring(&file), Errno::EINVAL)?;
                    envelope.files.push(file);
                }
            }
            (SOL_SOCKET, SCM_CREDENTIALS) => envelope.sender = Some(claimed_identity(task, data)?),
            _ => ensure(level != SOL_SOCKET, Errno::EINVAL)?,
        }
        Ok(())
    })?;
    match socket.socket_type() {
        _ if to_len == 0 => {}
        SOCK_DGRAM => {
            let name = read_name(task, to, to_len)?.ok_or(Errno::EINVAL)?;
            envelope.destination = Some(find(task, socket, name)?);
        }
        SOCK_STREAM => {
            return Err(if socket.peer_name().is_ok() { Errno::EISCONN } else { Errno::EOPNOTSUPP });
        }
        _ => {}
    }
    Ok(envelope)
}

fn claimed_identity(task: &Task, data: &[u8]) -> Result<Identity> {
    let (claim, credentials) =
        (Identity::read_from_bytes(data).map_err(|_| Errno::EINVAL)?, task.process.credentials());
    let [uids, gids] = credentials.ids;
    let is_own = claim[0] == task.process.pid.0 && uids.contains(&claim[1]) && gids.contains(&claim[2]);
    ensure(is_own || credentials.can(CAP_SYS_ADMIN), Errno::EPERM).map(|()| claim)
}

/// Gives descriptors to the files that there is room for. Returns the control messages, and whether any was cut short.
pub fn deliver_control(task: &Task, envelope: Envelope, room: usize, flags: u32) -> (Vec<u8>, bool) {
    let (mut control, count) = (Vec::new(), envelope.files.len());
    let is_identity_cut = envelope
        .sender
        .is_some_and(|sender| !append(&mut control, room, SOL_SOCKET, SCM_CREDENTIALS, sender.as_bytes()));
    let flags = if flags & MSG_CMSG_CLOEXEC == 0 { 0 } else { O_CLOEXEC };
    let fitting = envelope.files.into_iter().take(room.saturating_sub(control.len() + HEADER_BYTES) / 4);
    let numbers: Vec<u32> =
        fitting.map_while(|file| Some(task.process.install(file, flags).ok()? as u32)).collect();
    if !numbers.is_empty() {
        append(&mut control, room, SOL_SOCKET, SCM_RIGHTS, numbers.as_bytes());
    }
    (control, is_identity_cut || numbers.len() < count)
}

pub fn set_option(socket: &UnixSocket, level: u32, name: u32, value: i32) -> Result<()> {
    ensure(level == SOL_SOCKET, Errno::EOPNOTSUPP)?;
    match name {
        SO_SNDBUF | SO_RCVBUF | SO_SNDBUFFORCE | SO_RCVBUFFORCE => {
            let which = usize::from(matches!(name, SO_RCVBUF | SO_RCVBUFFORCE));
            socket.with_capacities(|both| both[which] = 2 * value.clamp(2304, 4 << 20) as usize);
        }
        SO_PASSCRED => socket.passes_identity().store(value != 0),
        SO_LINGER => {}
        _ if IDLE_SWITCHES.contains(&name) && value != 0 => _ = socket.idle_switches.fetch_or(1 << name),
        _ if IDLE_SWITCHES.contains(&name) => _ = socket.idle_switches.fetch_and(!(1 << name)),
        _ => return Err(Errno::ENOPROTOOPT),
    }
    Ok(())
}

pub fn option(socket: &UnixSocket, level: u32, name: u32) -> Result<Vec<u8>> {
    ensure(level == SOL_SOCKET, Errno::EOPNOTSUPP)?;
    let value = match name {
        SO_PEERCRED => {
            return Ok(socket.peer_identity().unwrap_or([0, u32::MAX, u32::MAX]).as_bytes().into());
        }
        SO_LINGER => return Ok([0; 8].into()),
        SO_TYPE => socket.socket_type(),
        SO_DOMAIN => AF_UNIX,
        SO_SNDBUF | SO_RCVBUF => socket.with_capacities(|both| both[usize::from(name == SO_RCVBUF)]) as u32,
        SO_PASSCRED => socket.passes_identity().load().into(),
        SO_ACCEPTCONN => socket.is_listening().into(),
        SO_ERROR => socket.take_error().err().map_or(0, |error| error.0 as u32),
        SO_SNDLOWAT | SO_RCVLOWAT => 1,
        SO_PROTOCOL => 0,
        _ if IDLE_SWITCHES.contains(&name) => socket.idle_switches.load() >> name & 1,
        _ => return Err(Errno::ENOPROTOOPT),
    };
    Ok(value.to_le_bytes().into())
}
