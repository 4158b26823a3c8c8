//! Resizing and moving a mapping. Its pages move with it, and are never copied.

use super::mmap::pages;
use crate::memory::{LOWEST_ADDRESS, may_commit};
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure};
use linux_raw_sys::general::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE, RLIMIT_AS};

pub fn mremap(
    task: &Task,
    address: usize,
    old_bytes: usize,
    new_bytes: usize,
    flags: u32,
    target: usize,
) -> Result {
    let keeps_old =
        PROCESSES && flags & MREMAP_DONTUNMAP != 0 && flags & MREMAP_MAYMOVE != 0 && old_bytes == new_bytes;
    let flags = if keeps_old { flags & !MREMAP_DONTUNMAP } else { flags };
    ensure(flags & !(MREMAP_MAYMOVE | MREMAP_FIXED) == 0 && flags != MREMAP_FIXED, Errno::EINVAL)?;
    let (old, bytes) = (pages(address, old_bytes, Errno::EINVAL)?, pages(0, new_bytes, Errno::ENOMEM)?.len());
    ensure(bytes > 0 && (PROCESSES || !old.is_empty()), Errno::EINVAL)?;
    let (mut mappings, limit) = (task.memory.lock(), task.process.limits.soft(RLIMIT_AS));
    ensure(bytes <= old.len() || mappings.may_grow(bytes - old.len(), limit), Errno::ENOMEM)?;
    let region = mappings.regions().find(address).ok_or(Errno::EFAULT)?;
    // With no old length, a shared mapping gets a twin.
    ensure(!PROCESSES || !old.is_empty() || region.is_shared(), Errno::EINVAL)?;
    if bytes <= old.len() && flags & MREMAP_FIXED == 0 && !keeps_old {
        return mappings.unmap(address + bytes..old.end).map(|()| address);
    }
    let kept = address..address + bytes.min(old.len());
    ensure(kept.end <= region.end, Errno::EFAULT)?;
    ensure(may_commit(bytes - kept.len()), Errno::ENOMEM)?;
    ensure(region.offset_of(address) <= (i64::MAX as usize - bytes) as u64, Errno::EINVAL)?;
    let mut grown = region.part(address..address + bytes);

    let start = if flags & MREMAP_FIXED != 0 {
        let new = pages(target, bytes, Errno::EINVAL)?;
        ensure(target >= LOWEST_ADDRESS && (new.end <= old.start || old.end <= new.start), Errno::EINVAL)?;
        target
    } else if !keeps_old && mappings.is_free(old.end..grown.end) {
        return mappings.map(grown.part(old.end..grown.end)).map(|()| address);
    } else {
        ensure(flags & MREMAP_MAYMOVE != 0, Errno::ENOMEM)?;
        mappings.find_gap(bytes)?
    };
    (grown.start, grown.end) = (start, start + bytes);
    mappings.map(grown)?;
    mappings.move_pages(kept, start).inspect_err(|_| _ = mappings.unmap(start..start + bytes))?;
    // With no room to split the old region, it stays mapped and empty. The data has moved all the same.
    let _ = keeps_old || mappings.unmap(old).is_ok();
    Ok(start)
}
