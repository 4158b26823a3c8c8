//! Making, removing and protecting mappings.

use crate::file::device::Device;
use crate::memory::regions::{FileView, Region, Sharing};
use crate::memory::{LOWEST_ADDRESS, Mappings, may_commit, page_start};
use crate::process::Process;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{Access, PAGE_BYTES, Protection, USER_END};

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
    let mut view =
        if flags & MAP_ANONYMOUS == 0 { file_view(task, fd, offset, flags, protection)? } else { None };
    ensure(bytes > 0 && (MAP_SHARED..=MAP_SHARED_VALIDATE).contains(&(flags & MAP_TYPE)), Errno::EINVAL)?;
    let bytes = pages(0, bytes, Errno::ENOMEM)?.len();
    ensure(view.is_none() || offset <= i64::MAX as u64 - bytes as u64, Errno::EOVERFLOW)?;
    let needs_memory =
        protection.allows(Access::Write) && flags & MAP_NORESERVE == 0 && !(is_shared && view.is_some());
    ensure(flags & MAP_HUGETLB == 0 && (!needs_memory || may_commit(bytes)), Errno::ENOMEM)?;
    if is_shared && view.is_none() {
        view = Some(FileView::shared_memory(&Process::first().folders().root, bytes)?);
    }

    let mut mappings = task.memory.lock();
    let start = place(&mut mappings, address, bytes, flags)?;
    let replaces = flags & MAP_FIXED != 0 && mappings.is_mapped(start..start + bytes);
    ensure(replaces || mappings.may_grow(bytes, task.process.limits.soft(RLIMIT_AS)), Errno::ENOMEM)?;
    mappings.map(Region::new(start..start + bytes, protection, view))?;
    drop(mappings);
    if flags & (MAP_POPULATE | MAP_LOCKED) != 0 {
        // As on Linux, the mapping stands even if its pages cannot all be had.
        let _ = task
            .memory
            .populate(start..start + bytes, if needs_memory { Access::Write } else { Access::Read });
    }
    Ok(start)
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
fn file_view(
    task: &Task,
    fd: Fd,
    offset: u64,
    flags: u32,
    protection: Protection,
) -> Result<Option<FileView>> {
    let file = task.file(fd)?;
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
        may_commit(new - old)
            && mappings.may_grow(new - old, task.process.limits.soft(RLIMIT_AS))
            && mappings.is_free(old..new + PAGE_BYTES)
            && mappings.map(Region::new(old..new, Protection::READ_WRITE, None)).is_ok()
    };
    mappings.layout.heap.end = if has_moved { end } else { heap.end };
    mappings.layout.heap.end
}
