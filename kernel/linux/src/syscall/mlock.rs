//! Locking memory. There is no swap, so a lock brings pages in beforehand, and keeps a volume's in the cache.
//! The minimal kernel only checks the range.

use super::pages::mapped;
use crate::memory::regions::mark::{LOCKED, ON_FAULT};
use crate::memory::{Mappings, Refusal, page_start};
use crate::task::Task;
use crate::{Errno, PROCESSES, Result, errno::ensure};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_hal::{self as hal, Access, PAGE_BYTES, USER_END};

/// Whether the process may lock `bytes` more.
pub(super) fn may_lock(task: &Task, mappings: &Mappings, bytes: usize) -> Result<()> {
    let limit = task.process.limits.soft(RLIMIT_MEMLOCK);
    if limit >= USER_END || task.process.can(CAP_IPC_LOCK) {
        return Ok(());
    }
    ensure(limit > 0, Errno::EPERM)?;
    ensure(mappings.locked_bytes(0..USER_END) + bytes <= limit, Errno::ENOMEM)
}

pub fn pages_around(task: &Task, address: usize, bytes: usize) -> Result<Range<usize>> {
    mapped(task, page_start(address), bytes.saturating_add(address % PAGE_BYTES))
}

fn lock(task: &Task, mut range: Range<usize>, marks: u32) -> Result<()> {
    {
        let mut mappings = task.memory.lock();
        let unlocked = mappings.bytes_in(range.clone(), |region| !region.has(LOCKED));
        may_lock(task, &mappings, unlocked)?;
        mappings.set_marks(range.clone(), LOCKED | ON_FAULT, marks)?;
    }
    while marks & ON_FAULT == 0
        && let Some(region) = { task.memory.lock().regions().first_in(range.clone()).cloned() }
    {
        let is_copied = !region.is_shared() && region.protection.allows(Access::Write);
        for page in (range.start.max(region.start)..range.end.min(region.end)).step_by(PAGE_BYTES) {
            // The program is left enough to act on the error.
            ensure(hal::has_room_for(hal::memory_use().total_pages * PAGE_BYTES / 64), Errno::EAGAIN)?;
            match task.memory.resolve(page, if is_copied { Access::Write } else { Access::Read }, 0) {
                Ok(()) => {}
                Err(Refusal::OutOfMemory) => return Err(Errno::EAGAIN),
                Err(_) => break,
            }
        }
        range.start = region.end;
    }
    Ok(())
}

pub fn mlock(task: &Task, address: usize, bytes: usize, flags: u32) -> Result<()> {
    ensure(!PROCESSES || flags & !MLOCK_ONFAULT == 0, Errno::EINVAL)?;
    let range = pages_around(task, address, bytes)?;
    if PROCESSES { lock(task, range, if flags == 0 { LOCKED } else { LOCKED | ON_FAULT }) } else { Ok(()) }
}

pub fn munlock(task: &Task, address: usize, bytes: usize) -> Result<()> {
    let range = pages_around(task, address, bytes)?;
    if PROCESSES { task.memory.lock().set_marks(range, LOCKED | ON_FAULT, 0) } else { Ok(()) }
}

pub fn mlockall(task: &Task, flags: u32) -> Result<()> {
    if !PROCESSES {
        return Ok(());
    }
    ensure((MCL_CURRENT..=MCL_CURRENT | MCL_FUTURE).contains(&(flags & !MCL_ONFAULT)), Errno::EINVAL)?;
    may_lock(task, &task.memory.lock(), 0)?;
    let marks = if flags & MCL_ONFAULT == 0 { LOCKED } else { LOCKED | ON_FAULT };
    if flags & MCL_CURRENT != 0 {
        // As on Linux, the lock stands even if its pages cannot all be had.
        lock(task, 0..USER_END, marks).or_else(|error| ensure(error == Errno::EAGAIN, error))?;
    }
    *task.memory.lock().future_marks = if flags & MCL_FUTURE == 0 { 0 } else { marks };
    Ok(())
}

pub fn munlockall(task: &Task) -> Result<()> {
    if !PROCESSES {
        return Ok(());
    }
    let mut mappings = task.memory.lock();
    *mappings.future_marks = 0;
    mappings.set_marks(0..USER_END, LOCKED | ON_FAULT, 0)
}
