//! System V shared memory. A segment is a nameless file, and it is attached wherever a region maps that file's start.

use super::{PRIVATE, Permissions, Table, seconds};
use crate::memory::{may_commit, regions::FileView};
use crate::process::{Process, threads};
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use linux_raw_sys::general::R_OK;
use unikiln_fs::{Inode, User};
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::{Mutex, Rank, Shared};

const HUGE_PAGES: u32 = 0o4000;
/// In the mode of a segment that goes with its last attachment.
const DESTROYED: u32 = 0o1000;

static SEGMENTS: Mutex<Table<Segment>> = Mutex::new(Rank::Control, Table(Vec::new()));

struct Segment {
    view: FileView,
    attached_at: u64,
    detached_at: u64,
    maker: Pid,
    last_user: Pid,
}

fn attachments(file: &Inode) -> usize {
    let leaders =
        threads().filter(|it| it.process.first_thread().is_some_and(|first| Shared::ptr_eq(&first, it)));
    let is_attachment = |view: &&FileView| view.offset == 0 && view.file.is(file);
    let spaces = leaders.filter_map(|leader| leader.process.memory());
    spaces
        .map(|space| space.lock().regions().iter().flat_map(|it| &it.view).filter(is_attachment).count())
        .sum()
}

/// Removes those that have been marked for it, and are attached nowhere.
pub fn remove_unused() {
    SEGMENTS
        .lock()
        .0
        .retain(|it| it.permissions.mode & DESTROYED == 0 || attachments(&it.content.view.file) > 0);
}

/// `shmget`.
pub fn get(caller: &Process, key: i32, bytes: usize, flags: u32) -> Result {
    SEGMENTS.lock().find_or_add(caller.credentials().effective(), key, bytes, flags, || {
        ensure(may_commit(bytes) && flags & HUGE_PAGES == 0, Errno::ENOMEM)?;
        let view =
            FileView::shared_memory(&Process::first().folders().root, bytes.next_multiple_of(PAGE_BYTES))?;
        Ok(Segment { view, attached_at: 0, detached_at: 0, maker: caller.pid, last_user: Pid::ZERO })
    })
}

/// Gives `map` the segment's file and length, if the caller has the `wanted` access.
pub fn attach(caller: &Process, id: i32, wanted: u32, map: impl FnOnce(FileView, usize) -> Result) -> Result {
    let mut segments = SEGMENTS.lock();
    let segment = segments.get(id)?;
    segment.check_access(caller.credentials().effective(), wanted)?;
    let address = map(segment.content.view.clone(), segment.size.next_multiple_of(PAGE_BYTES))?;
    (segment.content.attached_at, segment.content.last_user) = (seconds(), caller.pid);
    Ok(address)
}

/// Notes that the segment whose file this is will be detached, and returns its length.
pub fn detach(caller: &Process, file: &Inode) -> Result {
    let mut segments = SEGMENTS.lock();
    let segment = segments.0.iter_mut().find(|it| it.content.view.file.is(file)).ok_or(Errno::EINVAL)?;
    (segment.content.detached_at, segment.content.last_user) = (seconds(), caller.pid);
    Ok(segment.size.next_multiple_of(PAGE_BYTES))
}

pub fn check_owner(user: User, id: i32) -> Result<()> {
    SEGMENTS.lock().get(id)?.check_owner(user)
}

pub fn remove(user: User, id: i32) -> Result<()> {
    {
        let mut segments = SEGMENTS.lock();
        let segment = segments.get(id)?;
        segment.check_owner(user)?;
        (segment.permissions.key, segment.permissions.mode) = (PRIVATE, segment.permissions.mode | DESTROYED);
    }
    remove_unused();
    Ok(())
}

pub fn set_permissions(user: User, id: i32, new: Permissions) -> Result<()> {
    SEGMENTS.lock().get(id)?.set_permissions(user, new)
}

/// The two parts of `struct shmid64_ds`.
pub fn status(user: User, id: i32) -> Result<(Permissions, [u64; 8])> {
    let mut segments = SEGMENTS.lock();
    let object = segments.get(id)?;
    object.check_access(user, R_OK)?;
    let Segment { view, attached_at, detached_at, maker, last_user } = &object.content;
    let (pids, count) = (u64::from(last_user.0) << 32 | u64::from(maker.0), attachments(&view.file) as u64);
    Ok((
        object.permissions,
        [object.size as u64, *attached_at, *detached_at, object.changed_at, pids, count, 0, 0],
    ))
}
