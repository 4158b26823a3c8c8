//! Opening files and pipes.

use crate::file::pipe::{Ends, Pipe};
use crate::file::watch::PARTNER;
use crate::file::{FileId, Object, device::Device, terminal::is_terminal};
use crate::proc::is_generated;
use crate::task::scheduler::NEVER;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_fs::Inode;

pub fn openat(k: &mut Kernel, folder: i32, path: usize, mut flags: u32, mode: u32) -> Result {
    if let Some((file, _)) = k.thread().call.file {
        k.hold_file(file);
        return await_partner(k, file, flags);
    }
    if flags & O_PATH != 0 {
        flags &= O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    } else {
        flags |= O_LARGEFILE;
    }
    let (path, mode) = (k.path(folder, path)?, mode & 0o7777 & !k.process().settings.umask);
    k.free_descriptor(0)?;
    let before = (flags & O_CREAT != 0).then(|| k.subject_of(path.at()));
    let inode = k.open_path(&path, flags, mode)?;
    if let Some(file) = k.file_behind(inode) {
        return reopen(k, file, flags);
    }
    let stat = k.stat(inode)?;
    let object = match stat.kind() {
        _ if is_generated(inode) => Ok(Object::Generated(Vec::new())),
        _ if flags & O_PATH != 0 => Ok(Object::Regular),
        S_IFREG | S_IFDIR => Ok(Object::Regular),
        S_IFCHR if crate::EXTENDED && is_terminal(stat.rdev) => {
            let file = k.open_terminal(stat.rdev, flags, inode).inspect_err(|_| k.fs.release(inode))?;
            k.files[file].name = Some(path.into_name());
            return k.install(file, flags, 0);
        }
        S_IFCHR => Device::with_number(stat.rdev).map(Object::Device),
        S_IFIFO => return open_named_pipe(k, inode, flags),
        _ => Err(Errno::ENXIO),
    };
    let object = object.inspect_err(|_| k.fs.release(inode))?;
    if before.is_some_and(|subject| subject.is_absent()) {
        k.announce_creation(path.at());
    } else if flags & O_TRUNC != 0 && stat.kind() == S_IFREG {
        k.announce_change(inode, Some(path.at()), IN_MODIFY);
    }
    if flags & O_TRUNC != 0 && stat.kind() == S_IFREG {
        k.forget_file_pages(inode, 0..u64::MAX);
    }
    let file = k.create_file(object, flags, Some(inode));
    k.files[file].name = Some(path.into_name());
    k.announce_use(file, IN_OPEN);
    k.install(file, flags, 0)
}

/// Opens a file that is not in the filesystem, through `/proc`.
fn reopen(k: &mut Kernel, file: FileId, flags: u32) -> Result {
    let file = match k.files[file].object {
        Object::Device(device) => k.create_file(Object::Device(device), flags, None),
        Object::Pipe(Ends { incoming: Some(id), .. } | Ends { outgoing: Some(id), .. }) => {
            k.create_pipe_file(id, flags, None)
        }
        _ => return Err(Errno::ENXIO),
    };
    k.install(file, flags, 0)
}

fn open_named_pipe(k: &mut Kernel, inode: Inode, flags: u32) -> Result {
    let existing = k.pipes.iter().find(|(_, pipe)| pipe.inode == Some(inode)).map(|(id, _)| id);
    let mode = flags & O_ACCMODE;
    if mode == O_WRONLY && flags & O_NONBLOCK != 0 && existing.is_none_or(|id| k.pipes[id].readers.is_empty())
    {
        k.fs.release(inode);
        return Err(Errno::ENXIO);
    }
    let id = existing.unwrap_or_else(|| k.pipes.insert(Pipe::new(Some(inode))));
    let file = k.create_pipe_file(id, flags, Some(inode));
    let pipe = &k.pipes[id];
    let (partners, opened) =
        if mode == O_RDONLY { (&pipe.writers, pipe.opened[1]) } else { (&pipe.readers, pipe.opened[0]) };
    let (must_wait, others) =
        (partners.is_empty() && flags & O_NONBLOCK == 0, [&pipe.readers[..], &pipe.writers].concat());
    k.notify_each(others, PARTNER);
    if !must_wait {
        return k.install(file, flags, 0);
    }
    k.thread().call.progress = opened;
    await_partner(k, file, flags)
}

/// Waits for the other end of a named pipe to be opened, even if it is closed again at once. Takes the caller's hold.
fn await_partner(k: &mut Kernel, file: FileId, flags: u32) -> Result {
    let opened = match k.files[file].object {
        Object::Pipe(Ends { incoming: Some(id), .. }) => k.pipes[id].opened[1],
        Object::Pipe(Ends { outgoing: Some(id), .. }) => k.pipes[id].opened[0],
        _ => usize::MAX,
    };
    if opened != k.thread().call.progress {
        return k.install(file, flags, 0);
    }
    let error = k.wait_on_file(file, PARTNER, NEVER, Errno::RESTARTABLE);
    k.release_file(file);
    Err(error)
}

pub fn memfd_create(k: &mut Kernel, name: usize, flags: u32) -> Result {
    ensure(
        flags & !(MFD_CLOEXEC | MFD_ALLOW_SEALING) == 0 && k.read_string(name, 250)?.len() < 250,
        Errno::EINVAL,
    )?;
    let user = k.process().credentials.effective();
    let inode = k.fs.anonymous(user, 0o777)?;
    let file = k.create_file(Object::Regular, O_RDWR | O_LARGEFILE, Some(inode));
    k.install(file, if flags & MFD_CLOEXEC == 0 { 0 } else { O_CLOEXEC }, 0)
}

pub fn pipe2(k: &mut Kernel, address: usize, flags: u32) -> Result {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL)?;
    let pipe = k.pipes.insert(Pipe::new(None));
    let files = [O_RDONLY, O_WRONLY].map(|mode| k.create_pipe_file(pipe, mode | flags, None));
    k.install_pair(files, flags, address)
}
