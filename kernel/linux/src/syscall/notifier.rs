//! Opening `eventfd`, `signalfd` and `timerfd` files.

use crate::file::eventfd::EventFd;
use crate::process::{SignalFd, TimerFd, clock::Clock, timer::Timer};
use crate::sched::Slot;
use crate::signal::{Set, UNBLOCKABLE};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd};
use alloc::boxed::Box;
use linux_raw_sys::general::{
    EFD_SEMAPHORE, O_CLOEXEC, O_NONBLOCK, O_RDWR, TFD_TIMER_ABSTIME, TFD_TIMER_CANCEL_ON_SET,
};
use unikiln_hal::sync::Shared;

fn open_flags(flags: u32) -> Result<u32> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL).map(|()| O_RDWR | flags)
}

pub fn eventfd(task: &Task, value: u32, flags: u32) -> Result {
    let open_flags = open_flags(flags & !EFD_SEMAPHORE)?;
    task.open_object(Box::new(EventFd::new(value, flags)), open_flags)
}

pub fn signalfd(task: &mut Task, fd: Fd, set_at: usize, set_bytes: usize, flags: u32) -> Result {
    ensure(set_bytes == size_of::<Set>(), Errno::EINVAL)?;
    let (set, flags) = (task.read::<Set>(set_at)? & !UNBLOCKABLE, open_flags(flags)?);
    if fd == Fd(-1) {
        return task.open_object(Box::new(SignalFd::new(set)), flags);
    }
    task.file(fd)?.as_a::<SignalFd>().ok_or(Errno::EINVAL)?.set_signals(set);
    Ok(fd.index())
}

pub fn timerfd_create(task: &Task, clock: i32, flags: u32) -> Result {
    let (clock, flags) = (Clock::named(clock)?, open_flags(flags)?);
    ensure(!clock.is_cpu_time(), Errno::EINVAL)?;
    task.open_object(Box::new(TimerFd(Timer::new(clock, None, Slot::take()?))), flags)
}

pub fn timer_of(task: &Task, fd: Fd) -> Result<Shared<Timer>> {
    task.file(fd)?.as_a::<TimerFd>().map(|file| file.0.clone()).ok_or(Errno::EINVAL)
}

#[inline(always)]
pub fn timer_to_set(task: &Task, fd: Fd, flags: u32) -> Result<Shared<Timer>> {
    ensure(!crate::PROCESSES || flags & !(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET) == 0, Errno::EINVAL)?;
    timer_of(task, fd)
}
