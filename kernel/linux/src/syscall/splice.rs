//! Copying from one file to another inside the kernel. What leaves the source is never lost: a file is only looked at,
//! a pipe takes back what could not be written, and a socket is read only into a pipe that has room.

use crate::file::buffers::{Buffers, MAX_TRANSFER_BYTES};
use crate::file::{Kind, Message, OpenFile, pipe::PipeEnd};
use crate::sched::{IN, OUT, Ticket};
use crate::task::{Task, transfer::Stalled};
use crate::{Errno, Outcome, Result, Stop, budget, errno::ensure, ids::Fd};
use alloc::vec::Vec;
use linux_raw_sys::general::{O_APPEND, POLLERR, SPLICE_F_NONBLOCK};
use linux_raw_sys::net::MSG_DONTWAIT;
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::Shared;

const MAX_STEP_BYTES: usize = 64 << 10;

/// A descriptor, and the address of the position to use in place of its own, or 0.
pub type Side = (Fd, usize);

fn read_position(task: &mut Task, file: &OpenFile, address: usize) -> Result<u64> {
    let position = task.read_optional(address)?.unwrap_or_else(|| *file.position.lock());
    ensure(position.cast_signed() >= 0, Errno::EINVAL).map(|()| position)
}

fn write_position(task: &mut Task, file: &OpenFile, address: usize, position: u64) -> Result<()> {
    if address == 0 {
        *file.position.lock() = position;
    }
    task.write_optional(address, position)
}

/// The source's position moves with each piece, so a call that blocks goes on from there.
pub fn sendfile(task: &mut Task, to: Fd, from: Fd, position_at: usize, count: usize) -> Outcome {
    let (to, from) = (task.file_to_wait_on(to)?, task.file(from)?);
    ensure(from.is_readable() && to.is_writable(), Errno::EBADF)?;
    let source =
        from.regular().filter(|it| !it.is_folder() && !to.has_flag(O_APPEND)).ok_or(Errno::EINVAL)?;
    let (mut position, size) = (read_position(task, &from, position_at)?, source.size());
    let (mut done, ticket, mut result, mut copy) = (task.progress(), to.ticket(), Ok(()), Vec::new());
    let count = count.min(MAX_TRANSFER_BYTES);
    while result.is_ok() && done < count && position < size {
        let wanted = (count - done).min((size - position) as usize);
        let unchanged = source.in_image(position);
        let mut moved = to.object().lend(&unchanged[..wanted.min(unchanged.len())]);
        if moved == 0 {
            let len = wanted.min(PAGE_BYTES - position as usize % PAGE_BYTES);
            let mut piece = Buffers::kernel(match unchanged.get(..len) {
                Some(bytes) => bytes,
                None => {
                    copy.resize(len, 0);
                    // Another thread may have cut the file short.
                    let read @ 1.. = source.read(position, &mut copy)? else { break };
                    &copy[..read]
                }
            });
            moved = piece.len();
            result = task.write_all_that_fits(&to, &mut piece, &mut Message::default());
            moved -= piece.len();
        }
        (done, position) = (done + moved, position + moved as u64);
    }
    write_position(task, &from, position_at, position)?;
    let Err(stop) = result else { return Ok(done) };
    task.wait_or_finish(Stalled { file: &to, events: OUT, ticket, flags: 0, done }, stop)
}

pub fn copy_file_range(task: &mut Task, from: Side, to: Side, mut count: usize, flags: u32) -> Outcome {
    let files = [task.file(from.0)?, task.file(to.0)?];
    ensure(files.iter().all(|file| file.node().is_none_or(|node| !node.is_folder())), Errno::EISDIR)?;
    ensure(!files[1].has_flag(O_APPEND), Errno::EBADF)?;
    let (Some(source), Some(target), 0) = (files[0].regular(), files[1].regular(), flags) else {
        return Err(Errno::EINVAL.into());
    };
    if source.is(target) {
        let start = read_position(task, &files[0], from.1)?;
        count = count.min(source.size().saturating_sub(start) as usize);
        ensure(start.abs_diff(read_position(task, &files[1], to.1)?) >= count as u64, Errno::EINVAL)?;
    }
    let mut done = 0;
    loop {
        match step(task, &files, [from.1, to.1], count - done) {
            Ok(moved @ 1..) => done += moved,
            result => return if done > 0 { Ok(done) } else { result },
        }
    }
}

pub fn splice(task: &mut Task, from: Side, to: Side, count: usize, flags: u32) -> Outcome {
    let files = [task.file(from.0)?, task.file(to.0)?];
    let tickets = files.each_ref().map(|file| file.ticket());
    let result = splice_once(task, &files, [from.1, to.1], count, flags);
    finish(task, &files, tickets, flags, result)
}

/// Gives `EAGAIN` in place of a wait.
pub fn splice_once(
    task: &mut Task,
    files: &[Shared<OpenFile>; 2],
    positions_at: [usize; 2],
    count: usize,
    flags: u32,
) -> Outcome {
    let are_pipes = files.each_ref().map(|file| file.as_a::<PipeEnd>().is_some());
    ensure(files[0].is_readable() && files[1].is_writable(), Errno::EBADF)?;
    let kinds = files.each_ref().map(|file| file.object().kind());
    let has_bytes = |file: &OpenFile| {
        !matches!(file.object().kind(), Kind::Anonymous(_))
            && file.node().is_none_or(|node| !node.is_folder())
    };
    ensure(has_bytes(&files[0]) && has_bytes(&files[1]), Errno::EINVAL)?;
    ensure(!(are_pipes[0] && kinds[0] == kinds[1]), Errno::EINVAL)?;
    ensure(are_pipes.contains(&true) && !files[1].has_flag(O_APPEND) && flags < 16, Errno::EINVAL)?;
    ensure(!(are_pipes[0] && positions_at[0] != 0 || are_pipes[1] && positions_at[1] != 0), Errno::ESPIPE)?;
    step(task, files, positions_at, count)
}

/// Copies from one pipe to another, and leaves the bytes in the first.
pub fn tee(task: &mut Task, from: Fd, to: Fd, count: usize, flags: u32) -> Outcome {
    let files = [task.file(from)?, task.file(to)?];
    let tickets = files.each_ref().map(|file| file.ticket());
    let result = tee_once(task, &files, count, flags);
    finish(task, &files, tickets, flags, result)
}

/// Gives `EAGAIN` in place of a wait.
pub fn tee_once(task: &mut Task, files: &[Shared<OpenFile>; 2], count: usize, flags: u32) -> Outcome {
    ensure(files[0].is_readable() && files[1].is_writable(), Errno::EBADF)?;
    let [Some(source), Some(target)] = files.each_ref().map(|file| file.as_a::<PipeEnd>()) else {
        return Err(Errno::EINVAL.into());
    };
    ensure(flags < 16 && !Shared::ptr_eq(&source.pipe, &target.pipe), Errno::EINVAL)?;
    source.pipe.peek(count.min(MAX_STEP_BYTES)).map_err(Stop::from).and_then(|bytes| {
        let mut piece = Buffers::kernel(&bytes);
        let result = task.write_all_that_fits(&files[1], &mut piece, &mut Message::default());
        if piece.len() < bytes.len() { Ok(bytes.len() - piece.len()) } else { result.map(|()| 0) }
    })
}

/// The pages are always copied, so the program may use them again at once.
pub fn vmsplice(task: &mut Task, fd: Fd, address: usize, count: usize, flags: u32) -> Outcome {
    ensure(flags < 16, Errno::EINVAL)?;
    let (file, spans) = (task.file_to_wait_on(fd)?, task.read_spans(address, count)?);
    file.as_a::<PipeEnd>().ok_or(Errno::EBADF)?;
    let flags = if flags & SPLICE_F_NONBLOCK == 0 { 0 } else { MSG_DONTWAIT };
    let (buffers, message) = (&mut Buffers::user(&spans)?, &mut Message { flags, ..Message::default() });
    if !file.is_writable() {
        return task.read_file(&file, buffers, message);
    }
    // Unlike `write`, it returns once the pipe is full.
    let (total, ticket) = (buffers.len(), file.ticket());
    match task.write_all_that_fits(&file, buffers, message) {
        Err(stop) if buffers.len() == total => {
            task.wait_or_finish(Stalled { file: &file, events: OUT, ticket, flags, done: 0 }, stop)
        }
        _ => Ok(total - buffers.len()),
    }
}

/// Ends a call that has tried to move something between two files, or has it wait for the one that was not ready.
fn finish(
    task: &mut Task,
    files: &[Shared<OpenFile>; 2],
    tickets: [Ticket; 2],
    flags: u32,
    result: Outcome,
) -> Outcome {
    if result != Err(Stop::WOULD_BLOCK) {
        return result;
    }
    // The file that the call waits on may differ from run to run.
    task.end_wait();
    let side = stalled_side(files);
    let flags = if flags & SPLICE_F_NONBLOCK != 0 && files[side].as_a::<PipeEnd>().is_some() {
        MSG_DONTWAIT
    } else {
        0
    };
    let stalled =
        Stalled { file: &files[side], events: [IN, OUT][side], ticket: tickets[side], flags, done: 0 };
    let result = task.wait_or_finish(stalled, Stop::WOULD_BLOCK);
    // On another CPU the source may have filled since the step, which the destination's queue would not tell.
    if crate::SMP && files[side].object().readiness() & [IN, OUT][side] != 0 {
        task.thread.waker.wake();
    }
    result
}

/// Which of the source and the destination to wait for.
pub fn stalled_side([from, to]: &[Shared<OpenFile>; 2]) -> usize {
    usize::from(to.object().readiness() & OUT == 0 || from.object().readiness() & IN != 0)
}

fn step(
    task: &mut Task,
    [from, to]: &[Shared<OpenFile>; 2],
    positions_at: [usize; 2],
    count: usize,
) -> Outcome {
    ensure(from.is_readable() && to.is_writable(), Errno::EBADF)?;
    let start = from.regular().map(|_| read_position(task, from, positions_at[0])).transpose()?;
    let target = (positions_at[1] != 0).then(|| read_position(task, to, positions_at[1])).transpose()?;
    // A pipe with no reader is written to in the usual way, which raises the error.
    let pipe = to.as_a::<PipeEnd>().filter(|_| to.object().readiness() & POLLERR == 0).map(|end| &end.pipe);
    let room = pipe.map_or(usize::MAX, |pipe| pipe.room());
    ensure(room > 0, Errno::EAGAIN)?;

    budget::ensure_room()?;
    let mut bytes = budget::zeroed(count.min(room).min(MAX_STEP_BYTES))?;
    let mut message = Message { flags: MSG_DONTWAIT, position: start, ..Message::default() };
    let read @ 1.. = task.read_file(from, &mut Buffers::kernel_mut(&mut bytes), &mut message)? else {
        return Ok(0);
    };
    bytes.truncate(read);
    let (mut moved, mut result) = (read, Ok(()));
    if let Some(pipe) = pipe {
        bytes.shrink_to_fit();
        pipe.push(bytes);
    } else {
        let mut piece = Buffers::kernel(&bytes);
        result =
            task.write_all_that_fits(to, &mut piece, &mut Message { position: target, ..Message::default() });
        moved -= piece.len();
        if let Some(source) = from.as_a::<PipeEnd>().filter(|_| moved < read) {
            source.pipe.unread(bytes[moved..].to_vec());
        }
    }
    for (file, position, address) in [(from, start, positions_at[0]), (to, target, positions_at[1])] {
        position.map_or(Ok(()), |position| write_position(task, file, address, position + moved as u64))?;
    }
    if moved > 0 { Ok(moved) } else { result.map(|()| 0) }
}
