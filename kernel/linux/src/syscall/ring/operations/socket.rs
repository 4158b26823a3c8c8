//! Making, accepting, connecting and shutting down sockets.

use super::super::request::{OWN_FILE, Request, Step};
use super::super::resources::ANY_SLOT;
use super::{Context, SHOTS_IN_A_ROW};
use crate::sched::{ALWAYS, IN, OUT};
use crate::syscall::socket;
use crate::unix::UnixSocket;
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::general::{O_CLOEXEC, O_NONBLOCK};
use linux_raw_sys::io_uring::IORING_ACCEPT_MULTISHOT;

/// `sizeof(struct sockaddr_storage)`.
pub const MAX_ADDRESS_BYTES: usize = 128;

/// A registered file has no descriptor to be closed by `execve`.
fn check_flags(request: &Request, flags: u32) -> Result<()> {
    let allowed = if request.sqe.slot == 0 { O_NONBLOCK | O_CLOEXEC } else { O_NONBLOCK };
    ensure(flags & !allowed == 0, Errno::EINVAL)
}

pub fn check_socket(_: &mut Context, request: &mut Request) -> Result<()> {
    check_flags(request, request.sqe.offset as u32 & !socket::TYPE_BITS)
}

pub fn socket(context: &mut Context, request: &mut Request) -> Result<Step> {
    let sqe = &request.sqe;
    let number = socket::socket(context.task, sqe.fd.0.cast_unsigned(), sqe.offset as u32, sqe.len)?;
    context.place_file(request, number).map(Step::done)
}

pub fn check_accept(_: &mut Context, request: &mut Request) -> Result<()> {
    let (modes, slot) = (u32::from(request.sqe.ioprio), request.sqe.slot);
    ensure(modes == 0 || modes == IORING_ACCEPT_MULTISHOT && matches!(slot, 0 | ANY_SLOT), Errno::EINVAL)?;
    check_flags(request, request.sqe.op_flags)
}

pub fn accept(context: &mut Context, request: &mut Request) -> Result<Step> {
    for _ in 0..SHOTS_IN_A_ROW {
        let accepted = request.call(context.task, |task, Request { sqe, .. }| {
            socket::accept4(task, OWN_FILE, sqe.address, sqe.offset, sqe.op_flags)
        });
        let result = match accepted {
            Err(Errno::EAGAIN) => return Ok(Step::wait(IN)),
            accepted => context.place_file(request, accepted?)?,
        };
        if request.sqe.ioprio == 0 || !context.post_more(request, result, 0) {
            return Ok(Step::done(result));
        }
        if request.file()?.object().readiness() & (IN | ALWAYS) == 0 {
            return Ok(Step::wait(IN));
        }
    }
    Ok(Step::Wait { events: IN, until: 0 })
}

pub fn save_address(context: &mut Context, request: &mut Request) -> Result<()> {
    let len = request.sqe.offset as u32 as usize;
    ensure(len <= MAX_ADDRESS_BYTES, Errno::EINVAL)?;
    request.sqe.address = request.save_from(context.task, request.sqe.address, len)?;
    Ok(())
}

pub fn connect(context: &mut Context, request: &mut Request) -> Result<Step> {
    let connected = request.call(context.task, |task, Request { sqe, .. }| {
        socket::connect(task, OWN_FILE, sqe.address, sqe.offset as u32)
    });
    match connected {
        Err(Errno::EINPROGRESS | Errno::EALREADY) => Ok(Step::wait(OUT)),
        // The listener's backlog is full.
        Err(Errno::EAGAIN) if request.file()?.as_a::<UnixSocket>().is_some() => Ok(Step::retry()),
        connected => connected.map(Step::done),
    }
}

pub fn shutdown(context: &mut Context, request: &mut Request) -> Result<Step> {
    request.call(context.task, |task, it| socket::shutdown(task, OWN_FILE, it.sqe.len)).map(Step::done)
}
