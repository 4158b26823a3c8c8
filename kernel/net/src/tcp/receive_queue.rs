//! Received data, in the buffers that it came in: what the program can read, and what lies beyond a gap.
//! The latter is sorted, never overlaps, and is all after `next`. No buffer is empty.

use alloc::collections::VecDeque;

use super::Seq;
use crate::{
    Fault,
    fifo::Fifo,
    memory::{self, Claim, Memory, SMALL_CHUNK},
    packet::Packet,
};

/// Enough for the largest window that a buffer grows to, in full segments.
const MAX_AHEAD: usize = 4608;

#[derive(Default)]
pub struct ReceiveQueue {
    /// The first sequence number that has not arrived (RCV.NXT).
    pub next: Seq,
    ready: Fifo<Packet>,
    len: u32,
    ahead: VecDeque<(Seq, Packet)>,
    /// Where the latest segment beyond a gap starts.
    latest: Seq,
}

impl ReceiveQueue {
    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn has_gap(&self) -> bool {
        !self.ahead.is_empty()
    }

    /// Takes data that starts at `next`, if memory allows.
    #[inline(always)]
    pub fn append(&mut self, packet: &mut Packet, memory: &mut Memory) -> bool {
        let len = packet.len() as u32;
        // The queue needs room for what lies beyond the gap, too.
        if !self.ready.reserve(1 + self.ahead.len()) {
            return false;
        }
        // Small segments share a buffer, so that memory stays in proportion to the window.
        if !self.ready.last_mut().is_some_and(|last| last.append(packet.bytes())) {
            let kept = if self.is_empty() {
                memory.keep(packet, Claim::FirstReceive, 0)
            } else {
                memory.keep(packet, Claim::Bulk, SMALL_CHUNK / 2)
            };
            let Some(kept) = kept else { return false };
            self.ready.push(kept);
        }
        self.next += len;
        self.len += len;
        if self.has_gap() {
            self.close_gap(memory);
        }
        true
    }

    #[cold]
    fn close_gap(&mut self, memory: &mut Memory) {
        while let Some((seq, mut packet)) = self.ahead.pop_front_if(|(seq, _)| *seq <= self.next) {
            packet.advance((self.next - seq) as usize);
            self.next += packet.len() as u32;
            self.len += packet.len() as u32;
            if self.ready.last_mut().is_some_and(|last| last.append(packet.bytes())) {
                memory.release(packet);
            } else {
                self.ready.push(packet);
            }
        }
        memory::trim(&mut self.ahead);
    }

    /// Takes data that starts after `next`, as far as it fills the first gap that it reaches.
    #[cold]
    pub fn insert(&mut self, mut seq: Seq, packet: &mut Packet, memory: &mut Memory) {
        self.latest = seq;
        let mut position = self.ahead.partition_point(|(start, _)| *start <= seq).saturating_sub(1);
        while let Some((start, held)) = self.ahead.get(position) {
            if *start > seq {
                packet.truncate((*start - seq) as usize);
                break;
            }
            let end = (*start + held.len() as u32).max(seq);
            packet.advance((end - seq) as usize);
            (seq, position) = (end, position + 1);
        }
        if !packet.is_empty()
            && self.ahead.len() < MAX_AHEAD
            && self.ahead.try_reserve(1).is_ok()
            && let Some(kept) = memory.keep(packet, Claim::Bulk, 0)
        {
            self.ahead.insert(position, (seq, kept));
        }
    }

    /// The run with the latest segment, then the lowest others (RFC 2018).
    #[cold]
    pub fn sack_blocks(&self) -> [Option<(u32, u32)>; 3] {
        let mut blocks = [None; 3];
        let mut pieces = self.ahead.iter().peekable();
        while let Some((start, first)) = pieces.next() {
            let mut end = *start + first.len() as u32;
            while let Some((_, packet)) = pieces.next_if(|(seq, _)| *seq == end) {
                end += packet.len() as u32;
            }
            let block = Some((start.0, end.0));
            if *start <= self.latest && self.latest < end {
                blocks = [block, blocks[0], blocks[1]];
            } else if let Some(free) = blocks.iter_mut().find(|block| block.is_none()) {
                *free = block;
            }
        }
        blocks
    }

    /// Copies out up to `len` bytes without consuming them. A fault after some bytes gives a short count.
    #[inline(always)]
    pub fn peek(
        &self,
        len: usize,
        mut copy: impl FnMut(usize, &[u8]) -> Result<(), Fault>,
    ) -> Result<usize, Fault> {
        let mut done = 0;
        for packet in self.ready.iter() {
            let count = packet.len().min(len - done);
            if count == 0 {
                break;
            }
            match copy(done, &packet.bytes()[..count]) {
                Ok(()) => done += count,
                Err(fault) if done == 0 => return Err(fault),
                Err(Fault) => break,
            }
        }
        Ok(done)
    }

    pub fn byte_at(&self, offset: usize) -> Option<u8> {
        self.ready.iter().flat_map(Packet::bytes).nth(offset).copied()
    }

    #[inline(always)]
    pub fn consume(&mut self, count: usize, memory: &mut Memory) {
        self.len -= count as u32;
        if self.len > 0 {
            return self.consume_part(count, memory);
        }
        while let Some(packet) = self.ready.pop_last() {
            memory.release(packet);
        }
        self.ready.trim();
    }

    #[inline(never)]
    fn consume_part(&mut self, mut count: usize, memory: &mut Memory) {
        while let Some(packet) = self.ready.pop_first_if(|packet| packet.len() <= count) {
            count -= packet.len();
            memory.release(packet);
        }
        self.ready[0].advance(count);
    }

    pub fn discard_ahead(&mut self, memory: &mut Memory) {
        while let Some((_, packet)) = self.ahead.pop_front() {
            memory.release(packet);
        }
        memory::trim(&mut self.ahead);
    }
}
