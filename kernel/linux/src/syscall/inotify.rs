//! Making inotify instances and their watches.

use crate::file::{FileId, Object};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

fn instance(k: &mut Kernel, descriptor: i32) -> Result<FileId> {
    let file = k.file(descriptor)?;
    ensure(matches!(k.files[file].object, Object::Inotify(_)), Errno::EINVAL).map(|()| file)
}

pub fn init(k: &mut Kernel, flags: u32) -> Result {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL)?;
    k.open_object(Object::Inotify(Default::default()), flags | O_RDONLY)
}

pub fn add_watch(k: &mut Kernel, descriptor: i32, path: usize, mask: u32) -> Result {
    let file = instance(k, descriptor)?;
    ensure(
        mask != 0 && mask & (IN_MASK_ADD | IN_MASK_CREATE) != IN_MASK_ADD | IN_MASK_CREATE,
        Errno::EINVAL,
    )?;
    let inode = k.lookup(AT_FDCWD, path, if mask & IN_DONT_FOLLOW == 0 { 0 } else { AT_SYMLINK_NOFOLLOW })?;
    ensure(mask & IN_ONLYDIR == 0 || k.stat(inode)?.is_folder(), Errno::ENOTDIR)?;
    let user = k.process().credentials.effective();
    k.access(user, inode, R_OK)?;
    k.add_watch(file, inode, mask)
}

pub fn remove_watch(k: &mut Kernel, descriptor: i32, number: u32) -> Result {
    instance(k, descriptor).and_then(|file| k.remove_watch(file, number))
}
