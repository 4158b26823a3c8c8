//! Listing folders, moving between them, and changing the names in them.

use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_fs::Inode;

const ENTRY_HEADER_BYTES: usize = 19;
const MAX_LISTING_BYTES: usize = 32 << 10;

pub fn getdents64(k: &mut Kernel, descriptor: i32, address: usize, size: u32) -> Result {
    let file = k.file(descriptor)?;
    let inode = k.files[file].inode.ok_or(Errno::ENOTDIR)?;
    let generated = k.list_generated(inode)?;
    let (mut position, mut listing) = (k.files[file].position, Vec::new());
    while let Some(entry) = match &generated {
        Some(entries) => entries.iter().find(|entry| entry.next > position).map(|entry| entry.borrowed()),
        None => k.fs.readdir(inode, position)?,
    } {
        let bytes = (ENTRY_HEADER_BYTES + entry.name.len() + 1).next_multiple_of(8);
        let end = listing.len() + bytes;
        if end > MAX_LISTING_BYTES.min(size as usize) {
            ensure(!listing.is_empty(), Errno::EINVAL)?;
            break;
        }
        for field in [
            &entry.inode.0.to_le_bytes()[..],
            &entry.next.to_le_bytes(),
            &(bytes as u16).to_le_bytes(),
            &[entry.kind],
            entry.name,
        ] {
            listing.extend_from_slice(field);
        }
        listing.resize(end, 0);
        position = entry.next;
    }
    k.write_bytes(address, &listing)?;
    k.files[file].position = position;
    Ok(listing.len())
}

pub fn getcwd(k: &mut Kernel, address: usize, size: usize) -> Result {
    let folder = k.process().workdir;
    let mut path = k.fs.path_of(folder)?;
    if let Some(root) = k.process().settings.root.filter(|_| crate::EXTENDED) {
        let prefix = k.fs.path_of(root)?;
        path = match path.strip_prefix(&prefix[..]) {
            _ if prefix == b"/" => path,
            Some([]) => b"/".into(),
            Some(rest @ [b'/', ..]) => rest.into(),
            _ => [b"(unreachable)", &path[..]].concat(),
        };
    }
    path.push(0);
    ensure(path.len() <= size, Errno::ERANGE)?;
    k.write_bytes(address, &path).map(|()| path.len())
}

pub fn chdir(k: &mut Kernel, folder: Inode) -> Result {
    ensure(k.stat(folder)?.is_folder(), Errno::ENOTDIR)?;
    let user = k.process().credentials.effective();
    k.access(user, folder, X_OK)?;
    if !crate::proc::is_generated(folder) {
        k.fs.hold(folder)?;
    }
    let old = core::mem::replace(&mut k.process().workdir, folder);
    k.fs.release(old);
    Ok(0)
}

pub fn fchdir(k: &mut Kernel, descriptor: i32) -> Result {
    let file = k.file_or_path(descriptor)?;
    chdir(k, k.files[file].inode.ok_or(Errno::ENOTDIR)?)
}

pub fn chroot(k: &mut Kernel, path: usize) -> Result {
    let (folder, user) = (k.lookup(AT_FDCWD, path, 0)?, k.process().credentials.effective());
    ensure(k.fs.stat(folder)?.is_folder(), Errno::ENOTDIR)?;
    k.access(user, folder, X_OK)?;
    ensure(k.process().credentials.can(CAP_SYS_CHROOT), Errno::EPERM)?;
    k.process().settings.root = Some(folder);
    Ok(0)
}

pub fn mkdirat(k: &mut Kernel, folder: i32, path: usize, mode: u32) -> Result {
    let (path, mode) = (k.path(folder, path)?, mode & 0o1777 & !k.process().settings.umask);
    k.fs.mkdir(path.at(), mode)?;
    k.announce_creation(path.at());
    Ok(0)
}

pub fn mknodat(k: &mut Kernel, folder: i32, path: usize, mode: u32, device: u32) -> Result {
    let (path, mode) = (k.path(folder, path)?, mode & 0xffff & !k.process().settings.umask);
    k.fs.mknod(path.at(), mode, device)?;
    k.announce_creation(path.at());
    Ok(0)
}

pub fn unlinkat(k: &mut Kernel, folder: i32, path: usize, flags: u32) -> Result {
    ensure(flags & !AT_REMOVEDIR == 0, Errno::EINVAL)?;
    let path = k.path(folder, path)?;
    let subject = k.subject_of(path.at());
    if flags == 0 { k.fs.unlink(path.at()) } else { k.fs.rmdir(path.at()) }?;
    k.announce_removal(path.at(), subject);
    Ok(0)
}

pub fn renameat(
    k: &mut Kernel,
    from_folder: i32,
    from: usize,
    to_folder: i32,
    to: usize,
    flags: u32,
) -> Result {
    let (from, to) = (k.path(from_folder, from)?, k.path(to_folder, to)?);
    let replaced = k.subject_of(to.at());
    k.fs.rename(from.at(), to.at(), flags)?;
    k.announce_move(from.at(), to.at(), replaced);
    Ok(0)
}

pub fn linkat(
    k: &mut Kernel,
    from_folder: i32,
    from: usize,
    to_folder: i32,
    to: usize,
    flags: u32,
) -> Result {
    ensure(flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let inode = k.lookup(
        from_folder,
        from,
        flags | if flags & AT_SYMLINK_FOLLOW == 0 { AT_SYMLINK_NOFOLLOW } else { 0 },
    )?;
    let to = k.path(to_folder, to)?;
    k.fs.link(inode, to.at())?;
    k.announce_creation(to.at());
    Ok(0)
}

pub fn symlinkat(k: &mut Kernel, target: usize, folder: i32, path: usize) -> Result {
    let (target, path) = (k.read_path_text(target)?, k.path(folder, path)?);
    k.fs.symlink(path.at(), &target)?;
    k.announce_creation(path.at());
    Ok(0)
}
