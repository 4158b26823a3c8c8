//! Resizing and moving a mapping. Its pages move with it, and are never copied.

use super::mmap::{may_commit, may_grow, pages};
use crate::memory::{regions::Region, space::LOWEST_ADDRESS};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{MREMAP_FIXED, MREMAP_MAYMOVE};

pub fn mremap(
    k: &mut Kernel,
    address: usize,
    old_bytes: usize,
    new_bytes: usize,
    flags: u32,
    target: usize,
) -> Result {
    ensure(flags & !(MREMAP_MAYMOVE | MREMAP_FIXED) == 0 && flags != MREMAP_FIXED, Errno::EINVAL)?;
    let (old, bytes) = (pages(address, old_bytes, Errno::EINVAL)?, pages(0, new_bytes, Errno::ENOMEM)?.len());
    ensure(bytes > 0 && !old.is_empty(), Errno::EINVAL)?;
    ensure(bytes <= old.len() || may_grow(k, bytes - old.len()), Errno::ENOMEM)?;
    let (memory, fs) = (&mut k.spaces[k.current_space], &mut k.fs);
    let region = memory.regions.find(address).ok_or(Errno::EFAULT)?;
    if bytes <= old.len() && flags & MREMAP_FIXED == 0 {
        memory.unmap(fs, address + bytes..old.end);
        return Ok(address);
    }
    let kept = address..address + bytes.min(old.len());
    ensure(kept.end <= region.end, Errno::EFAULT)?;
    ensure(may_commit(bytes - kept.len()), Errno::ENOMEM)?;
    let grown = Region { end: address + bytes, ..region.clipped(kept.clone()) };
    ensure(grown.file.is_none_or(|file| file.offset <= (i64::MAX as usize - bytes) as u64), Errno::EINVAL)?;

    let start = if flags & MREMAP_FIXED != 0 {
        let new = pages(target, bytes, Errno::EINVAL)?;
        ensure(target >= LOWEST_ADDRESS && (new.end <= old.start || old.end <= new.start), Errno::EINVAL)?;
        target
    } else if memory.is_free(old.end..grown.end) {
        return memory.map(fs, grown.clipped(old.end..grown.end)).map(|()| address);
    } else {
        ensure(flags & MREMAP_MAYMOVE != 0, Errno::ENOMEM)?;
        memory.find_gap(bytes)?
    };
    memory.map(fs, Region { start, end: start + bytes, ..grown })?;
    memory.move_pages(kept, start, region.protection);
    memory.unmap(fs, old);
    Ok(start)
}
