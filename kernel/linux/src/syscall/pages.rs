//! Advice and questions about pages that are already mapped.

use super::mmap::pages;
use crate::memory::{page_start, regions::Inheritance};
use crate::{Errno, Kernel, Result, errno::ensure};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{Access, PAGE_BYTES};

fn mapped(k: &mut Kernel, address: usize, bytes: usize) -> Result<Range<usize>> {
    let range = pages(address, bytes, Errno::ENOMEM)?;
    ensure(k.memory().is_mapped(range.clone()), Errno::ENOMEM).map(|()| range)
}

pub fn madvise(k: &mut Kernel, address: usize, bytes: usize, advice: u32) -> Result {
    let range = pages(address, bytes, Errno::EINVAL)?;
    match advice {
        MADV_DONTNEED | MADV_FREE => k.memory().discard(range),
        MADV_POPULATE_READ => ensure(k.populate(range, Access::Read), Errno::ENOMEM)?,
        MADV_POPULATE_WRITE => ensure(k.populate(range, Access::Write), Errno::ENOMEM)?,
        // Hints. Large pages follow from how memory is written, and there are no core dumps.
        MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_COLD | MADV_PAGEOUT => {}
        MADV_HUGEPAGE | MADV_NOHUGEPAGE | MADV_DONTDUMP | MADV_DODUMP => {}
        MADV_DONTFORK => inherit(k, range, Inheritance::Omitted),
        MADV_WIPEONFORK if k.memory().regions.find(address).is_none_or(|region| region.file.is_none()) => {
            inherit(k, range, Inheritance::Zeroed)
        }
        MADV_DOFORK | MADV_KEEPONFORK => inherit(k, range, Inheritance::Copied),
        _ => return Err(Errno::EINVAL),
    }
    mapped(k, address, bytes).map(|_| 0)
}

fn inherit(k: &mut Kernel, range: Range<usize>, inheritance: Inheritance) {
    k.spaces[k.current_space].set_inheritance(&mut k.fs, range, inheritance);
}

pub fn mincore(k: &mut Kernel, address: usize, bytes: usize, answers: usize) -> Result {
    for (index, page) in mapped(k, address, bytes)?.step_by(PAGE_BYTES).enumerate() {
        let is_resident = k.memory().is_resident(page);
        k.write(answers.wrapping_add(index), u8::from(is_resident))?;
    }
    Ok(0)
}

/// A shared mapping is the file's own pages, so there is nothing to write back.
pub fn msync(k: &mut Kernel, address: usize, bytes: usize, flags: u32) -> Result {
    ensure(matches!(flags & !MS_INVALIDATE, 0 | MS_ASYNC | MS_SYNC), Errno::EINVAL)?;
    mapped(k, address, bytes).map(|_| 0)
}

/// With no swap, a page never leaves memory.
pub fn mlock(k: &mut Kernel, address: usize, bytes: usize) -> Result {
    mapped(k, page_start(address), bytes.saturating_add(address % PAGE_BYTES)).map(|_| 0)
}

/// Entering the kernel is a barrier.
pub fn membarrier(k: &mut Kernel, command: u32) -> Result {
    k.spaces.iter().for_each(|(_, space)| space.stop_users());
    const COMMANDS: u32 = 0x7f;
    match command {
        0 => Ok(COMMANDS as usize),
        _ => ensure(command.is_power_of_two() && command & COMMANDS != 0, Errno::EINVAL).map(|()| 0),
    }
}
