//! `futex_waitv`: waiting for any of several futexes.

use crate::futex::{ALL_BITS, Futex, Key, Scope, Waiter};
use crate::gated::Gated;
use crate::process::clock::Clock;
use crate::sched::{NEVER, has_passed};
use crate::task::{Task, wait::Wait};
use crate::time::Unit;
use crate::{Errno, Outcome, Result, Stop, budget, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;
use unikiln_hal::{Access, load_user_u32};
use zerocopy::{FromBytes, IntoBytes};

/// `struct futex_waitv`.
#[derive(Clone, FromBytes, IntoBytes)]
#[repr(C)]
struct Request {
    value: u64,
    address: usize,
    flags: u32,
    reserved: u32,
}

/// A wake-up ends the call itself, with the index of its futex.
pub fn wait(
    task: &mut Task,
    address: usize,
    count: u32,
    flags: u32,
    timeout_at: usize,
    clock: u32,
) -> Outcome {
    ensure(flags == 0 && address != 0 && (1..=FUTEX_WAITV_MAX).contains(&count), Errno::EINVAL)?;
    ensure(timeout_at == 0 || matches!(clock, CLOCK_REALTIME | CLOCK_MONOTONIC), Errno::EINVAL)?;
    let clock = if clock == CLOCK_REALTIME { Clock::Realtime } else { Clock::Monotonic };
    let deadline =
        task.read_timeout(timeout_at, Unit::Nanoseconds)?.map_or(NEVER, |time| clock.deadline_for(time));
    let requests: Vec<Request> = task.read_array(address, count as usize)?;
    let is_valid = |it: &Request| it.flags & !FUTEX2_PRIVATE == FUTEX2_SIZE_U32 && it.reserved == 0;
    ensure(requests.iter().all(is_valid), Errno::EINVAL)?;
    budget::ensure_room()?;

    let mut waiters = Vec::new();
    let joined =
        requests.iter().try_for_each(|request| join(task, request).map(|waiter| waiters.push(waiter)));
    let stop = match joined {
        Err(error) => error.into(),
        Ok(()) if has_passed(deadline) => Errno::ETIMEDOUT.into(),
        Ok(()) if task.thread.is_interrupted() => Stop::RESTARTABLE,
        Ok(()) => return Err(task.block(Wait::Futexes(Gated::new(|| waiters)), deadline)),
    };
    Waiter::leave_all(&waiters).ok_or(stop)
}

fn join(task: &mut Task, request: &Request) -> Result<Shared<Waiter>> {
    let scope = if request.flags & FUTEX2_PRIVATE == 0 { Scope::Shared } else { Scope::Private };
    let (key, waiter) =
        (Key::new(&task.memory, request.address, scope)?, Waiter::new(task.thread.waker.clone()));
    task.retry_faults(Access::Read, |task| {
        let mut futex = Futex::lock(key);
        let is_unchanged = load_user_u32(request.address)? == request.value as u32;
        let room = ensure(is_unchanged, Errno::EAGAIN).and_then(|()| futex.reserve());
        Ok(room.map(|()| futex.enqueue(&waiter, task.thread.tid(), ALL_BITS)))
    })??;
    Ok(waiter)
}
