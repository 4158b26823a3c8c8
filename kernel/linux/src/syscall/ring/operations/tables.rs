//! The operations on a ring's own buffers and files, and messages to another ring.

use super::super::request::{Request, Step};
use super::super::resources::{ANY_SLOT, Items, Table};
use super::super::{Ring, Timing};
use super::Context;
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::io_uring::IORING_MSG_RING_CQE_SKIP;
use linux_raw_sys::io_uring::io_uring_msg_ring_flags::{IORING_MSG_DATA, IORING_MSG_SEND_FD};
use unikiln_hal::USER_END;
use unikiln_hal::sync::Shared;

/// A buffer's id has 16 bits.
const ID_COUNT: usize = 1 << 16;

/// The count of buffers is in the place of a descriptor.
pub fn check_count(_: &mut Context, request: &mut Request) -> Result<()> {
    ensure((1..ID_COUNT).contains(&request.sqe.fd.index()), Errno::EINVAL)
}

pub fn check_provide(_: &mut Context, Request { sqe, .. }: &mut Request) -> Result<()> {
    let count = sqe.fd.index();
    ensure((1..ID_COUNT).contains(&count), Errno::E2BIG)?;
    let end = sqe.address.checked_add(count * sqe.len as usize).ok_or(Errno::EOVERFLOW)?;
    ensure(end <= USER_END, Errno::EFAULT)?;
    ensure(sqe.offset < ID_COUNT, Errno::E2BIG)?;
    ensure(sqe.offset + count <= ID_COUNT, Errno::EINVAL)
}

pub fn provide(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    let first = [sqe.address, sqe.len as usize];
    context.state.groups.provide(sqe.buffer, first, sqe.offset as u16, sqe.fd.index()).and(Ok(Step::done(0)))
}

pub fn remove(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    context.state.groups.remove(sqe.buffer, sqe.fd.index()).map(Step::done)
}

pub fn check_update(_: &mut Context, request: &mut Request) -> Result<()> {
    ensure(request.sqe.len > 0, Errno::EINVAL)
}

pub fn update_files(context: &mut Context, Request { sqe, .. }: &mut Request) -> Result<Step> {
    let items = Items { address: sqe.address, tags: 0, count: sqe.len as usize };
    let count = match sqe.offset as u32 {
        ANY_SLOT => context.install_each(items),
        first => context.update(Table::Files, first, items),
    };
    count.map(Step::done)
}

pub fn check_message(_: &mut Context, request: &mut Request) -> Result<()> {
    ensure(request.sqe.op_flags & !IORING_MSG_RING_CQE_SKIP == 0, Errno::EINVAL)
}

/// Posts a result to a ring, and may give it a registered file too.
pub fn message_ring(context: &mut Context, request: &mut Request) -> Result<Step> {
    let (sqe, target) = (&request.sqe, Ring::of(request.file()?).ok_or(Errno::EBADFD)?);
    let queues = target.queues().filter(|queues| queues.is_enabled()).ok_or(Errno::EBADFD)?;
    let (result, posted) = if sqe.address == IORING_MSG_DATA as usize {
        ensure(sqe.address3 == 0 && sqe.slot == 0 && sqe.op_flags == 0, Errno::EINVAL)?;
        (0, sqe.len.cast_signed())
    } else {
        ensure(
            sqe.address == IORING_MSG_SEND_FD as usize && !Shared::ptr_eq(target, context.ring),
            Errno::EINVAL,
        )?;
        let file = context.state.resources.file(sqe.address3)?;
        // Two rings may be sending to each other.
        let Some(mut state) = target.state.try_lock() else { return Ok(Step::retry()) };
        let place = state.resources.install(file, sqe.slot)?;
        (place, place as i32)
    };
    if sqe.op_flags & IORING_MSG_RING_CQE_SKIP == 0 {
        ensure(queues.post_extra(sqe.offset as u64, posted, 0), Errno::EOVERFLOW)?;
        target.announce(Timing::Later);
    }
    Ok(Step::done(result))
}
