//! Allocating, freeing and reserving blocks.
//!
//! A freed block is held back until a power cut can no longer return it to its old owner. For data that is the
//! commit of the transaction that freed it. For metadata it is the next checkpoint, since until then a replay
//! would write the block's old contents over its new ones. So the journal never needs a revoke record.

use crate::Claim;
use crate::error::{Error, Result, intact};
use crate::groups::{Bitmap, find_bit};
use crate::volume::Volume;
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::ENOSPC;

const MAX_HELD_RUNS: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    Data,
    Metadata,
}

struct HeldRun {
    blocks: Range<u64>,
    contents: Contents,
    transaction: u64,
    operation: u64,
}

/// Blocks that are free in their bitmaps, but not yet to be allocated.
#[derive(Default)]
pub struct Held {
    /// Sorted, and disjoint.
    runs: Vec<HeldRun>,
    blocks: u64,
    /// Counts operations, to tell which runs the present one added.
    pub operation: u64,
}

impl Held {
    pub fn is_full(&self) -> bool {
        self.runs.len() >= MAX_HELD_RUNS
    }

    pub fn roll_back(&mut self) {
        let operation = self.operation;
        self.retain(|run| run.operation != operation);
    }

    pub fn release(&mut self, committed: u64, checkpointed: u64) {
        self.retain(|run| {
            run.transaction > if run.contents == Contents::Data { committed } else { checkpointed }
        });
    }

    fn retain(&mut self, keep: impl Fn(&HeldRun) -> bool) {
        self.runs.retain(keep);
        self.blocks = self.runs.iter().map(|run| run.blocks.end - run.blocks.start).sum();
    }

    /// The position of the first run that ends after the block.
    fn position(&self, block: u64) -> usize {
        self.runs.partition_point(|run| run.blocks.end <= block)
    }
}

impl Volume {
    /// Blocks kept for the extent trees of reserved data, whose write-back must not fail. Linux keeps as many.
    pub(crate) fn tree_reserve(&self) -> u64 {
        (self.layout.blocks / 50).min(4096)
    }

    /// How many blocks can be taken now. Fails if that is under `least`.
    fn room(&mut self, claim: Claim, least: u64) -> Result<u64> {
        let promised = if claim == Claim::Reserved { 0 } else { self.reserved + self.tree_reserve() };
        let after_commit = self.free.blocks.saturating_sub(promised);
        let now = after_commit.saturating_sub(self.held.blocks);
        if now >= least {
            return Ok(now);
        }
        self.wants_checkpoint |= after_commit >= least;
        Err(if after_commit >= least { Error::MustCommit } else { Error::Errno(ENOSPC) })
    }

    /// Promises blocks to data that will be allocated later, with [`Claim::Reserved`].
    pub fn reserve(&mut self, blocks: u64) -> Result<()> {
        self.check_writable()?;
        self.room(Claim::Unreserved, blocks)?;
        self.reserved += blocks;
        Ok(())
    }

    pub fn unreserve(&mut self, blocks: u64) {
        self.reserved = self.reserved.saturating_sub(blocks);
    }

    /// Allocates up to `wanted` blocks in a row: the first free ones from `goal` on.
    pub(crate) fn allocate_blocks(&mut self, goal: u64, wanted: u64, claim: Claim) -> Result<Range<u64>> {
        let wanted = wanted.min(self.room(claim, 1)?) as usize;
        let (home, first_bit) = if self.layout.contains(goal, 1) { self.layout.locate(goal) } else { (0, 0) };
        let others = (home + 1..self.layout.groups).chain(0..=home).map(|group| (group, 0));
        for (group, from) in [(home, first_bit)].into_iter().chain(others) {
            if let Some(bits) = self.find_free(group, from, wanted)? {
                let start = self.layout.group_start(group) + bits.start as u64;
                intact(bits.start as u64 >= self.layout.backup_blocks(group), "a bitmap")?;
                self.mark(group, Bitmap::Blocks, bits.clone(), true)?;
                return Ok(start..start + bits.len() as u64);
            }
        }
        Err(Error::Damaged("a bitmap"))
    }

    /// Allocates among the small files and the other metadata.
    pub(crate) fn allocate_small(&mut self, wanted: u64, claim: Claim) -> Result<Range<u64>> {
        let blocks = self.allocate_blocks(self.small_goal, wanted, claim)?;
        self.small_goal = blocks.end;
        Ok(blocks)
    }

    pub(crate) fn is_free(&mut self, block: u64) -> Result<bool> {
        if !self.layout.contains(block, 1) {
            return Ok(false);
        }
        let (group, bit) = self.layout.locate(block);
        Ok(self.find_free(group, bit, 1)?.is_some_and(|bits| bits.start == bit))
    }

    fn find_free(&mut self, group: u32, mut from: usize, wanted: usize) -> Result<Option<Range<usize>>> {
        if self.descriptor(group)?.free_blocks == 0 {
            return Ok(None);
        }
        let (block, kind) = self.bitmap(group, Bitmap::Blocks)?;
        let (first, end) = (self.layout.group_start(group), self.layout.group_blocks(group));
        let bitmap = self.cache.read(block, kind)?;
        loop {
            let start = find_bit(bitmap, from..end, false);
            if start == end {
                return Ok(None);
            }
            let mut limit = end.min(start + wanted);
            if let Some(run) = self.held.runs.get(self.held.position(first + start as u64)) {
                if run.blocks.start <= first + start as u64 {
                    from = (run.blocks.end - first) as usize;
                    continue;
                }
                limit = limit.min((run.blocks.start - first) as usize);
            }
            return Ok(Some(start..find_bit(bitmap, start..limit, true)));
        }
    }

    pub(crate) fn free_blocks(&mut self, start: u64, count: u64, contents: Contents) -> Result<()> {
        intact(self.layout.contains(start, count), "an extent tree")?;
        let mut block = start;
        while block < start + count {
            let (group, bit) = self.layout.locate(block);
            let bits = (self.layout.group_blocks(group) - bit).min((start + count - block) as usize);
            self.mark(group, Bitmap::Blocks, bit..bit + bits, false)?;
            block += bits as u64;
        }
        let (held, transaction) = (&mut self.held, self.cache.running);
        held.runs.try_reserve(1)?;
        let run = HeldRun { blocks: start..block, contents, transaction, operation: held.operation };
        held.runs.insert(held.position(start), run);
        held.blocks += count;
        Ok(())
    }
}
