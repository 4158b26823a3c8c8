//! Waiting for a file's events. A multishot poll reports each change, as an edge-triggered epoll does.

use super::super::Ring;
use super::super::request::{Ending, Request, Step, flag};
use super::super::waiting::Waiting;
use super::Context;
use crate::sched::{ALWAYS, Events};
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::general::POLLRDHUP;
use linux_raw_sys::io_uring::io_uring_op::IORING_OP_POLL_ADD;
use linux_raw_sys::io_uring::{
    IORING_POLL_ADD_MULTI, IORING_POLL_UPDATE_EVENTS, IORING_POLL_UPDATE_USER_DATA,
};

/// In a poll's `len`, beside `IORING_POLL_ADD_MULTI`: it has been attempted.
const HAS_BEGUN: u32 = 1 << 31;

fn wanted(events: Events) -> Events {
    events & Events::from(u16::MAX) | POLLRDHUP
}

pub fn prepare(_: &mut Context, Request { sqe, .. }: &mut Request) -> Result<()> {
    ensure(sqe.len == 0 || sqe.len == IORING_POLL_ADD_MULTI && !sqe.has(flag::SKIP_SUCCESS), Errno::EINVAL)?;
    sqe.op_flags = wanted(sqe.op_flags);
    Ok(())
}

pub fn attempt(context: &mut Context, request: &mut Request) -> Result<Step> {
    let (is_first, events) = (request.sqe.len & HAS_BEGUN == 0, request.sqe.op_flags | ALWAYS);
    request.sqe.len |= HAS_BEGUN;
    if is_first && let Some(view) = Ring::of(request.file()?).map(Ring::view) {
        request.file = Some(view);
    }
    let object = request.file()?.object();
    let (ready, can_wait) = (object.readiness() & events, object.wait_queue().is_some());
    ensure(ready != 0 || can_wait, Errno::EINVAL)?;
    let repeats = can_wait && request.sqe.len & IORING_POLL_ADD_MULTI != 0;
    // A request that begins to wait on a ready file is attempted again, and must not report it twice.
    if ready == 0 || repeats && (is_first || context.post_more(request, ready as usize, 0)) {
        return Ok(Step::wait(events));
    }
    Ok(Step::done(ready as usize))
}

pub fn check_update(_: &mut Context, Request { sqe, .. }: &mut Request) -> Result<()> {
    let known = IORING_POLL_ADD_MULTI | IORING_POLL_UPDATE_EVENTS | IORING_POLL_UPDATE_USER_DATA;
    ensure(sqe.len & !known == 0 && sqe.len != IORING_POLL_ADD_MULTI, Errno::EINVAL)?;
    ensure(sqe.offset == 0 || sqe.len & IORING_POLL_UPDATE_USER_DATA != 0, Errno::EINVAL)?;
    ensure(sqe.op_flags == 0 || sqe.len & IORING_POLL_UPDATE_EVENTS != 0, Errno::EINVAL)
}

/// Changes a poll, or with no flags cancels it.
pub fn update(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    let is_poll = |it: &Waiting| it.is_armed() && it.chain.head.sqe.is(IORING_OP_POLL_ADD);
    let poll = context.state.waiting.find(sqe.address as u64, &is_poll).ok_or(Errno::ENOENT)?;
    if sqe.len == 0 {
        return poll.cancel(Ending::CANCELLED).and(Ok(Step::done(0)));
    }
    let other = &mut poll.chain.head.sqe;
    if sqe.len & IORING_POLL_UPDATE_EVENTS != 0 {
        other.op_flags = wanted(sqe.op_flags);
    }
    if sqe.len & IORING_POLL_UPDATE_USER_DATA != 0 {
        other.user_data = sqe.offset as u64;
    }
    // It begins afresh.
    other.len &= !HAS_BEGUN;
    let (user_data, trigger) = (other.user_data, poll.trigger.clone());
    poll.disarm();
    context.state.waiting.refile(&trigger, user_data);
    trigger.pull();
    Ok(Step::done(0))
}
