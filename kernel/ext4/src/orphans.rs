//! Orphans: inodes that have no name but may be open, and files whose truncation is under way.
//!
//! They form a list from the superblock, so that the next mount can finish the work after a power cut. Linux may
//! have put its own in the orphan file instead. Those are moved to the list.

use crate::bytes::{le32, put};
use crate::checksum::Kind;
use crate::error::{Error, Result, intact};
use crate::extents::END;
use crate::groups::Bitmap;
use crate::inode::Inode;
use crate::layout::{LAST_ORPHAN, ORPHAN_PRESENT, RO_COMPAT};
use crate::volume::Volume;

const DAMAGED: Error = Error::Damaged("the orphan list");

impl Volume {
    /// Frees an inode if it has no links. Call it when nothing has the inode open any more.
    pub fn release(&mut self, number: u32) -> Result<()> {
        if self.load(number)?.raw.links > 0 {
            return Ok(());
        }
        self.free_range(number, 0..END)?;
        self.change(|volume| {
            let mut inode = volume.load(number)?;
            volume.remove_orphan(&mut inode)?;
            volume.drop_attribute_block(&mut inode)?;
            let (group, index) = volume.locate_inode(number);
            volume.mark(group, Bitmap::Inodes, index..index + 1, false)?;
            if inode.is_folder() {
                volume.count_folder(number, -1)?;
            }
            let blank = volume.blank_inode(number)?;
            volume.store(&blank)
        })
    }

    pub(crate) fn add_orphan(&mut self, inode: &mut Inode) -> Result<()> {
        inode.raw.next_orphan = self.superblock_field(LAST_ORPHAN)?;
        self.set_superblock_field(LAST_ORPHAN, inode.number)
    }

    /// What points at an inode on the list: another inode, or 0 for the superblock. `None` if it is not listed.
    pub(crate) fn orphan_before(&mut self, number: u32) -> Result<Option<u32>> {
        let (mut before, mut next) = (0, self.superblock_field(LAST_ORPHAN)?);
        for _ in 0..=self.layout.inodes {
            if next == 0 || next == number {
                return Ok((next == number).then_some(before));
            }
            (before, next) = (next, self.load(next)?.raw.next_orphan);
        }
        Err(DAMAGED)
    }

    pub(crate) fn remove_orphan(&mut self, inode: &mut Inode) -> Result<()> {
        let before = self.orphan_before(inode.number)?.ok_or(DAMAGED)?;
        let next = core::mem::take(&mut inode.raw.next_orphan);
        if before == 0 {
            return self.set_superblock_field(LAST_ORPHAN, next);
        }
        let mut before = self.load(before)?;
        before.raw.next_orphan = next;
        self.store(&before)
    }

    /// Finishes with every orphan. Nothing may be open.
    pub(crate) fn clear_orphans(&mut self) -> Result<()> {
        self.empty_orphan_file()?;
        loop {
            match self.superblock_field(LAST_ORPHAN)? {
                0 => return Ok(()),
                number if number < self.layout.first_inode => return Err(DAMAGED),
                number if self.load(number)?.raw.links == 0 => self.release(number)?,
                number => self.finish_truncation(number)?,
            }
        }
    }

    fn empty_orphan_file(&mut self) -> Result<()> {
        let features = self.superblock_field(RO_COMPAT)?;
        if features & ORPHAN_PRESENT == 0 {
            return Ok(());
        }
        let file = self.load(self.layout.orphan_inode)?;
        let kind = Kind::Orphans { seed: file.seed };
        for logical in 0..file.size() / self.block_bytes() {
            let block = self.physical_block(&file, logical)?;
            for at in (0..self.layout.block_bytes - 8).step_by(4) {
                let number = le32(self.cache.read(block, kind)?, at);
                if number != 0 {
                    self.change_inode(number, |volume, inode| {
                        let is_new =
                            number >= volume.layout.first_inode && volume.orphan_before(number)?.is_none();
                        intact(is_new, kind.name())?;
                        put(volume.cache.edit(block, kind, at..at + 4)?, 0, 0_u32);
                        volume.add_orphan(inode)
                    })?;
                }
            }
        }
        self.change(|volume| volume.set_superblock_field(RO_COMPAT, features & !ORPHAN_PRESENT))
    }
}
