//! Advisory locks on files.

use crate::file::{FileId, watch::UNLOCKED};
use crate::task::scheduler::NEVER;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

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

/// Record locks belong to a process and never conflict within one. There is one process, so none needs keeping.
pub fn record_lock(k: &mut Kernel, file: FileId, command: u32, address: usize) -> Result {
    let [kind, ..]: [u16; 16] = k.read(address)?;
    match (command, u32::from(kind)) {
        (F_GETLK, F_RDLCK | F_WRLCK) => k.write(address, F_UNLCK as u16),
        (F_GETLK, _) => Err(Errno::EINVAL),
        (_, F_RDLCK) => ensure(k.files[file].is_readable(), Errno::EBADF),
        (_, F_WRLCK) => ensure(k.files[file].is_writable(), Errno::EBADF),
        (_, kind) => ensure(kind == F_UNLCK, Errno::EINVAL),
    }
    .map(|()| 0)
}
