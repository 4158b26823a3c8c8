//! The calls on POSIX message queues.

use crate::file::OpenFile;
use crate::ipc::posix::{self, Delivery, Handle};
use crate::process::clock::Clock;
use crate::sched::{Events, IN, NEVER, OUT, Ticket, has_passed};
use crate::signal::MAX_SIGNAL;
use crate::task::{Task, wait::FileWait};
use crate::time::Unit;
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Fd};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;

/// `MQ_PRIO_MAX`.
const PRIORITIES: u32 = 32_768;

/// `struct mq_attr`: the flags, the two bounds, and the count of messages.
type Attributes = [usize; 8];

pub fn open(task: &mut Task, name: usize, flags: u32, mode: u32, attributes_at: usize) -> Result {
    let capacity = task.read_optional::<Attributes>(attributes_at)?.map(|it| [it[1], it[2]]);
    let (name, mode) = (task.read_path_text(name)?, mode & !task.process.folders().umask);
    task.process.ensure_free_descriptor()?;
    let handle = posix::open(&task.process, name, flags, mode, capacity)?;
    task.open_object(Box::new(handle), flags & (O_ACCMODE | O_NONBLOCK) | O_CLOEXEC)
}

pub fn unlink(task: &mut Task, name: usize) -> Result<()> {
    let name = task.read_path_text(name)?;
    posix::unlink(&task.process.credentials(), &name)
}

fn handle_of(file: &OpenFile) -> Result<&Handle> {
    file.as_a().ok_or(Errno::EBADF)
}

fn read_deadline(task: &mut Task, address: usize) -> Result<u64> {
    Ok(task
        .read_timeout(address, Unit::Nanoseconds)?
        .map_or(NEVER, |time| Clock::Realtime.deadline_for(time)))
}

/// Ends a call whose attempt has failed, or has it wait.
fn wait(
    task: &mut Task,
    file: Shared<OpenFile>,
    events: Events,
    ticket: Ticket,
    deadline: u64,
    error: Errno,
) -> Stop {
    match error {
        _ if error != Errno::EAGAIN || file.has_flag(O_NONBLOCK) => error.into(),
        _ if has_passed(deadline) => Errno::ETIMEDOUT.into(),
        _ => task.wait_on_file(FileWait { file, events, progress: 0 }, ticket, deadline, Stop::RESTARTABLE),
    }
}

pub fn send(
    task: &mut Task,
    fd: Fd,
    address: usize,
    len: usize,
    priority: u32,
    timeout_at: usize,
) -> Outcome<()> {
    let deadline = read_deadline(task, timeout_at)?;
    ensure(priority < PRIORITIES, Errno::EINVAL)?;
    let file = task.file_to_wait_on(fd)?;
    let (Handle(queue), ticket) = (handle_of(&file)?, file.ticket());
    ensure(file.is_writable(), Errno::EBADF)?;
    ensure(len <= queue.capacity[1], Errno::EMSGSIZE)?;
    let text = task.read_array(address, len)?;
    queue.send(&task.process, priority, text).map_err(|error| wait(task, file, OUT, ticket, deadline, error))
}

pub fn receive(
    task: &mut Task,
    fd: Fd,
    address: usize,
    room: usize,
    priority_at: usize,
    timeout_at: usize,
) -> Outcome {
    let (deadline, file) = (read_deadline(task, timeout_at)?, task.file_to_wait_on(fd)?);
    let (Handle(queue), ticket) = (handle_of(&file)?, file.ticket());
    ensure(file.is_readable(), Errno::EBADF)?;
    ensure(room >= queue.capacity[1], Errno::EMSGSIZE)?;
    let (priority, text) = queue.receive().map_err(|error| wait(task, file, IN, ticket, deadline, error))?;
    task.write_optional(priority_at, priority)?;
    Ok(task.write_bytes(address, &text).map(|()| text.len())?)
}

pub fn notify(task: &mut Task, fd: Fd, event_at: usize) -> Result<()> {
    let delivery = task.read_optional::<[u32; 4]>(event_at)?.map(|[low, high, signal, kind]| {
        let value = (high as usize) << 32 | low as usize;
        match kind {
            SIGEV_NONE => Ok(Delivery::None),
            SIGEV_SIGNAL if signal <= MAX_SIGNAL => Ok(Delivery::Signal { signal, value }),
            #[cfg(feature = "network")]
            SIGEV_THREAD => through_netlink(task, Fd(signal.cast_signed()), value),
            _ => Err(Errno::EINVAL),
        }
    });
    let (delivery, file) = (delivery.transpose()?, task.file(fd)?);
    let handle = handle_of(&file)?;
    let Some(delivery) = delivery else {
        handle.0.unsubscribe(&task.process);
        return Ok(());
    };
    handle.subscribe(task.process.clone(), delivery)
}

/// A C library keeps a thread that reads a netlink socket. It is sent a cookie, whose last byte says what has happened.
#[cfg(feature = "network")]
fn through_netlink(task: &mut Task, fd: Fd, cookie_at: usize) -> Result<Delivery> {
    use crate::network::InternetSocket;
    const WOKEN_UP: u8 = 1;
    const REMOVED: u8 = 2;
    let (cookie, file): ([u8; 32], _) = (task.read(cookie_at)?, task.file(fd)?);
    let socket = file.as_a::<InternetSocket>().ok_or(Errno::ENOTSOCK)?;
    ensure(socket.protocol() == unikiln_net::Protocol::Netlink, Errno::EINVAL)?;
    Ok(Delivery::Call(Box::new(move |has_message| {
        let mut cookie = cookie;
        cookie[31] = if has_message { WOKEN_UP } else { REMOVED };
        // It is lost if the socket is full.
        let _ = file
            .as_a::<InternetSocket>()
            .map(|it| it.ask(|stack, handle| stack.tell_netlink(handle, &cookie)));
    })))
}

pub fn exchange_attributes(task: &mut Task, fd: Fd, new_at: usize, old_at: usize) -> Result<()> {
    let flags = task.read_optional::<Attributes>(new_at)?.map(|it| it[0]);
    ensure(flags.is_none_or(|flags| flags & !(O_NONBLOCK as usize) == 0), Errno::EINVAL)?;
    let file = task.file(fd)?;
    let Handle(queue) = handle_of(&file)?;
    let old =
        [(file.flags() & O_NONBLOCK) as usize, queue.capacity[0], queue.capacity[1], queue.len(), 0, 0, 0, 0];
    flags.into_iter().for_each(|flags| file.set_flags(O_NONBLOCK, flags as u32));
    task.write_optional(old_at, old)
}
