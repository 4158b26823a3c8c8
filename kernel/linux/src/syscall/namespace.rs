//! Entering and leaving namespaces, on a machine that has one of each and can make no more.

use crate::file::OpenFile;
use crate::namespace::{self, Namespace};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd, mounts, report};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::{NS_GET_NSTYPE, NS_GET_OWNER_UID, NS_GET_PARENT, NS_GET_USERNS};

pub const ALL: u32 =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

/// The error for new namespaces of these kinds. Linux gives `EINVAL` for a kind that it was built without.
pub fn refusal(task: &Task, kinds: u32) -> Errno {
    if kinds & CLONE_NEWUSER == 0 && !task.process.can(CAP_SYS_ADMIN) {
        return Errno::EPERM;
    }
    report::not_implemented("clone(namespaces)");
    Errno::EINVAL
}

/// A process shares nothing with another but memory, so one with a single thread has little to give up.
pub fn unshare(task: &Task, flags: usize) -> Result<()> {
    const AMONG_THREADS: u32 = CLONE_FILES | CLONE_FS | CLONE_SIGHAND | CLONE_THREAD | CLONE_VM;
    ensure(flags & !((ALL | CLONE_NEWTIME | AMONG_THREADS | CLONE_SYSVSEM) as usize) == 0, Errno::EINVAL)?;
    let flags = flags as u32;
    if flags & (ALL | CLONE_NEWTIME) != 0 {
        return Err(refusal(task, flags));
    }
    ensure(flags & AMONG_THREADS == 0 || task.process.thread_count() == 1, Errno::EINVAL)?;
    // The task and its process hold the address space.
    ensure(flags & CLONE_VM == 0 || unikiln_hal::sync::Shared::strong_count(&task.memory) <= 2, Errno::EINVAL)
}

/// The caller is in it already. Entering the namespace of mounts still takes it back to the machine's root.
pub fn setns(task: &Task, fd: Fd, wanted: u32) -> Result<()> {
    let kinds = match task.file(fd)?.as_a::<Namespace>() {
        Some(it) => ensure(wanted == 0 || wanted == it.kind, Errno::EINVAL).map(|()| it.kind)?,
        None => {
            ensure(wanted != 0 && wanted & !ALL == 0, Errno::EINVAL)?;
            super::wait::process_of(task, fd)
                .map_err(|error| if error == Errno::EBADF { Errno::EINVAL } else { error })?;
            wanted
        }
    };
    ensure(kinds & CLONE_NEWUSER == 0, Errno::EINVAL)?;
    ensure(task.process.can(CAP_SYS_ADMIN), Errno::EPERM)?;
    if kinds & CLONE_NEWNS != 0 {
        ensure(task.process.can(CAP_SYS_CHROOT), Errno::EPERM)?;
        ensure(task.process.thread_count() == 1, Errno::EINVAL)?;
        let root = || mounts::root().clone();
        // The old ones are dropped outside the lock.
        task.process.change_folders(|own| {
            [&mut own.root, &mut own.workdir].map(|old| core::mem::replace(old, root()))
        });
    }
    Ok(())
}

/// The requests of `ioctl_ns(2)`.
pub fn ioctl(task: &mut Task, file: &OpenFile, request: u32, argument: usize) -> Result {
    match (request, file.as_a::<Namespace>().ok_or(Errno::ENOTTY)?.kind) {
        (NS_GET_NSTYPE, kind) => Ok(kind as usize),
        (NS_GET_PARENT, CLONE_NEWPID | CLONE_NEWUSER) | (NS_GET_USERNS, CLONE_NEWUSER) => Err(Errno::EPERM),
        (NS_GET_USERNS, _) => task.process.install(namespace::file(CLONE_NEWUSER)?, O_CLOEXEC),
        (NS_GET_OWNER_UID, CLONE_NEWUSER) => task.write(argument, 0_u32).map(|()| 0),
        (NS_GET_PARENT | NS_GET_OWNER_UID, _) => Err(Errno::EINVAL),
        _ => Err(Errno::ENOTTY),
    }
}
