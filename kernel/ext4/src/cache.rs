//! Metadata blocks in memory, the running transaction, and the undo log of the operation under way.
//!
//! The device holds an old copy of a changed block until the journal's next checkpoint. So a changed block stays
//! here until then.

use crate::Device;
use crate::bytes::{BlockMap, push, zeroed};
use crate::checksum::Kind;
use crate::error::{Error, Result, intact};
use crate::fetch::Fetched;
use crate::journal::Replay;
use crate::layout::Layout;
use alloc::{sync::Arc, vec::Vec};
use core::mem::{discriminant, take};
use core::ops::Range;

pub struct Buffer {
    pub bytes: Vec<u8>,
    pub kind: Kind,
    /// The last transaction that changed it, or 0.
    changed_in: u64,
    /// Whether it was used since the last sweep.
    referenced: bool,
}

enum Undo {
    Created {
        block: u64,
    },
    Dirtied {
        block: u64,
        changed_in: u64,
    },
    /// The old bytes are at the end of `Cache::saved`.
    Edited {
        block: u64,
        range: Range<usize>,
    },
}

pub struct Cache {
    pub device: Arc<dyn Device>,
    layout: Layout,
    buffers: BlockMap<Buffer>,
    /// The blocks whose true contents are still in the journal.
    pub replay: Replay,
    /// Whether a block that is absent gives [`Error::MustRead`], unless it is `fetched`.
    pub defers_reads: bool,
    pub fetched: Option<Fetched>,
    pub capacity: usize,
    sweep_at: usize,
    /// The number of the running transaction, and the blocks that it has changed.
    pub running: u64,
    pub dirty: Vec<u64>,
    /// The last transaction whose blocks are all in their own places.
    pub checkpointed: u64,
    undo: Vec<Undo>,
    saved: Vec<u8>,
}

impl Cache {
    pub fn new(device: Arc<dyn Device>, layout: Layout, replay: Replay, bytes: usize) -> Self {
        let capacity = (bytes / layout.block_bytes).max(32);
        Self {
            device,
            layout,
            buffers: BlockMap::default(),
            replay,
            defers_reads: false,
            fetched: None,
            capacity,
            sweep_at: capacity,
            running: 1,
            dirty: Vec::new(),
            checkpointed: 0,
            undo: Vec::new(),
            saved: Vec::new(),
        }
    }

    pub fn read(&mut self, block: u64, kind: Kind) -> Result<&[u8]> {
        self.load(block, kind)?;
        Ok(&self.buffer(block).bytes)
    }

    /// Adds a block to the running transaction, and gives a part of it to change.
    pub fn edit(&mut self, block: u64, kind: Kind, range: Range<usize>) -> Result<&mut [u8]> {
        self.load(block, kind)?;
        self.undo.try_reserve(2)?;
        self.saved.try_reserve(range.len())?;
        let buffer = self.buffers.get_mut(&block).expect("it was just loaded");
        if buffer.changed_in != self.running {
            push(&mut self.dirty, block)?;
            self.undo.push(Undo::Dirtied { block, changed_in: buffer.changed_in });
            buffer.changed_in = self.running;
        }
        self.saved.extend_from_slice(&buffer.bytes[range.clone()]);
        self.undo.push(Undo::Edited { block, range: range.clone() });
        Ok(&mut buffer.bytes[range])
    }

    pub fn edit_all(&mut self, block: u64, kind: Kind) -> Result<&mut [u8]> {
        self.edit(block, kind, 0..self.layout.block_bytes)
    }

    /// Adds a block of zeros to the running transaction, in a place that held nothing.
    pub fn create(&mut self, block: u64, kind: Kind) -> Result<&mut [u8]> {
        let is_in_use = self.buffers.get(&block).is_some_and(|old| old.changed_in > self.checkpointed);
        intact(!is_in_use, "a block has two owners")?;
        self.undo.try_reserve(1)?;
        self.dirty.try_reserve(1)?;
        self.insert(block, kind, zeroed(self.layout.block_bytes)?, self.running)?;
        self.undo.push(Undo::Created { block });
        self.dirty.push(block);
        Ok(&mut self.buffer(block).bytes)
    }

    /// A block that is known to be here: one that is dirty, or was just read.
    pub fn buffer(&mut self, block: u64) -> &mut Buffer {
        self.buffers.get_mut(&block).expect("the block is cached")
    }

    /// Ends an operation, and keeps its changes.
    pub fn keep(&mut self) {
        self.undo.clear();
        self.saved.clear();
    }

    /// Ends an operation, and takes its changes back.
    pub fn roll_back(&mut self) {
        while let Some(step) = self.undo.pop() {
            match step {
                Undo::Created { block } => {
                    self.buffers.remove(&block);
                    self.dirty.pop();
                }
                Undo::Dirtied { block, changed_in } => {
                    self.buffer(block).changed_in = changed_in;
                    self.dirty.pop();
                }
                Undo::Edited { block, range } => {
                    let start = self.saved.len() - range.len();
                    let buffer = self.buffers.get_mut(&block).expect("a dirty block is cached");
                    buffer.bytes[range].copy_from_slice(&self.saved[start..]);
                    self.saved.truncate(start);
                }
            }
        }
    }

    fn load(&mut self, block: u64, kind: Kind) -> Result<()> {
        if let Some(buffer) = self.buffers.get_mut(&block) {
            buffer.referenced = true;
            return intact(discriminant(&buffer.kind) == discriminant(&kind), "a block has two owners");
        }
        intact(block < self.layout.blocks, kind.name())?;
        let bytes = match self.fetched.take_if(|fetched| fetched.block == block) {
            Some(fetched) => fetched.bytes,
            None if self.defers_reads => return Err(Error::MustRead(block)),
            None => {
                let mut bytes = zeroed(self.layout.block_bytes)?;
                self.replay.read(&*self.device, block, &mut bytes).map(|()| bytes)?
            }
        };
        kind.check(&self.layout, block, &bytes)?;
        self.insert(block, kind, bytes, 0)
    }

    fn insert(&mut self, block: u64, kind: Kind, bytes: Vec<u8>, changed_in: u64) -> Result<()> {
        if self.buffers.len() >= self.sweep_at {
            // The clock algorithm: a block goes if it was not used between two sweeps.
            self.buffers
                .retain(|_, buffer| take(&mut buffer.referenced) || buffer.changed_in > self.checkpointed);
            self.sweep_at = self.capacity.max(self.buffers.len() + self.capacity / 4);
        }
        self.buffers.try_reserve(1)?;
        self.buffers.insert(block, Buffer { bytes, kind, changed_in, referenced: true });
        Ok(())
    }
}
