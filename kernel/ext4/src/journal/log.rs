//! The journal's place on the device, and the format of its blocks. Its numbers are big-endian.
//!
//! A transaction is one or more descriptor blocks, each followed by the copies that its tags name, and then a
//! commit block.

use crate::bytes::{be32, get, push, put, zeroed};
use crate::error::{Error, Result, intact};
use crate::extents::{END, Extent};
use crate::layout::Layout;
use crate::{Device, Volume};
use alloc::vec::Vec;

pub const MAGIC: [u8; 4] = 0xc03b_3998_u32.to_be_bytes();
pub const HEADER_BYTES: usize = 12;

// The types of block.
pub const DESCRIPTOR: u32 = 1;
pub const COMMIT: u32 = 2;
const SUPERBLOCK: u32 = 4;
pub const REVOKE: u32 = 5;

// A tag's flags.
/// The copy starts with zeros in place of [`MAGIC`].
pub const ESCAPED: u32 = 1;
/// No UUID follows the tag.
pub const SAME_UUID: u32 = 2;
pub const LAST_TAG: u32 = 8;
pub const UUID_BYTES: usize = 16;

const HAS_REVOKES: u32 = 0x1;
const IS_64BIT: u32 = 0x2;
const HAS_CHECKSUMS: u32 = 0x10;
const REFUSED: [(u32, &str); 4] = [
    (0x4, "journal_async_commit"),
    (0x8, "journal_checksum_v2"),
    (0x20, "fast_commit"),
    (!(HAS_REVOKES | IS_64BIT | HAS_CHECKSUMS), "an unknown journal feature"),
];

// Offsets in the journal's superblock.
const SEQUENCE: usize = 0x18;
const START: usize = 0x1c;
const FEATURES: usize = 0x28;
const CHECKSUM: usize = 0xfc;
const SUPERBLOCK_BYTES: usize = 1024;
/// As `mke2fs` and Linux demand.
const MIN_BLOCKS: u32 = 1024;

pub const DAMAGED: &str = "the journal";

pub struct Log {
    pub layout: Layout,
    extents: Vec<Extent>,
    superblock: Vec<u8>,
    /// Transactions lie in the blocks from `first` up to `end`.
    pub first: u32,
    pub end: u32,
    pub has_checksums: bool,
    pub is_64bit: bool,
    seed: u32,
}

impl Log {
    pub fn read(volume: &mut Volume, device: &dyn Device) -> Result<Self> {
        let layout = volume.layout;
        let inode = volume.load(layout.journal_inode)?;
        let (mut extents, mut blocks) = (Vec::new(), 0);
        while let Some(extent) = volume.first_extent(&inode, blocks..END)? {
            intact(extent.logical == blocks && extent.end() < layout.blocks, DAMAGED)?;
            push(&mut extents, extent)?;
            blocks = extent.end();
        }
        let mut sb = zeroed(SUPERBLOCK_BYTES)?;
        device.read(layout.offset(extents.first().ok_or(Error::Damaged(DAMAGED))?.physical), &mut sb)?;
        let (end, first, features) = (be32(&sb, 0x10), be32(&sb, 0x14), be32(&sb, FEATURES));
        let log = Self {
            layout,
            extents,
            first,
            end,
            has_checksums: features & HAS_CHECKSUMS != 0,
            is_64bit: features & IS_64BIT != 0,
            seed: layout.crc(!0, &[&sb[0x30..0x40]]),
            superblock: sb,
        };
        let sb = &log.superblock;
        let is_sound = header(sb).is_some_and(|(kind, _)| kind == SUPERBLOCK)
            && be32(sb, 0xc) as usize == layout.block_bytes
            && u64::from(end) <= blocks
            && first > 0
            && end.saturating_sub(first) >= MIN_BLOCKS - 1
            && (log.start() == 0 || (first..end).contains(&log.start()))
            && log.matches(!0, sb, CHECKSUM);
        intact(is_sound, DAMAGED)?;
        intact(be32(sb, 0x20) == 0, "its journal records an error")?;
        match REFUSED.iter().find(|(bits, _)| features & bits != 0 && log.start() != 0) {
            Some((_, name)) => Err(Error::Unsupported(name)),
            None => Ok(log),
        }
    }

    /// Where the first transaction to replay lies, or 0 if the journal is empty.
    pub fn start(&self) -> u32 {
        be32(&self.superblock, START)
    }

    /// The number that the first transaction must have.
    pub fn sequence(&self) -> u32 {
        be32(&self.superblock, SEQUENCE)
    }

    /// Durably forgets every transaction. Those that follow get the features that suit the volume.
    pub fn restart(&mut self, device: &dyn Device, start: u32, sequence: u32) -> Result<()> {
        (self.has_checksums, self.is_64bit) = (self.layout.has_checksums, self.layout.is_64bit);
        let features =
            (u32::from(self.has_checksums) * HAS_CHECKSUMS) | (u32::from(self.is_64bit) * IS_64BIT);
        let mut sb = core::mem::take(&mut self.superblock);
        put(&mut sb, SEQUENCE, [sequence, start].map(u32::to_be));
        put(&mut sb, FEATURES - 4, [0, features.to_be()]);
        sb[0x50] = if self.has_checksums { 4 } else { 0 }; // The checksum's type: CRC-32C.
        self.seal(!0, &mut sb, CHECKSUM);
        self.superblock = sb;
        device.write(&[(self.offset(0), &self.superblock)])?;
        device.flush()
    }

    /// Where a block of the journal lies on the device.
    pub fn offset(&self, position: u32) -> u64 {
        let position = u64::from(position);
        let extent = self.extents[self.extents.partition_point(|extent| extent.end() <= position)];
        self.layout.offset(extent.physical + (position - extent.logical))
    }

    pub fn tag_bytes(&self) -> usize {
        if self.has_checksums { 16 } else { 8 + 4 * usize::from(self.is_64bit) }
    }

    /// Where the tags of a descriptor block or the numbers of a revoke block must end.
    pub fn tail(&self) -> usize {
        self.layout.block_bytes - 4 * usize::from(self.has_checksums)
    }

    pub fn copy_checksum(&self, sequence: u32, copy: &[u8]) -> u32 {
        self.layout.crc(self.seed, &[&sequence.to_be_bytes(), copy])
    }

    /// Whether a descriptor, revoke or commit block has the right checksum.
    pub fn is_whole(&self, block: &[u8]) -> bool {
        self.matches(self.seed, block, self.checksum_at(block))
    }

    pub fn seal_block(&self, block: &mut [u8]) {
        self.seal(self.seed, block, self.checksum_at(block));
    }

    fn checksum_at(&self, block: &[u8]) -> usize {
        if be32(block, 4) == COMMIT { 0x10 } else { self.tail() }
    }

    fn checksum(&self, seed: u32, bytes: &[u8], at: usize) -> u32 {
        self.layout.crc(seed, &[&bytes[..at], &[0; 4], &bytes[at + 4..]])
    }

    fn matches(&self, seed: u32, bytes: &[u8], at: usize) -> bool {
        !self.has_checksums || be32(bytes, at) == self.checksum(seed, bytes, at)
    }

    fn seal(&self, seed: u32, bytes: &mut [u8], at: usize) {
        if self.has_checksums {
            put(bytes, at, self.checksum(seed, bytes, at).to_be());
        }
    }

    pub fn new_block(&self, kind: u32, sequence: u32) -> Result<Vec<u8>> {
        let mut block = zeroed(self.layout.block_bytes)?;
        put(&mut block, 0, MAGIC);
        put(&mut block, 4, [kind, sequence].map(u32::to_be));
        Ok(block)
    }
}

/// A block's type and its transaction's number, if it is one of the journal's own.
pub fn header(block: &[u8]) -> Option<(u32, u32)> {
    (get::<[u8; 4]>(block, 0) == MAGIC).then(|| (be32(block, 4), be32(block, 8)))
}
