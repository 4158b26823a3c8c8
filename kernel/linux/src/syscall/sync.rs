//! Making files durable. Only those on a volume can be, and for the others these calls check their arguments and succeed.

use crate::file::Kind;
use crate::{Errno, Result, errno::ensure, ids::Fd, task::Task};
use unikiln_fs::Durability;

const WHOLE_FILE: core::ops::Range<u64> = 0..i64::MAX as u64;

pub fn fsync(task: &mut Task, fd: Fd, durability: Durability) -> Result<()> {
    Ok(task.file(fd)?.regular().ok_or(Errno::EINVAL)?.sync_range(WHOLE_FILE, durability)?)
}

/// It always waits for the pages that it writes. Like Linux, it flushes nothing.
pub fn sync_file_range(task: &mut Task, fd: Fd, offset: i64, len: i64, flags: u32) -> Result<()> {
    const WRITE: u32 = 2;
    let file = task.file(fd)?;
    ensure(flags < 8 && offset >= 0 && len >= 0 && offset.checked_add(len).is_some(), Errno::EINVAL)?;
    ensure(file.object().kind() == Kind::Regular, Errno::ESPIPE)?;
    let end = if len == 0 { WHOLE_FILE.end } else { (offset + len).cast_unsigned() };
    let node = file.regular().filter(|_| flags & WRITE != 0);
    Ok(node.map_or(Ok(()), |node| node.sync_range(offset.cast_unsigned()..end, Durability::Written))?)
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
