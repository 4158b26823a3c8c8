//! Where an inode's data lies in the image.

use super::paged::Paged;
use crate::types::{PAGE, Result};
use unikiln_hal::{Frame, PAGE_BYTES};

/// Whole blocks, then at most one block's worth that may lie elsewhere.
///
/// Data that is compressed or on a disk is `paged`, in place of `blocks`. Such a block looks empty until it has been
/// given to [`Self::load`].
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub(super) blocks: &'static [[u8; PAGE_BYTES]],
    pub(super) tail: &'static [u8],
    pub(super) paged: Option<Paged>,
}

impl Extent {
    /// How many blocks come before the tail.
    #[inline(always)]
    fn tail_index(&self) -> u64 {
        self.paged.map_or(self.blocks.len() as u64, |paged| paged.bytes().div_ceil(PAGE))
    }

    pub fn block_count(&self) -> u64 {
        self.tail_index() + u64::from(!self.tail.is_empty())
    }

    #[inline(always)]
    pub fn is_paged(&self) -> bool {
        self.paged.is_some()
    }

    /// Brings a block into memory. The caller expects to use `count` from there on. It never parks.
    #[inline(always)]
    pub fn load(&self, index: u64, count: u64) -> Result<()> {
        self.paged.map_or(Ok(()), |paged| paged.load(index, count))
    }

    /// While memory is short, reads a whole block that has not been loaded into a frame, and leaves it so.
    #[inline(always)]
    pub fn copy_absent(&self, index: u64) -> Option<Frame> {
        self.paged?.copy_absent(index)
    }

    /// The block, if all of it is data and it is aligned.
    pub fn whole_block(&self, index: u64) -> Option<&'static [u8; PAGE_BYTES]> {
        match self.paged {
            Some(paged) => paged.whole_blocks(index).first(),
            None => self.blocks.get(index as usize),
        }
    }

    /// The data in a block: none past the end.
    pub fn block(&self, index: u64) -> &'static [u8] {
        match (self.whole_block(index), self.paged) {
            (Some(block), _) => block,
            _ if index == self.tail_index() => self.tail,
            (None, Some(paged)) => paged.block(index),
            (None, None) => &[],
        }
    }

    /// The data from the start of a block on, for as long as it lies in one piece in memory.
    pub fn run(&self, index: u64) -> &'static [u8] {
        match self.paged.map_or(self.blocks.get(index as usize..), |paged| Some(paged.whole_blocks(index))) {
            Some(blocks @ [_, ..]) => blocks.as_flattened(),
            _ => self.block(index),
        }
    }

    pub fn truncate(&mut self, size: u64) {
        let index = size / PAGE;
        if let Some(paged) = &mut self.paged {
            self.tail = &self.tail[..self.tail.len().min(size.saturating_sub(paged.bytes()) as usize)];
            paged.truncate(size);
        } else if index <= self.blocks.len() as u64 {
            let last = self.block(index);
            self.tail = &last[..last.len().min(size as usize % PAGE_BYTES)];
            self.blocks = &self.blocks[..index as usize];
        }
    }
}
