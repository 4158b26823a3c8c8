//! System V shared memory. A segment is a nameless file, and it is attached wherever a region maps that file's start.

use super::{Lookup, Object, PRIVATE, Permissions, Settings, Status, Table, pair, seconds};
use crate::memory::{may_commit, regions::FileView};
use crate::process::{Process, credentials::Credentials, threads};
use crate::tunable::Tunable;
use crate::{Errno, Result, errno::ensure, ids::Pid};

use linux_raw_sys::general::{CAP_IPC_LOCK, RLIMIT_MEMLOCK};
use unikiln_fs::Inode;
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::{Mutex, Rank, Shared};

const HUGE_PAGES: u32 = 0o4000;
/// In the mode of a segment that goes with its last attachment.
const DESTROYED: u32 = 0o1000;
const LOCKED: u32 = 0o2000;

pub static SETTINGS: Settings = Settings::new(4096);
/// `shmmax` and `shmall`. Linux's defaults leave room for a program to add to them.
pub static SEGMENT_BYTES: Tunable = Tunable::new(u64::MAX as i128 - (1 << 24), 0..=u64::MAX as i128);
pub static TOTAL_PAGES: Tunable = Tunable::new(u64::MAX as i128 - (1 << 24), 0..=u64::MAX as i128);

static SEGMENTS: Mutex<Table<Segment>> = Mutex::new(Rank::Control, Table::new(&SETTINGS));

struct Segment {
    view: FileView,
    attached_at: u64,
    detached_at: u64,
    maker: Pid,
    last_user: Pid,
}

impl Segment {
    fn resident_bytes(&self) -> u64 {
        self.view.file.stat().blocks * 512
    }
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
    let (mut segments, mut from) = (SEGMENTS.lock(), 0);
    let is_unused = |it: &Object<Segment>| {
        it.permissions.mode & DESTROYED != 0 && attachments(&it.content.view.file) == 0
    };
    while let Some((&index, _)) = segments.objects.range(from..).find(|(_, it)| is_unused(it)) {
        segments.discard(index);
        from = index;
    }
}

/// `shmget`.
pub fn get(caller: &Process, key: i32, bytes: usize, flags: u32) -> Result {
    SEGMENTS.lock().find_or_add(&caller.credentials(), (key, bytes, flags), |others| {
        ensure((1..=SEGMENT_BYTES.get()).contains(&bytes), Errno::EINVAL)?;
        let pages =
            others.objects.values().map(|it| it.size).chain([bytes]).map(|size| size.div_ceil(PAGE_BYTES));
        ensure(pages.sum::<usize>() <= TOTAL_PAGES.get(), Errno::ENOSPC)?;
        ensure(flags & HUGE_PAGES == 0 || caller.can(CAP_IPC_LOCK), Errno::EPERM)?;
        ensure(may_commit(bytes) && flags & HUGE_PAGES == 0, Errno::ENOMEM)?;
        let view =
            FileView::shared_memory(&Process::first().folders().root, bytes.next_multiple_of(PAGE_BYTES))?;
        Ok(Segment { view, attached_at: 0, detached_at: 0, maker: caller.pid, last_user: Pid::ZERO })
    })
}

/// Gives `map` the segment's file and length, if the caller has the `wanted` access.
pub fn attach(caller: &Process, id: i32, wanted: u32, map: impl FnOnce(FileView, usize) -> Result) -> Result {
    let mut segments = SEGMENTS.lock();
    let segment = segments.open(&caller.credentials(), id, wanted)?;
    let address = map(segment.content.view.clone(), segment.size.next_multiple_of(PAGE_BYTES))?;
    (segment.content.attached_at, segment.content.last_user) = (seconds(), caller.pid);
    Ok(address)
}

/// Notes that the segment whose file this is will be detached, and returns its length.
pub fn detach(caller: &Process, file: &Inode) -> Result {
    let mut segments = SEGMENTS.lock();
    let segment =
        segments.objects.values_mut().find(|it| it.content.view.file.is(file)).ok_or(Errno::EINVAL)?;
    (segment.content.detached_at, segment.content.last_user) = (seconds(), caller.pid);
    Ok(segment.size.next_multiple_of(PAGE_BYTES))
}

/// With no swap, a segment never leaves memory. So this only shows in its mode.
pub fn set_locked(caller: &Process, id: i32, is_locked: bool) -> Result<()> {
    let mut segments = SEGMENTS.lock();
    let segment = segments.get(id)?;
    if !caller.can(CAP_IPC_LOCK) {
        segment.check_owner(&caller.credentials())?;
        let limit = caller.limits.soft(RLIMIT_MEMLOCK);
        ensure(!is_locked || segment.size <= limit, if limit == 0 { Errno::EPERM } else { Errno::ENOMEM })?;
    }
    segment.permissions.mode = segment.permissions.mode & !LOCKED | (u32::from(is_locked) * LOCKED);
    Ok(())
}

pub fn remove(user: &Credentials, id: i32) -> Result<()> {
    {
        let mut segments = SEGMENTS.lock();
        let segment = segments.get(id)?;
        segment.check_owner(user)?;
        segment.permissions.mode |= DESTROYED;
        let key = core::mem::replace(&mut segment.permissions.key, PRIVATE);
        segments.indices.remove(&key);
    }
    remove_unused();
    Ok(())
}

pub fn set_permissions(user: &Credentials, id: i32, new: Permissions) -> Result<()> {
    SEGMENTS.lock().get(id)?.set_permissions(user, new)
}

/// `struct shmid64_ds`, and how many of its bytes are resident.
pub fn status(user: &Credentials, lookup: Lookup) -> Result<(Status<8>, u64)> {
    let mut segments = SEGMENTS.lock();
    let object = segments.inspect(user, lookup)?;
    let Segment { view, attached_at, detached_at, maker, last_user } = &object.content;
    let (pids, count) = (pair(*maker, *last_user), attachments(&view.file) as u64);
    let words = [object.size as u64, *attached_at, *detached_at, object.changed_at, pids, count, 0, 0];
    Ok((object.status(words), object.content.resident_bytes()))
}

/// The highest index in use, how many segments there are, and their pages: in all, and resident.
pub fn totals() -> (usize, [usize; 3]) {
    let segments = SEGMENTS.lock();
    let pages = segments.objects.values().map(|it| it.size.div_ceil(PAGE_BYTES)).sum();
    let resident =
        segments.objects.values().map(|it| it.content.resident_bytes() as usize / PAGE_BYTES).sum();
    (segments.highest_index(), [segments.objects.len(), pages, resident])
}
