//! Advice and questions about pages that are already mapped.

use super::mmap::pages;
use crate::memory::{page_start, regions::Inheritance};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{Access, PAGE_BYTES, smp};

fn mapped(task: &Task, address: usize, bytes: usize) -> Result<Range<usize>> {
    let range = pages(address, bytes, Errno::ENOMEM)?;
    ensure(task.memory.lock().is_mapped(range.clone()), Errno::ENOMEM).map(|()| range)
}

pub fn madvise(task: &Task, address: usize, bytes: usize, advice: u32) -> Result<()> {
    let (range, memory) = (pages(address, bytes, Errno::EINVAL)?, &task.memory);
    let is_anonymous = || memory.lock().regions().find(address).is_none_or(|region| region.view.is_none());
    match advice {
        MADV_DONTNEED | MADV_FREE => memory.lock().discard(range),
        MADV_POPULATE_READ => memory.populate(range, Access::Read).or(Err(Errno::ENOMEM))?,
        MADV_POPULATE_WRITE => memory.populate(range, Access::Write).or(Err(Errno::ENOMEM))?,
        // Hints. Large pages follow from how memory is written, and there are no core dumps.
        MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_COLD | MADV_PAGEOUT => {}
        MADV_HUGEPAGE | MADV_DONTDUMP | MADV_DODUMP => {}
        MADV_NOHUGEPAGE => memory.lock().shuns_large_pages = true,
        MADV_DONTFORK => memory.lock().set_inheritance(range, Inheritance::Omitted)?,
        MADV_WIPEONFORK if is_anonymous() => memory.lock().set_inheritance(range, Inheritance::Zeroed)?,
        MADV_DOFORK | MADV_KEEPONFORK => memory.lock().set_inheritance(range, Inheritance::Copied)?,
        _ => return Err(Errno::EINVAL),
    }
    mapped(task, address, bytes).map(drop)
}

pub fn mincore(task: &mut Task, address: usize, bytes: usize, answers: usize) -> Result<()> {
    for (index, page) in mapped(task, address, bytes)?.step_by(PAGE_BYTES).enumerate() {
        let is_resident = task.memory.lock().is_resident(page);
        task.write(answers.wrapping_add(index), u8::from(is_resident))?;
    }
    Ok(())
}

/// A shared mapping is the file's own pages, so only a file on a volume has anything to write back.
pub fn msync(task: &Task, address: usize, bytes: usize, flags: u32) -> Result<()> {
    ensure(matches!(flags & !MS_INVALIDATE, 0 | MS_ASYNC | MS_SYNC), Errno::EINVAL)?;
    let mut range = mapped(task, address, bytes)?;
    if !crate::VOLUMES || flags & MS_SYNC == 0 {
        return Ok(());
    }
    loop {
        let next = task.memory.lock().regions().first_in(range.clone()).cloned();
        let Some(region) = next else { break };
        let bytes =
            region.offset_of(range.start.max(region.start))..region.offset_of(range.end.min(region.end));
        if let Some(view) = region.view.as_ref().filter(|_| region.is_shared()) {
            view.file.sync_range(bytes, unikiln_fs::Durability::Data)?;
        }
        range.start = region.end;
    }
    Ok(())
}

/// With no swap, a page never leaves memory.
pub fn mlock(task: &Task, address: usize, bytes: usize) -> Result<()> {
    mapped(task, page_start(address), bytes.saturating_add(address % PAGE_BYTES)).map(drop)
}

pub fn membarrier(command: u32) -> Result<u32> {
    const COMMANDS: u32 = 0x7f;
    if command == 0 {
        return Ok(COMMANDS);
    }
    ensure(command.is_power_of_two() && command & COMMANDS != 0, Errno::EINVAL)?;
    smp::synchronize();
    Ok(0)
}
