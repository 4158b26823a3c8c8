//! Making inotify instances and their watches.

use crate::{Errno, Result, errno::ensure, ids::Fd, inotify::Inotify, task::Task};
use alloc::boxed::Box;
use linux_raw_sys::general::*;

pub fn init(task: &mut Task, flags: u32) -> Result {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL)?;
    task.open_object(Box::new(Inotify::new()?), flags | O_RDONLY)
}

pub fn add_watch(task: &mut Task, fd: Fd, path: usize, mask: u32) -> Result<u32> {
    const EXCLUSIVE: u32 = IN_MASK_ADD | IN_MASK_CREATE;
    let file = task.file(fd)?;
    let instance: &Inotify =
        file.as_a().filter(|_| mask != 0 && mask & EXCLUSIVE != EXCLUSIVE).ok_or(Errno::EINVAL)?;
    let path = task.path(Fd::CWD, path)?;
    let found = path.lookup(if mask & IN_DONT_FOLLOW == 0 { 0 } else { AT_SYMLINK_NOFOLLOW })?;
    ensure(mask & IN_ONLYDIR == 0 || found.is_folder(), Errno::ENOTDIR)?;
    found.access(path.user(), R_OK)?;
    instance.add_watch(found.inode(), mask)
}

pub fn remove_watch(task: &mut Task, fd: Fd, number: u32) -> Result<()> {
    task.file(fd)?.as_a::<Inotify>().ok_or(Errno::EINVAL)?.remove_watch(number)
}
