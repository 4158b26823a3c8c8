//! Pipes, named or not, as `pipe(7)` describes them. A pipe lives for as long as one of its ends is open.

use super::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::tunable::Tunable;
use crate::{Errno, Outcome, PROCESSES, Result, budget, errno::ensure};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use linux_raw_sys::general::{O_ACCMODE, O_DIRECT, O_RDONLY, O_WRONLY, POLLERR, POLLHUP};
use unikiln_hal::PAGE_BYTES;
use unikiln_hal::sync::{Rank, Shared, SpinLock};

const DEFAULT_CAPACITY: usize = 64 << 10;
const MAX_CAPACITY: usize = 1 << 20;
/// The most that a user with no privilege can ask for.
pub static CAPACITY_LIMIT: Tunable = Tunable::new(MAX_CAPACITY as i128, PAGE_BYTES as i128..=1 << 31);
/// `PIPE_BUF`. A write of up to this much is never split, and a pipe is writable only with this much room.
const ATOMIC_BYTES: usize = 4096;
/// An event that no program sees: another end has been opened.
pub const OPENED: Events = 1 << 24;

pub fn max_capacity() -> usize {
    if PROCESSES { CAPACITY_LIMIT.get().next_power_of_two() } else { MAX_CAPACITY }
}

/// A count for each of a pipe's two sides.
#[derive(Clone, Copy, Default)]
pub struct Sides {
    pub readers: usize,
    pub writers: usize,
}

#[derive(Default)]
struct State {
    capacity: usize,
    bytes: usize,
    chunks: VecDeque<Vec<u8>>,
    /// How much of the first chunk has been read.
    consumed: usize,
    /// Once it has been written to with `O_DIRECT`, each chunk is a packet, which one read takes whole.
    has_packets: bool,
    open: Sides,
    ever_opened: Sides,
}

impl State {
    fn room(&self) -> usize {
        self.capacity.saturating_sub(self.bytes)
    }

    fn append(&mut self, chunk: Vec<u8>) {
        self.bytes += chunk.len();
        match self.chunks.back_mut() {
            Some(last) if !(PROCESSES && self.has_packets) && last.len() + chunk.len() <= ATOMIC_BYTES => {
                last.extend_from_slice(&chunk)
            }
            _ => self.chunks.push_back(chunk),
        }
    }
}

pub struct Pipe {
    state: SpinLock<State>,
    /// Of all its ends.
    watchers: WaitQueue,
}

impl Pipe {
    pub fn new() -> Shared<Self> {
        let state = State { capacity: DEFAULT_CAPACITY, ..State::default() };
        Shared::new(Self { state: SpinLock::new(Rank::Object, state), watchers: WaitQueue::new() })
    }

    /// The access mode in `flags` says which sides the new end has.
    pub fn open(self: &Shared<Self>, flags: u32, node: Option<unikiln_fs::File>) -> Shared<OpenFile> {
        let [reads, writes] = [O_WRONLY, O_RDONLY].map(|other| flags & O_ACCMODE != other);
        {
            let state = &mut *self.state.lock();
            for sides in [&mut state.open, &mut state.ever_opened] {
                sides.readers += usize::from(reads);
                sides.writers += usize::from(writes);
            }
        }
        self.watchers.notify(OPENED);
        OpenFile::new(Box::new(PipeEnd { pipe: self.clone(), reads, writes }), flags, node)
    }

    /// The ends that are open now, and that have ever been.
    pub fn ends(&self) -> (Sides, Sides) {
        let state = self.state.lock();
        (state.open, state.ever_opened)
    }

    pub fn room(&self) -> usize {
        self.state.lock().room()
    }

    pub fn capacity(&self) -> usize {
        self.state.lock().capacity
    }

    pub fn set_capacity(&self, bytes: usize, limit: usize) -> Result {
        ensure(!PROCESSES || bytes <= 1 << 31, Errno::EINVAL)?;
        let bytes = bytes.max(PAGE_BYTES).next_power_of_two();
        ensure(bytes <= limit, Errno::EPERM)?;
        {
            let mut state = self.state.lock();
            ensure(bytes >= state.bytes, Errno::EBUSY)?;
            state.capacity = bytes;
        }
        self.watchers.notify(OUT);
        Ok(bytes)
    }

    /// For `splice`, which saw room for `bytes` before it took them from elsewhere. They must not be lost,
    /// so they are added even if another writer has filled the pipe since.
    pub fn push(&self, bytes: Vec<u8>) {
        self.state.lock().append(bytes);
        self.watchers.notify(IN);
    }

    /// For `tee`: up to `most` of the first bytes, which stay.
    pub fn peek(&self, most: usize) -> Result<Vec<u8>> {
        let (state, mut bytes) = (self.state.lock(), Vec::new());
        ensure(state.bytes > 0 || state.open.writers == 0, Errno::EAGAIN)?;
        bytes.try_reserve_exact(most.min(state.bytes))?;
        bytes.extend(state.chunks.iter().flatten().skip(state.consumed).take(most));
        Ok(bytes)
    }

    /// For `splice`: puts back what it read and could not write.
    pub fn unread(&self, bytes: Vec<u8>) {
        {
            let state = &mut *self.state.lock();
            if let Some(first) = state.chunks.front_mut() {
                first.drain(..core::mem::take(&mut state.consumed));
            }
            state.bytes += bytes.len();
            state.chunks.push_front(bytes);
        }
        self.watchers.notify(IN);
    }
}

pub struct PipeEnd {
    pub pipe: Shared<Pipe>,
    reads: bool,
    writes: bool,
}

impl Object for PipeEnd {
    fn kind(&self) -> Kind {
        Kind::Pipe(Shared::as_ptr(&self.pipe).addr() as u32 as u64)
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        let mut guard = self.pipe.state.lock();
        let state = &mut *guard;
        ensure(state.bytes > 0 || to.len() == 0 || state.open.writers == 0, Errno::EAGAIN)?;
        let (mut done, mut skip, is_packet) =
            (0, state.consumed, PROCESSES && state.has_packets && to.len() > 0);
        let mut dropped = 0;
        for chunk in &state.chunks {
            let piece = &chunk[core::mem::take(&mut skip)..];
            let (piece, rest) = piece.split_at(piece.len().min(to.len() - done));
            to.store(done, piece)?;
            done += piece.len();
            if is_packet {
                dropped = rest.len();
                break;
            }
        }
        let was_full = state.room() < ATOMIC_BYTES;
        state.bytes -= done + dropped;
        state.consumed += done + dropped;
        while let Some(first) = state.chunks.pop_front_if(|first| state.consumed >= first.len()) {
            state.consumed -= first.len();
        }
        drop(guard);
        if was_full {
            self.pipe.watchers.notify(OUT);
        }
        Ok(done)
    }

    fn write(&self, file: &OpenFile, from: &mut Buffers, _: &Message) -> Outcome {
        if from.len() == 0 {
            return Ok(0);
        }
        let mut state = self.pipe.state.lock();
        ensure(state.open.readers > 0, Errno::EPIPE)?;
        ensure(state.room() >= from.len().min(ATOMIC_BYTES), Errno::EAGAIN)?;
        budget::ensure_room()?;
        let mut bytes = from.len().min(state.room());
        if PROCESSES && file.has_flag(O_DIRECT) {
            (bytes, state.has_packets) = (bytes.min(ATOMIC_BYTES), true);
        }
        let mut chunk = budget::zeroed(bytes)?;
        from.fetch(0, &mut chunk)?;
        state.append(chunk);
        drop(state);
        self.pipe.watchers.notify(IN);
        Ok(bytes)
    }

    fn readiness(&self) -> Events {
        let state = self.pipe.state.lock();
        // A named pipe that has never had a writer has not ended yet.
        let has_ended = state.open.writers == 0 && state.ever_opened.writers > 0;
        let for_reader = events_if(state.bytes > 0, IN) | events_if(has_ended, POLLHUP);
        let for_writer =
            events_if(state.room() >= ATOMIC_BYTES, OUT) | events_if(state.open.readers == 0, POLLERR);
        events_if(self.reads, for_reader) | events_if(self.writes, for_writer)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.pipe.watchers)
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        Ok(self.pipe.state.lock().bytes)
    }
}

impl Drop for PipeEnd {
    fn drop(&mut self) {
        let mut state = self.pipe.state.lock();
        state.open.readers -= usize::from(self.reads);
        state.open.writers -= usize::from(self.writes);
        let has_lost_a_side = state.open.readers == 0 || state.open.writers == 0;
        drop(state);
        if has_lost_a_side {
            self.pipe.watchers.notify(POLLHUP);
        }
    }
}
