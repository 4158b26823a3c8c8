//! Listing folders, moving between them, and changing the names in them.

use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Fd, task::Task};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Location};

const ENTRY_HEADER_BYTES: usize = 19;
const MAX_LISTING_BYTES: usize = 32 << 10;

/// Where a record has its kind of file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// `struct linux_dirent64`: before the name.
    New,
    /// `struct linux_dirent`: in its last byte.
    Old,
}

pub fn getdents(task: &mut Task, fd: Fd, address: usize, size: u32, layout: Layout) -> Result {
    let file = task.file(fd)?;
    let folder = file.node().ok_or(Errno::ENOTDIR)?;
    let position = file.position.lock();
    // Listing `/proc` takes the lock of `control`, which comes before the position's.
    let (start, held) = (*position, Some(position).filter(|_| !folder.is_generated()));
    let (records, next) = list(folder, start, MAX_LISTING_BYTES.min(size as usize), layout)?;
    task.write_bytes(address, &records)?;
    *held.unwrap_or_else(|| file.position.lock()) = next;
    Ok(records.len())
}

/// As many records as fit in `limit` bytes, and the position after them.
fn list(folder: &Inode, mut position: u64, limit: usize, layout: Layout) -> Result<(Vec<u8>, u64)> {
    let (mut records, mut refusal) = (Vec::new(), Ok(()));
    folder.list(position, &mut |entry| {
        let bytes = (ENTRY_HEADER_BYTES + entry.name.len() + 1).next_multiple_of(8);
        let end = records.len() + bytes;
        refusal = ensure(end <= limit, Errno::EINVAL).and_then(|()| Ok(records.try_reserve(bytes)?));
        if refusal.is_ok() {
            let (inode, next, length) =
                (entry.inode.to_le_bytes(), entry.next.to_le_bytes(), (bytes as u16).to_le_bytes());
            for field in [&inode[..], &next, &length, &[entry.kind], entry.name] {
                records.extend_from_slice(field);
            }
            records.resize(end, 0);
            if PROCESSES && layout == Layout::Old {
                records[end - bytes + ENTRY_HEADER_BYTES - 1..].rotate_left(1);
            }
            position = entry.next;
        }
        refusal.is_ok()
    })?;
    if records.is_empty() {
        refusal?;
    }
    Ok((records, position))
}

pub fn getcwd(task: &mut Task, address: usize, size: usize) -> Result {
    let folders = task.process.folders();
    let path = folders.workdir.path(&folders.root)?;
    ensure(!path.is_deleted, Errno::ENOENT)?;
    let mut text =
        if PROCESSES && !path.is_reachable { [b"(unreachable)", &path.text[..]].concat() } else { path.text };
    text.push(0);
    ensure(text.len() <= size, Errno::ERANGE)?;
    task.write_bytes(address, &text).map(|()| text.len())
}

fn may_enter(task: &Task, folder: &Location) -> Result<()> {
    ensure(folder.is_folder(), Errno::ENOTDIR)?;
    Ok(folder.access(task.process.credentials().effective(), X_OK)?)
}

fn enter(task: &Task, folder: Location) -> Result<()> {
    may_enter(task, &folder)?;
    // The old one is dropped outside the lock.
    task.process.change_folders(|own| core::mem::replace(&mut own.workdir, folder));
    Ok(())
}

pub fn chdir(task: &mut Task, path: usize) -> Result<()> {
    let folder = task.lookup(Fd::CWD, path, 0)?;
    enter(task, folder)
}

pub fn fchdir(task: &mut Task, fd: Fd) -> Result<()> {
    let file = task.process.descriptors.file_or_path(fd)?;
    enter(task, Location::clone(file.node().ok_or(Errno::ENOTDIR)?))
}

pub fn chroot(task: &mut Task, path: usize) -> Result<()> {
    let folder = task.lookup(Fd::CWD, path, 0)?;
    may_enter(task, &folder)?;
    ensure(task.process.can(CAP_SYS_CHROOT), Errno::EPERM)?;
    task.process.change_folders(|own| core::mem::replace(&mut own.root, folder));
    Ok(())
}

pub fn umask(task: &mut Task, mask: u32) -> u32 {
    task.process.change_folders(|own| core::mem::replace(&mut own.umask, mask & 0o777))
}

pub fn mkdirat(task: &mut Task, folder: Fd, path: usize, mode: u32) -> Result<()> {
    let path = task.path(folder, path)?;
    Ok(path.at().mkdir(path.masked(mode)).map(drop)?)
}

pub fn mknodat(task: &mut Task, folder: Fd, path: usize, mode: u32, device: u32) -> Result<()> {
    let path = task.path(folder, path)?;
    Ok(path.at().mknod(path.masked(mode & 0xffff), device).map(drop)?)
}

pub fn unlinkat(task: &mut Task, folder: Fd, path: usize, flags: u32) -> Result<()> {
    ensure(flags & !AT_REMOVEDIR == 0, Errno::EINVAL)?;
    let path = task.path(folder, path)?;
    let at = path.at();
    Ok(if flags == 0 { at.unlink() } else { at.rmdir() }?)
}

pub fn renameat(
    task: &mut Task,
    from_folder: Fd,
    from: usize,
    to_folder: Fd,
    to: usize,
    flags: u32,
) -> Result<()> {
    let (from, to) = (task.path(from_folder, from)?, task.path(to_folder, to)?);
    Ok(from.at().rename(&to.at(), flags)?)
}

pub fn linkat(
    task: &mut Task,
    from_folder: Fd,
    from: usize,
    to_folder: Fd,
    to: usize,
    flags: u32,
) -> Result<()> {
    ensure(flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let existing = task.lookup(
        from_folder,
        from,
        flags | if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 },
    )?;
    Ok(task.path(to_folder, to)?.at().link(&existing)?)
}

pub fn symlinkat(task: &mut Task, target: usize, folder: Fd, path: usize) -> Result<()> {
    let target = task.read_path_text(target)?;
    Ok(task.path(folder, path)?.at().symlink(&target).map(drop)?)
}
