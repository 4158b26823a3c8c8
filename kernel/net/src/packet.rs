//! An owned buffer and the part of it that is still of interest. Each layer narrows that part, and a socket
//! that wants the rest takes the whole buffer, so received data is copied only once: to the program.

use alloc::{boxed::Box, vec, vec::Vec};
use core::ops::Range;

use crate::Incoming;

#[derive(Default)]
pub struct Packet {
    buffer: Box<[u8]>,
    start: u32,
    end: u32,
    origin: Origin,
}

/// A whole word, so that a packet has no padding and moves in few instructions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(usize)]
enum Origin {
    #[default]
    Stack,
    Device,
}

impl From<Vec<u8>> for Packet {
    fn from(bytes: Vec<u8>) -> Self {
        Self { start: 0, end: bytes.len() as u32, buffer: bytes.into(), origin: Origin::Stack }
    }
}

impl Packet {
    /// For a small size that is fixed.
    pub fn zeroed(len: usize) -> Self {
        vec![0; len].into()
    }

    pub fn try_zeroed(len: usize) -> Option<Self> {
        let mut packet = Self::copy_with_capacity(&[], len)?;
        packet.end = len as u32;
        Some(packet)
    }

    pub fn copy_of(bytes: &[u8]) -> Option<Self> {
        Self::copy_with_capacity(bytes, bytes.len())
    }

    /// `capacity` is at least the length of `bytes`.
    #[inline(never)]
    pub fn copy_with_capacity(bytes: &[u8], capacity: usize) -> Option<Self> {
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(capacity).ok()?;
        buffer.extend_from_slice(bytes);
        buffer.resize(capacity, 0);
        Some(Self { end: bytes.len() as u32, ..buffer.into() })
    }

    pub fn from_device(Incoming { buffer, frame, .. }: Incoming) -> Self {
        let end = frame.end.min(buffer.len());
        Self { buffer, start: frame.start.min(end) as u32, end: end as u32, origin: Origin::Device }
    }

    /// The buffer, if the device wants it back.
    #[inline(always)]
    pub fn into_device_buffer(self) -> Option<Box<[u8]>> {
        (self.origin == Origin::Device).then_some(self.buffer)
    }

    pub fn len(&self) -> usize {
        (self.end - self.start) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start as usize..self.end as usize]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start as usize..self.end as usize]
    }

    /// Drops up to `count` bytes from the front.
    pub fn advance(&mut self, count: usize) {
        self.start += count.min(self.len()) as u32;
    }

    /// Keeps only that part of [`Self::bytes`], which lies within it.
    #[inline(always)]
    pub fn narrow(&mut self, part: Range<usize>) {
        debug_assert!(part.start <= part.end && part.end <= self.len());
        (self.start, self.end) = (self.start + part.start as u32, self.start + part.end as u32);
    }

    pub fn truncate(&mut self, len: usize) {
        self.end = self.start + len.min(self.len()) as u32;
    }

    /// Adds all of `bytes` if they fit, or nothing.
    pub fn append(&mut self, bytes: &[u8]) -> bool {
        let Some(room) = self.buffer[self.end as usize..].get_mut(..bytes.len()) else { return false };
        room.copy_from_slice(bytes);
        self.end += bytes.len() as u32;
        true
    }
}

/// A header's word of that number, which is in network byte order.
#[inline(always)]
pub fn word_at<const N: usize>(header: &[u8; N], number: usize) -> u32 {
    u32::from_be_bytes(header.as_chunks().0[number])
}

#[inline(always)]
pub fn set_word<const N: usize>(header: &mut [u8; N], number: usize, word: u32) {
    header.as_chunks_mut().0[number] = word.to_be_bytes();
}
