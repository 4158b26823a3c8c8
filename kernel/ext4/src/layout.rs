//! The superblock: a volume's geometry and features, checked once so that arithmetic on them cannot overflow.

use crate::bytes::{get, join, le16, le32, zeroed};
use crate::error::{Error, Result, intact};
use crate::{Device, Options};
use alloc::vec::Vec;

pub const SUPERBLOCK_AT: u64 = 1024;
pub const SUPERBLOCK_BYTES: usize = 1024;

// Offsets of the fields that change.
pub const FREE_BLOCKS: usize = 0x0c;
pub const FREE_INODES: usize = 0x10;
pub const STATE: usize = 0x3a;
pub const INCOMPAT: usize = 0x60;
pub const RO_COMPAT: usize = 0x64;
pub const LAST_ORPHAN: usize = 0xe8;
pub const FREE_BLOCKS_HIGH: usize = 0x158;

pub const STATE_ERRORS: u8 = 2;
pub const NEEDS_RECOVERY: u32 = 0x4;
pub const ORPHAN_PRESENT: u32 = 0x1_0000;

const COMPAT: usize = 0x5c;

const HALF_MD4: u8 = 1;

/// Each is the offset of a feature word, a bit, and its name.
const REQUIRED: [(usize, u32, &str); 8] = [
    (COMPAT, 0x4, "has_journal"),
    (COMPAT, 0x8, "ext_attr"),
    (COMPAT, 0x20, "dir_index"),
    (INCOMPAT, 0x2, "filetype"),
    (INCOMPAT, 0x40, "extent"),
    (RO_COMPAT, 0x1, "sparse_super"),
    (RO_COMPAT, 0x2, "large_file"),
    (RO_COMPAT, 0x8, "huge_file"),
];
const REFUSED: [(usize, u32, &str); 16] = [
    (COMPAT, 0x200, "sparse_super2"),
    (INCOMPAT, 0x1, "compression"),
    (INCOMPAT, 0x8, "journal_dev"),
    (INCOMPAT, 0x10, "meta_bg"),
    (INCOMPAT, 0x100, "mmp"),
    (INCOMPAT, 0x400, "ea_inode"),
    (INCOMPAT, 0x4000, "large_dir"),
    (INCOMPAT, 0x8000, "inline_data"),
    (INCOMPAT, 0x1_0000, "encrypt"),
    (INCOMPAT, 0x2_0000, "casefold"),
    (RO_COMPAT, 0x10, "uninit_bg"),
    (RO_COMPAT, 0x2000, "project"),
    (RO_COMPAT, 0x100, "quota"),
    (RO_COMPAT, 0x200, "bigalloc"),
    (RO_COMPAT, 0x1000, "read-only"),
    (RO_COMPAT, 0x8000, "verity"),
];
/// filetype, needs_recovery, extent, 64bit, flex_bg and metadata_csum_seed.
const KNOWN_INCOMPAT: u32 = 0x2 | NEEDS_RECOVERY | 0x40 | 0x80 | 0x200 | 0x2000;
/// sparse_super, large_file, huge_file, dir_nlink, extra_isize, metadata_csum and orphan_present.
const KNOWN_RO_COMPAT: u32 = 0x1 | 0x2 | 0x8 | 0x20 | 0x40 | 0x400 | ORPHAN_PRESENT;

#[derive(Clone, Copy)]
pub struct Layout {
    pub block_bytes: usize,
    pub blocks: u64,
    /// Where group 0 starts.
    pub first_block: u64,
    pub groups: u32,
    pub blocks_per_group: u32,
    pub inodes_per_group: u32,
    pub inodes: u32,
    /// Those below it are reserved.
    pub first_inode: u32,
    pub inode_bytes: usize,
    pub descriptor_bytes: usize,
    /// Set aside after the descriptors, for growing the volume.
    reserved_descriptor_blocks: u64,
    pub journal_inode: u32,
    pub orphan_inode: u32,
    pub is_64bit: bool,
    pub has_dir_nlink: bool,
    pub has_checksums: bool,
    pub seed: u32,
    pub hash_seed: [u32; 4],
    pub hashes_unsigned: bool,
    pub crc32c: fn(u32, &[u8]) -> u32,
}

pub fn read_superblock(device: &dyn Device) -> Result<Vec<u8>> {
    let mut bytes = zeroed(SUPERBLOCK_BYTES)?;
    if device.bytes() >= 2 * SUPERBLOCK_AT {
        device.read(SUPERBLOCK_AT, &mut bytes)?;
    }
    if le16(&bytes, 0x38) == 0xef53 { Ok(bytes) } else { Err(Error::NotExt4) }
}

/// The label of the volume on a device, padded with NULs.
pub fn label(device: &dyn Device) -> Result<[u8; 16]> {
    Ok(get(&read_superblock(device)?, 0x78))
}

fn check_features(sb: &[u8]) -> Result<()> {
    let is_set = |(at, bit, _): &(usize, u32, &str)| le32(sb, *at) & bit != 0;
    if let Some((.., name)) = REFUSED.into_iter().find(is_set) {
        return Err(Error::Unsupported(name));
    }
    if let Some((.., name)) = REQUIRED.into_iter().find(|feature| !is_set(feature)) {
        return Err(Error::Lacks(name));
    }
    Err(Error::Unsupported(match () {
        _ if le32(sb, INCOMPAT) & !KNOWN_INCOMPAT != 0 => "an unknown feature",
        _ if le32(sb, RO_COMPAT) & !KNOWN_RO_COMPAT != 0 => "an unknown feature",
        _ if le32(sb, 0x18) > 2 => "blocks of over 4 KiB",
        _ if le32(sb, 0xe0) == 0 => "an external journal",
        _ if sb[0xfc] != HALF_MD4 => "a folder hash other than half_md4",
        _ => return Ok(()),
    }))
}

impl Layout {
    pub fn parse(sb: &[u8], device_bytes: u64, options: &Options) -> Result<Self> {
        let (incompat, ro_compat, crc32c) = (le32(sb, INCOMPAT), le32(sb, RO_COMPAT), options.crc32c);
        let (is_64bit, has_checksums) = (incompat & 0x80 != 0, ro_compat & 0x400 != 0);
        intact(!has_checksums || crc32c(!0, &sb[..1020]) == le32(sb, 1020), "the superblock")?;
        check_features(sb)?;
        intact(sb[STATE] & STATE_ERRORS == 0, "it is marked as having errors")?;
        let mut layout = Self {
            block_bytes: 1024 << le32(sb, 0x18),
            blocks: join(if is_64bit { le32(sb, 0x150) } else { 0 }, le32(sb, 0x4)),
            first_block: le32(sb, 0x14).into(),
            groups: 0,
            blocks_per_group: le32(sb, 0x20),
            inodes_per_group: le32(sb, 0x28),
            inodes: le32(sb, 0),
            first_inode: le32(sb, 0x54),
            inode_bytes: le16(sb, 0x58),
            descriptor_bytes: if is_64bit { le16(sb, 0xfe) } else { 32 },
            reserved_descriptor_blocks: le16(sb, 0xce) as u64,
            journal_inode: le32(sb, 0xe0),
            orphan_inode: le32(sb, 0x280),
            is_64bit,
            has_dir_nlink: ro_compat & 0x20 != 0,
            has_checksums,
            seed: if incompat & 0x2000 != 0 { le32(sb, 0x270) } else { crc32c(!0, &sb[0x68..0x78]) },
            hash_seed: get(sb, 0xec),
            hashes_unsigned: le32(sb, 0x160) & 2 != 0,
            crc32c,
        };
        intact(layout.blocks <= device_bytes / layout.block_bytes as u64, "it is larger than its device")?;
        layout.groups = layout.count_groups().ok_or(Error::Damaged("the superblock"))?;
        Ok(layout)
    }

    /// `None` if the geometry is impossible.
    fn count_groups(&self) -> Option<u32> {
        let fits_bitmap =
            |count: u32| count.is_multiple_of(8) && (8..=8 * self.block_bytes).contains(&(count as _));
        let is_sound = fits_bitmap(self.blocks_per_group)
            && fits_bitmap(self.inodes_per_group)
            && self.first_block == self.superblock().0
            && self.blocks > self.first_block
            && self.inode_bytes.is_power_of_two()
            && (128..=self.block_bytes).contains(&self.inode_bytes)
            && matches!(self.descriptor_bytes, 32 | 64)
            && (11..self.inodes).contains(&self.first_inode);
        let groups =
            is_sound.then(|| (self.blocks - self.first_block).div_ceil(self.blocks_per_group.into()))?;
        u32::try_from(groups)
            .ok()
            .filter(|groups| groups.checked_mul(self.inodes_per_group) == Some(self.inodes))
    }

    /// The block that holds the superblock, and the offset in it.
    pub fn superblock(&self) -> (u64, usize) {
        (SUPERBLOCK_AT / self.block_bytes as u64, SUPERBLOCK_AT as usize % self.block_bytes)
    }

    pub fn offset(&self, block: u64) -> u64 {
        block * self.block_bytes as u64
    }

    pub fn crc(&self, seed: u32, parts: &[&[u8]]) -> u32 {
        parts.iter().fold(seed, |sum, part| (self.crc32c)(sum, part))
    }

    /// Whether the blocks lie in the volume, after its superblock.
    pub fn contains(&self, start: u64, count: u64) -> bool {
        start > self.first_block && start.saturating_add(count) <= self.blocks
    }

    pub fn group_start(&self, group: u32) -> u64 {
        self.first_block + u64::from(group) * u64::from(self.blocks_per_group)
    }

    /// The last group may be short.
    pub fn group_blocks(&self, group: u32) -> usize {
        (self.blocks - self.group_start(group)).min(self.blocks_per_group.into()) as usize
    }

    /// The group of a block, and its bit there.
    pub fn locate(&self, block: u64) -> (u32, usize) {
        let (index, per_group) = (block - self.first_block, u64::from(self.blocks_per_group));
        ((index / per_group) as u32, (index % per_group) as usize)
    }

    pub fn inode_table_blocks(&self) -> u64 {
        (self.inodes_per_group as usize * self.inode_bytes).div_ceil(self.block_bytes) as u64
    }

    /// How many blocks at a group's start hold a copy of the superblock and descriptors.
    pub fn backup_blocks(&self, group: u32) -> u64 {
        let is_power_of = |base: u32| base.pow(group.ilog(base)) == group;
        if group != 0 && ![3, 5, 7].into_iter().any(is_power_of) {
            return 0;
        }
        let descriptors = (self.groups as usize * self.descriptor_bytes).div_ceil(self.block_bytes);
        1 + descriptors as u64 + self.reserved_descriptor_blocks
    }

    /// A logical block number has 32 bits, and the last is not used.
    pub fn max_file_bytes(&self) -> u64 {
        self.offset(u32::MAX.into())
    }
}
