//! Several messages in one call. Each may wait as it would alone. An error after the first only ends the call, with the
//! count so far.

use super::message::{read_header, recvmsg, send};
use crate::task::{Task, wait::Batch};
use crate::time::Unit;
use crate::{Outcome, Stop, ids::Fd};
use core::mem::offset_of;
use linux_raw_sys::general::UIO_MAXIOV;
use linux_raw_sys::net::{MSG_DONTWAIT, mmsghdr};
use unikiln_hal::time;

const MSG_WAITFORONE: u32 = 0x1_0000;

/// Moves the message with this header and index. Gives its length, and whether the call should go on.
type Step<'a> = &'a mut dyn FnMut(&mut Task, usize, usize) -> Outcome<(usize, bool)>;

/// Goes on from the message that an earlier run of the call has waited for.
fn each_message(task: &mut Task, headers: usize, count: u32, step: Step) -> Outcome {
    while task.batch.done < count.min(UIO_MAXIOV) as usize {
        let index = task.batch.done;
        let header = headers.wrapping_add(index * size_of::<mmsghdr>());
        let outcome = step(task, header, index).and_then(|(bytes, goes_on)| {
            task.end_wait();
            task.write(header + offset_of!(mmsghdr, msg_len), bytes as u32)?;
            task.batch.done += 1;
            Ok(goes_on)
        });
        match outcome {
            Ok(true) => {}
            Err(stop) if index == 0 || stop == Stop::BLOCKED => return Err(stop),
            _ => break,
        }
    }
    Ok(task.batch.done)
}

pub fn sendmmsg(task: &mut Task, fd: Fd, headers: usize, count: u32, flags: u32) -> Outcome {
    if task.last_wait().is_none() {
        task.batch = Batch::default();
    }
    each_message(task, headers, count, &mut |task, header, _| {
        let (to, spans, control) = read_header(task, header)?;
        let bytes = send(task, fd, &spans, flags, to, control)?;
        Ok((bytes, bytes == spans.iter().map(|span| span[1]).sum()))
    })
}

/// As on Linux, the timeout is looked at only when a message has come.
pub fn recvmmsg(
    task: &mut Task,
    fd: Fd,
    headers: usize,
    count: u32,
    flags: u32,
    timeout_at: usize,
) -> Outcome {
    if task.last_wait().is_none() {
        let timeout = task.read_timeout(timeout_at, Unit::Nanoseconds)?;
        task.batch = Batch { done: 0, deadline: timeout.map(|timeout| time::now().saturating_add(timeout)) };
    }
    let deadline = task.batch.deadline;
    let received = each_message(task, headers, count, &mut |task, header, index| {
        let has_enough = index > 0 && flags & MSG_WAITFORONE != 0;
        let bytes = recvmsg(task, fd, header, if has_enough { flags | MSG_DONTWAIT } else { flags })?;
        Ok((bytes, deadline.is_none_or(|deadline| time::now() < deadline)))
    })?;
    if let Some(deadline) = deadline {
        task.write(timeout_at, Unit::Nanoseconds.encode(deadline.saturating_sub(time::now())))?;
    }
    Ok(received)
}
