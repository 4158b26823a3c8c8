//! Where a file's data lies: mapping, allocating and freeing it. Ranges are in bytes.
//!
//! No written block lies wholly past the file's size. The bytes past the size in the last block may be anything, so
//! the caller writes zeros there before the file grows over them.

use crate::blocks::Contents;
use crate::error::{Error, Result, ensure};
use crate::extents::{END, Extent, MAX_UNWRITTEN};
use crate::inode::{HAS_EXTENTS, Inode};
use crate::volume::Volume;
use crate::{Claim, Place, Run};
use core::ops::Range;
use linux_raw_sys::errno::{EFBIG, EINVAL};
use linux_raw_sys::general::S_IFREG;

/// A file with fewer blocks than this is packed among the other small ones.
const SMALL_FILE_BLOCKS: u64 = 16;
/// The most room that is left after a large file's end for it to grow into.
const MAX_GAP_BLOCKS: u64 = 4096;

impl Volume {
    /// The run that starts at `offset`. After the last extent, a hole reaches to the size limit.
    pub fn map(&mut self, inode: u32, offset: u64) -> Result<Run> {
        let inode = self.load(inode)?;
        self.run_at(&inode, offset)
    }

    fn run_at(&mut self, inode: &Inode, offset: u64) -> Result<Run> {
        ensure(offset < self.max_file_bytes(), EFBIG)?;
        let logical = offset / self.block_bytes();
        let path = self.find_extent(inode, logical)?;
        let Some(extent) = path.before.filter(|extent| logical < extent.end()) else {
            return Ok(Run { place: Place::Hole, bytes: self.layout.offset(path.next) - offset });
        };
        let start = self.layout.offset(extent.physical) + (offset - self.layout.offset(extent.logical));
        let place = if extent.is_written { Place::Written(start) } else { Place::Unwritten(start) };
        Ok(Run { place, bytes: self.layout.offset(extent.end()) - offset })
    }

    /// The blocks that a range of a regular file touches.
    fn blocks_of(&self, inode: &Inode, range: &Range<u64>) -> Result<Range<u64>> {
        ensure(inode.kind() == S_IFREG && range.start <= range.end, EINVAL)?;
        ensure(range.end <= self.max_file_bytes(), EFBIG)?;
        Ok(range.start / self.block_bytes()..range.end.div_ceil(self.block_bytes()))
    }

    /// The first run of a range, which is no hole: if it was one, it is now unwritten. The size does not change.
    pub fn allocate(&mut self, inode: u32, range: Range<u64>, claim: Claim) -> Result<Run> {
        self.check_writable()?;
        let loaded = self.load(inode)?;
        let blocks = self.blocks_of(&loaded, &range)?;
        ensure(!range.is_empty(), EINVAL)?;
        let mut run = self.run_at(&loaded, range.start)?;
        if run.place == Place::Hole {
            run = self.change_inode(inode, |volume, inode| {
                volume.fill_hole(inode, blocks, claim, false)?;
                volume.run_at(inode, range.start)
            })?;
        }
        Ok(Run { bytes: run.bytes.min(range.end - range.start), ..run })
    }

    /// Allocates one extent at the start of a range that starts in a hole. Returns its first block.
    pub(crate) fn fill_hole(
        &mut self,
        inode: &mut Inode,
        range: Range<u64>,
        claim: Claim,
        is_written: bool,
    ) -> Result<u64> {
        let path = self.find_extent(inode, range.start)?;
        let wanted = (range.end.min(path.next) - range.start).min(MAX_UNWRITTEN);
        let in_line = path.before.map(|before| before.physical + (range.start - before.logical));
        let blocks = match in_line {
            Some(goal) if self.is_free(goal)? => self.allocate_blocks(goal, wanted, claim)?,
            _ if range.start + wanted < SMALL_FILE_BLOCKS => self.allocate_small(wanted, claim)?,
            _ => self.allocate_blocks(self.stream_goal, wanted, claim)?,
        };
        if in_line == Some(blocks.start) && blocks.start == self.small_goal {
            self.small_goal = blocks.end;
        } else if in_line != Some(blocks.start) && range.start + wanted >= SMALL_FILE_BLOCKS {
            // Without a gap, files that grow side by side would take turns in one run of blocks.
            self.stream_goal = blocks.end + (4 * (range.start + wanted)).min(MAX_GAP_BLOCKS);
        }
        let (physical, blocks) = (blocks.start, blocks.end - blocks.start);
        inode.count_blocks(&self.layout, blocks as i64);
        self.insert_extent(inode, Extent { logical: range.start, physical, blocks, is_written }, claim)?;
        Ok(physical)
    }

    /// Says that the device has finished writing the blocks of a range. The file grows to the range's end.
    pub fn mark_written(&mut self, inode: u32, range: Range<u64>) -> Result<()> {
        let mut loaded = self.load(inode)?;
        let mut blocks = self.blocks_of(&loaded, &range)?;
        while let Some(extent) = self.first_extent(&loaded, blocks.clone())? {
            let end = range.end.min(self.layout.offset(extent.end()));
            if !extent.is_written || end > loaded.size() {
                loaded = self.change_inode(inode, |volume, inode| {
                    if !extent.is_written {
                        volume.cut_extent(inode, extent, Claim::Reserved)?;
                        volume.insert_extent(
                            inode,
                            Extent { is_written: true, ..extent },
                            Claim::Reserved,
                        )?;
                    }
                    inode.set_size(end.max(inode.size()));
                    Ok(*inode)
                })?;
            }
            blocks.start = extent.end();
        }
        Ok(())
    }

    /// Frees the blocks that lie wholly in a range.
    pub fn punch(&mut self, inode: u32, range: Range<u64>) -> Result<()> {
        let loaded = self.load(inode)?;
        self.blocks_of(&loaded, &range)?;
        self.free_range(inode, range.start.div_ceil(self.block_bytes())..range.end / self.block_bytes())
    }

    /// Sets the size. Unless the file grows, every block past its end is freed.
    pub fn truncate(&mut self, inode: u32, size: u64) -> Result<()> {
        let is_orphan = self.change_inode(inode, |volume, inode| {
            let past_end = volume.blocks_of(inode, &(0..size))?.end..END;
            let has_surplus = size <= inode.size() && volume.first_extent(inode, past_end)?.is_some();
            inode.set_size(size);
            // Freeing may take several transactions. After a power cut, the orphan list has it finished.
            let is_listed = volume.orphan_before(inode.number)?.is_some();
            if has_surplus && !is_listed {
                volume.add_orphan(inode)?;
            }
            Ok(has_surplus || is_listed && inode.raw.links > 0)
        })?;
        if is_orphan { self.finish_truncation(inode) } else { Ok(()) }
    }

    pub(crate) fn finish_truncation(&mut self, inode: u32) -> Result<()> {
        let size = self.load(inode)?.size();
        self.free_range(inode, size.div_ceil(self.block_bytes())..END)?;
        self.change_inode(
            inode,
            |volume, inode| if inode.raw.links > 0 { volume.remove_orphan(inode) } else { Ok(()) },
        )
    }

    /// Frees logical blocks, an extent to a step. It starts at the end, where no entries need moving.
    pub(crate) fn free_range(&mut self, inode: u32, range: Range<u64>) -> Result<()> {
        loop {
            let loaded = self.load(inode)?;
            if range.is_empty() || loaded.kind() != S_IFREG && !loaded.is_folder() && !loaded.has(HAS_EXTENTS)
            {
                return Ok(());
            }
            let last =
                self.find_extent(&loaded, range.end - 1)?.before.map(|extent| extent.clip(range.clone()));
            let Some(extent) = last.filter(|extent| extent.blocks > 0) else { return Ok(()) };
            let contents = if loaded.kind() == S_IFREG { Contents::Data } else { Contents::Metadata };
            self.change_inode(inode, |volume, inode| {
                volume.cut_extent(inode, extent, Claim::Reserved)?;
                inode.count_blocks(&volume.layout, -(extent.blocks as i64));
                volume.free_blocks(extent.physical, extent.blocks, contents)
            })?;
        }
    }

    /// Where a block of a folder, a link or the orphan file lies. Such a file has no holes.
    pub(crate) fn physical_block(&mut self, inode: &Inode, logical: u64) -> Result<u64> {
        let extent = self.find_extent(inode, logical)?.before.map(|extent| extent.clip(logical..logical + 1));
        let written = extent.filter(|extent| extent.blocks == 1 && extent.is_written);
        written.map(|extent| extent.physical).ok_or(Error::Damaged("a block is missing"))
    }

    /// Adds a block to the end of a folder or a link. Returns its logical and physical numbers.
    pub(crate) fn append_block(&mut self, inode: &mut Inode) -> Result<(u32, u64)> {
        let logical = inode.size() / self.block_bytes();
        ensure(logical < END, EFBIG)?;
        // e2fsck may leave a folder spare blocks past its size.
        let physical = match self.first_extent(inode, logical..logical + 1)? {
            Some(_) => self.physical_block(inode, logical)?,
            None => self.fill_hole(inode, logical..logical + 1, Claim::Unreserved, true)?,
        };
        inode.set_size(self.layout.offset(logical + 1));
        Ok((logical as u32, physical))
    }
}
