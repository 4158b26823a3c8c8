//! Pipes, named pipes and socket pairs. A pair is two pipes, and shutting a direction down is leaving its pipe.
//! A pipe lives for as long as a file names it.

use super::io::Message;
use super::watch::{Events, IN, OUT};
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{collections::VecDeque, vec, vec::Vec};
use linux_raw_sys::general::{POLLERR, POLLHUP, POLLRDHUP};
use linux_raw_sys::net::{MSG_PEEK, SOCK_DGRAM, SOCK_STREAM};
use unikiln_fs::Inode;

pub type PipeId = usize;

pub const PIPE_CAPACITY: usize = 64 << 10;
/// A write of up to this much is never split, and a pipe is writable only with this much room.
const ATOMIC_BYTES: usize = 4096;
/// What a datagram counts for besides its bytes, so that empty ones fill a pipe too.
const DATAGRAM_OVERHEAD: usize = 64;

/// The pipes that one file reads and writes.
#[derive(Clone, Copy)]
pub struct Ends {
    pub incoming: Option<PipeId>,
    pub outgoing: Option<PipeId>,
    /// `SOCK_*` for one of a pair.
    pub socket_type: Option<u32>,
}

impl Ends {
    fn keeps_boundaries(self) -> bool {
        self.socket_type.is_some_and(|kind| kind != SOCK_STREAM)
    }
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
    users: usize,
}

impl Pipe {
    pub fn new(capacity: usize, inode: Option<Inode>) -> Self {
        Self { capacity, inode, ..Self::default() }
    }

    fn room(&self, ends: Ends) -> usize {
        self.capacity.saturating_sub(
            self.bytes + usize::from(ends.keeps_boundaries()) * self.chunks.len() * DATAGRAM_OVERHEAD,
        )
    }

    fn is_ended(&self, reader: FileId, ends: Ends) -> bool {
        !self.readers.contains(&reader) || self.writers.is_empty() && ends.socket_type != Some(SOCK_DGRAM)
    }

    fn is_broken(&self, writer: FileId) -> bool {
        self.readers.is_empty() || !self.writers.contains(&writer)
    }

    fn consume(&mut self, bytes: usize) {
        self.bytes -= bytes;
        self.consumed += bytes;
        while let Some(first) = self.chunks.front()
            && self.consumed >= first.len()
        {
            self.consumed -= first.len();
            self.chunks.pop_front();
            if self.consumed == 0 {
                break;
            }
        }
    }
}

impl Kernel {
    pub fn create_pipe_file(&mut self, ends: Ends, flags: u32, inode: Option<Inode>) -> FileId {
        let file = self.create_file(Object::Pipe(ends), flags, inode);
        for (side, id) in [ends.incoming, ends.outgoing].into_iter().enumerate() {
            let Some(pipe) = id.map(|id| &mut self.pipes[id]) else { continue };
            [&mut pipe.readers, &mut pipe.writers][side].push(file);
            pipe.opened[side] += 1;
            pipe.users += 1;
        }
        file
    }

    #[inline(never)]
    pub(super) fn read_pipe(
        &mut self,
        file: FileId,
        ends: Ends,
        to: &mut Buffers,
        message: &mut Message,
    ) -> Result {
        let id = ends.incoming.ok_or(Errno::EBADF)?;
        let pipe = &mut self.pipes[id];
        let Some(first) = pipe.chunks.front() else {
            return if to.len() == 0 || pipe.is_ended(file, ends) { Ok(0) } else { Err(Errno::EAGAIN) };
        };
        message.datagram_bytes = ends.keeps_boundaries().then_some(first.len());
        let (mut done, mut skip) = (0, pipe.consumed);
        for chunk in pipe.chunks.iter().take(if ends.keeps_boundaries() { 1 } else { usize::MAX }) {
            let piece = &chunk[core::mem::take(&mut skip)..];
            let piece = &piece[..piece.len().min(to.len() - done)];
            to.store(done, piece)?;
            done += piece.len();
        }
        if message.flags & MSG_PEEK == 0 {
            let was_full = pipe.room(ends) < ATOMIC_BYTES;
            pipe.consume(message.datagram_bytes.unwrap_or(done));
            if was_full || ends.socket_type.is_some() {
                self.notify_each(self.pipes[id].writers.clone(), OUT);
            }
        }
        Ok(done)
    }

    #[inline(never)]
    pub(super) fn write_pipe(&mut self, file: FileId, ends: Ends, from: &mut Buffers) -> Result {
        let id = ends.outgoing.ok_or(Errno::EBADF)?;
        let pipe = &mut self.pipes[id];
        if from.len() == 0 && ends.socket_type.is_none() {
            return Ok(0);
        }
        ensure(!pipe.is_broken(file), Errno::EPIPE)?;
        let bytes = if ends.keeps_boundaries() {
            ensure(from.len() <= pipe.capacity, Errno::EMSGSIZE)?;
            ensure(pipe.room(ends) >= ATOMIC_BYTES, Errno::EAGAIN)?;
            from.len()
        } else {
            ensure(pipe.room(ends) >= from.len().min(ATOMIC_BYTES), Errno::EAGAIN)?;
            from.len().min(pipe.room(ends))
        };
        let mut chunk = vec![0; bytes];
        from.fetch(0, &mut chunk)?;
        pipe.bytes += bytes;
        match pipe.chunks.back_mut() {
            _ if ends.keeps_boundaries() => pipe.chunks.push_back(chunk),
            _ if bytes == 0 => return Ok(0),
            Some(last) if last.len() + bytes <= ATOMIC_BYTES => last.extend_from_slice(&chunk),
            _ => pipe.chunks.push_back(chunk),
        }
        self.notify_each(self.pipes[id].readers.clone(), IN);
        Ok(bytes)
    }

    pub(super) fn pipe_readiness(&self, file: FileId, ends: Ends) -> Events {
        let (incoming, outgoing) =
            (ends.incoming.map(|id| &self.pipes[id]), ends.outgoing.map(|id| &self.pipes[id]));
        // A named pipe that has never had a writer has not ended yet.
        let ended = incoming.is_some_and(|pipe| pipe.is_ended(file, ends) && pipe.opened[1] > 0);
        let broken = outgoing.is_some_and(|pipe| pipe.is_broken(file));
        let state = match (ends.socket_type, ended, broken) {
            (Some(_), true, true) => IN | OUT | POLLRDHUP | POLLHUP,
            (Some(_), true, false) => IN | POLLRDHUP,
            (None, true, _) => POLLHUP,
            (None, _, true) => POLLERR,
            _ => 0,
        };
        let readable = incoming.is_some_and(|pipe| !pipe.chunks.is_empty());
        let writable = outgoing.is_some_and(|pipe| pipe.room(ends) >= ATOMIC_BYTES);
        state | (u32::from(readable) * IN) | (u32::from(writable) * OUT)
    }

    /// Takes `file` out of the readers of `incoming` and the writers of `outgoing`.
    pub fn leave_pipes(&mut self, file: FileId, incoming: Option<PipeId>, outgoing: Option<PipeId>) {
        incoming.into_iter().for_each(|id| self.pipes[id].readers.retain(|&other| other != file));
        outgoing.into_iter().for_each(|id| self.pipes[id].writers.retain(|&other| other != file));
        for id in incoming.into_iter().chain(outgoing) {
            let pipe = &self.pipes[id];
            if pipe.readers.is_empty() || pipe.writers.is_empty() {
                self.notify_each([&pipe.readers[..], &pipe.writers, &[file]].concat(), POLLHUP);
            }
        }
    }

    pub(super) fn close_pipe(&mut self, file: FileId, ends: Ends) {
        self.leave_pipes(file, ends.incoming, ends.outgoing);
        for id in ends.incoming.into_iter().chain(ends.outgoing) {
            self.pipes[id].users -= 1;
            if self.pipes[id].users == 0 {
                self.pipes.remove(id);
            }
        }
    }

    pub fn notify_each(&mut self, files: Vec<FileId>, events: Events) {
        files.into_iter().for_each(|file| self.notify(file, events));
    }
}
