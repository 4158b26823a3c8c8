//! What a file is, and who may use it.

use crate::file::{FileId, Object};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, NAME_MAX, Stat, Time};
use unikiln_hal::PAGE_BYTES;

/// The filesystem's device number. Files outside it have the next two.
const ROOT_DEVICE: u64 = 1;

fn of_file(k: &mut Kernel, id: FileId) -> Result<(Stat, u64)> {
    let kind = match (&k.files[id].object, k.files[id].inode) {
        (Object::Device(device), _) if device.is_stream() => S_IFIFO,
        (_, Some(inode)) => return of_inode(k, inode),
        (Object::Pipe(_), _) => S_IFIFO,
        #[cfg(feature = "network")]
        (Object::Socket(_) | Object::Unix(_), _) => S_IFSOCK,
        _ => 0,
    };
    let (user, time) = (k.process().credentials.effective(), Time { seconds: 0, nanoseconds: 0 });
    let mode = kind | if kind == S_IFSOCK { 0o777 } else { 0o600 };
    let stat = Stat {
        inode: Inode(k.number_of(id)),
        mode,
        links: 1,
        uid: user.uid,
        gid: user.gid,
        rdev: 0,
        size: 0,
        blocks: 0,
        atime: time,
        mtime: time,
        ctime: time,
    };
    Ok((stat, ROOT_DEVICE + 1))
}

fn of_path(k: &mut Kernel, folder: i32, path: usize, flags: u32) -> Result<(Stat, u64)> {
    ensure(
        flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE) == 0,
        Errno::EINVAL,
    )?;
    if flags & AT_EMPTY_PATH != 0 && folder != AT_FDCWD && k.read::<u8>(path)? == 0 {
        return k.file_or_path(folder).and_then(|file| of_file(k, file));
    }
    let inode = k.lookup(folder, path, flags)?;
    of_inode(k, inode)
}

fn of_inode(k: &mut Kernel, inode: Inode) -> Result<(Stat, u64)> {
    match k.file_behind(inode) {
        Some(file) => of_file(k, file),
        None => {
            Ok((k.stat(inode)?, if crate::proc::is_generated(inode) { ROOT_DEVICE + 2 } else { ROOT_DEVICE }))
        }
    }
}

fn halves(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn time(time: Time) -> [u64; 2] {
    [time.seconds as u64, time.nanoseconds.into()]
}

fn write_stat(k: &mut Kernel, address: usize, (stat, device): (Stat, u64)) -> Result {
    let words = [
        [device, stat.inode.0],
        [stat.links.into(), halves(stat.mode, stat.uid)],
        [stat.gid.into(), stat.rdev.into()],
        [stat.size, PAGE_BYTES as u64],
        [stat.blocks, time(stat.atime)[0]],
        [time(stat.atime)[1], time(stat.mtime)[0]],
        [time(stat.mtime)[1], time(stat.ctime)[0]],
        [time(stat.ctime)[1], 0],
        [0, 0],
    ];
    k.write(address, words).map(|()| 0)
}

pub fn fstat(k: &mut Kernel, descriptor: i32, address: usize) -> Result {
    let file = k.file_or_path(descriptor)?;
    of_file(k, file).and_then(|found| write_stat(k, address, found))
}

pub fn fstatat(k: &mut Kernel, folder: i32, path: usize, address: usize, flags: u32) -> Result {
    of_path(k, folder, path, flags).and_then(|found| write_stat(k, address, found))
}

pub fn statx(k: &mut Kernel, folder: i32, path: usize, flags: u32, address: usize) -> Result {
    let (stat, device) = of_path(k, folder, path, flags)?;
    let mut words = [[0_u64; 2]; 16];
    words[..9].copy_from_slice(&[
        [halves(STATX_BASIC_STATS, PAGE_BYTES as u32), 0],
        [halves(stat.links, stat.uid), halves(stat.gid, stat.mode)],
        [stat.inode.0, stat.size],
        [stat.blocks, 0],
        time(stat.atime),
        [0, 0],
        time(stat.ctime),
        time(stat.mtime),
        [
            halves(stat.rdev >> 8 & 0xfff, stat.rdev & 0xff | stat.rdev >> 12 & !0xff),
            halves(0, device as u32),
        ],
    ]);
    k.write(address, words).map(|()| 0)
}

pub fn statfs(k: &mut Kernel, inode: Option<Inode>, address: usize) -> Result {
    const FLAGS_ARE_VALID: u64 = 0x20;
    let (usage, block) = (k.fs.usage(), PAGE_BYTES as u64);
    let free = usage.free_pages.min(unikiln_hal::memory_use().free_pages as u64);
    let words = [
        inode.and_then(|inode| k.generated_type(inode)).unwrap_or(OVERLAYFS_SUPER_MAGIC).into(),
        block,
        usage.pages,
        free,
        free,
        usage.inodes,
        usage.free_inodes,
        0,
        NAME_MAX as u64,
        block,
        FLAGS_ARE_VALID,
        0,
        0,
        0,
        0,
    ];
    k.write(address, words).map(|()| 0)
}

pub fn faccessat(k: &mut Kernel, folder: i32, path: usize, wanted: u32, flags: u32) -> Result {
    ensure(
        wanted & !(R_OK | W_OK | X_OK) == 0
            && flags & !(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0,
        Errno::EINVAL,
    )?;
    let mut path = k.path(folder, path)?;
    if flags & AT_EACCESS == 0 {
        path.user = k.process().credentials.real();
    }
    let inode = k.resolve(&path, flags)?;
    k.access(path.user, inode, wanted).map(|()| 0)
}

pub fn readlinkat(k: &mut Kernel, folder: i32, path: usize, address: usize, size: i32) -> Result {
    ensure(size > 0, Errno::EINVAL)?;
    let inode =
        k.lookup(folder, path, AT_SYMLINK_NOFOLLOW | if folder == AT_FDCWD { 0 } else { AT_EMPTY_PATH })?;
    let mut target = k.read_link(inode)?;
    target.truncate(size as usize);
    k.write_bytes(address, &target).map(|()| target.len())
}
