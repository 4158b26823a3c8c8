//! Reading the transactions that were committed but may not have reached their own places.
//!
//! Scanning writes nothing. It yields the latest copy of each block, through which the volume is read and checked
//! before anything is put in place.

use super::log::{self, DAMAGED, Log};
use crate::Device;
use crate::bytes::{BlockMap, be32, join, push, zeroed};
use crate::error::{Result, intact};
use alloc::vec::Vec;

/// Where the latest copy of a block is.
#[derive(Clone, Copy)]
pub struct Copied {
    /// On the device.
    offset: u64,
    is_escaped: bool,
}

impl Copied {
    pub fn read(self, device: &dyn Device, into: &mut [u8]) -> Result<()> {
        device.read(self.offset, into)?;
        if self.is_escaped {
            into[..4].copy_from_slice(&log::MAGIC);
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Replay {
    copies: BlockMap<Copied>,
}

/// The transaction that is being read. It counts only if its commit block follows.
#[derive(Default)]
struct Pending {
    copies: Vec<(u64, Copied)>,
    revoked: Vec<u64>,
    is_damaged: bool,
}

struct Scan<'a> {
    log: &'a Log,
    device: &'a dyn Device,
    position: u32,
    /// How many more blocks may be read before the log has been gone round.
    left: u32,
    sequence: u32,
    pending: Pending,
}

impl Replay {
    /// Also returns a number that no transaction in the log has.
    pub fn scan(log: &Log, device: &dyn Device) -> Result<(Self, u32)> {
        let (mut replay, mut block) = (Self::default(), zeroed(log.layout.block_bytes)?);
        let (position, sequence, pending) = (log.start(), log.sequence(), Pending::default());
        let mut scan = Scan { log, device, position, left: log.end - log.first, sequence, pending };
        while position != 0 && scan.left > 0 {
            scan.read(&mut block)?;
            match log::header(&block).filter(|&(_, sequence)| sequence == scan.sequence) {
                Some((log::DESCRIPTOR, _)) => scan.descriptor(&block)?,
                Some((log::REVOKE, _)) => scan.revoke(&block)?,
                Some((log::COMMIT, _)) if log.is_whole(&block) => {
                    replay.add(core::mem::take(&mut scan.pending))?;
                    scan.sequence = scan.sequence.wrapping_add(1);
                }
                _ => {
                    // A cut can tear only the last transaction. If another follows, this one was damaged later.
                    let next = scan.sequence.wrapping_add(1);
                    scan.read(&mut block)?;
                    intact(log::header(&block).is_none_or(|(_, sequence)| sequence != next), DAMAGED)?;
                    break;
                }
            }
        }
        Ok((replay, scan.sequence.wrapping_add(1)))
    }

    /// A revoke record cancels the copies in its own transaction and in earlier ones.
    fn add(&mut self, transaction: Pending) -> Result<()> {
        intact(!transaction.is_damaged, DAMAGED)?;
        self.copies.try_reserve(transaction.copies.len())?;
        self.copies.extend(transaction.copies);
        for block in transaction.revoked {
            self.copies.remove(&block);
        }
        Ok(())
    }

    /// Reads a block of the volume, as it is after replay.
    pub fn read(&self, device: &dyn Device, block: u64, into: &mut [u8]) -> Result<()> {
        self.source_of(block, into.len()).read(device, into)
    }

    /// In the log, or else in the block's own place.
    pub fn source_of(&self, block: u64, block_bytes: usize) -> Copied {
        let home = Copied { offset: block * block_bytes as u64, is_escaped: false };
        self.copies.get(&block).copied().unwrap_or(home)
    }

    /// Durably puts every copy in its own place.
    pub fn apply(self, log: &Log, device: &dyn Device) -> Result<()> {
        let mut bytes = zeroed(log.layout.block_bytes)?;
        for &block in self.copies.keys() {
            self.read(device, block, &mut bytes)?;
            device.write(&[(log.layout.offset(block), &bytes)])?;
        }
        if self.copies.is_empty() { Ok(()) } else { device.flush() }
    }
}

impl Scan<'_> {
    /// Reads the next block of the log, and returns its offset on the device.
    fn read(&mut self, into: &mut [u8]) -> Result<u64> {
        let offset = self.log.offset(self.position);
        self.position = if self.position + 1 == self.log.end { self.log.first } else { self.position + 1 };
        self.left = self.left.saturating_sub(1);
        self.device.read(offset, into).map(|()| offset)
    }

    fn descriptor(&mut self, block: &[u8]) -> Result<()> {
        let (log, mut at, mut copy) = (self.log, log::HEADER_BYTES, zeroed(block.len())?);
        self.pending.is_damaged |= !log.is_whole(block);
        while let Some(tag) = block[..log.tail()].get(at..at + log.tag_bytes()) {
            let flags = be32(tag, 4) & 0xffff;
            let home = join(if log.is_64bit { be32(tag, 8) } else { 0 }, be32(tag, 0));
            let offset = self.read(&mut copy)?;
            self.pending.is_damaged |= home >= log.layout.blocks
                || log.has_checksums && be32(tag, 12) != log.copy_checksum(self.sequence, &copy);
            push(&mut self.pending.copies, (home, Copied { offset, is_escaped: flags & log::ESCAPED != 0 }))?;
            if flags & log::LAST_TAG != 0 {
                break;
            }
            at += tag.len() + if flags & log::SAME_UUID == 0 { log::UUID_BYTES } else { 0 };
        }
        Ok(())
    }

    fn revoke(&mut self, block: &[u8]) -> Result<()> {
        let numbers = block[..self.log.tail()].get(16..be32(block, 12) as usize);
        self.pending.is_damaged |= numbers.is_none() || !self.log.is_whole(block);
        numbers.unwrap_or_default().chunks_exact(if self.log.is_64bit { 8 } else { 4 }).try_for_each(
            |number| {
                let block = number.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
                push(&mut self.pending.revoked, block)
            },
        )
    }
}
