//! A mounted volume, and the rule that makes each operation on it atomic.

use crate::blocks::Held;
use crate::bytes::{copy_of, le32, put};
use crate::cache::Cache;
use crate::checksum::Kind;
use crate::error::{Error, Result, ensure};
use crate::inode::Inode;
use crate::layout::Layout;
use crate::{Options, Time, Usage};
use alloc::vec::Vec;
use linux_raw_sys::errno::EROFS;

#[derive(Clone, Copy, Default)]
pub(crate) struct Free {
    pub blocks: u64,
    pub inodes: u64,
}

pub struct Volume {
    pub(crate) layout: Layout,
    pub(crate) options: Options,
    pub(crate) cache: Cache,
    /// Some inodes as they were last loaded or stored, by the low bits of their numbers.
    pub(crate) recent: [Option<Inode>; 8],
    pub(crate) free: Free,
    /// Blocks promised to data that has no place yet.
    pub(crate) reserved: u64,
    pub(crate) held: Held,
    /// Blocks that fixed structures take.
    pub(crate) overhead: u64,
    /// Where the next small allocation and the next large file's look first.
    pub(crate) small_goal: u64,
    pub(crate) stream_goal: u64,
    /// How many blocks a transaction may have before it takes no further operation.
    pub(crate) transaction_blocks: usize,
    pub(crate) wants_checkpoint: bool,
    /// Why no change is accepted any more.
    pub(crate) failure: Option<Error>,
}

/// The blocks of a transaction, as they are to be written.
pub(crate) struct Transaction {
    pub number: u64,
    pub blocks: Vec<(u64, Vec<u8>)>,
}

impl Volume {
    pub(crate) fn new(layout: Layout, options: Options, cache: Cache) -> Self {
        Self {
            layout,
            options,
            cache,
            recent: [None; _],
            free: Free::default(),
            reserved: 0,
            held: Held::default(),
            overhead: 0,
            small_goal: 0,
            stream_goal: layout.blocks / 8,
            transaction_blocks: 0,
            wants_checkpoint: false,
            failure: None,
        }
    }

    pub fn block_bytes(&self) -> u64 {
        self.layout.block_bytes as u64
    }

    pub fn max_file_bytes(&self) -> u64 {
        self.layout.max_file_bytes()
    }

    pub fn usage(&self) -> Usage {
        let free_blocks = self.free.blocks.saturating_sub(self.reserved);
        Usage {
            block_bytes: self.block_bytes(),
            blocks: self.layout.blocks.saturating_sub(self.overhead),
            free_blocks,
            available_blocks: free_blocks.saturating_sub(self.tree_reserve()),
            inodes: self.layout.inodes.into(),
            free_inodes: self.free.inodes,
        }
    }

    /// Fails if the volume is read-only, or has met damage or a failed commit.
    pub fn check_writable(&self) -> Result<()> {
        ensure(!self.options.read_only, EROFS)?;
        self.failure.map_or(Ok(()), Err)
    }

    pub(crate) fn now(&self) -> Time {
        (self.options.clock)()
    }

    /// Runs an operation whole or not at all, in the running transaction. Calls do not nest.
    pub(crate) fn change<T>(&mut self, operation: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin()?;
        let free = self.free;
        let result = operation(self);
        self.end(free, result.as_ref().err());
        result
    }

    fn begin(&mut self) -> Result<()> {
        self.check_writable()?;
        self.wants_checkpoint |= self.held.is_full();
        let is_full = self.held.is_full() || self.cache.dirty.len() >= self.transaction_blocks;
        self.held.operation += 1;
        if is_full { Err(Error::MustCommit) } else { Ok(()) }
    }

    fn end(&mut self, free_before: Free, error: Option<&Error>) {
        let Some(&error) = error else { return self.cache.keep() };
        self.cache.roll_back();
        self.held.roll_back();
        self.recent = [None; _];
        self.free = free_before;
        if let Error::Damaged(_) = error {
            self.failure = Some(error);
        }
    }

    /// Ends the running transaction, and copies its blocks. Later changes go to the next one.
    pub(crate) fn seal(&mut self) -> Result<Transaction> {
        let mut blocks = Vec::new();
        self.seal_bitmaps()?;
        blocks.try_reserve_exact(self.cache.dirty.len())?;
        for index in 0..self.cache.dirty.len() {
            let block = self.cache.dirty[index];
            let buffer = self.cache.buffer(block);
            buffer.kind.seal(&self.layout, block, &mut buffer.bytes);
            blocks.push((block, copy_of(&buffer.bytes)?));
        }
        let number = self.cache.running - u64::from(blocks.is_empty());
        self.cache.dirty.clear();
        self.cache.running = number + 1;
        Ok(Transaction { number, blocks })
    }

    pub(crate) fn superblock_field(&mut self, at: usize) -> Result<u32> {
        let (block, start) = self.layout.superblock();
        Ok(le32(self.cache.read(block, Kind::Superblock)?, start + at))
    }

    pub(crate) fn set_superblock_field(&mut self, at: usize, value: u32) -> Result<()> {
        let (block, start) = self.layout.superblock();
        put(self.cache.edit(block, Kind::Superblock, start + at..start + at + 4)?, 0, value);
        Ok(())
    }
}
