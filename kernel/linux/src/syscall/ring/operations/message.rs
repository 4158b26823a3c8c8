//! Sending and receiving on sockets.
//!
//! A "zero-copy" send copies like any other, as Linux's does on loopback. So its notification follows at once.

use super::super::request::{Ending, OWN_FILE, Request, Step, errno_of, flag};
use super::socket::MAX_ADDRESS_BYTES;
use super::{Context, SHOTS_IN_A_ROW, cut_short};
use crate::file::buffers::{Buffers, Span};
use crate::file::{Message, OpenFile};
use crate::network::InternetSocket;
use crate::sched::{ALWAYS, IN, OUT};
use crate::syscall::socket::message::{self, NO_CONTROL, Received};
use crate::task::{Task, work::SAVED_AT};
use crate::unix::UnixSocket;
use crate::{Errno, Result, errno::ensure};
use core::mem::offset_of;
use linux_raw_sys::io_uring::{
    IORING_CQE_F_MORE, IORING_CQE_F_NOTIF, IORING_CQE_F_SOCK_NONEMPTY, IORING_NOTIF_USAGE_ZC_COPIED,
    IORING_RECV_MULTISHOT, IORING_RECVSEND_FIXED_BUF, IORING_RECVSEND_POLL_FIRST,
    IORING_SEND_ZC_REPORT_USAGE, io_uring_op::*,
};
use linux_raw_sys::net::{
    MSG_CTRUNC, MSG_DONTWAIT, MSG_ERRQUEUE, MSG_MORE, MSG_NOSIGNAL, MSG_PEEK, MSG_TRUNC, MSG_WAITALL,
    SOCK_STREAM, msghdr,
};
use unikiln_net::Protocol;

/// The flags with which a TCP socket is only read or written, so that the system call's handler can be left out.
const PLAIN_FLAGS: u32 = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_WAITALL | MSG_MORE;
/// `sizeof(struct io_uring_recvmsg_out)`.
const SUMMARY_BYTES: usize = 16;

#[inline(always)]
fn is_tcp(file: &OpenFile) -> bool {
    file.as_a::<InternetSocket>().is_some_and(|socket| socket.protocol() == Protocol::Tcp)
}

fn is_stream(file: &OpenFile) -> bool {
    is_tcp(file) || file.as_a::<UnixSocket>().is_some_and(|socket| socket.socket_type() == SOCK_STREAM)
}

#[inline(always)]
fn has_mode(request: &Request, mode: u32) -> bool {
    u32::from(request.sqe.ioprio) & mode != 0
}

#[inline(always)]
fn is_zero_copy(request: &Request) -> bool {
    request.sqe.is(IORING_OP_SEND_ZC) || request.sqe.is(IORING_OP_SENDMSG_ZC)
}

pub fn prepare_send(context: &mut Context, request: &mut Request) -> Result<()> {
    let sqe = &request.sqe;
    if sqe.is(IORING_OP_SEND) && sqe.offset == 0 && sqe.slot == 0 {
        return ensure(!has_mode(request, !IORING_RECVSEND_POLL_FIRST), Errno::EINVAL);
    }
    prepare_full_send(context, request)
}

#[inline(never)]
fn prepare_full_send(context: &mut Context, request: &mut Request) -> Result<()> {
    let (sqe, mut modes) = (request.sqe, IORING_RECVSEND_POLL_FIRST);
    if is_zero_copy(request) {
        ensure(!sqe.has(flag::SKIP_SUCCESS) && sqe.address3 == 0, Errno::EINVAL)?;
        modes |= IORING_SEND_ZC_REPORT_USAGE
            | if sqe.is(IORING_OP_SEND_ZC) { IORING_RECVSEND_FIXED_BUF } else { 0 };
    }
    ensure(!has_mode(request, !modes), Errno::EINVAL)?;
    if has_mode(request, IORING_RECVSEND_FIXED_BUF) {
        context.state.resources.check_buffer(request)?;
    }
    let ([name, name_len], control) = if sqe.is(IORING_OP_SEND) || sqe.is(IORING_OP_SEND_ZC) {
        ensure(sqe.slot as usize <= MAX_ADDRESS_BYTES, Errno::EINVAL)?;
        ([sqe.offset, sqe.slot as usize], NO_CONTROL)
    } else {
        let (name, spans, control) = message::read_header(context.task, sqe.address)?;
        request.set_spans(&spans)?;
        (name, control)
    };
    if name != 0 {
        request.extra().name = [request.save_from(context.task, name, name_len)?, name_len];
    }
    if control[1] != 0 {
        ensure(control[1] <= crate::syscall::socket::control::MAX_BYTES, Errno::ENOBUFS)?;
        request.extra().control = [request.save_from(context.task, control[0], control[1])?, control[1]];
    }
    Ok(())
}

pub fn send(context: &mut Context, request: &mut Request) -> Result<Step> {
    if !is_zero_copy(request) {
        return send_copy(context.task, request);
    }
    ensure(request.file()?.as_a::<UnixSocket>().is_none(), Errno::EOPNOTSUPP)?;
    let step = send_copy(context.task, request).unwrap_or_else(|error| Step::Done(cut_short(request, error)));
    let (Step::Done(ending), Some(queues)) = (step, context.ring.queues()) else { return Ok(step) };
    queues.post_extra(request.sqe.user_data, ending.result, IORING_CQE_F_MORE);
    request.result_flags = IORING_CQE_F_NOTIF;
    let usage = if has_mode(request, IORING_SEND_ZC_REPORT_USAGE) { IORING_NOTIF_USAGE_ZC_COPIED } else { 0 };
    Ok(Step::Done(Ending { result: usage.cast_signed(), ..ending }))
}

fn send_copy(task: &mut Task, request: &mut Request) -> Result<Step> {
    let flags = request.sqe.op_flags;
    loop {
        let sent = match send_once(task, request, flags | MSG_NOSIGNAL | MSG_DONTWAIT) {
            Err(Errno::EAGAIN) if flags & MSG_DONTWAIT == 0 => return Ok(Step::wait(OUT)),
            sent => sent?,
        };
        if flags & MSG_WAITALL == 0 || sent == 0 || sent >= request.bytes_left() {
            return Ok(Step::done(request.progress + sent));
        }
        request.advance(sent);
        request.extra.iter_mut().for_each(|extra| extra.control = NO_CONTROL);
    }
}

#[inline(always)]
fn send_once(task: &mut Task, request: &mut Request, flags: u32) -> Result {
    let (file, mut one) = (request.file()?, [0; 2]);
    if request.extra.is_none() && flags & !PLAIN_FLAGS == 0 && is_tcp(file) {
        let buffers = &mut Buffers::user(request.spans(&mut one))?;
        return task
            .write_file(file, buffers, &mut Message { flags, ..Message::default() })
            .map_err(errno_of);
    }
    request.call(task, |task, request| {
        let (name, control) =
            request.extra.as_ref().map_or(Default::default(), |extra| (extra.name, extra.control));
        message::send(task, OWN_FILE, request.spans(&mut one), flags, name, control)
    })
}

pub fn prepare_receive(context: &mut Context, request: &mut Request) -> Result<()> {
    let (sqe, selects) = (request.sqe, request.sqe.has(flag::BUFFER_SELECT));
    ensure(!has_mode(request, !(IORING_RECVSEND_POLL_FIRST | IORING_RECV_MULTISHOT)), Errno::EINVAL)?;
    if has_mode(request, IORING_RECV_MULTISHOT) {
        let has_len = sqe.is(IORING_OP_RECV) && sqe.len != 0;
        ensure(selects && sqe.op_flags & MSG_WAITALL == 0 && !has_len, Errno::EINVAL)?;
    }
    if sqe.is(IORING_OP_RECVMSG) {
        let ([name, _], spans, control) = message::read_header(context.task, sqe.address)?;
        let room: u32 = context.task.read(sqe.address + offset_of!(msghdr, msg_namelen))?;
        ensure(!selects || spans.len() <= 1, Errno::EINVAL)?;
        request.set_spans(&spans)?;
        // The handler reads the room for the name here, and leaves the name's length.
        request.save(&[0; 4])?;
        let extra = request.extra();
        (extra.name, extra.control, extra.header) = ([name, room as usize], control, sqe.address);
    }
    Ok(())
}

pub fn receive(context: &mut Context, request: &mut Request) -> Result<Step> {
    let step = if has_mode(request, IORING_RECV_MULTISHOT) {
        receive_many(context, request)
    } else {
        receive_one(context, request)
    };
    match step {
        Err(Errno::EAGAIN) if request.sqe.op_flags & (MSG_DONTWAIT | MSG_ERRQUEUE) == 0 => Ok(Step::wait(IN)),
        step => step,
    }
}

fn receive_one(context: &mut Context, request: &mut Request) -> Result<Step> {
    let flags = request.sqe.op_flags;
    loop {
        let (group, wanted) = (request.sqe.buffer, request.sqe.len);
        let buffer =
            request.sqe.has(flag::BUFFER_SELECT).then(|| context.state.groups.first(context.task, group));
        let buffer = buffer.transpose()?;
        let span = buffer.map(|buffer| buffer.span(wanted));
        let (name, control) =
            request.extra.as_ref().map_or(Default::default(), |extra| (extra.name, extra.control));
        let (received, name_len) = receive_once(context.task, request, span, name, control)?;
        if let Some(buffer) = buffer.filter(|_| received.result > 0) {
            // The request keeps the buffer, should it have to wait for more.
            request.result_flags = context.state.groups.take(group, &buffer);
            request.sqe.flags &= !flag::BUFFER_SELECT;
            request.set_spans(span.as_slice())?;
        }
        if let Some(extra) = request.extra.as_ref().filter(|extra| extra.header != 0) {
            if name[0] != 0 {
                context.task.write(extra.header + offset_of!(msghdr, msg_namelen), name_len)?;
            }
            let outcome = [received.control_bytes as u32, 0, received.flags];
            context.task.write(extra.header + offset_of!(msghdr, msg_controllen), outcome)?;
        }
        let (file, wants_all) = (request.file()?, flags & MSG_WAITALL != 0);
        let is_short = wants_all && received.result < request.bytes_left();
        // Control messages end the request, since those of a later read would overwrite them.
        if is_short
            && received.result > 0
            && received.control_bytes == 0
            && flags & MSG_PEEK == 0
            && is_stream(file)
        {
            request.advance(received.result);
            continue;
        }
        if received.result > 0 && is_tcp(file) && file.object().readiness() & IN != 0 {
            request.result_flags |= IORING_CQE_F_SOCK_NONEMPTY;
        }
        let is_failure = is_short || wants_all && received.flags & (MSG_TRUNC | MSG_CTRUNC) != 0;
        return Ok(Step::Done(Ending { result: (request.progress + received.result) as i32, is_failure }));
    }
}

fn receive_many(context: &mut Context, request: &mut Request) -> Result<Step> {
    let group = request.sqe.buffer;
    for _ in 0..SHOTS_IN_A_ROW {
        let buffer = context.state.groups.first(context.task, group)?;
        let span = buffer.span(request.sqe.len);
        let (result, is_end) = if request.sqe.is(IORING_OP_RECV) {
            let result = receive_once(context.task, request, Some(span), [0; 2], NO_CONTROL)?.0.result;
            (result, result == 0)
        } else {
            receive_with_summary(context.task, request, span)?
        };
        let mut flags = if result > 0 { context.state.groups.take(group, &buffer) } else { 0 };
        let file = request.file()?;
        let has_more = file.object().readiness() & (IN | ALWAYS) != 0;
        if has_more && !is_end && is_tcp(file) {
            flags |= IORING_CQE_F_SOCK_NONEMPTY;
        }
        if is_end || !context.post_more(request, result, flags) {
            request.result_flags = flags;
            return Ok(Step::done(result));
        }
        if !has_more {
            return Ok(Step::wait(IN));
        }
    }
    Ok(Step::Wait { events: IN, until: 0 })
}

/// Fills a buffer with a `struct io_uring_recvmsg_out`, the name, the control messages and the data. Returns how much of
/// the buffer that is, and whether there was no data.
fn receive_with_summary(
    task: &mut Task,
    request: &mut Request,
    [address, len]: Span,
) -> Result<(usize, bool)> {
    let (name_room, control_room) = (request.extra().name[1], request.extra().control[1]);
    let before = control_room.saturating_add(SUMMARY_BYTES + name_room);
    ensure(before <= len && address <= unikiln_hal::USER_END, Errno::EFAULT)?;
    let name = [if name_room == 0 { 0 } else { address + SUMMARY_BYTES }, name_room];
    let control = [address + SUMMARY_BYTES + name_room, control_room];
    let (received, name_len) =
        receive_once(task, request, Some([address + before, len - before]), name, control)?;
    task.write(address, [name_len, received.control_bytes as u32, received.result as u32, received.flags])?;
    Ok((before + received.result.min(len - before), received.result == 0))
}

/// Reads into `span`, or else into the request's own buffers. Also returns the length of the sender's name.
#[inline(never)]
fn receive_once(
    task: &mut Task,
    request: &mut Request,
    span: Option<Span>,
    name: Span,
    control: Span,
) -> Result<(Received, u32)> {
    let (file, flags, mut one) =
        (request.file()?, request.sqe.op_flags & !MSG_WAITALL | MSG_DONTWAIT, [0; 2]);
    if flags & !PLAIN_FLAGS != 0 || !is_tcp(file) {
        return receive_by_handler(task, request, span, name, control);
    }
    let buffers = &mut Buffers::user(if span.is_some() { span.as_slice() } else { request.spans(&mut one) })?;
    let result =
        task.read_file(file, buffers, &mut Message { flags, ..Message::default() }).map_err(errno_of)?;
    Ok((Received { result, control_bytes: 0, flags: 0 }, 0))
}

#[inline(never)]
fn receive_by_handler(
    task: &mut Task,
    request: &mut Request,
    span: Option<Span>,
    [name, name_room]: Span,
    control: Span,
) -> Result<(Received, u32)> {
    let (flags, mut one, mut outcome) = (request.sqe.op_flags & !MSG_WAITALL | MSG_DONTWAIT, [0; 2], None);
    request.call(task, |task, request| -> crate::Outcome<()> {
        if name != 0 {
            task.write(SAVED_AT, name_room as u32)?;
        }
        let spans = if span.is_some() { span.as_slice() } else { request.spans(&mut one) };
        let received = message::receive(task, OWN_FILE, spans, flags, [name, SAVED_AT], control)?;
        outcome = Some((received, if name == 0 { 0 } else { task.read(SAVED_AT)? }));
        Ok(())
    })?;
    outcome.ok_or(Errno::EIO)
}
