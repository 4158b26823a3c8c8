//! Reads an uncompressed EROFS image in place (<https://erofs.docs.kernel.org/en/latest/core_ondisk.html>).
//!
//! Nothing in the image is trusted: an [`Extent`] is checked to lie inside it when its inode is read.
//! The inode in slot N (its "nid") has the number N + 1, since programs take 0 to mean none.

mod folder;
mod layout;

use crate::types::{Errno, Result, Stat, Time, ensure};
use layout::{CompactInode, ExtendedInode, Superblock};
use linux_raw_sys::errno::{EINVAL, EIO};
use linux_raw_sys::general::{S_IFBLK, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG, S_IFSOCK};
use unikiln_hal::PAGE_BYTES;
use zerocopy::FromBytes;

const SUPERBLOCK_OFFSET: usize = 1024;
const MAGIC: u32 = 0xe0f5_e1e2;
/// Features that leave the meaning of flat inodes alone.
const HARMLESS_FEATURES: u32 = 0x7f;
const SLOT_BYTES: usize = 32;
const FLAT_PLAIN: u16 = 0;
const FLAT_INLINE: u16 = 2;
const CORRUPT: Errno = Errno(EIO);

#[derive(Default)]
pub struct Image {
    bytes: &'static [u8],
    slots: &'static [u8],
    built: Time,
    pub root: u64,
}

/// An inode's data: whole blocks, then at most one block's worth that may lie elsewhere.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    blocks: &'static [[u8; PAGE_BYTES]],
    tail: &'static [u8],
}

impl Image {
    pub fn parse(bytes: &'static [u8]) -> Result<Self> {
        let header = bytes.get(SUPERBLOCK_OFFSET..).ok_or(Errno(EINVAL))?;
        let (header, _) = Superblock::ref_from_prefix(header).map_err(|_| Errno(EINVAL))?;
        ensure(header.magic == MAGIC && u32::from(header.block_bits) == PAGE_BYTES.ilog2(), EINVAL)?;
        ensure(header.incompatible_features.get() & !HARMLESS_FEATURES == 0, EINVAL)?;
        Ok(Self {
            bytes,
            slots: bytes.get(header.first_slot_block.get() as usize * PAGE_BYTES..).ok_or(CORRUPT)?,
            built: Time { seconds: header.built_seconds.get(), nanoseconds: header.built_nanoseconds.get() },
            root: u64::from(header.root_slot.get()) + 1,
        })
    }

    /// No inode of the image has a greater number.
    pub fn last_inode(&self) -> u64 {
        (self.slots.len() / SLOT_BYTES) as u64
    }

    pub fn inode(&self, inode: u64) -> Result<(Stat, Extent)> {
        ensure((1..=self.last_inode()).contains(&inode), EIO)?;
        let slot = &self.slots[(inode - 1) as usize * SLOT_BYTES..];
        let (common, after_compact) = CompactInode::ref_from_prefix(slot).map_err(|_| CORRUPT)?;
        let (mut stat, rest) = if common.format.get() & 1 == 0 {
            (common.stat(inode, self.built), after_compact)
        } else {
            let (extended, rest) = ExtendedInode::ref_from_prefix(slot).map_err(|_| CORRUPT)?;
            (extended.stat(inode), rest)
        };
        let extent = match stat.kind() {
            S_IFREG | S_IFDIR | S_IFLNK => self.extent(common, stat.size as usize, rest).ok_or(CORRUPT)?,
            S_IFCHR | S_IFBLK | S_IFIFO | S_IFSOCK => {
                (stat.rdev, stat.size) = (common.block_or_device.get(), 0);
                Extent::default()
            }
            _ => return Err(CORRUPT),
        };
        Ok((stat, extent))
    }

    fn extent(&self, inode: &CompactInode, size: usize, after_inode: &'static [u8]) -> Option<Extent> {
        let (block_bytes, inline) = match inode.format.get() >> 1 & 7 {
            FLAT_PLAIN => (size, None),
            FLAT_INLINE => {
                let block_bytes = size.saturating_sub(1) / PAGE_BYTES * PAGE_BYTES;
                (block_bytes, Some(after_inode.get(inode.attribute_bytes()..)?.get(..size - block_bytes)?))
            }
            _ => return None,
        };
        // An inode with no blocks may name any first block.
        let start = if block_bytes == 0 { 0 } else { inode.block_or_device.get() as usize * PAGE_BYTES };
        let (blocks, tail) = self.bytes.get(start..)?.get(..block_bytes)?.as_chunks();
        Some(Extent { blocks, tail: inline.unwrap_or(tail) })
    }
}

impl Extent {
    pub fn block_count(&self) -> u64 {
        self.blocks.len() as u64 + u64::from(!self.tail.is_empty())
    }

    /// The block, if all of it is data and it is aligned.
    pub fn whole_block(&self, index: u64) -> Option<&'static [u8; PAGE_BYTES]> {
        self.blocks.get(index as usize)
    }

    /// The data in a block: none past the end.
    pub fn block(&self, index: u64) -> &'static [u8] {
        match self.whole_block(index) {
            Some(block) => block,
            None if index == self.blocks.len() as u64 => self.tail,
            None => &[],
        }
    }

    /// The data from the start of a block on, for as long as it lies in one piece.
    pub fn run(&self, index: u64) -> &'static [u8] {
        match self.blocks.get(index as usize..) {
            Some(blocks @ [_, ..]) => blocks.as_flattened(),
            _ => self.block(index),
        }
    }

    pub fn truncate(&mut self, size: u64) {
        let index = size / PAGE_BYTES as u64;
        if index <= self.blocks.len() as u64 {
            let last = self.block(index);
            self.tail = &last[..last.len().min(size as usize % PAGE_BYTES)];
            self.blocks = &self.blocks[..index as usize];
        }
    }
}
