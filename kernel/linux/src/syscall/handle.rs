//! File handles, which name a file whatever becomes of its path. A handle holds its inode's number.

use crate::task::Task;
use crate::{Errno, Outcome, Result, errno::ensure, ids::Fd};
use linux_raw_sys::general::*;
use unikiln_fs::Location;

/// The length and the type that begin a `struct file_handle`. The type is Linux's `FILEID_INO64_GEN`.
const HEADER: [u32; 2] = [size_of::<u64>() as u32, 0x81];
const MAX_BYTES: u32 = 128;

pub fn of_name(
    task: &mut Task,
    folder: Fd,
    path: usize,
    address: usize,
    mount_at: usize,
    flags: u32,
) -> Result<()> {
    ensure(flags & !(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) == 0, Errno::EINVAL)?;
    let file = task.lookup(
        folder,
        path,
        if flags & AT_SYMLINK_FOLLOW == 0 { flags | AT_SYMLINK_NOFOLLOW } else { flags },
    )?;
    let (number, room) = (file.export()?, task.read::<u32>(address)?);
    ensure(room <= MAX_BYTES, Errno::EINVAL)?;
    task.write(mount_at, file.mount().id())?;
    task.write(address, HEADER)?;
    ensure(room >= HEADER[0], Errno::EOVERFLOW)?;
    task.write(address + size_of_val(&HEADER), number)
}

/// `fd` is any file of the same mount.
pub fn open(task: &mut Task, fd: Fd, address: usize, flags: u32) -> Outcome {
    if let Some(wait) = task.last_file_wait() {
        return super::open::await_partner(task, wait.file.clone(), flags, wait.progress);
    }
    ensure(task.process.can(CAP_DAC_READ_SEARCH), Errno::EPERM)?;
    let header: [u32; 2] = task.read(address)?;
    ensure((1..=MAX_BYTES).contains(&header[0]), Errno::EINVAL)?;
    let place = match fd {
        Fd::CWD => task.process.folders().workdir.clone(),
        _ => Location::clone(task.file(fd)?.node().ok_or(Errno::ESTALE)?),
    };
    ensure(header == HEADER, Errno::ESTALE)?;
    let found = place.find_exported(task.read(address + size_of_val(&HEADER))?)?;
    let flags =
        if flags & O_PATH == 0 { flags | O_LARGEFILE } else { flags & (O_PATH | O_DIRECTORY | O_CLOEXEC) };
    let node = found.open(task.process.credentials().effective(), flags)?;
    super::open::install(task, node, flags)
}
