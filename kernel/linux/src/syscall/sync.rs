//! Making files durable. Only those on a volume can be, and for the others these calls check their arguments and succeed.

use super::io;
use crate::file::Kind;
use crate::{Errno, Outcome, PROCESSES, Result, VOLUMES, errno::ensure, ids::Fd, task::Task};
use linux_raw_sys::general::{POSIX_FADV_DONTNEED, POSIX_FADV_NOREUSE, RWF_DSYNC, RWF_SYNC, S_IFREG};
use unikiln_fs::Durability;

const WHOLE_FILE: core::ops::Range<u64> = 0..i64::MAX as u64;

pub fn fsync(task: &mut Task, fd: Fd, durability: Durability) -> Result<()> {
    Ok(task.file_to_wait_on(fd)?.regular().ok_or(Errno::EINVAL)?.sync_range(WHOLE_FILE, durability)?)
}

/// It always waits for the pages that it writes. Like Linux, it flushes nothing.
pub fn sync_file_range(task: &mut Task, fd: Fd, offset: i64, len: i64, flags: u32) -> Result<()> {
    const WRITE: u32 = 2;
    let file = task.file_to_wait_on(fd)?;
    ensure(flags < 8 && offset >= 0 && len >= 0 && offset.checked_add(len).is_some(), Errno::EINVAL)?;
    ensure(file.object().kind() == Kind::Regular, Errno::ESPIPE)?;
    let end = if len == 0 { WHOLE_FILE.end } else { (offset + len).cast_unsigned() };
    let node = file.regular().filter(|_| flags & WRITE != 0);
    Ok(node.map_or(Ok(()), |node| node.sync_range(offset.cast_unsigned()..end, Durability::Written))?)
}

/// `RWF_DSYNC` and `RWF_SYNC` make the whole file durable, which is more than they ask.
pub fn pwritev2(task: &mut Task, fd: Fd, spans: [usize; 2], offset: i64, flags: u32) -> Outcome {
    let file = (VOLUMES && flags & (RWF_DSYNC | RWF_SYNC) != 0).then(|| task.file(fd).ok()).flatten();
    let written = io::vectored(task, io::write, fd, spans, io::unless_current(offset), flags)?;
    if let Some(node) = file.as_ref().and_then(|file| file.regular()) {
        node.sync_range(WHOLE_FILE, if flags & RWF_SYNC == 0 { Durability::Data } else { Durability::All })?;
    }
    Ok(written)
}

/// Only `POSIX_FADV_DONTNEED` is acted on: the pages are written back, and leave the cache.
pub fn fadvise(task: &mut Task, fd: Fd, offset: u64, len: u64, advice: u32) -> Result<()> {
    io::check_advice(task, fd)?;
    ensure(!PROCESSES || advice <= POSIX_FADV_NOREUSE && len.cast_signed() >= 0, Errno::EINVAL)?;
    if VOLUMES
        && advice == POSIX_FADV_DONTNEED
        && let Some(node) = task.file_to_wait_on(fd)?.regular()
    {
        let end = if len == 0 { WHOLE_FILE.end } else { offset.saturating_add(len).min(WHOLE_FILE.end) };
        // A page whose write fails stays dirty, for `fsync` to report.
        let _ = node.sync_range(offset.min(end)..end, Durability::Direct);
    }
    Ok(())
}

/// Reads bring in what follows them in any case.
pub fn readahead(task: &Task, fd: Fd) -> Result<()> {
    if !PROCESSES {
        return io::check_advice(task, fd);
    }
    let file = task.file(fd)?;
    ensure(file.is_readable(), Errno::EBADF)?;
    ensure(file.node().is_some_and(|node| node.kind() == S_IFREG), Errno::EINVAL)
}

pub fn syncfs(task: &mut Task, fd: Fd) -> Result<()> {
    Ok(task.file(fd)?.node().map_or(Ok(()), |node| node.sync_filesystem())?)
}

pub fn sync() {
    #[cfg(feature = "volumes")]
    for mount in crate::mounts::root().mount().subtree().unwrap_or_default() {
        // The call has no way to tell of an error.
        let _ = mount.root().sync_filesystem();
    }
}
