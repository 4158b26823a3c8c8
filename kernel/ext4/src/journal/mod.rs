//! Committing transactions, and checkpoints.
//!
//! A commit writes copies of the changed blocks to the log, flushes, writes the commit block, and flushes again.
//! The first flush also covers the file data that the transaction points at. The copies stay in memory until a
//! checkpoint writes them to their own places. That empties the log, which then fills from its start again.

mod log;
mod replay;

pub(crate) use log::Log;
pub(crate) use replay::Replay;

use crate::Device;
use crate::bytes::{BlockMap, push, put};
use crate::error::{Error, Result, intact};
use crate::volume::{Transaction, Volume};
use alloc::{sync::Arc, vec::Vec};
use core::ops::DerefMut;

pub struct Journal {
    pub(crate) device: Arc<dyn Device>,
    pub(crate) log: Log,
    /// Where the next transaction goes, and its number in the log.
    head: u32,
    sequence: u32,
    /// The latest committed copy of each block that is in the log.
    copies: BlockMap<Vec<u8>>,
    max_copies: usize,
    /// A transaction that is sealed, but whose commit ran out of memory.
    sealed: Option<Transaction>,
    committed: u64,
    checkpointed: u64,
    /// After a failed write or flush, what the device holds is unknown, so nothing more is written.
    has_failed: bool,
}

impl Journal {
    pub(crate) fn new(device: Arc<dyn Device>, log: Log, sequence: u32, max_copies: usize) -> Self {
        let (head, copies) = (log.first, BlockMap::default());
        let (committed, checkpointed) = (0, 0);
        Self {
            device,
            log,
            head,
            sequence,
            copies,
            max_copies,
            sealed: None,
            committed,
            checkpointed,
            has_failed: false,
        }
    }

    /// Makes every change so far durable. `volume` takes the volume's lock, which is never held across a write.
    ///
    /// Returns whether there was any. If so, the device was flushed after this call began.
    pub fn commit<G: DerefMut<Target = Volume>>(&mut self, mut volume: impl FnMut() -> G) -> Result<bool> {
        if self.has_failed {
            return Err(Error::Io);
        }
        let before = self.committed;
        let result = self.commit_all(&mut volume);
        let mut volume = volume();
        volume.cache.checkpointed = self.checkpointed;
        volume.held.release(self.committed, self.checkpointed);
        if let Err(error @ (Error::Io | Error::Damaged(_))) = result {
            (self.has_failed, volume.failure) = (true, Some(error));
        }
        result.map(|()| self.committed > before)
    }

    fn commit_all<G: DerefMut<Target = Volume>>(&mut self, volume: &mut impl FnMut() -> G) -> Result<()> {
        self.write_sealed(0)?;
        let (wants_checkpoint, seconds) = {
            let mut volume = volume();
            self.sealed = Some(volume.seal()?).filter(|transaction| !transaction.blocks.is_empty());
            (core::mem::take(&mut volume.wants_checkpoint), volume.now().seconds)
        };
        self.write_sealed(seconds)?;
        if wants_checkpoint || self.copies.len() > self.max_copies {
            self.checkpoint(self.log.first)
        } else {
            Ok(())
        }
    }

    fn write_sealed(&mut self, seconds: i64) -> Result<()> {
        let Some(transaction) = self.sealed.take() else { return Ok(()) };
        if let Err(error) = self.append(&transaction.blocks, seconds) {
            self.sealed = Some(transaction);
            return Err(error);
        }
        self.committed = transaction.number;
        for (block, copy) in transaction.blocks {
            self.copies.insert(block, copy);
        }
        Ok(())
    }

    fn append(&mut self, blocks: &[(u64, Vec<u8>)], seconds: i64) -> Result<()> {
        let per_descriptor = (self.log.tail() - log::HEADER_BYTES - log::UUID_BYTES) / self.log.tag_bytes();
        let length = blocks.len() + blocks.len().div_ceil(per_descriptor) + 1;
        intact(length <= (self.log.end - self.log.first) as usize, "the journal is too small")?;
        if length > (self.log.end - self.head) as usize {
            self.checkpoint(self.log.first)?;
        }
        self.copies.try_reserve(blocks.len())?;
        // A copy that starts with the magic number would pass for one of the log's own blocks.
        let mut escaped = Vec::new();
        for (index, (_, copy)) in
            blocks.iter().enumerate().filter(|(_, (_, copy))| copy.starts_with(&log::MAGIC))
        {
            let mut copy = crate::bytes::copy_of(copy)?;
            copy[..4].fill(0);
            push(&mut escaped, (index, copy))?;
        }
        let logged = |index: usize| escaped.iter().find(|each| each.0 == index).map(|each| &each.1[..]);
        let mut descriptors = Vec::new();
        for (first, group) in (0..).step_by(per_descriptor).zip(blocks.chunks(per_descriptor)) {
            let tags = (first..).zip(group).map(|(index, (block, copy))| (*block, &copy[..], logged(index)));
            push(&mut descriptors, self.descriptor(tags, group.len())?)?;
        }
        let mut commit = self.log.new_block(log::COMMIT, self.sequence)?;
        put(&mut commit, 0x30, seconds.to_be());
        self.log.seal_block(&mut commit);

        let mut writes = Vec::new();
        writes.try_reserve_exact(length)?;
        for (index, (_, copy)) in blocks.iter().enumerate() {
            let descriptor =
                index.is_multiple_of(per_descriptor).then(|| &descriptors[index / per_descriptor][..]);
            for bytes in descriptor.into_iter().chain([logged(index).unwrap_or(copy)]) {
                writes.push((self.log.offset(self.head + writes.len() as u32), bytes));
            }
        }
        self.device.write(&writes)?;
        self.device.flush()?;
        self.device.write(&[(self.log.offset(self.head + writes.len() as u32), &commit)])?;
        self.device.flush()?;
        (self.head, self.sequence) = (self.head + length as u32, self.sequence.wrapping_add(1));
        Ok(())
    }

    /// Each tag is a block's number, its contents, and their escaped form if they need one.
    fn descriptor<'a>(
        &self,
        tags: impl Iterator<Item = (u64, &'a [u8], Option<&'a [u8]>)>,
        count: usize,
    ) -> Result<Vec<u8>> {
        let (log, mut at) = (&self.log, log::HEADER_BYTES);
        let mut descriptor = log.new_block(log::DESCRIPTOR, self.sequence)?;
        for (index, (block, copy, escaped)) in tags.enumerate() {
            let flags = [
                (escaped.is_some(), log::ESCAPED),
                (index > 0, log::SAME_UUID),
                (index + 1 == count, log::LAST_TAG),
            ];
            let flags = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
            let sum =
                if log.has_checksums { log.copy_checksum(self.sequence, escaped.unwrap_or(copy)) } else { 0 };
            let tag = [block as u32, flags, (block >> 32) as u32, sum].map(u32::to_be_bytes);
            descriptor[at..][..log.tag_bytes()].copy_from_slice(&tag.as_flattened()[..log.tag_bytes()]);
            at += log.tag_bytes() + if index == 0 { log::UUID_BYTES } else { 0 };
        }
        log.seal_block(&mut descriptor);
        Ok(descriptor)
    }

    /// Puts every committed block in its own place, and empties the log. A `start` of 0 marks it as closed.
    pub(crate) fn checkpoint(&mut self, start: u32) -> Result<()> {
        let mut writes = Vec::new();
        writes.try_reserve_exact(self.copies.len())?;
        writes.extend(self.copies.iter().map(|(&block, copy)| (self.log.layout.offset(block), &copy[..])));
        writes.sort_unstable_by_key(|&(offset, _)| offset);
        if !writes.is_empty() {
            self.device.write(&writes)?;
            self.device.flush()?;
        }
        self.log.restart(&*self.device, start, self.sequence)?;
        self.copies.clear();
        (self.head, self.checkpointed) = (self.log.first, self.committed);
        Ok(())
    }

    /// Calls an operation until it no longer asks for a commit, for a caller that has the volume to itself.
    pub fn retry<T>(
        &mut self,
        volume: &mut Volume,
        mut operation: impl FnMut(&mut Volume) -> Result<T>,
    ) -> Result<T> {
        loop {
            match operation(volume) {
                Err(Error::MustCommit) => self.commit_alone(volume)?,
                result => return result,
            }
        }
    }

    /// [`Self::commit`], for a caller that has the volume to itself.
    pub fn commit_alone(&mut self, volume: &mut Volume) -> Result<()> {
        let volume = core::cell::RefCell::new(volume);
        self.commit(|| core::cell::RefMut::map(volume.borrow_mut(), |volume| &mut **volume)).map(drop)
    }
}
