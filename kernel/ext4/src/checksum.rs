//! The kinds of metadata block, and how each is checked when read and sealed before it is written.
//!
//! A block that passes [`Kind::check`] has a structure that its users can walk without leaving the block.

use crate::bytes::{le16, le32, put};
use crate::error::{Result, intact};
use crate::folder::{index, leaf};
use crate::groups::{self, Bitmap};
use crate::layout::Layout;
use crate::{attributes, extents};
use crc::{Algorithm, CRC_32_ISCSI, Crc, Table};

/// CRC-32C as ext4 uses it: it continues from `seed`, and is not inverted at the end.
pub fn crc32c(seed: u32, bytes: &[u8]) -> u32 {
    static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&Algorithm { xorout: 0, ..CRC_32_ISCSI });
    let mut digest = CRC.digest_with_initial(seed.reverse_bits());
    digest.update(bytes);
    digest.finalize()
}

/// A `seed` is that of the inode that owns the block.
#[derive(Clone, Copy)]
pub enum Kind {
    Superblock,
    Descriptors {
        first_group: u32,
    },
    /// `checksum` is what the group's descriptor holds.
    Bitmap {
        group: u32,
        of: Bitmap,
        checksum: u32,
    },
    /// Each inode has a checksum of its own.
    Inodes,
    Extents {
        seed: u32,
    },
    Leaf {
        seed: u32,
    },
    IndexRoot {
        seed: u32,
    },
    IndexNode {
        seed: u32,
    },
    Attributes,
    Orphans {
        seed: u32,
    },
    LinkTarget,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Superblock => "the superblock",
            Self::Descriptors { .. } => "a group descriptor",
            Self::Bitmap { .. } => "a bitmap",
            Self::Inodes => "an inode",
            Self::Extents { .. } => "an extent tree",
            Self::Leaf { .. } => "a folder",
            Self::IndexRoot { .. } | Self::IndexNode { .. } => "a folder's index",
            Self::Attributes => "extended attributes",
            Self::Orphans { .. } => "the orphan file",
            Self::LinkTarget => "a symbolic link",
        }
    }

    pub fn check(self, layout: &Layout, block: u64, bytes: &[u8]) -> Result<()> {
        let is_sound = match self {
            Self::Descriptors { first_group } => groups::are_sound(layout, first_group, bytes),
            Self::Bitmap { of, checksum, .. } => {
                !layout.has_checksums || of.checksum(layout, bytes) == checksum
            }
            Self::Extents { .. } => extents::is_sound(layout, bytes),
            Self::Leaf { .. } => leaf::is_sound(layout, bytes),
            Self::IndexRoot { .. } => index::is_sound_root(layout, bytes),
            Self::IndexNode { .. } => index::is_sound(layout, bytes, index::NODE_TABLE),
            Self::Attributes => attributes::is_sound_block(bytes),
            Self::Superblock | Self::Inodes | Self::Orphans { .. } | Self::LinkTarget => true,
        };
        let matches = || self.checksum(layout, block, bytes).is_none_or(|(at, sum)| le32(bytes, at) == sum);
        intact(is_sound && matches(), self.name())
    }

    pub fn seal(self, layout: &Layout, block: u64, bytes: &mut [u8]) {
        if let Some((at, sum)) = self.checksum(layout, block, bytes) {
            put(bytes, at, sum);
        }
    }

    /// Where the block's own checksum lies, and what it should be.
    fn checksum(self, layout: &Layout, block: u64, bytes: &[u8]) -> Option<(usize, u32)> {
        if !layout.has_checksums {
            return None;
        }
        let (end, number) = (bytes.len(), block.to_le_bytes());
        let of_index = |seed, table: usize| {
            let (limit, count) = (le16(bytes, table), le16(bytes, table + 2));
            let tail = table + limit * 8;
            (tail + 4, layout.crc(seed, &[&bytes[..table + count * 8], &bytes[tail..tail + 4], &[0; 4]]))
        };
        Some(match self {
            Self::Superblock => {
                let start = layout.superblock().1;
                (start + 1020, layout.crc(!0, &[&bytes[start..start + 1020]]))
            }
            Self::Extents { seed } => {
                let tail = 12 + 12 * le16(bytes, 4);
                (tail, layout.crc(seed, &[&bytes[..tail]]))
            }
            Self::Leaf { seed } => (end - 4, layout.crc(seed, &[&bytes[..end - 12]])),
            Self::IndexRoot { seed } => of_index(seed, index::ROOT_TABLE),
            Self::IndexNode { seed } => of_index(seed, index::NODE_TABLE),
            Self::Attributes => {
                (16, layout.crc(layout.seed, &[&number, &bytes[..16], &[0; 4], &bytes[20..]]))
            }
            Self::Orphans { seed } => (end - 4, layout.crc(seed, &[&number, &bytes[..end - 8]])),
            Self::Descriptors { .. } | Self::Bitmap { .. } | Self::Inodes | Self::LinkTarget => return None,
        })
    }
}
