//! Copying from one file to another, through a buffer of the kernel's. Nothing leaves the source until it has been written.

use crate::buffers::Buffers;
use crate::file::watch::{IN, OUT};
use crate::file::{FileId, Object, io::Message, pipe::Ends};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{O_APPEND, SPLICE_F_NONBLOCK};
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_PEEK};

const MAX_STEP_BYTES: usize = 64 << 10;

/// A descriptor, and the address of the position to use in place of its own, or 0.
pub type Side = (i32, usize);

pub fn copy_file_range(k: &mut Kernel, from: Side, to: Side, mut count: usize, flags: u32) -> Result {
    let files = [k.file(from.0)?, k.file(to.0)?];
    ensure(k.files[files[1]].flags & O_APPEND == 0, Errno::EBADF)?;
    ensure(flags == 0 && files.iter().all(|&file| k.files[file].regular().is_some()), Errno::EINVAL)?;
    if let [Some(source), Some(target)] = files.map(|file| k.files[file].inode)
        && source == target
    {
        let start = k.read_optional(from.1)?.unwrap_or(k.files[files[0]].position);
        let distance = start.abs_diff(k.read_optional(to.1)?.unwrap_or(k.files[files[1]].position));
        count = count.min(k.fs.stat(source)?.size.saturating_sub(start) as usize);
        ensure(distance >= count as u64, Errno::EINVAL)?;
    }
    let mut done = 0;
    loop {
        match step(k, files, [from.1, to.1], count - done) {
            Ok(moved @ 1..) => done += moved,
            result => return if done > 0 { Ok(done) } else { result },
        }
    }
}

pub fn splice(k: &mut Kernel, from: Side, to: Side, count: usize, flags: u32) -> Result {
    let files = [k.file(from.0)?, k.file(to.0)?];
    let are_pipes = files.map(|file| matches!(k.files[file].object, Object::Pipe(_)));
    ensure(
        are_pipes.contains(&true) && k.files[files[1]].flags & O_APPEND == 0 && flags < 16,
        Errno::EINVAL,
    )?;
    ensure(!(are_pipes[0] && from.1 != 0 || are_pipes[1] && to.1 != 0), Errno::ESPIPE)?;
    match step(k, files, [from.1, to.1], count) {
        Err(Errno::EAGAIN) => {
            let side = usize::from(k.readiness(files[0]) & IN != 0);
            let flags = if flags & SPLICE_F_NONBLOCK != 0 && are_pipes[side] { MSG_DONTWAIT } else { 0 };
            // The file that the call waits on may differ from run to run.
            k.thread().call.file.take().into_iter().for_each(|(file, _)| k.release_file(file));
            k.wait_or_finish(files[side], [IN, OUT][side], flags, 0, Errno::EAGAIN)
        }
        result => result,
    }
}

fn step(k: &mut Kernel, [from, to]: [FileId; 2], positions_at: [usize; 2], count: usize) -> Result {
    ensure(k.files[from].is_readable() && k.files[to].is_writable(), Errno::EBADF)?;
    let given: [Option<u64>; 2] = [k.read_optional(positions_at[0])?, k.read_optional(positions_at[1])?];
    ensure(given.iter().flatten().all(|&position| position as i64 >= 0), Errno::EINVAL)?;
    let room = if let Object::Pipe(Ends { outgoing: Some(id), .. }) = k.files[to].object {
        k.pipes[id].room()
    } else {
        usize::MAX
    };
    ensure(room > 0, Errno::EAGAIN)?;

    // A socket is read for good, which is safe since the pipe has room. A file or a pipe is only looked at.
    let (is_pipe, is_regular) =
        (matches!(k.files[from].object, Object::Pipe(_)), k.files[from].regular().is_some());
    let position = is_regular.then(|| given[0].unwrap_or(k.files[from].position));
    let mut message =
        Message { flags: MSG_DONTWAIT | if is_pipe { MSG_PEEK } else { 0 }, position, ..Message::default() };
    let mut bytes = alloc::vec![0; count.min(room).min(MAX_STEP_BYTES)];
    let read = k.read_file(from, &mut Buffers::kernel_mut(&mut bytes), &mut message)?;
    if read == 0 {
        return Ok(0);
    }
    let mut piece = Buffers::kernel(&bytes[..read]);
    let result = k.write_all_that_fits(to, &mut piece, &Message { position: given[1], ..Message::default() });
    let moved = read - piece.len();

    match k.files[from].object {
        Object::Pipe(Ends { incoming: Some(id), .. }) => k.consume_from_pipe(id, moved),
        Object::Regular if given[0].is_none() => k.files[from].position += moved as u64,
        _ => {}
    }
    for (position, address) in given.into_iter().zip(positions_at) {
        position.map_or(Ok(()), |position| k.write(address, position + moved as u64))?;
    }
    if moved > 0 { Ok(moved) } else { result.map(|()| 0) }
}
