//! The bytes that the peer has not yet acknowledged, in chunks that a device can hold on to.
//! No piece is empty, so an idle connection has no chunk.

use alloc::sync::Arc;
use core::slice;

use super::Seq;
use crate::{
    Chunk, Fault, MAX_SLICES, Slice,
    fifo::Fifo,
    memory::{Claim, LARGE_CHUNK, Memory, SMALL_CHUNK},
};

#[derive(Default)]
struct Piece {
    chunk: Chunk,
    start: u32,
    end: u32,
    /// Where the chunk's first byte is in the stream.
    position: Seq,
}

impl Piece {
    fn len(&self) -> u32 {
        self.end - self.start
    }

    /// Whether more can be written to it.
    #[inline]
    fn is_open(&self) -> bool {
        let Chunk::Buffer(buffer) = &self.chunk else { return false };
        (self.end as usize) < buffer.len() && Arc::strong_count(buffer) == 1
    }
}

#[derive(Default)]
pub struct SendQueue {
    pieces: Fifo<Piece>,
    len: u32,
    /// Where the queue's first byte is in the stream.
    position: Seq,
}

impl SendQueue {
    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn claim(&self) -> Claim {
        if self.is_empty() { Claim::FirstSend } else { Claim::Bulk }
    }

    /// Appends up to `len` bytes, stopping early at a fault or when memory runs out.
    #[inline(always)]
    pub fn push(
        &mut self,
        len: usize,
        memory: &mut Memory,
        mut copy: impl FnMut(usize, &mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if !(self.is_empty() && (1..=SMALL_CHUNK).contains(&len) && self.pieces.reserve(1)) {
            return self.push_any(len, memory, copy);
        }
        // The start of most replies.
        let Some(mut buffer) = memory.take_chunk(SMALL_CHUNK, Claim::FirstSend) else { return Ok(()) };
        let room = Arc::get_mut(&mut buffer).expect("nothing else refers to a chunk that is taken");
        if let Err(fault) = copy(0, &mut room[..len]) {
            memory.release_chunk(Chunk::Buffer(buffer));
            return Err(fault);
        }
        self.len = len as u32;
        self.pieces.push(Piece {
            chunk: Chunk::Buffer(buffer),
            start: 0,
            end: self.len,
            position: self.position,
        });
        Ok(())
    }

    #[inline(never)]
    fn push_any(
        &mut self,
        len: usize,
        memory: &mut Memory,
        mut copy: impl FnMut(usize, &mut [u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < len
            && let Some((room, end)) = self.room(len - done, memory)
        {
            let count = room.len().min(len - done);
            if let Err(fault) = copy(done, &mut room[..count]) {
                self.drop_unused(memory);
                return Err(fault);
            }
            *end += count as u32;
            self.len += count as u32;
            done += count;
        }
        Ok(())
    }

    #[cold]
    fn drop_unused(&mut self, memory: &mut Memory) {
        if self.pieces.last().is_some_and(|piece| piece.len() == 0)
            && let Some(unused) = self.pieces.pop_last()
        {
            memory.release_chunk(unused.chunk);
        }
    }

    /// Appends `bytes` where they lie, unless memory has run out.
    #[inline(always)]
    pub fn lend(&mut self, bytes: &'static [u8], memory: &mut Memory) {
        if self.pieces.reserve(1)
            && let Some(chunk) = memory.borrow_chunk(bytes, self.claim())
        {
            self.pieces.push(Piece {
                chunk,
                start: 0,
                end: bytes.len() as u32,
                position: self.position + self.len,
            });
            self.len += bytes.len() as u32;
        }
    }

    /// The free part of the last piece, which may be new, and that piece's end.
    #[inline(always)]
    fn room(&mut self, wanted: usize, memory: &mut Memory) -> Option<(&mut [u8], &mut u32)> {
        if !self.pieces.last_mut().is_some_and(|last| last.is_open()) {
            self.pieces.reserve(1).then_some(())?;
            let is_bulk = wanted > SMALL_CHUNK || self.len as usize >= LARGE_CHUNK;
            let is_large = is_bulk && memory.allows(Claim::Bulk, LARGE_CHUNK);
            let chunk = memory.take_chunk(if is_large { LARGE_CHUNK } else { SMALL_CHUNK }, self.claim())?;
            self.pieces.push(Piece {
                chunk: Chunk::Buffer(chunk),
                start: 0,
                end: 0,
                position: self.position + self.len,
            });
        }
        let Piece { chunk: Chunk::Buffer(buffer), end, .. } = self.pieces.last_mut()? else { return None };
        Some((&mut Arc::get_mut(buffer)?[*end as usize..], end))
    }

    /// Drops up to `count` bytes from the front.
    #[inline(always)]
    pub fn consume(&mut self, count: u32, memory: &mut Memory) {
        let count = count.min(self.len);
        self.len -= count;
        self.position += count;
        if self.len > 0 {
            return self.consume_part(count, memory);
        }
        while let Some(piece) = self.pieces.pop_last() {
            memory.release_chunk(piece.chunk);
        }
        self.pieces.trim();
    }

    #[inline(never)]
    fn consume_part(&mut self, mut count: u32, memory: &mut Memory) {
        while let Some(piece) = self.pieces.pop_first_if(|piece| piece.len() <= count) {
            count -= piece.len();
            memory.release_chunk(piece.chunk);
        }
        self.pieces[0].start += count;
    }

    /// Up to `len` bytes from `offset` on: fewer if they lie in more than `MAX_SLICES` chunks.
    #[inline(always)]
    pub fn payload(&self, offset: u32, len: u32) -> Payload<'_> {
        if offset == 0 && self.pieces.len() <= MAX_SLICES {
            return Payload { pieces: self.pieces.iter(), skip: 0, len: len.min(self.len) };
        }
        self.find_payload(offset, len)
    }

    #[inline(never)]
    fn find_payload(&self, offset: u32, len: u32) -> Payload<'_> {
        let wanted = self.position + offset;
        let pieces =
            &self.pieces[self.pieces.partition_point(|piece| piece.position + piece.end <= wanted)..];
        let pieces = &pieces[..pieces.len().min(MAX_SLICES)];
        let (Some(first), Some(last)) = (pieces.first(), pieces.last()) else { return Payload::default() };
        let (skip, reach) = (wanted - (first.position + first.start), last.position + last.end - wanted);
        Payload { pieces: pieces.iter(), skip, len: len.min(reach) }
    }
}

/// The data of one frame, as slices.
#[derive(Clone, Default)]
pub struct Payload<'a> {
    pieces: slice::Iter<'a, Piece>,
    skip: u32,
    len: u32,
}

impl Payload<'_> {
    /// The bytes in the slices that are still to come.
    pub fn byte_len(&self) -> usize {
        self.len as usize
    }
}

impl<'a> Iterator for Payload<'a> {
    type Item = Slice<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Slice<'a>> {
        let piece = self.pieces.next().filter(|_| self.len > 0)?;
        let start = piece.start + core::mem::take(&mut self.skip);
        let count = (piece.end - start).min(self.len);
        self.len -= count;
        Some(Slice { chunk: &piece.chunk, range: start as usize..(start + count) as usize })
    }
}
