//! Extended attributes.

use crate::{Errno, Result, errno::ensure, ids::Fd, task::Task};
use alloc::vec::Vec;
use linux_raw_sys::general::{
    AT_SYMLINK_NOFOLLOW, XATTR_CREATE, XATTR_NAME_MAX, XATTR_REPLACE, XATTR_SIZE_MAX,
};
use unikiln_fs::Location;

/// How a call names its file.
#[derive(Clone, Copy)]
pub enum Subject {
    Path(usize),
    /// A path whose last link is not followed.
    Link(usize),
    Descriptor(Fd),
}

/// `None` for a file that is in no filesystem.
fn find(task: &mut Task, subject: Subject) -> Result<Option<Location>> {
    match subject {
        Subject::Path(path) => task.lookup(Fd::CWD, path, 0).map(Some),
        Subject::Link(path) => task.lookup(Fd::CWD, path, AT_SYMLINK_NOFOLLOW).map(Some),
        Subject::Descriptor(fd) => Ok(task.file_to_wait_on(fd)?.node().map(|node| Location::clone(node))),
    }
}

fn find_with_name(task: &mut Task, subject: Subject, name: usize) -> Result<(Location, Vec<u8>)> {
    let (file, name) = (find(task, subject)?, task.read_string(name, XATTR_NAME_MAX as usize + 1)?);
    ensure((1..=XATTR_NAME_MAX as usize).contains(&name.len()), Errno::ERANGE)?;
    Ok((file.ok_or(Errno::EOPNOTSUPP)?, name))
}

/// A buffer of size 0 asks only for the length.
fn reply(task: &mut Task, bytes: &[u8], address: usize, size: usize) -> Result {
    if size > 0 {
        ensure(bytes.len() <= size, Errno::ERANGE)?;
        task.write_bytes(address, bytes)?;
    }
    Ok(bytes.len())
}

pub fn get(task: &mut Task, subject: Subject, name: usize, address: usize, size: usize) -> Result {
    let (file, name) = find_with_name(task, subject, name)?;
    let value = file.attribute(task.process.credentials().effective(), &name)?;
    reply(task, &value, address, size)
}

pub fn list(task: &mut Task, subject: Subject, address: usize, size: usize) -> Result {
    let Some(file) = find(task, subject)? else { return Ok(0) };
    let names = file.attribute_names(task.process.credentials().effective())?;
    reply(task, &names, address, size)
}

pub fn set(
    task: &mut Task,
    subject: Subject,
    name: usize,
    address: usize,
    size: usize,
    flags: u32,
) -> Result<()> {
    ensure(flags & !(XATTR_CREATE | XATTR_REPLACE) == 0, Errno::EINVAL)?;
    let (file, name) = find_with_name(task, subject, name)?;
    ensure(size <= XATTR_SIZE_MAX as usize, Errno::E2BIG)?;
    let value: Vec<u8> = task.read_array(address, size)?;
    Ok(file.set_attribute(task.process.credentials().effective(), &name, Some(&value), flags)?)
}

pub fn remove(task: &mut Task, subject: Subject, name: usize) -> Result<()> {
    let (file, name) = find_with_name(task, subject, name)?;
    Ok(file.set_attribute(task.process.credentials().effective(), &name, None, XATTR_REPLACE)?)
}
