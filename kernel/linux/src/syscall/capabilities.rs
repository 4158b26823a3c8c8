//! The sets of `capabilities(7)`.

use crate::process::credentials::{
    ALL_CAPABILITIES, Capabilities, Credentials, KEEP_CAPABILITIES, NO_AMBIENT_RAISE,
};
use crate::process::find_process;
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Pid};
use linux_raw_sys::general::*;
use linux_raw_sys::prctl::*;

/// The process that a header names, and how many halves of each set its version has.
fn read_header(task: &mut Task, address: usize) -> Result<(Pid, usize)> {
    let [version, pid]: [u32; 2] = task.read(address)?;
    match version {
        _LINUX_CAPABILITY_VERSION_1 => Ok((Pid(pid), 1)),
        _LINUX_CAPABILITY_VERSION_2 | _LINUX_CAPABILITY_VERSION_3 => Ok((Pid(pid), 2)),
        _ => task.write(address, _LINUX_CAPABILITY_VERSION_3).and(Err(Errno::EINVAL)),
    }
}

pub fn capget(task: &mut Task, header: usize, sets_at: usize) -> Result {
    let (pid, halves) = match read_header(task, header) {
        Err(Errno::EINVAL) | Ok(_) if sets_at == 0 => return Ok(0),
        result => result?,
    };
    ensure(!pid.is_negative(), Errno::EINVAL)?;
    let whole = if pid == Pid::INIT {
        [ALL_CAPABILITIES, ALL_CAPABILITIES, 0]
    } else {
        let own = find_process(pid)?.credentials().capabilities;
        [own.effective, own.permitted, own.inheritable]
    };
    for half in 0..halves {
        let sets = whole.map(|set| (set >> (32 * half)) as u32);
        task.write(sets_at.wrapping_add(half * size_of_val(&sets)), sets)?;
    }
    Ok(0)
}

pub fn capset(task: &mut Task, header: usize, sets_at: usize) -> Result {
    let (pid, halves) = read_header(task, header)?;
    ensure(find_process(pid).is_ok_and(|process| process.pid == task.process.pid), Errno::EPERM)?;
    let [low, high]: [[u32; 3]; 2] =
        if halves == 1 { [task.read(sets_at)?, [0; 3]] } else { task.read(sets_at)? };
    let [effective, permitted, inheritable] =
        [0, 1, 2].map(|at| (u64::from(high[at]) << 32 | u64::from(low[at])) & ALL_CAPABILITIES);
    task.process.change_credentials(|credentials| {
        let old = credentials.capabilities;
        let obtainable =
            if credentials.can(CAP_SETPCAP) { old.bounding } else { old.bounding & old.permitted };
        let gained = permitted & !old.permitted
            | effective & !permitted
            | inheritable & !(old.inheritable | obtainable);
        ensure(gained == 0, Errno::EPERM)?;
        let ambient = old.ambient & permitted & inheritable;
        credentials.capabilities = Capabilities { effective, permitted, inheritable, ambient, ..old };
        Ok(0)
    })
}

/// The operations of `prctl` on capabilities.
pub fn control(credentials: &mut Credentials, operation: u32, first: usize, second: usize) -> Result {
    let bit = |number: usize| {
        1_u64
            .checked_shl(number.min(64) as u32)
            .filter(|bit| bit & ALL_CAPABILITIES != 0)
            .ok_or(Errno::EINVAL)
    };
    let may_bound = credentials.can(CAP_SETPCAP);
    let own = &mut credentials.capabilities;
    match (operation, first as u32) {
        (PR_GET_KEEPCAPS, _) => return Ok(own.has_bit(KEEP_CAPABILITIES).into()),
        (PR_SET_KEEPCAPS, keep @ (0 | 1)) => {
            set_secure_bits(own, own.secure_bits & !KEEP_CAPABILITIES | (keep as u8 * KEEP_CAPABILITIES))?;
        }
        (PR_GET_SECUREBITS, _) => return Ok(own.secure_bits.into()),
        (PR_SET_SECUREBITS, _) => {
            set_secure_bits(own, first.try_into().ok().filter(|_| may_bound).ok_or(Errno::EPERM)?)?;
        }
        (PR_CAPBSET_READ, _) => return Ok((own.bounding & bit(first)? != 0).into()),
        (PR_CAPBSET_DROP, _) => own.bounding &= !ensure(may_bound, Errno::EPERM).and(bit(first))?,
        (PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET) => return Ok((own.ambient & bit(second)? != 0).into()),
        (PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE) => {
            ensure(
                own.permitted & own.inheritable & bit(second)? != 0 && !own.has_bit(NO_AMBIENT_RAISE),
                Errno::EPERM,
            )?;
            own.ambient |= bit(second)?;
        }
        (PR_CAP_AMBIENT, PR_CAP_AMBIENT_LOWER) => own.ambient &= !bit(second)?,
        (PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL) if second == 0 => own.ambient = 0,
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

/// Each odd bit locks the one below it, and itself.
fn set_secure_bits(own: &mut Capabilities, bits: u8) -> Result<()> {
    let locks = own.secure_bits & 0xaa;
    ensure((own.secure_bits ^ bits) & (locks | locks >> 1) == 0, Errno::EPERM)
        .map(|()| own.secure_bits = bits)
}
