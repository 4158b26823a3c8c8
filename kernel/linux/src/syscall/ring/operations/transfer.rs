//! Reading, writing, syncing and splicing.

use super::super::request::{DiskWork, Ending, OWN_FILE, Request, Step, errno_of, flag};
use super::Context;
use crate::file::{Kind, Message, OpenFile, buffers::Buffers};
use crate::sched::{IN, OUT};
use crate::syscall::{arguments::Reply, attributes, splice, sync};
use crate::task::{Task, user::SpanRoom};
use crate::{Errno, Result, VOLUMES, errno::ensure, ids::Fd};
use linux_raw_sys::general::*;
use linux_raw_sys::io_uring::{IORING_FSYNC_DATASYNC, SPLICE_F_FD_IN_FIXED, io_uring_op::*};
use linux_raw_sys::net::MSG_DONTWAIT;
use unikiln_fs::Durability;

/// In place of an offset: the file's own position.
const OWN_POSITION: usize = usize::MAX;
pub const KNOWN_FLAGS: u32 = RWF_HIPRI | RWF_DSYNC | RWF_SYNC | RWF_NOWAIT;

/// A priority is checked as `ioprio_set` would, and then changes nothing.
pub fn check_priority(context: &mut Context, request: &mut Request) -> Result<()> {
    match (request.sqe.ioprio >> 13, request.sqe.ioprio & 0x1fff) {
        (0, 0) | (2, 0..8) | (3, _) => Ok(()),
        (1, 0..8) => ensure(context.task.process.can(CAP_SYS_NICE), Errno::EPERM),
        _ => Err(Errno::EINVAL),
    }
}

pub fn save_spans(context: &mut Context, request: &mut Request) -> Result<()> {
    check_priority(context, request)?;
    ensure(!request.sqe.has(flag::BUFFER_SELECT) || request.sqe.len == 1, Errno::EINVAL)?;
    let mut room = SpanRoom::default();
    let spans = context.task.read_spans_into(&mut room, request.sqe.address, request.sqe.len as usize)?;
    request.set_spans(spans)
}

pub fn check_buffer(context: &mut Context, request: &mut Request) -> Result<()> {
    check_priority(context, request)?;
    context.state.resources.check_buffer(request)
}

pub fn read(context: &mut Context, request: &mut Request) -> Result<Step> {
    if !request.sqe.has(flag::BUFFER_SELECT) {
        return start(context, request, IN, read_now);
    }
    let (group, wanted) = (request.sqe.buffer, request.sqe.len);
    let buffer = context.state.groups.first(context.task, group)?;
    request.set_spans(&[buffer.span(wanted)])?;
    let step = start(context, request, IN, read_now)?;
    match step {
        Step::Wait { .. } => request.sqe.len = wanted,
        _ => request.result_flags = context.state.groups.take(group, &buffer),
    }
    Ok(step)
}

pub fn write(context: &mut Context, request: &mut Request) -> Result<Step> {
    start(context, request, OUT, write_now)
}

#[inline]
fn start(context: &mut Context, request: &mut Request, events: u32, transfer: DiskWork) -> Result<Step> {
    let (file, flags) = (request.file()?, request.sqe.op_flags);
    ensure(flags & !KNOWN_FLAGS == 0, Errno::EOPNOTSUPP)?;
    let is_on_disk = is_on_disk(file);
    let is_direct = is_on_disk && file.has_flag(O_DIRECT);
    ensure(is_direct || !context.state.admission.is_polled, Errno::EOPNOTSUPP)?;
    if is_direct {
        return Ok(Step::Disk(transfer));
    }
    if is_on_disk {
        let syncs = events == OUT && (file.has_flag(O_DSYNC) || flags & (RWF_DSYNC | RWF_SYNC) != 0);
        let may_park = syncs || !is_cached(request, file);
        ensure(!may_park || flags & RWF_NOWAIT == 0, Errno::EAGAIN)?;
        // A job could be overtaken by a later request that finds its pages in the cache.
        let needs_order = request.sqe.offset == OWN_POSITION || events == OUT && file.has_flag(O_APPEND);
        // As on Linux, AIO through the cache ends before `io_submit` does.
        if may_park && (syncs || !needs_order) && context.ring.queues().is_some() {
            return Ok(Step::Disk(transfer));
        }
    }
    match transfer(context.task, request) {
        Err(Errno::EAGAIN) if flags & RWF_NOWAIT == 0 => Ok(Step::wait(events)),
        ending => ending.map(Step::Done),
    }
}

#[inline(always)]
fn is_on_disk(file: &OpenFile) -> bool {
    VOLUMES && file.node().is_some_and(|node| node.is_on_disk()) && file.regular().is_some()
}

fn is_cached(request: &Request, file: &OpenFile) -> bool {
    let start = match request.sqe.offset {
        OWN_POSITION => file.position.try_lock().map(|position| *position),
        offset => Some(offset as u64),
    };
    let bytes = start.map(|start| start..start.saturating_add(request.bytes_left() as u64));
    file.node().zip(bytes).is_some_and(|(node, bytes)| node.is_cached(bytes))
}

#[inline(always)]
#[cfg_attr(not(feature = "volumes"), expect(unused_variables))]
fn message_for(task: &Task, request: &Request, file: &OpenFile) -> Result<Message> {
    let offset = request.sqe.offset;
    // A pipe or a socket ignores the offset.
    let has_position =
        offset != OWN_POSITION && file.node().is_some() && file.object().kind() == Kind::Regular;
    ensure(!has_position || offset.cast_signed() >= 0, Errno::EINVAL)?;
    Ok(Message {
        flags: MSG_DONTWAIT,
        position: has_position.then_some(offset as u64),
        #[cfg(feature = "volumes")]
        space: file.has_flag(O_DIRECT).then(|| task.memory.clone()),
        ..Message::default()
    })
}

#[inline(always)]
fn ending(moved: usize, wanted: usize) -> Ending {
    Ending { result: moved as i32, is_failure: moved < wanted }
}

fn read_now(task: &mut Task, request: &mut Request) -> Result<Ending> {
    let (file, mut one) = (request.file()?, [0; 2]);
    let (mut buffers, mut message) =
        (Buffers::user(request.spans(&mut one))?, message_for(task, request, file)?);
    let wanted = buffers.len();
    Ok(ending(task.read_file(file, &mut buffers, &mut message).map_err(errno_of)?, wanted))
}

fn write_now(task: &mut Task, request: &mut Request) -> Result<Ending> {
    let (file, flags, mut one) = (request.file()?, request.sqe.op_flags, [0; 2]);
    let (mut buffers, mut message) =
        (Buffers::user(request.spans(&mut one))?, message_for(task, request, file)?);
    let wanted = buffers.len();
    let written = task.write_file(file, &mut buffers, &mut message).map_err(errno_of)?;
    if flags & (RWF_DSYNC | RWF_SYNC) != 0 && is_on_disk(file) {
        let durability = if flags & RWF_SYNC == 0 { Durability::Data } else { Durability::All };
        request.call(task, |task, _| sync::fsync(task, OWN_FILE, durability))?;
    }
    Ok(ending(written, wanted))
}

pub fn check_fsync(_: &mut Context, request: &mut Request) -> Result<()> {
    ensure(request.sqe.op_flags & !IORING_FSYNC_DATASYNC == 0, Errno::EINVAL)
}

/// For the operations that work on a file's pages or blocks, and move no data to or from the program.
pub fn maintain(context: &mut Context, request: &mut Request) -> Result<Step> {
    if is_on_disk(request.file()?) {
        return Ok(Step::Disk(maintain_now));
    }
    maintain_now(context.task, request).map(Step::Done)
}

fn maintain_now(task: &mut Task, request: &mut Request) -> Result<Ending> {
    // `fallocate` would raise `SIGXFSZ` too, which on Linux goes to a worker that ignores it.
    let size = request.file()?.regular().map_or(0, |node| node.size() as usize);
    let end = request.sqe.offset.saturating_add(request.sqe.address);
    let passes_limit =
        request.sqe.len <= FALLOC_FL_KEEP_SIZE && end > task.process.limits.soft(RLIMIT_FSIZE).max(size);
    let result = request.call(task, |task, Request { sqe, .. }| match () {
        () if sqe.is(IORING_OP_FSYNC) => {
            sync::fsync(task, OWN_FILE, if sqe.op_flags == 0 { Durability::All } else { Durability::Data })
                .encode()
        }
        () if sqe.is(IORING_OP_FALLOCATE) && passes_limit => Err(Errno::EFBIG.into()),
        () if sqe.is(IORING_OP_FALLOCATE) => {
            attributes::fallocate(task, OWN_FILE, sqe.len, sqe.offset as i64, sqe.address as i64).encode()
        }
        () if sqe.is(IORING_OP_FADVISE) => {
            sync::fadvise(task, OWN_FILE, sqe.offset as u64, sqe.len.into(), sqe.op_flags).encode()
        }
        () => sync::sync_file_range(task, OWN_FILE, sqe.offset as i64, sqe.len.into(), sqe.op_flags).encode(),
    });
    Ok(Ending::of(result))
}

/// The offsets are saved, since `splice` takes their addresses.
pub fn prepare_splice(_: &mut Context, request: &mut Request) -> Result<()> {
    let sqe = request.sqe;
    ensure(sqe.op_flags & !SPLICE_F_FD_IN_FIXED < 16, Errno::EINVAL)?;
    let mut save =
        |offset: usize| if offset == OWN_POSITION { Ok(0) } else { request.save(&offset.to_le_bytes()) };
    (request.sqe.address, request.sqe.offset) = (save(sqe.address)?, save(sqe.offset)?);
    Ok(())
}

pub fn splice(context: &mut Context, request: &mut Request) -> Result<Step> {
    let (sqe, flags) = (request.sqe, request.sqe.op_flags & !SPLICE_F_FD_IN_FIXED);
    let source = match request.extra().source.take() {
        Some(source) => source,
        None if sqe.op_flags == flags => context.task.file(Fd(sqe.slot.cast_signed()))?,
        None => context.state.resources.file(sqe.slot as usize)?,
    };
    let (files, count) = ([source, request.file()?.clone()], sqe.len as usize);
    let moved = request.call(context.task, |task, _| match () {
        () if count == 0 => Ok(0),
        () if sqe.is(IORING_OP_TEE) => splice::tee_once(task, &files, count, flags),
        () => splice::splice_once(task, &files, [sqe.address, sqe.offset], count, flags),
    });
    if moved != Err(Errno::EAGAIN) || flags & SPLICE_F_NONBLOCK != 0 {
        return Ok(Step::Done(ending(moved?, count)));
    }
    let (side, extra) = (splice::stalled_side(&files), request.extra());
    (extra.awaited, extra.source) = (Some(files[side].clone()), Some(files[0].clone()));
    // The other side may have become ready since the attempt, which this one's queue would not tell.
    let is_ready = files[side].object().readiness() & [IN, OUT][side] != 0;
    Ok(if is_ready { Step::retry() } else { Step::wait([IN, OUT][side]) })
}
