//! A program's buffer in a transfer with `O_DIRECT`. Its whole pages are lent to the disk, and so are not copied.
//!
//! A lent frame is held, but may leave the address space meanwhile. A read then copies it to whatever took its place.

use super::{Message, buffers::Buffers};
use crate::memory::AddressSpace;
use alloc::vec::Vec;
use core::ops::Range;
use unikiln_fs::{Inode, Lender, Result, Sink, Source};
use unikiln_hal::{Access, Frame, PAGE_BYTES};

struct Direct<'a, 'b> {
    buffers: &'a mut Buffers<'b>,
    space: Option<&'a AddressSpace>,
    /// What the disk does to the memory.
    access: Access,
}

pub fn read(node: &Inode, start: u64, to: &mut Buffers, message: &Message) -> Result<usize> {
    let (len, space) = (to.len(), message.space.as_deref());
    node.read_direct(start, len, &mut Direct { buffers: to, space, access: Access::Write })
}

pub fn write(node: &Inode, start: Option<u64>, from: &mut Buffers, message: &Message) -> Result<Range<u64>> {
    let (len, space) = (from.len(), message.space.as_deref());
    node.write_direct(
        start,
        len,
        message.size_limit,
        &mut Direct { buffers: from, space, access: Access::Read },
    )
}

impl Direct<'_, '_> {
    /// Shows `visit` the frames of up to `most` pages from `at` on, until it declines one, or one is absent or not whole.
    #[inline]
    fn each_frame(&self, mut at: usize, most: usize, mut visit: impl FnMut(&Frame) -> bool) {
        let Some(space) = self.space.filter(|_| most > 0) else { return };
        let (mut mappings, end) = (space.lock(), at + most * PAGE_BYTES);
        while let Some([address, len]) = self.buffers.span_at(at).filter(|_| at < end) {
            let bytes =
                if address.is_multiple_of(PAGE_BYTES) { len.min(end - at) & !(PAGE_BYTES - 1) } else { 0 };
            if bytes == 0 || !mappings.table.each_frame(address..address + bytes, self.access, &mut visit) {
                return;
            }
            at += bytes;
        }
    }
}

impl Lender for Direct<'_, '_> {
    fn lend(&mut self, at: usize, most: usize) -> Vec<Frame> {
        let mut frames = Vec::new();
        if frames.try_reserve_exact(most).is_ok() {
            self.each_frame(at, most, |frame| {
                frames.push(frame.clone());
                true
            });
        }
        frames
    }

    fn count_in_place(&mut self, at: usize, frames: &[Frame]) -> usize {
        let mut count = 0;
        self.each_frame(at, frames.len(), |frame| {
            let is_same = frame.id() == frames[count].id();
            count += usize::from(is_same);
            is_same
        });
        count
    }
}

impl Sink for Direct<'_, '_> {
    fn store(&mut self, at: usize, bytes: &[u8]) -> Result<()> {
        Sink::store(self.buffers, at, bytes)
    }

    /// No lock is held, so an absent page is brought in here. If the task did that, the disk would be read again.
    fn store_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> Result<()> {
        loop {
            let outcome = self.buffers.store_frame(at, frame, part.clone());
            let Some(fault) = self.buffers.take_fault() else { return outcome };
            if self.space.is_none_or(|space| space.resolve(fault.address, Access::Write, 0).is_err()) {
                // The task sees to this one.
                return self.buffers.store_frame(at, frame, part);
            }
        }
    }
}

impl Source for Direct<'_, '_> {
    fn fetch_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> Result<()> {
        self.buffers.fetch_frame(at, frame, part)
    }
}
