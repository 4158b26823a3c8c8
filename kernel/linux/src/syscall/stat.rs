//! What a file is, and who may use it.

use crate::file::{Kind, OpenFile, device::Device};
use crate::gated::Gated;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Fd, mounts, path, proc, task::Task};
use linux_raw_sys::general::*;
use unikiln_fs::{At, Location, NAME_MAX, Stat, Time};
use unikiln_hal::{PAGE_BYTES, memory_use};

/// The device of the files that are in no filesystem.
const NO_FILESYSTEM: u32 = 2;

fn of_file(task: &Task, file: &OpenFile) -> Stat {
    let mode = match (file.node(), file.object().kind()) {
        // A standard stream is a pipe, even if it was opened by a node in `/dev`.
        (node, Kind::Pipe(_)) if node.is_none() || file.as_a::<Device>().is_some() => S_IFIFO | 0o600,
        (Some(node), _) => return node.stat(),
        (None, Kind::Socket) => S_IFSOCK | 0o777,
        (None, _) => 0o600,
    };
    let [[_, uid, _], [_, gid, _]] = task.process.credentials().ids;
    Stat { device: NO_FILESYSTEM, links: 1, uid, gid, ..Stat::blank(file.number(), mode, Time::default()) }
}

/// The id of the mount that a file was found in, if any.
type MountId = Gated<Option<u32>>;

fn of_path(task: &mut Task, folder: Fd, path: usize, flags: u32, mount: &mut MountId) -> Result<Stat> {
    ensure(
        flags & !(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE) == 0,
        Errno::EINVAL,
    )?;
    if flags & AT_EMPTY_PATH != 0 && folder != Fd::CWD && task.read::<u8>(path)? == 0 {
        let file = task.process.descriptors.file_or_path(folder)?;
        *mount = Gated::new(|| file.node().map(|node| node.mount().id()));
        return Ok(of_file(task, &file));
    }
    let found = task.lookup(folder, path, flags)?;
    if PROCESSES && found.kind() == S_IFLNK && flags & AT_SYMLINK_NOFOLLOW == 0 {
        return proc::file_behind(&found).map(|file| of_file(task, &file)).ok_or(Errno::ENOENT);
    }
    *mount = Gated::new(|| Some(found.mount().id()));
    Ok(found.stat())
}

fn halves(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn time(time: Time) -> [u64; 2] {
    [time.seconds.cast_unsigned(), time.nanoseconds.into()]
}

fn write_stat(task: &mut Task, address: usize, stat: &Stat) -> Result<()> {
    let words = [
        [stat.device.into(), stat.inode],
        [stat.links.into(), halves(stat.mode, stat.uid)],
        [stat.gid.into(), stat.rdev.into()],
        [stat.size, PAGE_BYTES as u64],
        [stat.blocks, time(stat.atime)[0]],
        [time(stat.atime)[1], time(stat.mtime)[0]],
        [time(stat.mtime)[1], time(stat.ctime)[0]],
        [time(stat.ctime)[1], 0],
        [0, 0],
    ];
    task.write(address, words)
}

pub fn fstat(task: &mut Task, fd: Fd, address: usize) -> Result<()> {
    let stat = of_file(task, &*task.process.descriptors.file_or_path(fd)?);
    write_stat(task, address, &stat)
}

pub fn fstatat(task: &mut Task, folder: Fd, path: usize, address: usize, flags: u32) -> Result<()> {
    let stat = of_path(task, folder, path, flags, &mut MountId::default())?;
    write_stat(task, address, &stat)
}

pub fn statx(task: &mut Task, folder: Fd, path: usize, flags: u32, mask: u32, address: usize) -> Result<()> {
    let is_valid = mask & STATX__RESERVED == 0 && flags & AT_STATX_SYNC_TYPE != AT_STATX_SYNC_TYPE;
    ensure(!PROCESSES || is_valid, Errno::EINVAL)?;
    let mut mount = MountId::default();
    let stat = of_path(task, folder, path, flags, &mut mount)?;
    let device = |number| {
        let [major, minor] = unikiln_fs::split_device(number);
        halves(major, minor)
    };
    let mut words = [[0_u64; 2]; 16];
    words[..9].copy_from_slice(&[
        [halves(STATX_BASIC_STATS, PAGE_BYTES as u32), 0],
        [halves(stat.links, stat.uid), halves(stat.gid, stat.mode)],
        [stat.inode, stat.size],
        [stat.blocks, 0],
        time(stat.atime),
        [0, 0],
        time(stat.ctime),
        time(stat.mtime),
        [device(stat.rdev), device(stat.device)],
    ]);
    if let Some(&Some(mount)) = mount.get() {
        words[0][0] |= u64::from(STATX_MNT_ID);
        words[9][0] = mount.into();
    }
    task.write(address, words)
}

pub fn statfs(task: &mut Task, path: usize, address: usize) -> Result<()> {
    let found = task.lookup(Fd::CWD, path, 0)?;
    write_statfs(task, &found, address)
}

pub fn fstatfs(task: &mut Task, fd: Fd, address: usize) -> Result<()> {
    let file = task.process.descriptors.file_or_path(fd)?;
    write_statfs(task, file.node().map_or(mounts::root(), |node| node), address)
}

fn write_statfs(task: &mut Task, location: &Location, address: usize) -> Result<()> {
    const FLAGS_ARE_VALID: u32 = 0x20;
    let (usage, mount, block) = (location.usage(), location.mount(), PAGE_BYTES as u64);
    let memory = memory_use().free_pages as u64 + unikiln_fs::cached_pages();
    let free = if location.is_on_disk() { usage.free_pages } else { usage.free_pages.min(memory) };
    let mut words = [0; 15];
    words[..11].copy_from_slice(&[
        mount.magic().into(),
        block,
        usage.pages,
        free,
        free,
        usage.inodes,
        usage.free_inodes,
        location.key().device.into(),
        NAME_MAX as u64,
        block,
        // Each `ST_*` flag has the value of the `MS_*` one.
        (FLAGS_ARE_VALID | mount.flags()).into(),
    ]);
    task.write(address, words)
}

pub fn faccessat(task: &mut Task, folder: Fd, path: usize, wanted: u32, flags: u32) -> Result<()> {
    ensure(wanted & !(R_OK | W_OK | X_OK) == 0, Errno::EINVAL)?;
    ensure(flags & !(AT_EACCESS | AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let path = task.path(folder, path)?;
    let user = if flags & AT_EACCESS == 0 { path.real_user() } else { path.user() };
    Ok(path::lookup(&At { user, ..path.at() }, flags)?.access(user, wanted)?)
}

pub fn readlinkat(task: &mut Task, folder: Fd, path: usize, address: usize, size: i32) -> Result {
    ensure(size > 0, Errno::EINVAL)?;
    let link =
        task.lookup(folder, path, AT_SYMLINK_NOFOLLOW | if folder == Fd::CWD { 0 } else { AT_EMPTY_PATH })?;
    let mut target = link.readlink(task.thread.tid().0)?;
    target.truncate(size as usize);
    task.write_bytes(address, &target).map(|()| target.len())
}
