//! Advisory locks on files.

use crate::file::lock::{Owner, RecordLock};
use crate::file::{FileId, watch::UNLOCKED};
use crate::task::{ProcessId, State, scheduler::NEVER, wait::Awaited};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub fn flock(k: &mut Kernel, descriptor: i32, operation: u32) -> Result {
    let (file, wanted) = (k.file(descriptor)?, operation & !LOCK_NB);
    ensure(matches!(wanted, LOCK_SH | LOCK_EX | LOCK_UN), Errno::EINVAL)?;
    // As on Linux, changing a lock first gives it up.
    if core::mem::take(&mut k.files[file].lock) != 0 {
        k.notify(file, UNLOCKED);
    }
    let Some(inode) = k.files[file].inode.filter(|_| wanted != LOCK_UN) else { return Ok(0) };
    let holder = k.files.iter().find(|(_, other)| {
        other.inode == Some(inode) && other.lock != 0 && (other.lock | wanted) & LOCK_EX != 0
    });
    match holder {
        None => k.files[file].lock = wanted,
        Some(_) if operation & LOCK_NB != 0 => return Err(Errno::EAGAIN),
        Some((holder, _)) => {
            k.watch(holder, UNLOCKED);
            return Err(k.block(NEVER, Errno::RESTARTABLE));
        }
    }
    Ok(0)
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

pub fn record_lock(k: &mut Kernel, file: FileId, command: u32, address: usize) -> Result {
    let request: Request = k.read(address)?;
    let owner = if command >= F_OFD_GETLK { Owner::File(file) } else { Owner::Process(k.current_process) };
    ensure(command < F_OFD_GETLK || request.pid as i32 == 0, Errno::EINVAL)?;
    let wanted = decode(k, file, owner, &request)?;
    let conflict = k.conflicting_lock(wanted);
    if matches!(command, F_GETLK | F_OFD_GETLK) {
        ensure(wanted.kind != F_UNLCK, Errno::EINVAL)?;
        let answer = conflict.map_or(Request { kind: F_UNLCK as u16, ..request }, |held| encode(k, held));
        return k.write(address, answer).map(|()| 0);
    }
    ensure(wanted.kind != F_RDLCK || k.files[file].is_readable(), Errno::EBADF)?;
    ensure(wanted.kind != F_WRLCK || k.files[file].is_writable(), Errno::EBADF)?;
    if let Some(held) = conflict {
        ensure(matches!(command, F_SETLKW | F_OFD_SETLKW), Errno::EAGAIN)?;
        if let (Owner::Process(holder), F_SETLKW) = (held.owner, command) {
            ensure(!waits_for_caller(k, holder), Errno::EDEADLK)?;
            k.thread().call.awaited = Some(Awaited::LockOf(holder));
        }
        return Err(k.sleep(NEVER, Errno::RESTARTABLE));
    }
    k.set_record_lock(wanted);
    Ok(0)
}

/// Like Linux, it follows a chain of waiters only so far.
fn waits_for_caller(k: &Kernel, holder: ProcessId) -> bool {
    let awaited_by = |&process: &ProcessId| {
        let threads = k.processes.get(process)?.threads.iter().map(|&thread| &k.threads[thread]);
        threads.filter(|thread| thread.state == State::Blocked).find_map(|thread| match thread.call.awaited {
            Some(Awaited::LockOf(other)) => Some(other),
            _ => None,
        })
    };
    core::iter::successors(Some(holder), awaited_by).take(10).any(|process| process == k.current_process)
}

fn decode(k: &Kernel, file: FileId, owner: Owner, request: &Request) -> Result<RecordLock> {
    let inode =
        k.files[file].regular().filter(|_| u32::from(request.kind) <= F_UNLCK).ok_or(Errno::EINVAL)?;
    let base = *[0, k.files[file].position, k.fs.stat(inode)?.size]
        .get(usize::from(request.whence))
        .ok_or(Errno::EINVAL)?;
    let from = request.start.checked_add(base as i64).ok_or(Errno::EOVERFLOW)?;
    let to = if request.len == 0 { i64::MAX } else { from.saturating_add(request.len) };
    ensure(from >= 0 && to >= 0, Errno::EINVAL)?;
    Ok(RecordLock {
        inode,
        owner,
        start: from.min(to) as u64,
        end: from.max(to) as u64,
        kind: request.kind.into(),
    })
}

fn encode(k: &Kernel, lock: RecordLock) -> Request {
    let pid = if let Owner::Process(id) = lock.owner { k.processes[id].pid.into() } else { -1 };
    let len = if lock.end == i64::MAX as u64 { 0 } else { lock.end - lock.start };
    Request { kind: lock.kind as u16, whence: 0, padding: 0, start: lock.start as i64, len: len as i64, pid }
}
