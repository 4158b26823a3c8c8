//! Pipes, named or not. A pipe lives for as long as a file names it.

use super::watch::{Events, IN, OUT};
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{collections::VecDeque, vec, vec::Vec};
use linux_raw_sys::general::{O_ACCMODE, O_RDONLY, O_WRONLY, POLLERR, POLLHUP};
use linux_raw_sys::net::MSG_PEEK;
use unikiln_fs::Inode;

pub type PipeId = usize;

const DEFAULT_CAPACITY: usize = 64 << 10;
/// A write of up to this much is never split, and a pipe is writable only with this much room.
const ATOMIC_BYTES: usize = 4096;

/// The pipe that a file reads, and that it writes.
#[derive(Clone, Copy)]
pub struct Ends {
    pub incoming: Option<PipeId>,
    pub outgoing: Option<PipeId>,
}

#[derive(Default)]
pub struct Pipe {
    pub capacity: usize,
    pub bytes: usize,
    pub inode: Option<Inode>,
    pub readers: Vec<FileId>,
    pub writers: Vec<FileId>,
    /// How many files have opened it for reading, and for writing.
    pub opened: [usize; 2],
    chunks: VecDeque<Vec<u8>>,
    /// How much of the first chunk has been read.
    consumed: usize,
}

impl Pipe {
    pub fn new(inode: Option<Inode>) -> Self {
        Self { capacity: DEFAULT_CAPACITY, inode, ..Self::default() }
    }

    pub fn room(&self) -> usize {
        self.capacity.saturating_sub(self.bytes)
    }
}

impl Kernel {
    /// The access mode in `flags` says which ends the file has.
    pub fn create_pipe_file(&mut self, id: PipeId, flags: u32, inode: Option<Inode>) -> FileId {
        let [incoming, outgoing] =
            [O_WRONLY, O_RDONLY].map(|other| (flags & O_ACCMODE != other).then_some(id));
        let file = self.create_file(Object::Pipe(Ends { incoming, outgoing }), flags, inode);
        let pipe = &mut self.pipes[id];
        for (side, _) in [incoming, outgoing].iter().enumerate().filter(|(_, end)| end.is_some()) {
            [&mut pipe.readers, &mut pipe.writers][side].push(file);
            pipe.opened[side] += 1;
        }
        file
    }

    #[inline(never)]
    pub(super) fn read_pipe(&mut self, ends: Ends, to: &mut Buffers, flags: u32) -> Result {
        let id = ends.incoming.ok_or(Errno::EBADF)?;
        let pipe = &self.pipes[id];
        ensure(pipe.bytes > 0 || to.len() == 0 || pipe.writers.is_empty(), Errno::EAGAIN)?;
        let (mut done, mut skip) = (0, pipe.consumed);
        for chunk in &pipe.chunks {
            let piece = &chunk[core::mem::take(&mut skip)..];
            let piece = &piece[..piece.len().min(to.len() - done)];
            to.store(done, piece)?;
            done += piece.len();
        }
        if flags & MSG_PEEK == 0 {
            self.consume_from_pipe(id, done);
        }
        Ok(done)
    }

    pub fn consume_from_pipe(&mut self, id: PipeId, bytes: usize) {
        let pipe = &mut self.pipes[id];
        let was_full = pipe.room() < ATOMIC_BYTES;
        pipe.bytes -= bytes;
        pipe.consumed += bytes;
        while let Some(first) = pipe.chunks.pop_front_if(|first| pipe.consumed >= first.len()) {
            pipe.consumed -= first.len();
        }
        if was_full {
            self.notify_each(self.pipes[id].writers.clone(), OUT);
        }
    }

    #[inline(never)]
    pub(super) fn write_pipe(&mut self, ends: Ends, from: &mut Buffers) -> Result {
        let id = ends.outgoing.ok_or(Errno::EBADF)?;
        let pipe = &mut self.pipes[id];
        if from.len() == 0 {
            return Ok(0);
        }
        ensure(!pipe.readers.is_empty(), Errno::EPIPE)?;
        ensure(pipe.room() >= from.len().min(ATOMIC_BYTES), Errno::EAGAIN)?;
        ensure(crate::memory::has_headroom(), Errno::ENOMEM)?;
        let bytes = from.len().min(pipe.room());
        let mut chunk = vec![0; bytes];
        from.fetch(0, &mut chunk)?;
        pipe.bytes += bytes;
        match pipe.chunks.back_mut() {
            Some(last) if last.len() + bytes <= ATOMIC_BYTES => last.extend_from_slice(&chunk),
            _ => pipe.chunks.push_back(chunk),
        }
        self.notify_each(self.pipes[id].readers.clone(), IN);
        Ok(bytes)
    }

    pub(super) fn pipe_readiness(&self, ends: Ends) -> Events {
        let when = |end: Option<PipeId>, test: fn(&Pipe) -> bool, events| {
            u32::from(end.is_some_and(|id| test(&self.pipes[id]))) * events
        };
        when(ends.incoming, |pipe| pipe.bytes > 0, IN)
            // A named pipe that has never had a writer has not ended yet.
            | when(ends.incoming, |pipe| pipe.writers.is_empty() && pipe.opened[1] > 0, POLLHUP)
            | when(ends.outgoing, |pipe| pipe.room() >= ATOMIC_BYTES, OUT)
            | when(ends.outgoing, |pipe| pipe.readers.is_empty(), POLLERR)
    }

    pub(super) fn close_pipe(&mut self, file: FileId, ends: Ends) {
        let Some(id) = ends.incoming.or(ends.outgoing) else { return };
        let pipe = &mut self.pipes[id];
        [&mut pipe.readers, &mut pipe.writers]
            .into_iter()
            .for_each(|files| files.retain(|&other| other != file));
        let others = [&pipe.readers[..], &pipe.writers].concat();
        if others.is_empty() {
            self.pipes.remove(id);
        } else if pipe.readers.is_empty() || pipe.writers.is_empty() {
            self.notify_each(others, POLLHUP);
        }
    }

    pub fn notify_each(&mut self, files: Vec<FileId>, events: Events) {
        files.into_iter().for_each(|file| self.notify(file, events));
    }
}
