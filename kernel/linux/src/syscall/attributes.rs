//! Changing a file's mode, owner, times and size.

use crate::file::path::Name;
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Time, User};

/// Changes the file that a path names or, with none, the descriptor, and announces that as `event`.
fn change(
    k: &mut Kernel,
    (descriptor, path, flags): (i32, Option<usize>, u32),
    event: u32,
    apply: &dyn Fn(&mut Kernel, User, Inode) -> Result<()>,
) -> Result {
    ensure(flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let (inode, name) = match path {
        Some(path) => {
            let path = k.path(descriptor, path)?;
            (Some(k.resolve(&path, flags)?), Some(path.into_name()))
        }
        None => k.file(descriptor).map(|file| (k.files[file].inode, k.files[file].name.clone()))?,
    };
    // A pipe or a socket has no name to be opened by, so its mode and owner make no difference.
    let Some(inode) = inode.filter(|&inode| k.file_behind(inode).is_none()) else { return Ok(0) };
    ensure(!crate::proc::is_generated(inode), Errno::EPERM)?;
    let user = k.process().credentials.effective();
    apply(k, user, inode)?;
    k.announce_change(inode, name.as_ref().map(Name::at), event);
    Ok(0)
}

pub fn chmod(k: &mut Kernel, descriptor: i32, path: Option<usize>, mode: u32, flags: u32) -> Result {
    change(k, (descriptor, path, flags), IN_ATTRIB, &|k, user, inode| {
        Ok(k.fs.chmod(user, inode, mode & 0o7777)?)
    })
}

pub fn chown(k: &mut Kernel, descriptor: i32, path: Option<usize>, uid: u32, gid: u32, flags: u32) -> Result {
    change(k, (descriptor, path, flags), IN_ATTRIB, &|k, user, inode| {
        Ok(k.fs.chown(user, inode, uid, gid)?)
    })
}

pub fn utime(k: &mut Kernel, path: usize, times: usize) -> Result {
    let given = k.read_optional::<[i64; 2]>(times)?;
    let times = given.map_or([Time::NOW; 2], |both| both.map(|seconds| Time { seconds, nanoseconds: 0 }));
    change(k, (AT_FDCWD, Some(path), 0), IN_ATTRIB, &|k, user, inode| Ok(k.fs.utimens(user, inode, times)?))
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
    let subject = (descriptor, (path != 0 || descriptor == AT_FDCWD).then_some(path), flags);
    change(k, subject, IN_ATTRIB, &|k, user, inode| Ok(k.fs.utimens(user, inode, times)?))
}

pub fn truncate(k: &mut Kernel, path: usize, size: i64) -> Result {
    ensure(size >= 0, Errno::EINVAL)?;
    change(k, (AT_FDCWD, Some(path), 0), IN_MODIFY, &|k, user, inode| {
        ensure(!k.fs.stat(inode)?.is_folder(), Errno::EISDIR)?;
        k.fs.access(user, inode, W_OK)?;
        k.resize_file(inode, size as u64).map(drop)
    })
}

pub fn ftruncate(k: &mut Kernel, descriptor: i32, size: i64) -> Result {
    let file = k.file(descriptor)?;
    let inode = k.files[file].regular().filter(|_| size >= 0 && k.files[file].is_writable());
    k.resize_file(inode.ok_or(Errno::EINVAL)?, size as u64).inspect(|_| k.announce_use(file, IN_MODIFY))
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
