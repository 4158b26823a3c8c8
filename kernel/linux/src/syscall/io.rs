//! Moving data through a descriptor.

use crate::buffers::{Buffers, MAX_TRANSFER_BYTES, Span};
use crate::file::{FileId, Object, io::Message, watch::OUT};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use unikiln_hal::PAGE_BYTES;

pub fn read(k: &mut Kernel, descriptor: i32, spans: &[Span], position: Option<i64>) -> Result {
    let (file, mut message) = prepare(k, descriptor, position)?;
    k.read_file(file, &mut Buffers::user(spans)?, &mut message)
}

pub fn write(k: &mut Kernel, descriptor: i32, spans: &[Span], position: Option<i64>) -> Result {
    let (file, message) = prepare(k, descriptor, position)?;
    k.write_file(file, &mut Buffers::user(spans)?, &message)
}

#[inline(always)]
fn prepare(k: &mut Kernel, descriptor: i32, position: Option<i64>) -> Result<(FileId, Message)> {
    let file = k.file_to_wait_on(descriptor)?;
    if let Some(position) = position {
        ensure(position >= 0, Errno::EINVAL)?;
        ensure(is_seekable(k, file), Errno::ESPIPE)?;
    }
    Ok((file, Message { position: position.map(|at| at as u64), ..Message::default() }))
}

fn is_seekable(k: &Kernel, file: FileId) -> bool {
    match k.files[file].object {
        Object::Regular | Object::Generated(_) => true,
        Object::Device(device) => !device.is_stream(),
        _ => false,
    }
}

type Transfer = fn(&mut Kernel, i32, &[Span], Option<i64>) -> Result;

pub fn vectored(
    k: &mut Kernel,
    transfer: Transfer,
    descriptor: i32,
    address: usize,
    count: usize,
    position: Option<i64>,
    flags: u32,
) -> Result {
    ensure(flags & !(RWF_HIPRI | RWF_DSYNC | RWF_SYNC) == 0, Errno::EOPNOTSUPP)?;
    let spans = k.read_spans(address, count)?;
    transfer(k, descriptor, &spans, position)
}

pub fn lseek(k: &mut Kernel, descriptor: i32, offset: i64, whence: u32) -> Result {
    let file = k.file(descriptor)?;
    ensure(whence <= SEEK_HOLE, Errno::EINVAL)?;
    ensure(is_seekable(k, file), Errno::ESPIPE)?;
    let (Object::Regular | Object::Generated(_), Some(inode)) = (&k.files[file].object, k.files[file].inode)
    else {
        return Ok(0);
    };
    let size = k.stat(inode)?.size as i64;
    let position = match whence {
        SEEK_SET => offset,
        SEEK_CUR => offset.wrapping_add(k.files[file].position as i64),
        SEEK_END => offset.wrapping_add(size),
        _ if !(0..size).contains(&offset) => return Err(Errno::ENXIO),
        SEEK_DATA => offset,
        _ => size,
    };
    ensure(position >= 0, Errno::EINVAL)?;
    k.files[file].position = position as u64;
    Ok(position as usize)
}

/// The source's position moves with each piece, so a call that blocks goes on from there.
pub fn sendfile(k: &mut Kernel, to: i32, from: i32, position_at: usize, count: usize) -> Result {
    let (to, from) = (k.file_to_wait_on(to)?, k.file(from)?);
    ensure(k.files[from].is_readable() && k.files[to].is_writable(), Errno::EBADF)?;
    let inode = k.files[from].regular().ok_or(Errno::EINVAL)?;
    let stat = k.fs.stat(inode)?;
    let mut position = k.read_optional(position_at)?.unwrap_or(k.files[from].position);
    ensure(!stat.is_folder() && position as i64 >= 0 && k.files[to].flags & O_APPEND == 0, Errno::EINVAL)?;
    let (mut done, mut result, mut copy) = (k.thread().call.progress, Ok(()), alloc::vec::Vec::new());
    let count = count.min(MAX_TRANSFER_BYTES);
    while result.is_ok() && done < count && position < stat.size {
        let wanted = (count - done).min((stat.size - position) as usize);
        let unchanged = k.fs.in_image(inode, position)?;
        let mut moved = k.lend(to, &unchanged[..wanted.min(unchanged.len())]);
        if moved == 0 {
            let len = wanted.min(PAGE_BYTES - position as usize % PAGE_BYTES);
            let mut piece = Buffers::kernel(match unchanged.get(..len) {
                Some(bytes) => bytes,
                None => {
                    copy.resize(len, 0);
                    k.fs.read(inode, position, &mut copy)?;
                    &copy
                }
            });
            result = k.write_all_that_fits(to, &mut piece, &Message::default());
            moved = len - piece.len();
        }
        (done, position) = (done + moved, position + moved as u64);
    }
    match position_at {
        0 => k.files[from].position = position,
        _ => k.write(position_at, position)?,
    }
    result.map_or_else(|error| k.wait_or_finish(to, OUT, 0, done, error), |()| Ok(done))
}

/// Files live in memory alone, so there is nothing to wait for.
pub fn fsync(k: &mut Kernel, descriptor: i32) -> Result {
    let file = k.file(descriptor)?;
    k.files[file].regular().map(|_| 0).ok_or(Errno::EINVAL)
}

pub fn fadvise(k: &mut Kernel, descriptor: i32) -> Result {
    let file = k.file(descriptor)?;
    ensure(is_seekable(k, file), Errno::ESPIPE).map(|()| 0)
}
