//! Finding the inodes and the data of an image that is on a disk, or that has compressed files.

use super::layout::{CompactInode, ExtendedInode, Superblock};
use super::paged::{Pager, ReadBlocks};
use super::{CORRUPT, Extent, Image, SLOT_BYTES, SUPERBLOCK_OFFSET, split_flat};
use crate::types::{Errno, PAGE, Result, Stat, ensure};
use linux_raw_sys::errno::{EIO, ENOMEM};
use linux_raw_sys::general::S_IFREG;
use unikiln_hal::Run;
use zerocopy::FromBytes;

/// LZ4 blocks are padded at their start, and may take several blocks of the disk.
const COMPRESSION_FEATURES: u32 = 3;
/// The layout of a compressed file with a full index.
const COMPRESSED: u16 = 1;

pub struct Paging {
    pager: &'static Pager,
    slots_offset: u64,
    pub slot_count: u64,
}

impl Paging {
    fn new(pager: &'static Pager, header: &Superblock, bytes: u64) -> Self {
        let slots_offset = u64::from(header.first_slot_block.get()) * PAGE;
        Self { pager, slots_offset, slot_count: bytes.saturating_sub(slots_offset) / SLOT_BYTES as u64 }
    }

    /// `None` if no file is compressed.
    pub fn in_memory(bytes: &'static [u8], header: &Superblock) -> Option<Self> {
        (header.incompatible_features.get() & COMPRESSION_FEATURES == COMPRESSION_FEATURES)
            .then(|| Self::new(Pager::in_memory(bytes), header, bytes.len() as u64))
    }

    fn offset_of(&self, slot: u64) -> u64 {
        self.slots_offset + slot * SLOT_BYTES as u64
    }

    /// The builder lets no inode cross from one block into the next.
    pub fn slot(&self, slot: u64) -> Result<&'static [u8]> {
        self.pager.metadata(self.offset_of(slot))
    }

    /// Whether the inode's data is not simply in memory.
    pub fn pages(&self, inode: &CompactInode) -> bool {
        inode.data_layout() == COMPRESSED || self.pager.disk_bytes().is_some()
    }

    pub fn extent(
        &self,
        slot: u64,
        inode: &CompactInode,
        stat: &Stat,
        after_inode: &'static [u8],
    ) -> Result<Extent> {
        if inode.data_layout() == COMPRESSED {
            ensure(stat.kind() == S_IFREG, EIO)?;
            let is_extended = inode.format.get() & 1 != 0;
            let own_bytes = if is_extended { size_of::<ExtendedInode>() } else { size_of::<CompactInode>() };
            let index =
                (self.offset_of(slot) + (own_bytes + inode.attribute_bytes()) as u64).next_multiple_of(8);
            return Ok(Extent { paged: Some(self.pager.compressed(index, stat.size)?), ..Extent::default() });
        }
        let (block_bytes, inline) = split_flat(inode, stat.size as usize, after_inode).ok_or(CORRUPT)?;
        let paged =
            (block_bytes > 0).then(|| self.pager.flat(inode.block_or_device.get(), block_bytes as u64));
        Ok(Extent { blocks: &[], tail: inline.unwrap_or_default(), paged: paged.transpose()? })
    }
}

impl Image {
    pub fn on_disk(read: ReadBlocks) -> Result<Self> {
        let mut run = Run::new(1).map_err(|_| Errno(ENOMEM))?;
        ensure(read(0, run.pages()), EIO)?;
        let first = run.keep().as_flattened();
        let image = Self::parse(first)?;
        let (header, _) = Superblock::ref_from_prefix(&first[SUPERBLOCK_OFFSET..]).map_err(|_| CORRUPT)?;
        let blocks = u64::from(header.block_count.get());
        Ok(Self { paging: Some(Paging::new(Pager::on_disk(read, blocks)?, header, blocks * PAGE)), ..image })
    }
}
