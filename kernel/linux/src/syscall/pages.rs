//! Advice and questions about pages that are already mapped.

use super::mmap::pages;
use crate::memory::regions::{Inheritance, Region, Sharing, mark};
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_fs::{FilePage, Purpose};
use unikiln_hal::{Access, PAGE_BYTES, smp};

pub(super) fn mapped(task: &Task, address: usize, bytes: usize) -> Result<Range<usize>> {
    let range = pages(address, bytes, Errno::ENOMEM)?;
    ensure(task.memory.lock().is_mapped(range.clone()), Errno::ENOMEM).map(|()| range)
}

pub fn madvise(task: &Task, address: usize, bytes: usize, advice: u32) -> Result<()> {
    let (range, memory) = (pages(address, bytes, Errno::EINVAL)?, &task.memory);
    let is_anonymous = || memory.lock().regions().find(address).is_none_or(|region| region.view.is_none());
    let any = |chosen| memory.lock().bytes_in(range.clone(), chosen) > 0;
    let is_locked = || PROCESSES && memory.lock().has_locks(range.clone());
    match advice {
        MADV_DONTNEED | MADV_FREE | MADV_REMOVE | MADV_COLD | MADV_PAGEOUT if is_locked() => {
            return Err(Errno::EINVAL);
        }
        MADV_FREE if PROCESSES && !is_anonymous() => return Err(Errno::EINVAL),
        MADV_DONTNEED | MADV_FREE => memory.lock().discard(range),
        MADV_DONTNEED_LOCKED if PROCESSES => memory.lock().discard(range),
        MADV_REMOVE if PROCESSES => {
            ensure(!any(|region| region.view.is_none()), Errno::EINVAL)?;
            ensure(!any(|region| region.sharing() != Sharing::Shared), Errno::EACCES)?;
            each_shared_part(task, range, &|file, bytes| {
                file.fallocate(
                    FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    bytes.start,
                    bytes.end - bytes.start,
                )
            })?;
        }
        MADV_DONTDUMP if PROCESSES => memory.lock().set_marks(range, mark::DONT_DUMP, mark::DONT_DUMP)?,
        MADV_DODUMP if PROCESSES => memory.lock().set_marks(range, mark::DONT_DUMP, 0)?,
        MADV_POPULATE_READ => memory.populate(range, Access::Read).or(Err(Errno::ENOMEM))?,
        MADV_POPULATE_WRITE => memory.populate(range, Access::Write).or(Err(Errno::ENOMEM))?,
        // Hints. Large pages follow from how memory is written.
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

/// Whether the file that a region maps has the page in memory.
fn is_cached(region: &Region, page: usize) -> bool {
    let found = region.view.as_ref().map(|view| view.file.page(region.page_index(page), Purpose::Private));
    !matches!(found, None | Some(Err(_) | Ok(FilePage::Partial([]) | FilePage::BeyondEnd | FilePage::OnDisk)))
}

pub fn mincore(task: &mut Task, address: usize, bytes: usize, answers: usize) -> Result<()> {
    for (index, page) in mapped(task, address, bytes)?.step_by(PAGE_BYTES).enumerate() {
        let mappings = task.memory.lock();
        let is_resident = mappings.is_resident(page)
            || PROCESSES && mappings.regions().find(page).is_some_and(|it| is_cached(it, page));
        drop(mappings);
        task.write(answers.wrapping_add(index), u8::from(is_resident))?;
    }
    Ok(())
}

/// A shared mapping is the file's own pages, so only a file on a volume has anything to write back.
pub fn msync(task: &Task, address: usize, bytes: usize, flags: u32) -> Result<()> {
    ensure(matches!(flags & !MS_INVALIDATE, 0 | MS_ASYNC | MS_SYNC), Errno::EINVAL)?;
    let range = mapped(task, address, bytes)?;
    ensure(
        !PROCESSES || flags & MS_INVALIDATE == 0 || !task.memory.lock().has_locks(range.clone()),
        Errno::EBUSY,
    )?;
    if !crate::VOLUMES || flags & MS_SYNC == 0 {
        return Ok(());
    }
    each_shared_part(task, range, &|file, bytes| file.sync_range(bytes, unikiln_fs::Durability::Data))
}

/// Gives `action` each file that `range` shares, and the bytes of it. No lock is held meanwhile.
fn each_shared_part(
    task: &Task,
    mut range: Range<usize>,
    action: &dyn Fn(&unikiln_fs::File, Range<u64>) -> unikiln_fs::Result<()>,
) -> Result<()> {
    loop {
        let next = task.memory.lock().regions().first_in(range.clone()).cloned();
        let Some(region) = next else { break };
        let bytes =
            region.offset_of(range.start.max(region.start))..region.offset_of(range.end.min(region.end));
        if let Some(view) = region.view.as_ref().filter(|_| region.is_shared()) {
            action(&view.file, bytes)?;
        }
        range.start = region.end;
    }
    Ok(())
}

pub fn membarrier(task: &Task, command: u32, flags: u32) -> Result<u32> {
    const COMMANDS: u32 = 0x7f;
    ensure(!PROCESSES || flags == 0, Errno::EINVAL)?;
    if command == 0 {
        return Ok(COMMANDS);
    }
    ensure(command.is_power_of_two() && command & COMMANDS != 0, Errno::EINVAL)?;
    if PROCESSES {
        /// The private barriers. The next bit up is the command that registers for each.
        const PRIVATE: u32 = 0x28;
        let registered = &mut *task.memory.lock().barriers;
        ensure(command & PRIVATE == 0 || *registered & command << 1 != 0, Errno::EPERM)?;
        *registered |= command;
    }
    smp::synchronize();
    Ok(0)
}
