//! Mounting and unmounting: tmpfs, proc, sysfs and bind mounts.

use crate::proc::Tree;
use crate::{Errno, Result, budget, errno::ensure, ids::Fd, task::Task};
use linux_raw_sys::general::*;
use unikiln_fs::{Mount, Stat, Time, User, WhenBusy};
use unikiln_hal::{PAGE_BYTES, memory_use};

const PROPAGATION: u32 = MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE;

pub fn mount(
    task: &mut Task,
    source: usize,
    target: usize,
    kind: usize,
    flags: u32,
    options: usize,
) -> Result<()> {
    let mut read_text =
        |address| if address == 0 { Ok(None) } else { task.read_path_text(address).map(Some) };
    let (kind, options) = (read_text(kind)?, read_text(options)?.unwrap_or_default());
    let path = task.path(Fd::CWD, target)?;
    let target = path.lookup(0)?;
    let flags = if flags & MS_MGC_MSK == MS_MGC_VAL { flags & !MS_MGC_MSK } else { flags };
    ensure(task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    if flags & MS_REMOUNT != 0 {
        ensure(flags & MS_BIND != 0 || options.is_empty(), Errno::EINVAL)?;
        target.remount(flags)?;
        return Ok(if flags & MS_RDONLY == 0 { Ok(()) } else { target.sync_filesystem() }?);
    }
    budget::ensure_room()?;
    if flags & MS_BIND != 0 {
        ensure(source != 0, Errno::EINVAL)?;
        return Ok(target.bind(&task.lookup(Fd::CWD, source, 0)?, flags)?);
    }
    if flags & (PROPAGATION | MS_MOVE) != 0 {
        // Every mount is private already, and none can be shared or moved.
        let is_private = matches!(flags & !(MS_REC | MS_SILENT), MS_PRIVATE | MS_SLAVE);
        return ensure(is_private && target.is_mount_root(), Errno::EINVAL);
    }
    let mount = match &kind.ok_or(Errno::EINVAL)?[..] {
        b"tmpfs" => tmpfs(&options, path.user()).ok_or(Errno::EINVAL)?,
        b"proc" | b"sysfs" if !options.is_empty() => return Err(Errno::EINVAL),
        b"proc" => Tree::Proc.mount(),
        b"sysfs" => Tree::Sys.mount(),
        _ => return Err(Errno::ENODEV),
    };
    Ok(target.attach(&mount, flags)?)
}

/// With the options and defaults of `tmpfs(5)`. `None` if one is unknown or malformed.
fn tmpfs(options: &[u8], owner: User) -> Option<Mount> {
    let (page, memory_pages) = (PAGE_BYTES as u64, memory_use().total_pages as u64);
    let (mut pages, mut inodes) = (memory_pages / 2, memory_pages / 2);
    let mut root = Stat { uid: owner.uid, gid: owner.gid, ..Stat::blank(0, 0o1777, Time::default()) };
    for option in str::from_utf8(options).ok()?.split(',').filter(|option| !option.is_empty()) {
        match option.split_once('=')? {
            ("size", value) => {
                pages = match value.strip_suffix('%') {
                    Some(share) => amount(share)?.checked_mul(memory_pages)? / 100,
                    None => amount(value)?.div_ceil(page),
                }
            }
            ("nr_blocks", value) => pages = amount(value)?,
            ("nr_inodes", value) => inodes = amount(value)?,
            ("mode", value) => root.mode = u32::from_str_radix(value, 8).ok()? & 0o7777,
            ("uid", value) => root.uid = value.parse().ok()?,
            ("gid", value) => root.gid = value.parse().ok()?,
            _ => return None,
        }
    }
    // 0 asks for no limit but that of memory.
    let [pages, inodes] = [pages, inodes].map(|limit| if limit == 0 { memory_pages * 16 } else { limit });
    Some(Mount::tmpfs(&root, pages, inodes))
}

/// A number that may end in `k`, `m`, `g` or `t`, each 1024 times the last.
fn amount(text: &str) -> Option<u64> {
    let unit = b"kmgt".iter().position(|unit| text.bytes().last().is_some_and(|last| last | 0x20 == *unit));
    let digits = text.get(..text.len() - usize::from(unit.is_some()))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << unit.map_or(0, |unit| 10 * (unit + 1)))
}

pub fn umount2(task: &mut Task, target: usize, flags: u32) -> Result<()> {
    ensure(flags & !(MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW) == 0, Errno::EINVAL)?;
    let target =
        task.lookup(Fd::CWD, target, if flags & UMOUNT_NOFOLLOW == 0 { 0 } else { AT_SYMLINK_NOFOLLOW })?;
    ensure(task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    // As on Linux, a disk that fails does not keep its mount from going.
    let _ = target.sync_filesystem();
    Ok(target.unmount(if flags & MNT_DETACH == 0 { WhenBusy::Refuse } else { WhenBusy::Detach })?)
}
