//! The calls on System V semaphores.

use super::arguments::Argument;
use super::message_queue::write_status;
use crate::ipc::semaphore::{
    self, MAX_VALUE, OPERATIONS, Operation, SET_SIZE, SETTINGS, TOTAL_SIZE, WATCHERS,
};
use crate::ipc::{LIMITS, Lookup, REMOVE, SET, STAT};
use crate::process::{Awaited, threads};
use crate::sched::has_passed;
use crate::task::Task;
use crate::time::Unit;
use crate::tunable::Tunable;
use crate::{Errno, Outcome, Result, Stop, budget, errno::ensure};
use zerocopy::IntoBytes;

const GETPID: u32 = 11;
const GETVAL: u32 = 12;
const GETALL: u32 = 13;
const GETNCNT: u32 = 14;
const GETZCNT: u32 = 15;
const SETVAL: u32 = 16;
const SETALL: u32 = 17;
const SEM_STAT: u32 = 18;
const SEM_INFO: u32 = 19;
const SEM_STAT_ANY: u32 = 20;

pub fn semget(task: &Task, key: i32, count: u32, flags: u32) -> Result {
    semaphore::get(&task.process.credentials(), key, count as usize, flags)
}

pub fn semtimedop(task: &mut Task, id: i32, address: usize, count: usize, timeout_at: usize) -> Outcome<()> {
    ensure(count > 0, Errno::EINVAL)?;
    ensure(count <= OPERATIONS.get(), Errno::E2BIG)?;
    let operations = task.read_array::<Operation>(address, count)?;
    let (timeout, ticket) = (task.read_timeout(timeout_at, Unit::Nanoseconds)?, WATCHERS.ticket());
    let blocked = match semaphore::operate(&task.process, id, &operations) {
        Err(Errno::EINVAL) if task.last_wait().is_some() => Err(Errno::EIDRM),
        result => result,
    };
    let Some(operation) = blocked? else { return Ok(()) };
    let deadline = task.deadline_after(timeout);
    ensure(operation.may_wait() && !has_passed(deadline), Errno::EAGAIN)?;
    let awaited =
        Awaited::Semaphore { set: id, number: operation.number, is_for_zero: operation.change == 0 };
    Err(task.wait_on_queue((&WATCHERS, ticket), Some(awaited), deadline, Stop::INTERRUPTED))
}

/// `argument` is a value or an address, by the command.
pub fn semctl(task: &mut Task, id: i32, number: u32, command: u32, argument: usize) -> Result {
    let (credentials, index) = (task.process.credentials(), number as usize);
    ensure(id >= 0, Errno::EINVAL)?;
    let user = &*credentials;
    let one = || semaphore::read(user, id, |all| all.get(index).copied().ok_or(Errno::EINVAL));
    match command {
        REMOVE => semaphore::remove(user, id)?,
        SET => semaphore::set_permissions(user, id, task.read(argument)?)?,
        STAT | SEM_STAT | SEM_STAT_ANY => {
            let lookup = match command {
                STAT => Lookup::Id(id),
                SEM_STAT => Lookup::Index(id),
                _ => Lookup::AnyIndex(id),
            };
            return write_status(task, argument, lookup, semaphore::status(user, lookup)?);
        }
        LIMITS | SEM_INFO => {
            let ((highest, used), most) = (semaphore::totals(), MAX_VALUE as usize);
            let [sets, all] = if command == LIMITS { [20, most] } else { used };
            let [ids, total, size, operations] =
                [&SETTINGS.most_objects, &TOTAL_SIZE, &SET_SIZE, &OPERATIONS].map(Tunable::get);
            let info = [total, ids, total, total, size, operations, operations, sets, most, all];
            return task.write(argument, info.map(|it| it as u32)).map(|()| highest);
        }
        GETPID => return one().map(|semaphore| semaphore.last_pid.0 as usize),
        GETVAL => return one().map(|semaphore| semaphore.value.into()),
        GETALL => {
            let values = semaphore::read(user, id, |all| {
                let mut values = budget::zeroed::<u16>(all.len())?;
                values.iter_mut().zip(all).for_each(|(value, semaphore)| *value = semaphore.value);
                Ok(values)
            })?;
            task.write_bytes(argument, values.as_bytes())?;
        }
        SETVAL => semaphore::write(
            &task.process,
            id,
            index,
            &[i32::decode(argument).try_into().unwrap_or(u16::MAX)],
        )?,
        SETALL => {
            let values = task.read_array(argument, semaphore::count(user, id)?)?;
            semaphore::write(&task.process, id, 0, &values)?;
        }
        GETNCNT | GETZCNT => {
            one()?;
            let awaited =
                Awaited::Semaphore { set: id, number: number as u16, is_for_zero: command == GETZCNT };
            return Ok(threads().filter(|thread| *thread.awaited.lock() == Some(awaited)).count());
        }
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}
