//! EROFS's structures, as far as we need them. paged/compressed.rs has the index of a compressed file.

use crate::types::{Stat, Time};
use zerocopy::little_endian::{I64, U16, U32, U64};
use zerocopy::{FromBytes, Immutable, KnownLayout};

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Superblock {
    pub magic: U32,
    _checksum: U32,
    _compatible_features: U32,
    pub block_bits: u8,
    _extra_slots: u8,
    pub root_slot: U16,
    _inode_count: U64,
    pub built_seconds: I64,
    pub built_nanoseconds: U32,
    pub block_count: U32,
    pub first_slot_block: U32,
    _first_attribute_block: U32,
    _uuid_and_label: [u8; 32],
    pub incompatible_features: U32,
}

/// The public fields have the same place in an [`ExtendedInode`].
#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct CompactInode {
    /// Bit 0 is set in an extended inode. Bits 1 to 3 are the data's layout.
    pub format: U16,
    pub attribute_count: U16,
    mode: U16,
    links: U16,
    size: U32,
    seconds_after_build: U32,
    pub block_or_device: U32,
    _serial: U32,
    uid: U16,
    gid: U16,
    _reserved: U32,
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ExtendedInode {
    _format_and_attribute_count: U32,
    mode: U16,
    _reserved: U16,
    size: U64,
    _block_or_device: U32,
    _serial: U32,
    uid: U32,
    gid: U32,
    seconds: I64,
    nanoseconds: U32,
    links: U32,
    _padding: [u8; 16],
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct FolderEntry {
    pub slot: U64,
    pub name_offset: U16,
    pub kind: u8,
    _reserved: u8,
}

impl CompactInode {
    #[inline(always)]
    pub fn data_layout(&self) -> u16 {
        self.format.get() >> 1 & 7
    }

    /// The size of the extended attributes between the inode and its inline data.
    pub fn attribute_bytes(&self) -> usize {
        match usize::from(self.attribute_count.get()) {
            0 => 0,
            count => 12 + (count - 1) * 4,
        }
    }

    pub fn stat(&self, inode: u64, built: Time) -> Stat {
        let seconds = built.seconds.wrapping_add(self.seconds_after_build.get().into());
        Stat {
            links: self.links.get().into(),
            uid: self.uid.get().into(),
            gid: self.gid.get().into(),
            size: self.size.get().into(),
            ..Stat::blank(inode, self.mode.get().into(), Time { seconds, ..built })
        }
    }
}

impl ExtendedInode {
    pub fn stat(&self, inode: u64) -> Stat {
        let time = Time { seconds: self.seconds.get(), nanoseconds: self.nanoseconds.get() };
        Stat {
            links: self.links.get(),
            uid: self.uid.get(),
            gid: self.gid.get(),
            size: self.size.get(),
            ..Stat::blank(inode, self.mode.get().into(), time)
        }
    }
}
