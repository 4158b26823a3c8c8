//! User and group ids. They belong to the process, so one thread's change is every thread's.

use crate::task::Task;
use crate::{Errno, PROCESSES, Result, budget, errno::ensure};
use linux_raw_sys::general::{CAP_SETGID, CAP_SETUID, NGROUPS_MAX};
use unikiln_hal::sync::Shared;
use zerocopy::IntoBytes;

#[derive(Clone, Copy)]
pub enum Kind {
    User,
    Group,
}

impl Kind {
    fn capability(self) -> u32 {
        [CAP_SETUID, CAP_SETGID][self as usize]
    }
}

const UNCHANGED: u32 = u32::MAX;

/// Real, effective and saved.
pub fn get(task: &Task, kind: Kind) -> [u32; 3] {
    task.process.credentials().ids[kind as usize]
}

pub fn get_all(task: &mut Task, kind: Kind, addresses: [usize; 3]) -> Result<()> {
    addresses.into_iter().zip(get(task, kind)).try_for_each(|(address, id)| task.write(address, id))
}

pub fn set_all(task: &Task, kind: Kind, new: [u32; 3]) -> Result<()> {
    task.process.change_credentials(|own| {
        let old = own.ids[kind as usize];
        ensure(
            own.can(kind.capability()) || new.iter().all(|id| *id == UNCHANGED || old.contains(id)),
            Errno::EPERM,
        )?;
        own.ids[kind as usize] =
            core::array::from_fn(|at| if new[at] == UNCHANGED { old[at] } else { new[at] });
        if matches!(kind, Kind::User) {
            own.follow_user_change(old);
        }
        if PROCESSES {
            own.set_file_id(kind as usize, own.ids[kind as usize][1]);
        }
        Ok(())
    })
}

pub fn set(task: &Task, kind: Kind, id: u32) -> Result<()> {
    ensure(id != UNCHANGED, Errno::EINVAL)?;
    let others = if task.process.can(kind.capability()) { id } else { UNCHANGED };
    set_all(task, kind, [others, id, others])
}

pub fn set_two(task: &Task, kind: Kind, real: u32, effective: u32) -> Result<()> {
    let [old_real, old_effective, _] = get(task, kind);
    // Unlike the effective id, the real one cannot be taken from the saved one.
    let is_own = [UNCHANGED, old_real, old_effective].contains(&real);
    ensure(!PROCESSES || is_own || task.process.can(kind.capability()), Errno::EPERM)?;
    let saves = real != UNCHANGED || effective != UNCHANGED && effective != old_real;
    let effective = if effective == UNCHANGED { old_effective } else { effective };
    set_all(task, kind, [real, effective, if saves { effective } else { UNCHANGED }])
}

/// `setfsuid` and `setfsgid`, which give the old id whether or not they succeed.
pub fn set_for_files(task: &Task, kind: Kind, id: u32) -> u32 {
    task.process.change_credentials(|own| {
        let old = own.file_ids[kind as usize];
        if id != UNCHANGED && (own.ids[kind as usize].contains(&id) || own.can(kind.capability())) {
            own.set_file_id(kind as usize, id);
        }
        old
    })
}

pub fn getgroups(task: &mut Task, room: i32, address: usize) -> Result {
    let groups = &task.process.credentials().groups;
    if room != 0 {
        ensure(room >= groups.len() as i32, Errno::EINVAL)?;
        task.write_bytes(address, groups.as_bytes())?;
    }
    Ok(groups.len())
}

pub fn setgroups(task: &mut Task, count: u32, address: usize) -> Result<()> {
    ensure(task.process.can(CAP_SETGID), Errno::EPERM)?;
    ensure(count <= NGROUPS_MAX, Errno::EINVAL)?;
    budget::ensure_room()?;
    let groups = Shared::new(task.read_array(address, count as usize)?);
    task.process.change_credentials(|own| own.groups = groups);
    Ok(())
}
