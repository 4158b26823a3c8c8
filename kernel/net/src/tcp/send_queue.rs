//! The bytes that the peer has not yet acknowledged, in chunks that a device can hold on to.
//! No piece is empty, so an idle connection has no chunk.

use alloc::{
    collections::{VecDeque, vec_deque},
    sync::Arc,
};

use super::Seq;
use crate::{
    Chunk, Fault, MAX_SLICES, Slice,
    memory::{self, Claim, LARGE_CHUNK, Memory, SMALL_CHUNK},
};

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
    pieces: VecDeque<Piece>,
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
    pub fn push(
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
                if let Some(unused) = self.pieces.pop_back_if(|piece| piece.len() == 0) {
                    memory.release_chunk(unused.chunk);
                }
                return Err(fault);
            }
            *end += count as u32;
            self.len += count as u32;
            done += count;
        }
        Ok(())
    }

    /// Appends `bytes` where they lie, unless memory has run out.
    pub fn lend(&mut self, bytes: &'static [u8], memory: &mut Memory) {
        if self.pieces.try_reserve(1).is_ok()
            && let Some(chunk) = memory.borrow_chunk(bytes, self.claim())
        {
            self.pieces.push_back(Piece {
                chunk,
                start: 0,
                end: bytes.len() as u32,
                position: self.position + self.len,
            });
            self.len += bytes.len() as u32;
        }
    }

    /// The free part of the last piece, which may be new, and that piece's end.
    fn room(&mut self, wanted: usize, memory: &mut Memory) -> Option<(&mut [u8], &mut u32)> {
        if !self.pieces.back().is_some_and(Piece::is_open) {
            self.pieces.try_reserve(1).ok()?;
            let is_bulk = wanted > SMALL_CHUNK || self.len as usize >= LARGE_CHUNK;
            let large = if is_bulk { memory.take_chunk(LARGE_CHUNK, Claim::Bulk) } else { None };
            let chunk = large.or_else(|| memory.take_chunk(SMALL_CHUNK, self.claim()))?;
            self.pieces.push_back(Piece {
                chunk: Chunk::Buffer(chunk),
                start: 0,
                end: 0,
                position: self.position + self.len,
            });
        }
        let Piece { chunk: Chunk::Buffer(buffer), end, .. } = self.pieces.back_mut()? else { return None };
        Some((&mut Arc::get_mut(buffer)?[*end as usize..], end))
    }

    /// Drops up to `count` bytes from the front.
    pub fn consume(&mut self, count: u32, memory: &mut Memory) {
        let mut count = count.min(self.len);
        self.len -= count;
        self.position += count;
        while let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() <= count) {
            count -= piece.len();
            memory.release_chunk(piece.chunk);
        }
        match self.pieces.front_mut() {
            Some(piece) => piece.start += count,
            None => memory::trim(&mut self.pieces),
        }
    }

    /// Up to `len` bytes from `offset` on: fewer if they lie in more than `MAX_SLICES` chunks.
    pub fn payload(&self, mut offset: u32, len: u32) -> Payload<'_> {
        let mut pieces = self.pieces.iter();
        if self.pieces.front().is_some_and(|first| first.len() <= offset) {
            let wanted = self.position + offset;
            pieces = self
                .pieces
                .range(self.pieces.partition_point(|piece| piece.position + piece.end <= wanted)..);
            offset = pieces.clone().next().map_or(0, |piece| wanted - piece.position);
        }
        let reach = pieces.clone().take(MAX_SLICES).map(Piece::len).sum::<u32>().saturating_sub(offset);
        Payload { pieces, skip: offset, len: len.min(reach) }
    }
}

/// The data of one frame, as slices.
#[derive(Clone, Default)]
pub struct Payload<'a> {
    pieces: vec_deque::Iter<'a, Piece>,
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

    fn next(&mut self) -> Option<Slice<'a>> {
        let piece = self.pieces.next().filter(|_| self.len > 0)?;
        let start = piece.start + core::mem::take(&mut self.skip);
        let count = (piece.end - start).min(self.len);
        self.len -= count;
        Some(Slice { chunk: &piece.chunk, range: start as usize..(start + count) as usize })
    }
}
