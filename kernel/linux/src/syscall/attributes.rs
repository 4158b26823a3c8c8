//! Changing a file's mode, owner, times and size.

use crate::time::Unit;
use crate::{Errno, Outcome, PROCESSES, Result, errno::ensure, ids::Fd, leases, task::Task};
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Location, Time, User};

/// Changes the file that a path names or, with none, the descriptor.
fn change(
    task: &mut Task,
    (fd, path, flags): (Fd, Option<usize>, u32),
    apply: &dyn Fn(&Location, User) -> unikiln_fs::Result<()>,
) -> Result<()> {
    ensure(flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let found = match path {
        Some(path) => Some(task.lookup(fd, path, flags)?),
        None => task.file(fd)?.node().map(|node| Location::clone(node)),
    };
    // A pipe or a socket has no name to be opened by, so its mode and owner make no difference.
    let found = found.filter(|found| !found.is_generated() || found.kind() != S_IFLNK);
    found.map_or(Ok(()), |found| Ok(apply(&found, task.process.credentials().effective())?))
}

pub fn chmod(task: &mut Task, fd: Fd, path: Option<usize>, mode: u32, flags: u32) -> Result<()> {
    change(task, (fd, path, flags), &|file, user| file.chmod(user, mode))
}

pub fn chown(task: &mut Task, fd: Fd, path: Option<usize>, uid: u32, gid: u32, flags: u32) -> Result<()> {
    change(task, (fd, path, flags), &|file, user| file.chown(user, uid, gid))
}

pub fn utime(task: &mut Task, path: usize, times: usize) -> Result<()> {
    let given = task.read_optional::<[i64; 2]>(times)?;
    let times = given.map_or([Time::NOW; 2], |both| both.map(|seconds| Time { seconds, nanoseconds: 0 }));
    change(task, (Fd::CWD, Some(path), 0), &|file, user| file.utimens(user, times))
}

pub fn utimensat(task: &mut Task, fd: Fd, path: usize, times: usize, flags: u32, unit: Unit) -> Result<()> {
    let decode = |[seconds, fraction]: [i64; 2]| {
        let is_special =
            matches!(unit, Unit::Nanoseconds) && [UTIME_NOW, UTIME_OMIT].map(i64::from).contains(&fraction);
        let nanoseconds = if is_special { fraction as u64 } else { unit.decode([0, fraction])? };
        Result::Ok(Time { seconds, nanoseconds: nanoseconds as u32 })
    };
    let times = match task.read_optional::<[[i64; 2]; 2]>(times)? {
        Some([accessed, modified]) => [decode(accessed)?, decode(modified)?],
        None => [Time::NOW; 2],
    };
    let subject = (fd, (path != 0 || fd == Fd::CWD).then_some(path), flags);
    change(task, subject, &|file, user| file.utimens(user, times))
}

/// Raises `SIGXFSZ` if the file would grow past the process's limit.
fn may_grow(task: &Task, file: &Inode, size: u64) -> Result<()> {
    let fits = size <= task.process.limits.soft(RLIMIT_FSIZE) as u64 || size <= file.size();
    ensure(fits, Errno::EFBIG).inspect_err(|_| task.signal_self(SIGXFSZ))
}

fn resize(task: &Task, file: &Inode, size: i64) -> Result<()> {
    may_grow(task, file, size.cast_unsigned())?;
    Ok(file.truncate(size.cast_unsigned())?)
}

pub fn truncate(task: &mut Task, path: usize, size: i64) -> Outcome<()> {
    ensure(size >= 0, Errno::EINVAL)?;
    let path = task.path(Fd::CWD, path)?;
    if leases::any_exists() {
        super::lock::break_leases(task, &path, O_WRONLY)?;
    }
    let file = path.open(O_WRONLY, 0)?;
    Ok(resize(task, &file, size)?)
}

pub fn ftruncate(task: &mut Task, fd: Fd, size: i64) -> Result<()> {
    let file = task.file(fd)?;
    resize(task, file.regular().filter(|_| size >= 0 && file.is_writable()).ok_or(Errno::EINVAL)?, size)
}

pub fn fallocate(task: &mut Task, fd: Fd, mode: u32, offset: i64, len: i64) -> Result<()> {
    let file = task.file_to_wait_on(fd)?;
    ensure(offset >= 0 && len > 0, Errno::EINVAL)?;
    ensure(file.is_writable(), Errno::EBADF)?;
    let (node, offset, len) =
        (file.regular().ok_or(Errno::ESPIPE)?, offset.cast_unsigned(), len.cast_unsigned());
    if mode == 0 || PROCESSES && mode == FALLOC_FL_KEEP_SIZE && !node.is_on_disk() {
        may_grow(task, node, offset + len)?;
    }
    Ok(node.fallocate(mode, offset, len)?)
}
