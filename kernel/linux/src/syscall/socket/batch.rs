//! Several messages in one call. An error after the first only ends the call, with the count so far.

use super::message::{read_header, recvmsg, send};
use crate::sched::{IN, has_passed};
use crate::task::{Task, transfer::Stalled};
use crate::time::Unit;
use crate::{Outcome, Stop, ids::Fd};
use core::mem::offset_of;
use linux_raw_sys::general::UIO_MAXIOV;
use linux_raw_sys::net::{MSG_DONTWAIT, mmsghdr};

const MSG_WAITFORONE: u32 = 0x1_0000;
/// A wait's progress is this plus a count of messages. Below it, it is the bytes of the first message.
const COUNTED: usize = 1 << 32;

fn header(headers: usize, index: usize) -> usize {
    headers.wrapping_add(index * size_of::<mmsghdr>())
}

/// Writes a message's length, and forgets the wait that it may have needed.
fn finish(task: &mut Task, header: usize, bytes: usize) -> Outcome<()> {
    task.end_wait();
    Ok(task.write(header + offset_of!(mmsghdr, msg_len), bytes as u32)?)
}

/// Only the first message waits for room.
pub fn sendmmsg(task: &mut Task, fd: Fd, headers: usize, count: u32, flags: u32) -> Outcome {
    let count = count.min(UIO_MAXIOV) as usize;
    for index in 0..count {
        let (header, flags) = (header(headers, index), if index == 0 { flags } else { flags | MSG_DONTWAIT });
        let is_whole = read_header(task, header).map_err(Stop::from).and_then(|(to, spans, control)| {
            let bytes = send(task, fd, &spans, flags, to, control)?;
            finish(task, header, bytes).map(|()| bytes == spans.iter().map(|span| span[1]).sum())
        });
        match is_whole {
            Ok(true) => {}
            Ok(false) => return Ok(index + 1),
            Err(stop) => return if index == 0 { Err(stop) } else { Ok(index) },
        }
    }
    Ok(count)
}

/// Linux looks at the timeout only when a message has come. Here a call with one returns what has come by then.
pub fn recvmmsg(
    task: &mut Task,
    fd: Fd,
    headers: usize,
    count: u32,
    flags: u32,
    timeout_at: usize,
) -> Outcome {
    let wants_all =
        task.read_timeout(timeout_at, Unit::Nanoseconds)?.is_none() && flags & MSG_WAITFORONE == 0;
    let (file, count) = (task.file_to_wait_on(fd)?, count.min(UIO_MAXIOV) as usize);
    let first = task.progress().saturating_sub(COUNTED);
    if first > 0 {
        if has_passed(task.deadline_after(None)) {
            return Ok(first);
        }
        task.end_wait();
    }
    for index in first..count {
        let (header, ticket) = (header(headers, index), file.ticket());
        let received = recvmsg(task, fd, header, if index == 0 { flags } else { flags | MSG_DONTWAIT });
        match received.and_then(|bytes| finish(task, header, bytes)) {
            Ok(()) => {}
            Err(stop) if index == 0 => return Err(stop),
            Err(stop) if wants_all => {
                let stalled = Stalled { file: &file, events: IN, ticket, flags, done: COUNTED + index };
                return task.wait_or_finish(stalled, stop).map(|_| index);
            }
            Err(_) => return Ok(index),
        }
    }
    Ok(count)
}
