//! Block groups: their descriptors and bitmaps, and the allocation of inode numbers.
//!
//! A bitmap's checksum is in its group's descriptor. Whatever edits a bitmap edits that descriptor too, so both
//! are in one transaction, and the checksum is computed once, when that is sealed.

use crate::bytes::{get, join};
use crate::checksum::Kind;
use crate::error::{Error, Result, intact};
use crate::layout::Layout;
use crate::volume::Volume;
use core::ops::Range;
use linux_raw_sys::errno::ENOSPC;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// Arrays of two are indexed by [`Bitmap`]. With blocks of up to 4 KiB, the counts' high halves are zero.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Descriptor {
    bitmaps: [u32; 2],
    inode_table: u32,
    pub free_blocks: u16,
    pub free_inodes: u16,
    folders: u16,
    flags: u16,
    exclude_bitmap: u32,
    bitmap_checksums: [u16; 2],
    /// How many inodes at the table's end were never used, and may hold anything.
    unused_inodes: u16,
    checksum: u16,
    bitmaps_high: [u32; 2],
    inode_table_high: u32,
    counts_high: [u32; 3],
    bitmap_checksums_high: [u16; 2],
    reserved: u32,
}

#[derive(Clone, Copy)]
pub enum Bitmap {
    Blocks,
    Inodes,
}

impl Bitmap {
    pub fn checksum(self, layout: &Layout, bytes: &[u8]) -> u32 {
        let bits = [layout.blocks_per_group, layout.inodes_per_group][self as usize];
        let sum = layout.crc(layout.seed, &[&bytes[..bits as usize / 8]]);
        if layout.descriptor_bytes == 32 { sum & 0xffff } else { sum }
    }

    /// The descriptor's flag that says that this bitmap was never written.
    fn uninitialised(self) -> u16 {
        [2, 1][self as usize]
    }
}

impl Descriptor {
    fn read(bytes: &[u8]) -> Self {
        let mut descriptor = Self::new_zeroed();
        descriptor.as_mut_bytes()[..bytes.len()].copy_from_slice(bytes);
        descriptor
    }

    fn bitmap(&self, of: Bitmap) -> u64 {
        join(self.bitmaps_high[of as usize], self.bitmaps[of as usize])
    }

    pub fn inode_table(&self) -> u64 {
        join(self.inode_table_high, self.inode_table)
    }

    /// The group's bitmaps and inode table, each as a start and a count.
    fn tables(&self, layout: &Layout) -> [(u64, u64); 3] {
        let inode_table = (self.inode_table(), layout.inode_table_blocks());
        [(self.bitmap(Bitmap::Blocks), 1), (self.bitmap(Bitmap::Inodes), 1), inode_table]
    }

    fn expected_checksum(mut self, layout: &Layout, group: u32) -> u16 {
        self.checksum = 0;
        layout.crc(layout.seed, &[&group.to_le_bytes(), &self.as_bytes()[..layout.descriptor_bytes]]) as u16
    }
}

pub fn are_sound(layout: &Layout, first_group: u32, bytes: &[u8]) -> bool {
    (first_group..layout.groups).zip(bytes.chunks(layout.descriptor_bytes)).all(|(group, bytes)| {
        let descriptor = Descriptor::read(bytes);
        descriptor.tables(layout).into_iter().all(|(start, count)| layout.contains(start, count))
            && usize::from(descriptor.free_blocks) <= layout.group_blocks(group)
            && u32::from(descriptor.free_inodes.max(descriptor.unused_inodes)) <= layout.inodes_per_group
            && (!layout.has_checksums || descriptor.checksum == descriptor.expected_checksum(layout, group))
    })
}

/// The first bit in the range that has the value, or the range's end.
pub fn find_bit(bitmap: &[u8], range: Range<usize>, value: bool) -> usize {
    let mut at = range.start;
    while at < range.end {
        let word: u64 = get(bitmap, at / 64 * 8);
        let matches = (if value { word } else { !word }) >> (at % 64);
        if matches != 0 {
            return range.end.min(at + matches.trailing_zeros() as usize);
        }
        at = (at / 64 + 1) * 64;
    }
    range.end
}

fn fill_bits(bitmap: &mut [u8], range: Range<usize>, value: bool) {
    let mut at = range.start;
    while at < range.end {
        let count = (8 - at % 8).min(range.end - at);
        let mask = (0xff_u8 >> (8 - count)) << (at % 8);
        bitmap[at / 8] = if value { bitmap[at / 8] | mask } else { bitmap[at / 8] & !mask };
        at += count;
    }
}

impl Volume {
    fn descriptor_place(&self, group: u32) -> (u64, Kind, Range<usize>) {
        let bytes = self.layout.descriptor_bytes;
        let per_block = (self.layout.block_bytes / bytes) as u32;
        let (block, index) = (self.layout.first_block + 1 + u64::from(group / per_block), group % per_block);
        let at = index as usize * bytes;
        (block, Kind::Descriptors { first_group: group - index }, at..at + bytes)
    }

    pub(crate) fn descriptor(&mut self, group: u32) -> Result<Descriptor> {
        let (block, kind, range) = self.descriptor_place(group);
        Ok(Descriptor::read(&self.cache.read(block, kind)?[range]))
    }

    fn edit_descriptor(&mut self, group: u32, edit: impl FnOnce(&mut Descriptor)) -> Result<()> {
        let (block, kind, range) = self.descriptor_place(group);
        let bytes = self.cache.edit(block, kind, range)?;
        let mut descriptor = Descriptor::read(bytes);
        edit(&mut descriptor);
        if self.layout.has_checksums {
            descriptor.checksum = descriptor.expected_checksum(&self.layout, group);
        }
        bytes.copy_from_slice(&descriptor.as_bytes()[..bytes.len()]);
        Ok(())
    }

    /// Where a bitmap is. One that was never written is made first.
    pub(crate) fn bitmap(&mut self, group: u32, of: Bitmap) -> Result<(u64, Kind)> {
        let descriptor = self.descriptor(group)?;
        let halves = [descriptor.bitmap_checksums_high, descriptor.bitmap_checksums];
        let checksum = halves.iter().fold(0, |sum, half| sum << 16 | u32::from(half[of as usize]));
        let (block, kind) = (descriptor.bitmap(of), Kind::Bitmap { group, of, checksum });
        if self.layout.has_checksums && descriptor.flags & of.uninitialised() != 0 {
            let used = [self.layout.group_blocks(group), self.layout.inodes_per_group as usize][of as usize];
            fill_bits(self.cache.create(block, kind)?, used..8 * self.layout.block_bytes, true);
            self.edit_descriptor(group, |descriptor| descriptor.flags &= !of.uninitialised())?;
            if let Bitmap::Blocks = of {
                self.mark_fixed_blocks(group, block)?;
            }
        }
        Ok((block, kind))
    }

    /// Fills in the new block bitmap of a group that holds no file's blocks.
    fn mark_fixed_blocks(&mut self, group: u32, bitmap: u64) -> Result<()> {
        let layout = self.layout;
        let (first, blocks) = (layout.group_start(group), layout.group_blocks(group));
        let bit = |block: u64| block.saturating_sub(first).min(blocks as u64) as usize;
        fill_bits(&mut self.cache.buffer(bitmap).bytes, 0..bit(first + layout.backup_blocks(group)), true);
        for other in 0..layout.groups {
            for (start, count) in self.descriptor(other)?.tables(&layout) {
                fill_bits(&mut self.cache.buffer(bitmap).bytes, bit(start)..bit(start + count), true);
            }
        }
        let free: u32 = self.cache.buffer(bitmap).bytes.iter().map(|byte| byte.count_zeros()).sum();
        intact(free == self.descriptor(group)?.free_blocks.into(), "a group descriptor")
    }

    /// Marks blocks or inodes as used or free, and counts them. Each must now be the opposite.
    pub(crate) fn mark(&mut self, group: u32, of: Bitmap, bits: Range<usize>, used: bool) -> Result<()> {
        let (block, kind) = self.bitmap(group, of)?;
        intact(find_bit(self.cache.read(block, kind)?, bits.clone(), used) == bits.end, "a bitmap")?;
        let (skipped, count) = (bits.start / 8 * 8, bits.len() as i32);
        let bytes = self.cache.edit(block, kind, bits.start / 8..bits.end.div_ceil(8))?;
        fill_bits(bytes, bits.start - skipped..bits.end - skipped, used);
        let (descriptor, change) = (self.descriptor(group)?, if used { -count } else { count });
        let free = i32::from([descriptor.free_blocks, descriptor.free_inodes][of as usize]) + change;
        let free = u16::try_from(free).map_err(|_| Error::Damaged("a group descriptor"))?;
        let total = match of {
            Bitmap::Blocks => &mut self.free.blocks,
            Bitmap::Inodes => &mut self.free.inodes,
        };
        *total = total.saturating_add_signed(change.into());
        self.edit_descriptor(group, |descriptor| match of {
            Bitmap::Blocks => descriptor.free_blocks = free,
            Bitmap::Inodes => descriptor.free_inodes = free,
        })
    }

    pub(crate) fn seal_bitmaps(&mut self) -> Result<()> {
        for index in 0..if self.layout.has_checksums { self.cache.dirty.len() } else { 0 } {
            let buffer = self.cache.buffer(self.cache.dirty[index]);
            let Kind::Bitmap { group, of, .. } = buffer.kind else { continue };
            let sum = of.checksum(&self.layout, &buffer.bytes);
            self.edit_descriptor(group, |descriptor| {
                descriptor.bitmap_checksums[of as usize] = sum as u16;
                descriptor.bitmap_checksums_high[of as usize] = (sum >> 16) as u16;
            })?;
            self.cache.keep();
        }
        Ok(())
    }

    /// The group of an inode, and its index there.
    pub(crate) fn locate_inode(&self, number: u32) -> (u32, usize) {
        let per_group = self.layout.inodes_per_group;
        ((number - 1) / per_group, ((number - 1) % per_group) as usize)
    }

    /// Takes the lowest free number of a group, so that the used part of its table has no gap.
    pub(crate) fn allocate_inode(&mut self, near: u32) -> Result<u32> {
        let (home, layout) = (self.locate_inode(near).0, self.layout);
        let per_group = layout.inodes_per_group as usize;
        for group in (home..layout.groups).chain(0..home) {
            if self.descriptor(group)?.free_inodes == 0 {
                continue;
            }
            let (block, kind) = self.bitmap(group, Bitmap::Inodes)?;
            let index = find_bit(self.cache.read(block, kind)?, 0..per_group, false);
            intact(index < per_group, "a bitmap")?;
            let number = group * layout.inodes_per_group + index as u32 + 1;
            intact(number >= layout.first_inode, "a bitmap")?;
            self.mark(group, Bitmap::Inodes, index..index + 1, true)?;
            let after = (per_group - index - 1) as u16;
            self.edit_descriptor(group, |descriptor| {
                descriptor.unused_inodes = descriptor.unused_inodes.min(after)
            })?;
            return Ok(number);
        }
        Err(Error::Errno(ENOSPC))
    }

    pub(crate) fn count_folder(&mut self, number: u32, change: i16) -> Result<()> {
        self.edit_descriptor(self.locate_inode(number).0, |descriptor| {
            descriptor.folders = descriptor.folders.saturating_add_signed(change);
        })
    }
}
