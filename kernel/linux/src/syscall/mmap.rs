//! Making, removing and protecting mappings.

use crate::file::{Object, device::Device};
use crate::memory::regions::{FileView, Region};
use crate::memory::space::LOWEST_ADDRESS;
use crate::{Errno, Kernel, Result, errno::ensure};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{Access, PAGE_BYTES, Protection, USER_END, memory_use};

/// The pages of `bytes` from `address`. `too_long` is the error for a range that leaves the address space.
pub(super) fn pages(address: usize, bytes: usize, too_long: Errno) -> Result<Range<usize>> {
    ensure(address.is_multiple_of(PAGE_BYTES), Errno::EINVAL)?;
    ensure(bytes <= USER_END && address <= USER_END - bytes, too_long)?;
    Ok(address..(address + bytes).next_multiple_of(PAGE_BYTES))
}

/// Like Linux, the kernel refuses only a request that could never be met. In a small guest it is more lenient.
pub fn may_commit(bytes: usize) -> bool {
    bytes <= (memory_use().total_pages * PAGE_BYTES).max(1 << 30)
}

/// Whether the process's limit lets it map `bytes` more.
pub(super) fn may_grow(k: &mut Kernel, bytes: usize) -> bool {
    let limit = k.process().limit(RLIMIT_AS);
    limit >= USER_END
        || k.memory().regions.iter().map(|region| region.end - region.start).sum::<usize>() + bytes <= limit
}

pub fn mmap(
    k: &mut Kernel,
    address: usize,
    bytes: usize,
    access: u32,
    flags: u32,
    descriptor: i32,
    offset: u64,
) -> Result {
    let (protection, is_shared) = (Protection::from_bits(access), flags & MAP_TYPE != MAP_PRIVATE);
    ensure(offset.is_multiple_of(PAGE_BYTES as u64), Errno::EINVAL)?;
    let file = if flags & MAP_ANONYMOUS == 0 {
        file_view(k, descriptor, offset, is_shared, protection)?
    } else {
        None
    };
    ensure(bytes > 0 && (MAP_SHARED..=MAP_SHARED_VALIDATE).contains(&(flags & MAP_TYPE)), Errno::EINVAL)?;
    let bytes = pages(0, bytes, Errno::ENOMEM)?.len();
    ensure(file.is_none() || offset <= i64::MAX as u64 - bytes as u64, Errno::EOVERFLOW)?;
    let needs_memory =
        protection.allows(Access::Write) && flags & MAP_NORESERVE == 0 && !(is_shared && file.is_some());
    ensure(flags & MAP_HUGETLB == 0 && (!needs_memory || may_commit(bytes)), Errno::ENOMEM)?;
    let start = place(k, address, bytes, flags)?;
    let replaces = flags & MAP_FIXED != 0 && k.memory().is_mapped(start..start + bytes);
    ensure(replaces || may_grow(k, bytes), Errno::ENOMEM)?;

    let anonymous = if is_shared && file.is_none() { Some(shared_memory(k, bytes)?) } else { None };
    let region = Region { file: file.or(anonymous), ..Region::anonymous(start..start + bytes, protection) };
    let result = k.spaces[k.current_space].map(&mut k.fs, region);
    anonymous.into_iter().for_each(|file| k.fs.release(file.inode));
    result?;
    if let Some(view) = file.filter(|_| crate::EXTENDED)
        && let Some(name) = k.file(descriptor).ok().and_then(|file| k.files[file].name.clone())
    {
        k.memory().name_file(view.inode, name);
    }
    if flags & (MAP_POPULATE | MAP_LOCKED) != 0 {
        k.populate(start..start + bytes, if needs_memory { Access::Write } else { Access::Read });
    }
    Ok(start)
}

pub fn place(k: &mut Kernel, address: usize, bytes: usize, flags: u32) -> Result {
    let memory = k.memory();
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
        let range = pages(address, bytes, Errno::ENOMEM)?;
        ensure(address >= LOWEST_ADDRESS, Errno::EPERM)?;
        ensure(flags & MAP_FIXED_NOREPLACE == 0 || memory.is_free(range), Errno::EEXIST)?;
        return Ok(address);
    }
    match pages(crate::memory::page_start(address), bytes, Errno::ENOMEM) {
        Ok(hint) if memory.is_free(hint.clone()) => Ok(hint.start),
        _ if flags & MAP_32BIT != 0 => {
            memory.regions.highest_gap(bytes, 1 << 30..2 << 30).ok_or(Errno::ENOMEM)
        }
        _ => memory.find_gap(bytes),
    }
}

/// `None` for `/dev/zero`, which maps as anonymous memory.
fn file_view(
    k: &mut Kernel,
    descriptor: i32,
    offset: u64,
    is_shared: bool,
    protection: Protection,
) -> Result<Option<FileView>> {
    let file = k.file(descriptor)?;
    let file = &k.files[file];
    let may_write = !is_shared || file.is_writable();
    ensure(file.is_readable() && (may_write || !protection.allows(Access::Write)), Errno::EACCES)?;
    match file.regular() {
        Some(inode) if !k.fs.stat(inode)?.is_folder() => {
            Ok(Some(FileView { inode, offset, is_shared, may_write }))
        }
        _ if matches!(file.object, Object::Device(Device::Zero)) => Ok(None),
        _ => Err(Errno::ENODEV),
    }
}

/// A nameless file, which the caller holds.
pub fn shared_memory(k: &mut Kernel, bytes: usize) -> Result<FileView> {
    let inode = k.fs.anonymous(unikiln_fs::User::ROOT, 0o600).map_err(|_| Errno::ENOMEM)?;
    k.fs.truncate(inode, bytes as u64).map_err(|_| Errno::ENOMEM).inspect_err(|_| k.fs.release(inode))?;
    Ok(FileView { inode, offset: 0, is_shared: true, may_write: true })
}

pub fn munmap(k: &mut Kernel, address: usize, bytes: usize) -> Result {
    ensure(bytes > 0, Errno::EINVAL)?;
    k.spaces[k.current_space].unmap(&mut k.fs, pages(address, bytes, Errno::EINVAL)?);
    Ok(0)
}

pub fn mprotect(k: &mut Kernel, address: usize, bytes: usize, access: u32) -> Result {
    ensure(access & !(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_SEM) == 0, Errno::EINVAL)?;
    let range = pages(address, bytes, Errno::ENOMEM)?;
    k.spaces[k.current_space].protect(&mut k.fs, range, Protection::from_bits(access)).map(|()| 0)
}

/// Returns the end of the heap, which stays where it was if it cannot move.
pub fn brk(k: &mut Kernel, end: usize) -> Result {
    let growth = end.min(USER_END).saturating_sub(k.memory().heap.end);
    let is_allowed = growth == 0 || may_grow(k, growth);
    let memory = &mut k.spaces[k.current_space];
    if is_allowed && (memory.heap.start..USER_END).contains(&end) {
        let (old, new) = (memory.heap.end.next_multiple_of(PAGE_BYTES), end.next_multiple_of(PAGE_BYTES));
        if new <= old {
            memory.unmap(&mut k.fs, new..old);
            memory.heap.end = end;
        } else if may_commit(new - old)
            && memory.is_free(old..new + PAGE_BYTES)
            && memory.map(&mut k.fs, Region::anonymous(old..new, Protection::READ_WRITE)).is_ok()
        {
            memory.heap.end = end;
        }
    }
    Ok(memory.heap.end)
}
