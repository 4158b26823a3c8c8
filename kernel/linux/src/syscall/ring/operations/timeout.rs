//! Timeouts: those that stand alone, and those that limit the request before them.
//!
//! Preparing one leaves its nanoseconds in the place of their address. It begins at its first attempt.

use super::super::Ring;
use super::super::request::{Chain, Ending, Request, Step};
use super::Context;
use crate::process::clock::Clock;
use crate::sched::{IN, NEVER, has_passed};
use crate::task::Task;
use crate::time::SECOND;
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::io_uring::io_uring_op::{IORING_OP_LINK_TIMEOUT, IORING_OP_TIMEOUT};
use linux_raw_sys::io_uring::{
    IORING_LINK_TIMEOUT_UPDATE, IORING_TIMEOUT_ABS, IORING_TIMEOUT_CLOCK_MASK, IORING_TIMEOUT_ETIME_SUCCESS,
    IORING_TIMEOUT_REALTIME, IORING_TIMEOUT_UPDATE, IORING_TIMEOUT_UPDATE_MASK,
};
use unikiln_hal::{sync::Shared, time};

/// In a linked timeout's flags: it has ended the request before it.
const HAS_FIRED: u32 = 1 << 31;

/// A `struct timespec`. Unlike other calls, these take a second or more in its nanoseconds.
pub fn read_nanoseconds(task: &mut Task, address: usize) -> Result<u64> {
    let [seconds, nanoseconds]: [i64; 2] = task.read(address)?;
    ensure(seconds >= 0 && nanoseconds >= 0, Errno::EINVAL)?;
    let whole = seconds.cast_unsigned().saturating_mul(SECOND);
    Ok(whole.saturating_add(nanoseconds.cast_unsigned()).min(i64::MAX as u64))
}

pub fn prepare(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<()> {
    let known = IORING_TIMEOUT_ABS | IORING_TIMEOUT_CLOCK_MASK | IORING_TIMEOUT_ETIME_SUCCESS;
    let clocks = (sqe.op_flags & IORING_TIMEOUT_CLOCK_MASK).count_ones();
    ensure(sqe.len == 1 && sqe.op_flags & !known == 0 && clocks <= 1, Errno::EINVAL)?;
    sqe.address = read_nanoseconds(context.task, sqe.address)? as usize;
    Ok(())
}

/// The monotonic time at which it ends, unless the wall clock is set. All alarms ring when that happens.
fn deadline(timeout: &mut Request) -> u64 {
    let (flags, nanoseconds) = (timeout.sqe.op_flags, timeout.sqe.address as u64);
    match (flags & IORING_TIMEOUT_ABS, flags & IORING_TIMEOUT_REALTIME) {
        (0, _) => *timeout.extra().due.get_or_insert_with(|| time::now() + nanoseconds),
        (_, 0) => nanoseconds,
        _ => Clock::Realtime.deadline_for(nanoseconds),
    }
}

/// One that counts results watches its own ring, and keeps the count at which it began in `address3`.
pub fn attempt(ring: &Shared<Ring>, request: &mut Request) -> Step {
    let (count, posted) = (request.sqe.offset as u32, ring.queues().map_or(0, |queues| queues.counts().0));
    if count > 0 && request.extra().awaited.is_none() {
        (request.extra().awaited, request.sqe.address3) = (Some(ring.view()), posted as usize);
    }
    if count > 0 && posted.wrapping_sub(request.sqe.address3 as u32) >= count {
        return Step::done(0);
    }
    let until = deadline(request);
    if has_passed(until) {
        let is_failure = request.sqe.op_flags & IORING_TIMEOUT_ETIME_SUCCESS == 0;
        return Step::Done(Ending { is_failure, ..Ending::of(Err(Errno::ETIME)) });
    }
    Step::Wait { events: if count > 0 { IN } else { 0 }, until }
}

/// For any request whose thread has gone.
pub fn attempt_alone(ring: &Shared<Ring>, request: &mut Request) -> Step {
    if request.sqe.is(IORING_OP_TIMEOUT) {
        return attempt(ring, request);
    }
    Step::Done(super::cut_short(request, Errno::ECANCELED))
}

#[inline]
pub fn is_linked(request: &Request) -> bool {
    request.sqe.is(IORING_OP_LINK_TIMEOUT)
}

/// How long the chain's head may wait. Gives `ECANCELED` if that time has come.
pub fn limit_of(chain: &mut Chain) -> Result<u64> {
    let Some(limit) = chain.rest.front_mut().filter(|next| is_linked(next)) else { return Ok(NEVER) };
    let until = deadline(limit);
    ensure(!has_passed(until), Errno::ECANCELED).inspect_err(|_| limit.sqe.op_flags |= HAS_FIRED)?;
    Ok(until)
}

pub fn has_fired(limit: &Request) -> bool {
    limit.sqe.op_flags & HAS_FIRED != 0
}

pub fn prepare_update(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<()> {
    if sqe.op_flags & IORING_TIMEOUT_UPDATE == 0 {
        return ensure(sqe.op_flags == 0, Errno::EINVAL);
    }
    ensure(sqe.op_flags & !(IORING_TIMEOUT_UPDATE_MASK | IORING_TIMEOUT_ABS) == 0, Errno::EINVAL)?;
    sqe.offset = read_nanoseconds(context.task, sqe.offset)? as usize;
    Ok(())
}

/// Gives a timeout a new time, or with no flags cancels it.
pub fn update(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    let (list, user_data) = (&mut context.state.waiting, sqe.address as u64);
    let is_for_limit = sqe.op_flags & IORING_LINK_TIMEOUT_UPDATE != 0;
    let waiting = if is_for_limit {
        let is_it = |next: &Request| is_linked(next) && next.sqe.user_data == user_data;
        list.iter_mut().find(|it| it.is_armed() && it.chain.rest.front().is_some_and(is_it))
    } else {
        list.find(user_data, &|it| it.is_armed() && it.chain.head.sqe.is(IORING_OP_TIMEOUT))
    };
    let waiting = waiting.ok_or(Errno::ENOENT)?;
    if sqe.op_flags == 0 {
        return waiting.cancel(Ending::CANCELLED).and(Ok(Step::done(0)));
    }
    let timeout = if is_for_limit { &mut waiting.chain.rest[0] } else { &mut waiting.chain.head };
    // It counts results no longer.
    (timeout.sqe.address, timeout.sqe.offset, timeout.extra().due) = (sqe.offset, 0, None);
    timeout.sqe.op_flags = timeout.sqe.op_flags & !IORING_TIMEOUT_ABS | sqe.op_flags & IORING_TIMEOUT_ABS;
    waiting.trigger.pull();
    Ok(Step::done(0))
}

/// How long a call may wait for results. A null pointer is for ever, and a negative time has passed.
pub fn read_wait(task: &mut Task, address: usize) -> Result<Option<u64>> {
    match (address != 0).then(|| read_nanoseconds(task, address)).transpose() {
        Err(Errno::EINVAL) => Ok(Some(0)),
        timeout => timeout,
    }
}
