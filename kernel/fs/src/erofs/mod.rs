//! Reads an EROFS image, in place where it can (<https://erofs.docs.kernel.org/en/latest/core_ondisk.html>).
//!
//! Nothing in the image is trusted: an [`Extent`] is checked to lie inside it when its inode is read.
//! The inode in slot N (its "nid") has the number N + 1, since programs take 0 to mean none.

mod extent;
mod folder;
mod layout;
#[cfg_attr(not(feature = "mounts"), path = "paged/absent.rs")]
mod paged;
#[cfg(feature = "mounts")]
mod paging;

use crate::types::{Errno, Result, Stat, Time, ensure};
pub use extent::Extent;
use layout::{CompactInode, ExtendedInode, Superblock};
use linux_raw_sys::errno::{EINVAL, EIO};
use linux_raw_sys::general::{S_IFBLK, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG, S_IFSOCK};
#[cfg(feature = "mounts")]
pub use paged::ReadBlocks;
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
    /// For an image that is on a disk, or has compressed files. On a disk, only its first block is in `bytes`.
    #[cfg(feature = "mounts")]
    paging: Option<paging::Paging>,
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
            #[cfg(feature = "mounts")]
            paging: paging::Paging::in_memory(bytes, header),
        })
    }

    /// No inode of the image has a greater number.
    pub fn last_inode(&self) -> u64 {
        #[cfg(feature = "mounts")]
        if let Some(paging) = &self.paging {
            return paging.slot_count;
        }
        (self.slots.len() / SLOT_BYTES) as u64
    }

    pub fn inode(&self, inode: u64) -> Result<(Stat, Extent)> {
        ensure((1..=self.last_inode()).contains(&inode), EIO)?;
        let slot = self.slot(inode - 1)?;
        let (common, after_compact) = CompactInode::ref_from_prefix(slot).map_err(|_| CORRUPT)?;
        let (mut stat, rest) = if common.format.get() & 1 == 0 {
            (common.stat(inode, self.built), after_compact)
        } else {
            let (extended, rest) = ExtendedInode::ref_from_prefix(slot).map_err(|_| CORRUPT)?;
            (extended.stat(inode), rest)
        };
        let extent = match stat.kind() {
            #[cfg(feature = "mounts")]
            S_IFREG | S_IFDIR | S_IFLNK
                if let Some(paging) = &self.paging
                    && paging.pages(common) =>
            {
                paging.extent(inode - 1, common, &stat, rest)?
            }
            S_IFREG | S_IFDIR | S_IFLNK => self.extent(common, stat.size as usize, rest).ok_or(CORRUPT)?,
            S_IFCHR | S_IFBLK | S_IFIFO | S_IFSOCK => {
                (stat.rdev, stat.size) = (common.block_or_device.get(), 0);
                Extent::default()
            }
            _ => return Err(CORRUPT),
        };
        Ok((stat, extent))
    }

    /// The bytes from a slot on.
    #[inline(always)]
    fn slot(&self, slot: u64) -> Result<&'static [u8]> {
        #[cfg(feature = "mounts")]
        if let Some(paging) = &self.paging {
            return paging.slot(slot);
        }
        Ok(&self.slots[slot as usize * SLOT_BYTES..])
    }

    fn extent(&self, inode: &CompactInode, size: usize, after_inode: &'static [u8]) -> Option<Extent> {
        let (block_bytes, inline) = split_flat(inode, size, after_inode)?;
        // An inode with no blocks may name any first block.
        let start = if block_bytes == 0 { 0 } else { inode.block_or_device.get() as usize * PAGE_BYTES };
        let (blocks, tail) = self.bytes.get(start..)?.get(..block_bytes)?.as_chunks();
        Some(Extent { blocks, tail: inline.unwrap_or(tail), paged: None })
    }
}

/// For an inode that is not compressed: how many of its bytes are in blocks, and those that follow the inode.
#[inline(always)]
fn split_flat(
    inode: &CompactInode,
    size: usize,
    after_inode: &'static [u8],
) -> Option<(usize, Option<&'static [u8]>)> {
    match inode.data_layout() {
        FLAT_PLAIN => Some((size, None)),
        FLAT_INLINE => {
            let block_bytes = size.saturating_sub(1) / PAGE_BYTES * PAGE_BYTES;
            Some((block_bytes, Some(after_inode.get(inode.attribute_bytes()..)?.get(..size - block_bytes)?)))
        }
        _ => None,
    }
}
