//! The calls on System V message queues.

use crate::ipc::message::{self, COPY, EXCEPT, MESSAGE_BYTES, Message, QUEUE_BYTES, SETTINGS};
use crate::ipc::{LIMITS, Lookup, NO_WAIT, Permissions, REMOVE, SET, STAT, Status};
use crate::sched::{NEVER, Ticket};
use crate::task::Task;
use crate::{Errno, Outcome, Result, Stop, errno::ensure};

const MSG_STAT: u32 = 11;
const MSG_INFO: u32 = 12;
const MSG_STAT_ANY: u32 = 13;

pub fn msgget(task: &Task, key: i32, flags: u32) -> Result {
    message::get(&task.process.credentials(), key, flags)
}

/// Ends a call whose attempt has failed, or has it wait.
fn wait(task: &mut Task, id: i32, ticket: Ticket, flags: u32, error: Errno) -> Stop {
    match error {
        Errno::EINVAL if task.last_wait().is_some() => Errno::EIDRM.into(),
        Errno::EAGAIN | Errno::ENOMSG if flags & NO_WAIT == 0 => {
            task.wait_on_queue((message::watchers(id), ticket), None, NEVER, Stop::INTERRUPTED)
        }
        _ => error.into(),
    }
}

pub fn msgsnd(task: &mut Task, id: i32, address: usize, bytes: usize, flags: u32) -> Outcome<()> {
    let kind: i64 = task.read(address)?;
    ensure(id >= 0 && kind > 0 && bytes <= MESSAGE_BYTES.get(), Errno::EINVAL)?;
    let (text, ticket) =
        (task.read_array(address + size_of_val(&kind), bytes)?, message::watchers(id).ticket());
    message::send(&task.process, id, Message { kind, text })
        .map_err(|error| wait(task, id, ticket, flags, error))
}

pub fn msgrcv(task: &mut Task, id: i32, address: usize, room: usize, wanted: i64, flags: u32) -> Outcome {
    ensure(id >= 0 && room.cast_signed() >= 0, Errno::EINVAL)?;
    ensure(flags & COPY == 0 || flags & (EXCEPT | NO_WAIT) == NO_WAIT, Errno::EINVAL)?;
    let ticket = message::watchers(id).ticket();
    let received = message::receive(&task.process, id, room, wanted, flags);
    let Message { kind, text } = received.map_err(|error| wait(task, id, ticket, flags, error))?;
    task.write(address, kind)?;
    Ok(task.write_bytes(address + size_of_val(&kind), &text).map(|()| text.len())?)
}

/// Returns what the command does: the id, if the object was named by its index.
pub(super) fn write_status<const N: usize>(
    task: &mut Task,
    address: usize,
    lookup: Lookup,
    status: Status<N>,
) -> Result {
    task.write(address, status.permissions)?;
    task.write(address + size_of::<Permissions>(), status.words)?;
    Ok(if let Lookup::Id(_) = lookup { 0 } else { status.id })
}

pub fn msgctl(task: &mut Task, id: i32, command: u32, address: usize) -> Result {
    /// Where `struct msqid64_ds` has `msg_qbytes`.
    const CAPACITY_AT: usize = size_of::<Permissions>() + 5 * 8;
    ensure(id >= 0, Errno::EINVAL)?;
    let user = &*task.process.credentials();
    let lookup = match command {
        REMOVE => return message::remove(user, id).map(|()| 0),
        SET => {
            return message::set(user, id, task.read(address)?, task.read(address + CAPACITY_AT)?)
                .map(|()| 0);
        }
        LIMITS | MSG_INFO => {
            let (highest, used) = message::totals();
            // Linux gives constants that it does not use, in the places where `MSG_INFO` has its counts.
            let [pool, map, total] = if command == LIMITS { [512_000, 16_384, 16_384] } else { used };
            let (message, queue, queues) =
                (MESSAGE_BYTES.get(), QUEUE_BYTES.get(), SETTINGS.most_objects.get());
            let info = [pool, map, message, queue, queues, 16, total, 0xffff];
            return task.write(address, info.map(|it| it as u32)).map(|()| highest);
        }
        STAT => Lookup::Id(id),
        MSG_STAT => Lookup::Index(id),
        MSG_STAT_ANY => Lookup::AnyIndex(id),
        _ => return Err(Errno::EINVAL),
    };
    write_status(task, address, lookup, message::status(user, lookup)?)
}
