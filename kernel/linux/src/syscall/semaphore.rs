//! The calls on System V semaphores.

use super::arguments::Argument;
use crate::ipc::semaphore::{self, Operation, WATCHERS};
use crate::ipc::{REMOVE, SET, STAT};
use crate::process::{Awaited, threads};
use crate::sched::has_passed;
use crate::task::Task;
use crate::time::Unit;
use crate::{Errno, Outcome, Result, Stop, budget, errno::ensure};
use zerocopy::IntoBytes;

/// `SEMOPM`.
const MAX_OPERATIONS: usize = 500;
const GETPID: u32 = 11;
const GETVAL: u32 = 12;
const GETALL: u32 = 13;
const GETNCNT: u32 = 14;
const GETZCNT: u32 = 15;
const SETVAL: u32 = 16;
const SETALL: u32 = 17;

pub fn semget(task: &Task, key: i32, count: u32, flags: u32) -> Result {
    semaphore::get(task.process.credentials().effective(), key, count as usize, flags)
}

pub fn semtimedop(task: &mut Task, id: i32, address: usize, count: usize, timeout_at: usize) -> Outcome<()> {
    ensure(count > 0, Errno::EINVAL)?;
    ensure(count <= MAX_OPERATIONS, Errno::E2BIG)?;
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
    let user = credentials.effective();
    let one = || semaphore::read(user, id, |all| all.get(index).copied().ok_or(Errno::EINVAL));
    match command {
        REMOVE => semaphore::remove(user, id)?,
        SET => semaphore::set_permissions(user, id, task.read(argument)?)?,
        STAT => {
            let (permissions, rest) = semaphore::status(user, id)?;
            task.write(argument, permissions)?;
            task.write(argument + size_of_val(&permissions), rest)?;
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
