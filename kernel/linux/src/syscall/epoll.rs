//! The `epoll` calls.

use crate::file::epoll::{Epoll, Event};
use crate::sched::{IN, has_passed};
use crate::task::{Task, wait::FileWait};
use crate::{Errno, Outcome, PROCESSES, Result, Stop, errno::ensure, ids::Fd, network};
use alloc::boxed::Box;
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;

/// All that an interest with `EPOLLEXCLUSIVE` may have.
const WITH_EXCLUSIVE: u32 = EPOLLEXCLUSIVE | EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET;

pub fn create(task: &Task, flags: u32) -> Result {
    ensure(flags & !O_CLOEXEC == 0, Errno::EINVAL)?;
    task.open_object(Box::new(Epoll::new()), O_RDWR | flags)
}

pub fn create_sized(task: &Task, size: i32) -> Result {
    ensure(size > 0, Errno::EINVAL)?;
    create(task, 0)
}

pub fn control(task: &mut Task, epoll: Fd, operation: u32, fd: Fd, event_at: usize) -> Result<()> {
    let event: Option<Event> = if operation == EPOLL_CTL_DEL { None } else { Some(task.read(event_at)?) };
    let (own_file, file) = (task.file(epoll)?, task.file(fd)?);
    ensure(file.object().wait_queue().is_some(), Errno::EPERM)?;
    let epoll =
        own_file.as_a::<Epoll>().filter(|_| !Shared::ptr_eq(&own_file, &file)).ok_or(Errno::EINVAL)?;
    let interest = || epoll.find(&file, fd).ok_or(Errno::ENOENT);
    match (operation, event) {
        (EPOLL_CTL_ADD, Some(event)) => {
            if PROCESSES && event.events & EPOLLEXCLUSIVE != 0 {
                ensure(event.events & !WITH_EXCLUSIVE == 0 && file.as_a::<Epoll>().is_none(), Errno::EINVAL)?;
            }
            epoll.add(&own_file, &file, fd, event)
        }
        (EPOLL_CTL_MOD, Some(event)) if event.events & EPOLLEXCLUSIVE == 0 => {
            let interest = interest()?;
            ensure(!PROCESSES || !interest.is_exclusive(), Errno::EINVAL).map(|()| interest.change(event))
        }
        (EPOLL_CTL_DEL, _) => interest().map(|it| it.remove()),
        _ => Err(Errno::EINVAL),
    }
}

pub fn wait(
    task: &mut Task,
    fd: Fd,
    address: usize,
    most: i32,
    timeout: Option<u64>,
    [mask, mask_bytes]: [usize; 2],
) -> Outcome {
    let file = task.file_to_wait_on(fd)?;
    let epoll = file.as_a::<Epoll>().filter(|_| most > 0).ok_or(Errno::EINVAL)?;
    task.use_mask_for_call(mask, mask_bytes)?;
    network::flush();
    let ticket = file.ticket();
    let report = |index: usize, event| task.write(address.wrapping_add(index * size_of::<Event>()), event);
    if let count @ 1.. = epoll.collect(most as usize, report)? {
        return Ok(count);
    }
    let deadline = task.deadline_after(timeout);
    if has_passed(deadline) {
        return Ok(0);
    }
    Err(task.wait_on_file(FileWait { file, events: IN, progress: 0 }, ticket, deadline, Stop::INTERRUPTED))
}
