//! Changing a file's mode, owner, times and size.

use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Time, User};

/// The caller, and the file that a path names or, with none, the descriptor.
fn subject(k: &mut Kernel, descriptor: i32, path: Option<usize>, flags: u32) -> Result<(User, Inode)> {
    ensure(flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let inode = match path {
        Some(path) => k.lookup(descriptor, path, flags)?,
        None => k.file(descriptor).and_then(|file| k.files[file].inode.ok_or(Errno::EINVAL))?,
    };
    Ok((k.process().credentials.effective(), inode))
}

pub fn chmod(k: &mut Kernel, descriptor: i32, path: Option<usize>, mode: u32, flags: u32) -> Result {
    let (user, inode) = subject(k, descriptor, path, flags)?;
    ensure(k.fs.stat(inode)?.kind() != S_IFLNK, Errno::EOPNOTSUPP)?;
    k.fs.chmod(user, inode, mode & 0o7777)?;
    Ok(0)
}

pub fn chown(k: &mut Kernel, descriptor: i32, path: Option<usize>, uid: u32, gid: u32, flags: u32) -> Result {
    let (user, inode) = subject(k, descriptor, path, flags)?;
    k.fs.chown(user, inode, uid, gid)?;
    Ok(0)
}

pub fn utimensat(
    k: &mut Kernel,
    descriptor: i32,
    path: usize,
    times: usize,
    flags: u32,
    unit: Unit,
) -> Result {
    let decode = |[seconds, fraction]: [i64; 2]| {
        let is_special =
            matches!(unit, Unit::Nanoseconds) && [UTIME_NOW, UTIME_OMIT].map(i64::from).contains(&fraction);
        let nanoseconds = if is_special { fraction as u64 } else { unit.decode([0, fraction])? };
        Result::Ok(Time { seconds, nanoseconds: nanoseconds as u32 })
    };
    let times = match k.read_optional::<[[i64; 2]; 2]>(times)? {
        Some([accessed, modified]) => [decode(accessed)?, decode(modified)?],
        None => [Time::NOW; 2],
    };
    let (user, inode) = subject(k, descriptor, (path != 0 || descriptor == AT_FDCWD).then_some(path), flags)?;
    k.fs.utimens(user, inode, times)?;
    Ok(0)
}

pub fn truncate(k: &mut Kernel, path: usize, size: i64) -> Result {
    ensure(size >= 0, Errno::EINVAL)?;
    let (user, inode) = subject(k, AT_FDCWD, Some(path), 0)?;
    ensure(!k.fs.stat(inode)?.is_folder(), Errno::EISDIR)?;
    k.fs.access(user, inode, W_OK)?;
    k.resize_file(inode, size as u64)
}

pub fn ftruncate(k: &mut Kernel, descriptor: i32, size: i64) -> Result {
    let file = k.file(descriptor)?;
    let inode = k.files[file].regular().filter(|_| size >= 0 && k.files[file].is_writable());
    k.resize_file(inode.ok_or(Errno::EINVAL)?, size as u64)
}

pub fn fallocate(k: &mut Kernel, descriptor: i32, mode: u32, offset: i64, len: i64) -> Result {
    let file = k.file(descriptor)?;
    ensure(offset >= 0 && len > 0, Errno::EINVAL)?;
    ensure(k.files[file].is_writable(), Errno::EBADF)?;
    let inode = k.files[file].regular().ok_or(Errno::ESPIPE)?;
    k.fs.fallocate(inode, mode, offset as u64, len as u64)?;
    if mode & FALLOC_FL_PUNCH_HOLE != 0 {
        k.forget_file_pages(inode, offset as u64..offset as u64 + len as u64);
    }
    Ok(0)
}
