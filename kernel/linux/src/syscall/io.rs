//! Moving data through a descriptor.

use crate::file::buffers::{Buffers, Span};
use crate::file::{Kind, Message, OpenFile};
use crate::task::{Task, user::SpanRoom};
use crate::{Errno, Outcome, Result, errno::ensure, ids::Fd};
use linux_raw_sys::general::*;
use unikiln_hal::sync::Shared;

#[cfg_attr(feature = "network", inline(always))]
pub fn read(task: &mut Task, fd: Fd, spans: &[Span], position: Option<i64>) -> Outcome {
    let (file, mut message) = prepare(task, fd, position)?;
    task.read_file(&file, &mut Buffers::user(spans)?, &mut message)
}

#[cfg_attr(feature = "network", inline(always))]
pub fn write(task: &mut Task, fd: Fd, spans: &[Span], position: Option<i64>) -> Outcome {
    let (file, mut message) = prepare(task, fd, position)?;
    task.write_file(&file, &mut Buffers::user(spans)?, &mut message)
}

#[inline(always)]
fn prepare(task: &Task, fd: Fd, position: Option<i64>) -> Result<(Shared<OpenFile>, Message)> {
    let file = task.file_to_wait_on(fd)?;
    if let Some(position) = position {
        ensure(position >= 0, Errno::EINVAL)?;
        ensure_seekable(&file)?;
    }
    let message = Message {
        position: position.map(i64::cast_unsigned),
        #[cfg(feature = "volumes")]
        space: file.has_flag(O_DIRECT).then(|| task.memory.clone()),
        ..Message::default()
    };
    Ok((file, message))
}

fn ensure_seekable(file: &OpenFile) -> Result<()> {
    ensure(matches!(file.object().kind(), Kind::Regular | Kind::Device), Errno::ESPIPE)
}

/// To `preadv2` and `pwritev2`, an offset of -1 is the file's own position.
pub fn unless_current(offset: i64) -> Option<i64> {
    (offset != -1).then_some(offset)
}

type Transfer = fn(&mut Task, Fd, &[Span], Option<i64>) -> Outcome;

#[cfg_attr(feature = "network", inline(always))]
pub fn vectored(
    task: &mut Task,
    transfer: Transfer,
    fd: Fd,
    [address, count]: [usize; 2],
    position: Option<i64>,
    flags: u32,
) -> Outcome {
    ensure(flags & !(RWF_HIPRI | RWF_DSYNC | RWF_SYNC) == 0, Errno::EOPNOTSUPP)?;
    let mut room = SpanRoom::default();
    let spans = task.read_spans_into(&mut room, address, count)?;
    transfer(task, fd, spans, position)
}

pub fn lseek(task: &Task, fd: Fd, offset: i64, whence: u32) -> Result {
    let file = task.file(fd)?;
    ensure(whence <= SEEK_HOLE, Errno::EINVAL)?;
    ensure_seekable(&file)?;
    let Some(node) = file.node().filter(|_| file.object().kind() == Kind::Regular) else { return Ok(0) };
    let mut own = file.position.lock();
    let size = node.size().cast_signed();
    let position = match whence {
        SEEK_SET => offset,
        SEEK_CUR => offset.wrapping_add(own.cast_signed()),
        SEEK_END => offset.wrapping_add(size),
        _ if !(0..size).contains(&offset) => return Err(Errno::ENXIO),
        #[cfg(feature = "volumes")]
        _ if node.is_on_disk() && !node.is_folder() => {
            node.seek_on_disk(offset.cast_unsigned(), whence)?.cast_signed()
        }
        _ if crate::PROCESSES && node.kind() == S_IFREG && !node.is_on_disk() => {
            node.seek_in_memory(offset.cast_unsigned(), whence).ok_or(Errno::ENXIO)?.cast_signed()
        }
        SEEK_DATA => offset,
        _ => size,
    };
    *own = position.try_into().or(Err(Errno::EINVAL))?;
    Ok(*own as usize)
}

/// All that most advice about a file comes to.
pub fn check_advice(task: &Task, fd: Fd) -> Result<()> {
    task.file_to_wait_on(fd).and_then(|file| ensure_seekable(&file))
}
