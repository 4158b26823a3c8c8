//! Making, removing and protecting mappings.

use crate::file::{OpenFile, device::Device};
use crate::memory::regions::{FileView, Region, Sharing, mark};
use crate::memory::{LOWEST_ADDRESS, Mappings, may_commit, page_start};
use crate::process::Process;
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure, ids::Fd};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{Access, PAGE_BYTES, Protection, USER_END};

/// Those that `MAP_SHARED_VALIDATE` lets pass. `MAP_SYNC` needs persistent memory.
const KNOWN_FLAGS: u32 = MAP_TYPE
    | MAP_FIXED
    | MAP_32BIT
    | MAP_GROWSDOWN
    | MAP_DENYWRITE
    | MAP_EXECUTABLE
    | MAP_LOCKED
    | MAP_NORESERVE
    | MAP_POPULATE
    | MAP_NONBLOCK
    | MAP_STACK
    | MAP_HUGETLB
    | MAP_FIXED_NOREPLACE;

/// The pages of `bytes` from `address`. `too_long` is the error for a range that leaves the address space.
pub(super) fn pages(address: usize, bytes: usize, too_long: Errno) -> Result<Range<usize>> {
    ensure(address.is_multiple_of(PAGE_BYTES), Errno::EINVAL)?;
    ensure(bytes <= USER_END && address <= USER_END - bytes, too_long)?;
    Ok(address..(address + bytes).next_multiple_of(PAGE_BYTES))
}

pub fn mmap(
    task: &Task,
    address: usize,
    bytes: usize,
    access: u32,
    flags: u32,
    fd: Fd,
    offset: u64,
) -> Result {
    let (protection, is_shared) = (Protection::from_bits(access), flags & MAP_TYPE != MAP_PRIVATE);
    ensure(offset.is_multiple_of(PAGE_BYTES as u64), Errno::EINVAL)?;
    let file = if flags & MAP_ANONYMOUS == 0 { Some(task.file(fd)?) } else { None };
    ensure(bytes > 0 && (MAP_SHARED..=MAP_SHARED_VALIDATE).contains(&(flags & MAP_TYPE)), Errno::EINVAL)?;
    let mut view = if let Some(file) = &file { file_view(file, offset, flags, protection)? } else { None };
    if PROCESSES && flags & MAP_TYPE == MAP_SHARED_VALIDATE {
        ensure(flags & MAP_ANONYMOUS == 0, Errno::EINVAL)?;
        ensure(flags & !KNOWN_FLAGS == 0, Errno::EOPNOTSUPP)?;
    }
    let bytes = pages(0, bytes, Errno::ENOMEM)?.len();
    ensure(view.is_none() || offset <= i64::MAX as u64 - bytes as u64, Errno::EOVERFLOW)?;
    let needs_memory =
        protection.allows(Access::Write) && flags & MAP_NORESERVE == 0 && !(is_shared && view.is_some());
    ensure(flags & MAP_HUGETLB == 0 && (!needs_memory || may_commit(bytes)), Errno::ENOMEM)?;
    if is_shared && view.is_none() {
        let zeros = view.insert(FileView::shared_memory(&Process::first().folders().root, bytes)?);
        if PROCESSES && file.as_ref().is_some_and(|file| !file.is_writable()) {
            zeros.sharing = Sharing::SharedReadOnly;
        }
    }

    let mut mappings = task.memory.lock();
    let start = place(&mut mappings, address, bytes, flags)?;
    let replaces = flags & MAP_FIXED != 0 && mappings.is_mapped(start..start + bytes);
    ensure(replaces || mappings.may_grow(bytes, task.process.limits.soft(RLIMIT_AS)), Errno::ENOMEM)?;
    let mut region = Region::new(start..start + bytes, protection, view);
    if PROCESSES && (flags & (MAP_LOCKED | MAP_GROWSDOWN) != 0 || is_shared || has_rules(task, &mappings)) {
        apply_rules(task, &mappings, &mut region, flags)?;
    }
    let is_locked = region.has(mark::LOCKED) && !region.has(mark::ON_FAULT);
    mappings.map(region)?;
    drop(mappings);
    if flags & (MAP_POPULATE | MAP_LOCKED) != 0 || is_locked {
        // As on Linux, the mapping stands even if its pages cannot all be had.
        let _ = task
            .memory
            .populate(start..start + bytes, if needs_memory { Access::Write } else { Access::Read });
    }
    Ok(start)
}

/// Whether the process has asked for anything that bears on all new mappings.
#[inline(always)]
fn has_rules(task: &Task, mappings: &Mappings) -> bool {
    *mappings.future_marks != 0 || task.process.limits.soft(RLIMIT_DATA) < USER_END
}

/// Gives a new region its marks, and holds it against the limits on data and locked memory, and its file's seals.
#[cold]
fn apply_rules(task: &Task, mappings: &Mappings, region: &mut Region, flags: u32) -> Result<()> {
    let (bytes, is_writable) = (region.end - region.start, region.protection.allows(Access::Write));
    let limit = task.process.limits.soft(RLIMIT_DATA);
    let is_counted = limit < USER_END && is_writable && !region.is_shared();
    ensure(!is_counted || mappings.data_bytes() + bytes <= limit, Errno::ENOMEM)?;
    *region.marks = *mappings.future_marks | if flags & MAP_LOCKED == 0 { 0 } else { mark::LOCKED };
    if region.has(mark::LOCKED) {
        let allowed = super::mlock::may_lock(task, mappings, bytes);
        allowed.map_err(|error| if error == Errno::ENOMEM { Errno::EAGAIN } else { error })?;
    }
    if flags & MAP_GROWSDOWN != 0 {
        ensure(region.view.is_none(), Errno::EINVAL)?;
        *region.marks |= mark::GROWS_DOWN;
    }
    #[cfg(feature = "processes")]
    if let Some(view) = &mut region.view
        && view.sharing == Sharing::Shared
        && view.file.is_sealed_against_writes()
    {
        ensure(!is_writable, Errno::EPERM)?;
        view.sharing = Sharing::SharedReadOnly;
    }
    Ok(())
}

/// Maps other pages of the same file, in place of a part of a shared mapping.
pub fn remap_file_pages(task: &Task, address: usize, bytes: usize, access: u32, page: u64) -> Result<()> {
    let (range, mut mappings) =
        (pages(page_start(address), page_start(bytes), Errno::EINVAL)?, task.memory.lock());
    let old = mappings.regions().find(range.start).filter(|it| it.is_shared() && access == 0);
    let mut region = old.ok_or(Errno::EINVAL)?.part(range.clone());
    let view = region.view.as_mut().ok_or(Errno::EINVAL)?;
    let is_like = |it: &Region| it.is_shared() && it.view.as_ref().is_some_and(|it| it.file.is(&view.file));
    let mut covered = mappings.regions().iter().filter(|it| it.start < range.end && range.start < it.end);
    ensure(!range.is_empty() && covered.all(is_like) && mappings.is_mapped(range.clone()), Errno::EINVAL)?;
    drop(covered);
    ensure(page <= (i64::MAX as u64 - range.len() as u64) / PAGE_BYTES as u64, Errno::EINVAL)?;
    view.offset = page * PAGE_BYTES as u64;
    mappings.map(region)
}

pub(super) fn place(mappings: &mut Mappings, address: usize, bytes: usize, flags: u32) -> Result {
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
        let range = pages(address, bytes, Errno::ENOMEM)?;
        ensure(address >= LOWEST_ADDRESS, Errno::EPERM)?;
        ensure(flags & MAP_FIXED_NOREPLACE == 0 || mappings.is_free(range), Errno::EEXIST)?;
        return Ok(address);
    }
    match pages(page_start(address), bytes, Errno::ENOMEM) {
        Ok(hint) if mappings.is_free(hint.clone()) => Ok(hint.start),
        _ if flags & MAP_32BIT != 0 => {
            mappings.regions().highest_gap(bytes, 1 << 30..2 << 30).ok_or(Errno::ENOMEM)
        }
        _ => mappings.find_gap(bytes),
    }
}

/// `None` for `/dev/zero`, which maps as anonymous memory.
fn file_view(file: &OpenFile, offset: u64, flags: u32, protection: Protection) -> Result<Option<FileView>> {
    let sharing = match flags & MAP_TYPE {
        MAP_PRIVATE => Sharing::Private,
        _ if file.is_writable() => Sharing::Shared,
        _ => Sharing::SharedReadOnly,
    };
    let is_allowed = sharing != Sharing::SharedReadOnly || !protection.allows(Access::Write);
    ensure(file.is_readable() && is_allowed, Errno::EACCES)?;
    match file.regular().filter(|node| node.kind() == S_IFREG) {
        Some(node) if protection.allows(Access::Execute) && node.mount().flags() & MS_NOEXEC != 0 => {
            Err(Errno::EPERM)
        }
        Some(node) => Ok(Some(FileView { file: node.clone(), offset, sharing })),
        #[cfg(all(feature = "network", feature = "processes"))]
        None if let Some(view) = super::ring::uring::mapping(file, offset) => view.map(Some),
        None => ensure(file.as_a() == Some(&Device::Zero), Errno::ENODEV).map(|()| None),
    }
}

pub fn munmap(task: &Task, address: usize, bytes: usize) -> Result<()> {
    ensure(bytes > 0, Errno::EINVAL)?;
    task.memory.lock().unmap(pages(address, bytes, Errno::EINVAL)?)
}

pub fn mprotect(task: &Task, address: usize, bytes: usize, access: u32) -> Result<()> {
    ensure(access & !(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_SEM) == 0, Errno::EINVAL)?;
    task.memory.lock().protect(pages(address, bytes, Errno::ENOMEM)?, Protection::from_bits(access))
}

/// Returns the end of the heap, which stays where it was if it cannot move.
pub fn brk(task: &Task, end: usize) -> usize {
    let mut mappings = task.memory.lock();
    let heap = mappings.layout.heap.clone();
    if !(heap.start..USER_END).contains(&end) {
        return heap.end;
    }
    let (old, new) = (heap.end.next_multiple_of(PAGE_BYTES), end.next_multiple_of(PAGE_BYTES));
    let has_moved = if new <= old {
        mappings.unmap(new..old).is_ok()
    } else {
        let mut region = Region::new(old..new, Protection::READ_WRITE, None);
        (!PROCESSES || !has_rules(task, &mappings) || apply_rules(task, &mappings, &mut region, 0).is_ok())
            && may_commit(new - old)
            && mappings.may_grow(new - old, task.process.limits.soft(RLIMIT_AS))
            && mappings.is_free(old..new + PAGE_BYTES)
            && mappings.map(region).is_ok()
    };
    mappings.layout.heap.end = if has_moved { end } else { heap.end };
    mappings.layout.heap.end
}
