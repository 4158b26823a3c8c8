//! System V semaphores. A call that must wait is woken by any change, and tries all its operations again.

use super::{Object, Permissions, Table, seconds};
use crate::process::Process;
use crate::sched::{IN, WaitQueue};
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use linux_raw_sys::general::{R_OK, W_OK};
use unikiln_fs::User;
use unikiln_hal::sync::{Mutex, Rank};
use zerocopy::{FromBytes, IntoBytes};

const MAX_SEMAPHORES: usize = 32_000;
const MAX_VALUE: i32 = 32_767;
const NO_WAIT: i16 = 0o4000;
const UNDO: i16 = 0x1000;

static SETS: Mutex<Table<Set>> = Mutex::new(Rank::Control, Table(Vec::new()));
/// Notified of `IN` at any change to any set.
pub static WATCHERS: WaitQueue = WaitQueue::new();

/// `struct sembuf`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Operation {
    pub number: u16,
    pub change: i16,
    flags: i16,
}

impl Operation {
    pub fn may_wait(self) -> bool {
        self.flags & NO_WAIT == 0
    }
}

#[derive(Clone, Copy, FromBytes)]
pub struct Semaphore {
    pub value: u16,
    pub last_pid: Pid,
}

/// What to add to a semaphore when a process ends.
struct Undo {
    pid: Pid,
    number: usize,
    change: i32,
}

struct Set {
    semaphores: Vec<Semaphore>,
    operated_at: u64,
    undos: Vec<Undo>,
}

/// Runs `action` on a set to which `user` has the `wanted` access.
fn with_set<R>(
    user: User,
    id: i32,
    wanted: u32,
    action: impl FnOnce(&mut Object<Set>) -> Result<R>,
) -> Result<R> {
    let mut sets = SETS.lock();
    let object = sets.get(id)?;
    object.check_access(user, wanted)?;
    action(object)
}

pub(super) fn undo(pid: Pid) {
    for set in SETS.lock().0.iter_mut().map(|object| &mut object.content) {
        for undo in set.undos.extract_if(.., |undo| undo.pid == pid) {
            let value = &mut set.semaphores[undo.number].value;
            *value = i32::from(*value).saturating_add(undo.change).clamp(0, MAX_VALUE) as u16;
        }
    }
    WATCHERS.notify(IN);
}

/// `semget`.
pub fn get(user: User, key: i32, count: usize, flags: u32) -> Result {
    ensure(count <= MAX_SEMAPHORES, Errno::EINVAL)?;
    let make = || Ok(Set { semaphores: budget::zeroed(count)?, operated_at: 0, undos: Vec::new() });
    SETS.lock().find_or_add(user, key, count, flags, make)
}

/// Does all the operations, or else none, and returns the one that must wait.
pub fn operate(caller: &Process, id: i32, operations: &[Operation]) -> Result<Option<Operation>> {
    let wanted = if operations.iter().any(|operation| operation.change != 0) { W_OK } else { R_OK };
    with_set(caller.credentials().effective(), id, wanted, |Object { content: set, .. }| {
        for (index, operation) in operations.iter().enumerate() {
            let old = set.semaphores.get(usize::from(operation.number)).ok_or(Errno::EFBIG)?.value;
            let so_far = operations[..=index].iter().filter(|earlier| earlier.number == operation.number);
            let new = so_far.fold(i32::from(old), |value, earlier| value + i32::from(earlier.change));
            ensure(new <= MAX_VALUE, Errno::ERANGE)?;
            if new < 0 || operation.change == 0 && new != 0 {
                return Ok(Some(*operation));
            }
        }
        set.undos.try_reserve(operations.iter().filter(|operation| operation.flags & UNDO != 0).count())?;
        for &Operation { number, change, flags } in operations {
            let (pid, number) = (caller.pid, usize::from(number));
            let value = set.semaphores[number].value.wrapping_add_signed(change);
            set.semaphores[number] = Semaphore { value, last_pid: pid };
            match set.undos.iter_mut().find(|undo| (undo.pid, undo.number) == (pid, number)) {
                _ if flags & UNDO == 0 => {}
                Some(undo) => undo.change = undo.change.saturating_sub(change.into()),
                None => set.undos.push(Undo { pid, number, change: -i32::from(change) }),
            }
        }
        set.operated_at = seconds();
        WATCHERS.notify(IN);
        Ok(None)
    })
}

/// Shows `look` the whole set.
pub fn read<R>(user: User, id: i32, look: impl FnOnce(&[Semaphore]) -> Result<R>) -> Result<R> {
    with_set(user, id, R_OK, |object| look(&object.content.semaphores))
}

/// How many semaphores the set has, for a caller that will write them.
pub fn count(user: User, id: i32) -> Result {
    with_set(user, id, W_OK, |object| Ok(object.size))
}

/// Sets the semaphores from `first` on.
pub fn write(caller: &Process, id: i32, first: usize, values: &[u16]) -> Result<()> {
    with_set(caller.credentials().effective(), id, W_OK, |Object { content: set, .. }| {
        let changed = first..first + values.len();
        let semaphores = set.semaphores.get_mut(changed.clone()).ok_or(Errno::EINVAL)?;
        ensure(values.iter().all(|&value| i32::from(value) <= MAX_VALUE), Errno::ERANGE)?;
        semaphores
            .iter_mut()
            .zip(values)
            .for_each(|(old, &value)| *old = Semaphore { value, last_pid: caller.pid });
        set.undos.retain(|undo| !changed.contains(&undo.number));
        WATCHERS.notify(IN);
        Ok(())
    })
}

pub fn remove(user: User, id: i32) -> Result<()> {
    let mut sets = SETS.lock();
    sets.get(id)?.check_owner(user)?;
    sets.0.retain(|object| object.id != id as usize);
    WATCHERS.notify(IN);
    Ok(())
}

pub fn set_permissions(user: User, id: i32, new: Permissions) -> Result<()> {
    SETS.lock().get(id)?.set_permissions(user, new)
}

/// The two parts of `struct semid64_ds`.
pub fn status(user: User, id: i32) -> Result<(Permissions, [u64; 7])> {
    with_set(user, id, R_OK, |it| {
        Ok((it.permissions, [it.content.operated_at, 0, it.changed_at, 0, it.size as u64, 0, 0]))
    })
}
