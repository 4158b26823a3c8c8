//! System V semaphores. A call that must wait is woken by any change, and tries all its operations again.

use super::{Lookup, NO_WAIT, Object, Permissions, Settings, Status, Table, seconds};
use crate::process::{Process, credentials::Credentials};
use crate::sched::{IN, WaitQueue};
use crate::tunable::Tunable;
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use linux_raw_sys::general::{R_OK, W_OK};

use unikiln_hal::sync::{Mutex, Rank};
use zerocopy::{FromBytes, IntoBytes};

pub const MAX_VALUE: i32 = 32_767;

const UNDO: i16 = 0x1000;

pub static SETTINGS: Settings = Settings::new(32_000);
/// The most semaphores in a set and in all, and the most operations in a call.
pub static SET_SIZE: Tunable = Tunable::new(32_000, 0..=1 << 16);
pub static TOTAL_SIZE: Tunable = Tunable::count(1_024_000_000);
pub static OPERATIONS: Tunable = Tunable::count(500);

static SETS: Mutex<Table<Set>> = Mutex::new(Rank::Control, Table::new(&SETTINGS));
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
        self.flags as u32 & NO_WAIT == 0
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
    user: &Credentials,
    id: i32,
    wanted: u32,
    action: impl FnOnce(&mut Object<Set>) -> Result<R>,
) -> Result<R> {
    action(SETS.lock().open(user, id, wanted)?)
}

pub(super) fn undo(pid: Pid) {
    for set in SETS.lock().objects.values_mut().map(|object| &mut object.content) {
        for undo in set.undos.extract_if(.., |undo| undo.pid == pid) {
            let value = &mut set.semaphores[undo.number].value;
            *value = i32::from(*value).saturating_add(undo.change).clamp(0, MAX_VALUE) as u16;
        }
    }
    WATCHERS.notify(IN);
}

/// `semget`.
pub fn get(user: &Credentials, key: i32, count: usize, flags: u32) -> Result {
    ensure(count <= SET_SIZE.get(), Errno::EINVAL)?;
    SETS.lock().find_or_add(user, (key, count, flags), |others| {
        ensure(count > 0, Errno::EINVAL)?;
        ensure(others.total_size + count <= TOTAL_SIZE.get(), Errno::ENOSPC)?;
        Ok(Set { semaphores: budget::zeroed(count)?, operated_at: 0, undos: Vec::new() })
    })
}

/// Does all the operations, or else none, and returns the one that must wait.
pub fn operate(caller: &Process, id: i32, operations: &[Operation]) -> Result<Option<Operation>> {
    let wanted = if operations.iter().any(|operation| operation.change != 0) { W_OK } else { R_OK };
    with_set(&caller.credentials(), id, wanted, |Object { content: set, .. }| {
        ensure(operations.iter().all(|it| usize::from(it.number) < set.semaphores.len()), Errno::EFBIG)?;
        for (index, operation) in operations.iter().enumerate() {
            let old = set.semaphores[usize::from(operation.number)].value;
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
pub fn read<R>(user: &Credentials, id: i32, look: impl FnOnce(&[Semaphore]) -> Result<R>) -> Result<R> {
    with_set(user, id, R_OK, |object| look(&object.content.semaphores))
}

/// How many semaphores the set has, for a caller that will write them.
pub fn count(user: &Credentials, id: i32) -> Result {
    with_set(user, id, W_OK, |object| Ok(object.size))
}

/// Sets the semaphores from `first` on.
pub fn write(caller: &Process, id: i32, first: usize, values: &[u16]) -> Result<()> {
    with_set(&caller.credentials(), id, W_OK, |Object { content: set, changed_at, .. }| {
        let changed = first..first + values.len();
        let semaphores = set.semaphores.get_mut(changed.clone()).ok_or(Errno::EINVAL)?;
        ensure(values.iter().all(|&value| i32::from(value) <= MAX_VALUE), Errno::ERANGE)?;
        semaphores
            .iter_mut()
            .zip(values)
            .for_each(|(old, &value)| *old = Semaphore { value, last_pid: caller.pid });
        *changed_at = seconds();
        set.undos.retain(|undo| !changed.contains(&undo.number));
        WATCHERS.notify(IN);
        Ok(())
    })
}

pub fn remove(user: &Credentials, id: i32) -> Result<()> {
    SETS.lock().remove(user, id).map(|()| WATCHERS.notify(IN))
}

pub fn set_permissions(user: &Credentials, id: i32, new: Permissions) -> Result<()> {
    SETS.lock().get(id)?.set_permissions(user, new)
}

/// `struct semid64_ds`.
pub fn status(user: &Credentials, lookup: Lookup) -> Result<Status<7>> {
    let mut sets = SETS.lock();
    let set = sets.inspect(user, lookup)?;
    Ok(set.status([set.content.operated_at, 0, set.changed_at, 0, set.size as u64, 0, 0]))
}

/// The highest index in use, and how many sets and semaphores there are.
pub fn totals() -> (usize, [usize; 2]) {
    let sets = SETS.lock();
    (sets.highest_index(), [sets.objects.len(), sets.total_size])
}
