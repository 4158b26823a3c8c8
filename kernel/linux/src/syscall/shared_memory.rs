//! The calls on System V shared memory.

use super::message_queue::write_status;
use super::mmap::place;
use crate::ipc::memory::{self, SEGMENT_BYTES, SETTINGS, TOTAL_PAGES};
use crate::ipc::{LIMITS, Lookup, REMOVE, SET, STAT};
use crate::memory::page_start;
use crate::memory::regions::{FileView, Region, Sharing};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_hal::{Protection, USER_END};

const SHM_RDONLY: u32 = 0o10000;
const SHM_RND: u32 = 0o20000;
const SHM_REMAP: u32 = 0o40000;
const SHM_EXEC: u32 = 0o100000;
const SHM_LOCK: u32 = 11;
const SHM_UNLOCK: u32 = 12;
const SHM_STAT: u32 = 13;
const SHM_INFO: u32 = 14;
const SHM_STAT_ANY: u32 = 15;

pub fn shmget(task: &Task, key: i32, bytes: usize, flags: u32) -> Result {
    memory::get(&task.process, key, bytes, flags)
}

pub fn shmat(task: &Task, id: i32, address: usize, flags: u32) -> Result {
    let (wanted, access, sharing) = match flags & SHM_RDONLY {
        0 => (R_OK | W_OK, PROT_READ | PROT_WRITE, Sharing::Shared),
        _ => (R_OK, PROT_READ, Sharing::SharedReadOnly),
    };
    let protection = Protection::from_bits(if flags & SHM_EXEC == 0 { access } else { access | PROT_EXEC });
    let fixing = match (address, flags & SHM_REMAP) {
        (0, 0) => 0,
        (_, 0) => MAP_FIXED_NOREPLACE,
        _ => MAP_FIXED,
    };
    let address = if flags & SHM_RND == 0 { address } else { page_start(address) };
    memory::attach(
        &task.process,
        id,
        if flags & SHM_EXEC == 0 { wanted } else { wanted | X_OK },
        |view, bytes| {
            let mut mappings = task.memory.lock();
            let start = place(&mut mappings, address, bytes, fixing).or(Err(Errno::EINVAL))?;
            mappings
                .map(Region::new(start..start + bytes, protection, Some(FileView { sharing, ..view })))
                .map(|()| start)
        },
    )
}

pub fn shmdt(task: &Task, address: usize) -> Result<()> {
    let view = task
        .memory
        .lock()
        .regions()
        .find(address)
        .filter(|it| it.start == address)
        .and_then(|it| it.view.clone());
    let bytes =
        memory::detach(&task.process, &view.filter(|view| view.offset == 0).ok_or(Errno::EINVAL)?.file)?;
    task.memory.lock().unmap(address..(address + bytes).min(USER_END))?;
    memory::remove_unused();
    Ok(())
}

pub fn shmctl(task: &mut Task, id: i32, command: u32, address: usize) -> Result {
    ensure(id >= 0, Errno::EINVAL)?;
    let user = &*task.process.credentials();
    let lookup = match command {
        REMOVE => return memory::remove(user, id).map(|()| 0),
        SET => return memory::set_permissions(user, id, task.read(address)?).map(|()| 0),
        SHM_LOCK | SHM_UNLOCK => {
            return memory::set_locked(&task.process, id, command == SHM_LOCK).map(|()| 0);
        }
        LIMITS => {
            let most = SETTINGS.most_objects.get();
            let limits = [SEGMENT_BYTES.get(), 1, most, most, TOTAL_PAGES.get(), 0, 0, 0, 0];
            return task.write(address, limits).map(|()| memory::totals().0);
        }
        SHM_INFO => {
            let (highest, [count, pages, resident]) = memory::totals();
            return task.write(address, [count, pages, resident, 0, 0, 0]).map(|()| highest);
        }
        STAT => Lookup::Id(id),
        SHM_STAT => Lookup::Index(id),
        SHM_STAT_ANY => Lookup::AnyIndex(id),
        _ => return Err(Errno::EINVAL),
    };
    write_status(task, address, lookup, memory::status(user, lookup)?.0)
}
