//! Advisory locks on files, and waiting for a lease to be given up.

use crate::file::OpenFile;
use crate::ids::{Fd, Pid};
use crate::locks::{Lock, Owner, WAITERS, number_of};
use crate::path::Path;
use crate::process::{Awaited, threads};
use crate::sched::NEVER;
use crate::task::Task;
use crate::{Errno, Outcome, PROCESSES, Result, Stop, errno::ensure, leases};
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const END: u64 = i64::MAX as u64;

pub fn flock(task: &mut Task, fd: Fd, operation: u32) -> Outcome<()> {
    let file = task.file(fd)?;
    let kind = match operation & !LOCK_NB {
        LOCK_SH => F_RDLCK,
        LOCK_EX => F_WRLCK,
        LOCK_UN => F_UNLCK,
        _ => return Err(Errno::EINVAL.into()),
    };
    let Some(node) = file.node() else { return Ok(()) };
    let wanted =
        Lock { file: node.key(), owner: Owner::WholeFile(number_of(&file)), start: 0, end: END, kind };
    let ticket = WAITERS.ticket();
    if wanted.set()?.is_none() {
        return Ok(());
    }
    // As on Linux, a lock that cannot be changed at once is given up.
    Lock { kind: F_UNLCK, ..wanted }.set()?;
    ensure(operation & LOCK_NB == 0, Errno::EAGAIN)?;
    Err(task.wait_on_queue((&WAITERS, ticket), None, NEVER, Stop::RESTARTABLE))
}

/// `struct flock`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Request {
    kind: u16,
    whence: u16,
    padding: u32,
    start: i64,
    len: i64,
    pid: i64,
}

/// The commands of `fcntl` that test and set locks.
pub fn record_lock(task: &mut Task, file: &OpenFile, command: u32, address: usize) -> Outcome<()> {
    let request: Request = task.read(address)?;
    let owner =
        if command >= F_OFD_GETLK { Owner::File(number_of(file)) } else { Owner::Process(task.process.pid) };
    ensure(command < F_OFD_GETLK || request.pid as i32 == 0, Errno::EINVAL)?;
    let wanted = decode(file, owner, &request)?;
    if matches!(command, F_GETLK | F_OFD_GETLK) {
        ensure(wanted.kind != F_UNLCK, Errno::EINVAL)?;
        task.write(address, wanted.conflict().map_or(Request { kind: F_UNLCK as u16, ..request }, encode))?;
        return Ok(());
    }
    ensure(wanted.kind != F_RDLCK || file.is_readable(), Errno::EBADF)?;
    ensure(wanted.kind != F_WRLCK || file.is_writable(), Errno::EBADF)?;
    let ticket = WAITERS.ticket();
    let Some(held) = wanted.set()? else { return Ok(()) };
    ensure(matches!(command, F_SETLKW | F_OFD_SETLKW), Errno::EAGAIN)?;
    let awaited = match (held.owner, command) {
        (Owner::Process(holder), F_SETLKW) if PROCESSES => {
            ensure(!waits_for(holder, task.process.pid), Errno::EDEADLK)?;
            Some(Awaited::LockOf(holder))
        }
        _ => None,
    };
    Err(task.wait_on_queue((&WAITERS, ticket), awaited, NEVER, Stop::RESTARTABLE))
}

/// Like Linux, it follows a chain of waiters only so far.
fn waits_for(holder: Pid, caller: Pid) -> bool {
    let awaited_by = |&pid: &Pid| {
        // A thread that has been woken may be about to get its lock.
        let mut blocked = threads().filter(|thread| thread.process.pid == pid && !thread.waker.is_woken());
        blocked.find_map(
            |thread| if let Some(Awaited::LockOf(it)) = *thread.awaited.lock() { Some(it) } else { None },
        )
    };
    core::iter::successors(Some(holder), awaited_by).take(10).any(|pid| pid == caller)
}

fn decode(file: &OpenFile, owner: Owner, request: &Request) -> Result<Lock> {
    let node = file.regular().filter(|_| u32::from(request.kind) <= F_UNLCK).ok_or(Errno::EINVAL)?;
    let base = match u32::from(request.whence) {
        SEEK_SET => 0,
        SEEK_CUR => *file.position.lock(),
        SEEK_END => node.size(),
        _ => return Err(Errno::EINVAL),
    };
    let from = request.start.checked_add(base.cast_signed()).ok_or(Errno::EOVERFLOW)?;
    let to = if request.len == 0 { i64::MAX } else { from.saturating_add(request.len) };
    ensure(from >= 0 && to >= 0, Errno::EINVAL)?;
    let (start, end) = (from.min(to).cast_unsigned(), from.max(to).cast_unsigned());
    Ok(Lock { file: node.key(), owner, start, end, kind: request.kind.into() })
}

fn encode(lock: Lock) -> Request {
    let pid = if let Owner::Process(pid) = lock.owner { pid.0.into() } else { -1 };
    let len = if lock.end == END { 0 } else { lock.end - lock.start };
    Request {
        kind: lock.kind as u16,
        whence: 0,
        padding: 0,
        start: lock.start.cast_signed(),
        len: len.cast_signed(),
        pid,
    }
}

/// Waits until no lease is in the way of opening `path` with `flags`. Any other error is left for that to find.
#[cold]
pub fn break_leases(task: &mut Task, path: &Path, flags: u32) -> Outcome<()> {
    let (writes, ticket) = (flags & (O_ACCMODE | O_TRUNC) != O_RDONLY, leases::WAITERS.ticket());
    let found = path.at().lookup(unikiln_fs::Follow::Yes).ok();
    let Some(file) = found.filter(|file| file.access(path.user(), if writes { W_OK } else { R_OK }).is_ok())
    else {
        return Ok(());
    };
    let Some(deadline) = leases::break_down_to(if writes { F_UNLCK } else { F_RDLCK }, file.key()) else {
        return Ok(());
    };
    ensure(flags & O_NONBLOCK == 0, Errno::EAGAIN)?;
    Err(task.wait_on_queue((&leases::WAITERS, ticket), None, deadline, Stop::RESTARTABLE))
}
