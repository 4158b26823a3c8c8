//! System V semaphores. A call that must wait is woken by any change, and tries all its operations again.

use super::{REMOVE, SET, STAT, find_key, index_of, seconds};
use crate::task::wait::{Awaited, has_passed};
use crate::time::Unit;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{vec, vec::Vec};
use linux_raw_sys::general::{R_OK, W_OK};
use zerocopy::IntoBytes;

const MAX_SEMAPHORES: usize = 32_000;
const MAX_OPERATIONS: usize = 500;
const MAX_VALUE: i32 = 32_767;
const NO_WAIT: i16 = 0o4000;
const UNDO: i16 = 0x1000;
const GET_PID: u32 = 11;
const GET_VALUE: u32 = 12;
const GET_ALL: u32 = 13;
const COUNT_TAKERS: u32 = 14;
const COUNT_AWAITING_ZERO: u32 = 15;
const SET_VALUE: u32 = 16;
const SET_ALL: u32 = 17;

pub(super) struct Set {
    values: Vec<u16>,
    last_pids: Vec<u32>,
    operated_at: u64,
    /// A process, a semaphore, and what to add to it when the process ends.
    undos: Vec<(u32, usize, i32)>,
}

pub fn undo(k: &mut Kernel, pid: u32) {
    for set in k.ipc.sets.iter_mut().map(|object| &mut object.content) {
        for (_, number, change) in set.undos.extract_if(.., |undo| undo.0 == pid) {
            set.values[number] =
                i32::from(set.values[number]).saturating_add(change).clamp(0, MAX_VALUE) as u16;
        }
    }
    k.wake_sleepers();
}

pub fn semget(k: &mut Kernel, key: i32, count: u32, flags: u32) -> Result {
    let (user, count) = (k.process().credentials.effective(), count as usize);
    ensure(count <= MAX_SEMAPHORES, Errno::EINVAL)?;
    if let Some(id) = find_key(&k.ipc.sets, user, key, count, flags)? {
        return Ok(id);
    }
    ensure(count > 0, Errno::EINVAL)?;
    let object = k.new_ipc_object(
        key,
        count,
        flags,
        Set { values: vec![0; count], last_pids: vec![0; count], operated_at: 0, undos: Vec::new() },
    );
    k.ipc.sets.push(object);
    Ok(k.ipc.last_id)
}

pub fn semtimedop(k: &mut Kernel, id: i32, address: usize, count: usize, timeout_at: usize) -> Result {
    ensure(count > 0, Errno::EINVAL)?;
    ensure(count <= MAX_OPERATIONS, Errno::E2BIG)?;
    let (operations, timeout) =
        (k.read_array::<[i16; 3]>(address, count)?, k.read_timeout(timeout_at, Unit::Nanoseconds)?);
    let index = index_of(&k.ipc.sets, id)
        .map_err(|error| if k.thread().call.is_waiting { Errno::EIDRM } else { error })?;
    let (user, pid, object) = (k.process().credentials.effective(), k.process().pid, &mut k.ipc.sets[index]);
    object
        .check_access(user, if operations.iter().any(|operation| operation[1] != 0) { W_OK } else { R_OK })?;
    let (mut values, set) = (object.content.values.clone(), &mut object.content);
    for &[number, change, flags] in &operations {
        let value = values.get_mut(usize::from(number as u16)).ok_or(Errno::EFBIG)?;
        let new = i32::from(*value) + i32::from(change);
        ensure(new <= MAX_VALUE, Errno::ERANGE)?;
        if new < 0 || change == 0 && new != 0 {
            let deadline = k.deadline_after(timeout);
            return Err(if flags & NO_WAIT != 0 || has_passed(deadline) {
                Errno::EAGAIN
            } else {
                k.thread().call.awaited =
                    Some(Awaited::Semaphore { set: id, number: number as u16, is_for_zero: change == 0 });
                k.sleep(deadline, Errno::EINTR)
            });
        }
        *value = new as u16;
    }
    (set.values, set.operated_at) = (values, seconds());
    for [number, change, flags] in operations {
        let (number, change) = (usize::from(number as u16), i32::from(change));
        set.last_pids[number] = pid;
        match set.undos.iter_mut().find(|undo| (undo.0, undo.1) == (pid, number)) {
            _ if flags & UNDO == 0 => {}
            Some(undo) => undo.2 = undo.2.saturating_sub(change),
            None => set.undos.push((pid, number, -change)),
        }
    }
    k.wake_sleepers();
    Ok(0)
}

/// `argument` is a value or an address, by the command.
pub fn semctl(k: &mut Kernel, id: i32, number: u32, command: u32, argument: usize) -> Result {
    let (index, user, pid) =
        (index_of(&k.ipc.sets, id)?, k.process().credentials.effective(), k.process().pid);
    let (object, number) = (&k.ipc.sets[index], number as usize);
    if command >= STAT {
        object.check_access(user, if command >= SET_VALUE { W_OK } else { R_OK })?;
    }
    let (first, values) = match command {
        REMOVE => {
            return object
                .check_owner(user)
                .map(|()| k.ipc.sets.remove(index))
                .map(|_| k.wake_sleepers())
                .map(|()| 0);
        }
        SET => return k.read(argument).and_then(|new| k.ipc.sets[index].set_permissions(user, new)),
        STAT => {
            let (permissions, rest) = (
                object.permissions,
                [object.content.operated_at, 0, object.changed_at, 0, object.size as u64, 0, 0],
            );
            k.write(argument, permissions)?;
            return k.write(argument + size_of_val(&permissions), rest).map(|()| 0);
        }
        GET_PID => return object.content.last_pids.get(number).map(|&pid| pid as usize).ok_or(Errno::EINVAL),
        GET_VALUE => {
            return object.content.values.get(number).map(|&value| value.into()).ok_or(Errno::EINVAL);
        }
        GET_ALL => return k.write_bytes(argument, object.content.values.clone().as_bytes()).map(|()| 0),
        SET_VALUE if number < object.size => {
            (number, vec![u16::try_from(argument as i32).unwrap_or(u16::MAX)])
        }
        SET_ALL => (0, k.read_array(argument, object.size)?),
        COUNT_TAKERS | COUNT_AWAITING_ZERO if number < object.size => {
            let awaited =
                Awaited::Semaphore { set: id, number: number as u16, is_for_zero: command != COUNT_TAKERS };
            return Ok(k.threads.iter().filter(|(_, thread)| thread.call.awaited == Some(awaited)).count());
        }
        _ => return Err(Errno::EINVAL),
    };
    ensure(values.iter().all(|&value| i32::from(value) <= MAX_VALUE), Errno::ERANGE)?;
    let (set, changed) = (&mut k.ipc.sets[index].content, first..first + values.len());
    set.values[changed.clone()].copy_from_slice(&values);
    set.last_pids[changed.clone()].fill(pid);
    set.undos.retain(|undo| !changed.contains(&undo.1));
    k.wake_sleepers();
    Ok(0)
}
