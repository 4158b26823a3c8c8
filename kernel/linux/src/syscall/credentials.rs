//! User and group ids. They belong to the process, so one thread's change is every thread's.

use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SETGID, CAP_SETUID, NGROUPS_MAX};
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

pub fn get_all(k: &mut Kernel, kind: Kind, addresses: [usize; 3]) -> Result {
    let ids = k.process().credentials.ids[kind as usize];
    addresses.into_iter().zip(ids).try_for_each(|(address, id)| k.write(address, id)).map(|()| 0)
}

pub fn set_all(k: &mut Kernel, kind: Kind, new: [u32; 3]) -> Result {
    let credentials = &mut k.process().credentials;
    let old = credentials.ids[kind as usize];
    ensure(
        credentials.can(kind.capability()) || new.iter().all(|id| *id == UNCHANGED || old.contains(id)),
        Errno::EPERM,
    )?;
    credentials.ids[kind as usize] =
        core::array::from_fn(|at| if new[at] == UNCHANGED { old[at] } else { new[at] });
    if matches!(kind, Kind::User) {
        credentials.follow_user_change(old);
    }
    Ok(0)
}

pub fn set(k: &mut Kernel, kind: Kind, id: u32) -> Result {
    ensure(id != UNCHANGED, Errno::EINVAL)?;
    let others = if k.process().credentials.can(kind.capability()) { id } else { UNCHANGED };
    set_all(k, kind, [others, id, others])
}

pub fn set_two(k: &mut Kernel, kind: Kind, real: u32, effective: u32) -> Result {
    let [old_real, old_effective, _] = k.process().credentials.ids[kind as usize];
    let saves = real != UNCHANGED || effective != UNCHANGED && effective != old_real;
    let effective = if effective == UNCHANGED { old_effective } else { effective };
    set_all(k, kind, [real, effective, if saves { effective } else { UNCHANGED }])
}

pub fn getgroups(k: &mut Kernel, room: i32, address: usize) -> Result {
    let groups = k.process().credentials.groups;
    if room != 0 {
        ensure(room >= groups.len() as i32, Errno::EINVAL)?;
        k.write_bytes(address, groups.as_bytes())?;
    }
    Ok(groups.len())
}

pub fn setgroups(k: &mut Kernel, count: usize, address: usize) -> Result {
    ensure(count <= NGROUPS_MAX as usize, Errno::EINVAL)?;
    let groups = k.read_array(address, count)?;
    ensure(k.process().credentials.can(CAP_SETGID), Errno::EPERM)?;
    k.set_groups(groups);
    Ok(0)
}
