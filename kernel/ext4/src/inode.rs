//! Inodes: an operation loads a copy, changes it, and stores it.

use crate::bytes::{get, join, le16, le32, put};
use crate::checksum::Kind;
use crate::error::{Error, Result, intact};
use crate::layout::Layout;
use crate::volume::Volume;
use crate::{Metadata, Stat, Time, extents};
use core::ops::Range;
use linux_raw_sys::general::{S_IFBLK, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFMT, S_IFREG, S_IFSOCK};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

pub const INDEXED: u32 = 0x1000;
pub const HAS_EXTENTS: u32 = 0x8_0000;
/// The count of blocks is not in units of 512 bytes. No file under the size limit needs this.
const HUGE_FILE: u32 = 0x4_0000;

/// What every inode has. A larger one says how much more of [`Raw`] it holds.
const BASE_BYTES: usize = 128;
const CHECKSUM_LOW: usize = 0x7c;
const CHECKSUM_HIGH: usize = 0x82;

/// The kinds of inode, in the order in which a folder's entries number them from 1.
pub const KINDS: [u32; 7] = [S_IFREG, S_IFDIR, S_IFCHR, S_IFBLK, S_IFIFO, S_IFSOCK, S_IFLNK];

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Raw {
    pub mode: u16,
    uid: u16,
    size: u32,
    atime: i32,
    ctime: i32,
    mtime: i32,
    /// On the orphan list, the next inode there. (Otherwise the time of deletion.)
    pub next_orphan: u32,
    gid: u16,
    pub links: u16,
    sectors: u32,
    pub flags: u32,
    version: u32,
    /// The root of the extent tree, a short link's target, or a device's number.
    pub body: [u8; 60],
    generation: u32,
    attribute_block: u32,
    size_high: u32,
    obsolete: u32,
    sectors_high: u16,
    attribute_block_high: u16,
    uid_high: u16,
    gid_high: u16,
    checksum_low: u16,
    reserved: u16,
    extra_bytes: u16,
    checksum_high: u16,
    ctime_extra: u32,
    mtime_extra: u32,
    atime_extra: u32,
    birth: i32,
    birth_extra: u32,
    version_high: u32,
    project: u32,
}

#[derive(Clone, Copy)]
pub struct Inode {
    pub number: u32,
    /// Starts the checksums of the inode and of its blocks.
    pub seed: u32,
    pub raw: Raw,
}

/// The extra word has two more bits of seconds, under the nanoseconds.
fn decode_time(seconds: i32, extra: u32) -> Time {
    Time {
        seconds: i64::from(seconds) + (i64::from(extra & 3) << 32),
        nanoseconds: (extra >> 2).min(999_999_999),
    }
}

fn encode_time(time: Time) -> (i32, u32) {
    let seconds = time.seconds.clamp(i32::MIN.into(), i64::from(i32::MAX) + (3 << 32));
    let epoch = (seconds - i64::from(seconds as i32)) >> 32;
    (seconds as i32, time.nanoseconds << 2 | epoch as u32)
}

fn seed(layout: &Layout, number: u32, generation: u32) -> u32 {
    layout.crc(layout.seed, &[[number, generation].as_bytes()])
}

fn extra_bytes(stored: &[u8]) -> usize {
    if stored.len() > BASE_BYTES { le16(stored, BASE_BYTES) } else { 0 }
}

/// Each half of the checksum that a stored inode has room for: its offset, and what it should be.
fn checksum(layout: &Layout, seed: u32, stored: &[u8]) -> impl Iterator<Item = (usize, u16)> + use<> {
    let halves = if layout.has_checksums { 1 + usize::from(extra_bytes(stored) >= 4) } else { 0 };
    let (mut sum, mut from) = (seed, 0);
    for at in [CHECKSUM_LOW, CHECKSUM_HIGH].into_iter().take(halves) {
        (sum, from) = (layout.crc(sum, &[&stored[from..at], &[0; 2]]), at + 2);
    }
    sum = if halves == 0 { 0 } else { layout.crc(sum, &[&stored[from..]]) };
    [(CHECKSUM_LOW, sum as u16), (CHECKSUM_HIGH, (sum >> 16) as u16)].into_iter().take(halves)
}

impl Inode {
    pub fn kind(&self) -> u32 {
        u32::from(self.raw.mode) & S_IFMT
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == S_IFDIR
    }

    pub fn has(&self, flag: u32) -> bool {
        self.raw.flags & flag != 0
    }

    pub fn size(&self) -> u64 {
        join(self.raw.size_high, self.raw.size)
    }

    pub fn set_size(&mut self, size: u64) {
        (self.raw.size_high, self.raw.size) = ((size >> 32) as u32, size as u32);
    }

    pub fn count_blocks(&mut self, layout: &Layout, change: i64) {
        let sectors = join(self.raw.sectors_high, self.raw.sectors);
        let sectors = sectors.saturating_add_signed(change * (layout.block_bytes / 512) as i64);
        (self.raw.sectors_high, self.raw.sectors) = ((sectors >> 32) as u16, sectors as u32);
    }

    /// Zero if there is none.
    pub fn attribute_block(&self) -> u64 {
        join(self.raw.attribute_block_high, self.raw.attribute_block)
    }

    pub fn set_attribute_block(&mut self, block: u64) {
        (self.raw.attribute_block_high, self.raw.attribute_block) = ((block >> 32) as u16, block as u32);
    }

    /// Where the fields end, and extended attributes may start.
    pub fn field_bytes(&self) -> usize {
        BASE_BYTES + usize::from(self.raw.extra_bytes)
    }

    pub fn changed(&mut self, now: Time) {
        (self.raw.ctime, self.raw.ctime_extra) = encode_time(now);
    }

    pub fn modified(&mut self, now: Time) {
        self.changed(now);
        (self.raw.mtime, self.raw.mtime_extra) = encode_time(now);
    }

    /// Leaves the inode's kind as it is.
    pub fn set_metadata(&mut self, new: &Metadata) {
        self.raw.mode = (self.kind() | new.mode & !S_IFMT) as u16;
        (self.raw.uid_high, self.raw.uid) = ((new.uid >> 16) as u16, new.uid as u16);
        (self.raw.gid_high, self.raw.gid) = ((new.gid >> 16) as u16, new.gid as u16);
        (self.raw.atime, self.raw.atime_extra) = encode_time(new.atime);
        self.modified(new.mtime);
        self.changed(new.ctime);
    }

    /// A number that fits in 16 bits is in the body's first word, and any other in its second.
    pub fn set_rdev(&mut self, rdev: u32) {
        put(&mut self.raw.body, if rdev <= 0xffff { 0 } else { 4 }, rdev);
    }

    pub fn stat(&self) -> Stat {
        let raw = &self.raw;
        let rdev = match get::<[u32; 2]>(&raw.body, 0) {
            _ if !matches!(self.kind(), S_IFCHR | S_IFBLK) => 0,
            [0, wide] => wide,
            [narrow, _] => narrow,
        };
        let metadata = Metadata {
            mode: raw.mode.into(),
            uid: u32::from(raw.uid_high) << 16 | u32::from(raw.uid),
            gid: u32::from(raw.gid_high) << 16 | u32::from(raw.gid),
            atime: decode_time(raw.atime, raw.atime_extra),
            mtime: decode_time(raw.mtime, raw.mtime_extra),
            ctime: decode_time(raw.ctime, raw.ctime_extra),
        };
        let blocks = join(raw.sectors_high, raw.sectors);
        Stat { inode: self.number, metadata, links: raw.links.into(), rdev, size: self.size(), blocks }
    }
}

impl Volume {
    pub fn stat(&mut self, inode: u32) -> Result<Stat> {
        Ok(self.load(inode)?.stat())
    }

    pub fn set_metadata(&mut self, inode: u32, metadata: &Metadata) -> Result<()> {
        self.change_inode(inode, |_, inode| {
            inode.set_metadata(metadata);
            Ok(())
        })
    }

    /// An operation on one inode, which is stored afterwards.
    pub(crate) fn change_inode<T>(
        &mut self,
        number: u32,
        operation: impl FnOnce(&mut Self, &mut Inode) -> Result<T>,
    ) -> Result<T> {
        self.change(|volume| {
            let mut inode = volume.load(number)?;
            let value = operation(volume, &mut inode)?;
            volume.store(&inode).map(|()| value)
        })
    }

    /// The block of the inode table that holds an inode, and its bytes there.
    pub(crate) fn inode_place(&mut self, number: u32) -> Result<(u64, Range<usize>)> {
        intact((1..=self.layout.inodes).contains(&number), "an inode's number")?;
        let (group, index) = self.locate_inode(number);
        let (offset, block_bytes) = (index * self.layout.inode_bytes, self.layout.block_bytes);
        let at = offset % block_bytes;
        Ok((
            self.descriptor(group)?.inode_table() + (offset / block_bytes) as u64,
            at..at + self.layout.inode_bytes,
        ))
    }

    fn recent(&mut self, number: u32) -> &mut Option<Inode> {
        &mut self.recent[number as usize % self.recent.len()]
    }

    pub(crate) fn load(&mut self, number: u32) -> Result<Inode> {
        if let Some(inode) = self.recent(number).as_ref().filter(|inode| inode.number == number) {
            return Ok(*inode);
        }
        let inode = self.read_inode(number)?;
        Ok(*self.recent(number).insert(inode))
    }

    fn read_inode(&mut self, number: u32) -> Result<Inode> {
        let ((block, range), layout) = (self.inode_place(number)?, &self.layout);
        let stored = &self.cache.read(block, Kind::Inodes)?[range];
        let fields = BASE_BYTES + extra_bytes(stored);
        intact(fields <= stored.len() && fields.is_multiple_of(4), "an inode")?;
        let (mut raw, known) = (Raw::new_zeroed(), fields.min(size_of::<Raw>()));
        raw.as_mut_bytes()[..known].copy_from_slice(&stored[..known]);
        if raw.flags & HAS_EXTENTS == 0
            && matches!(u32::from(raw.mode) & S_IFMT, S_IFREG | S_IFDIR)
            && let Some(root) = extents::from_block_list(&raw.body)
        {
            (raw.body, raw.flags) = (root, raw.flags | HAS_EXTENTS);
        }
        let inode = Inode { number, seed: seed(layout, number, raw.generation), raw };
        let is_sound = checksum(layout, inode.seed, stored).all(|(at, half)| get::<u16>(stored, at) == half)
            && KINDS.contains(&inode.kind())
            && inode.size() <= layout.max_file_bytes()
            && (!inode.has(HAS_EXTENTS) || extents::is_sound(layout, &raw.body));
        intact(is_sound, "an inode")?;
        if inode.has(HUGE_FILE) { Err(Error::Unsupported("a file of over 16 TiB")) } else { Ok(inode) }
    }

    pub(crate) fn store(&mut self, inode: &Inode) -> Result<()> {
        let (block, range) = self.inode_place(inode.number)?;
        let stored = self.cache.edit(block, Kind::Inodes, range)?;
        let known = inode.field_bytes().min(size_of::<Raw>());
        stored[..known].copy_from_slice(&inode.raw.as_bytes()[..known]);
        checksum(&self.layout, inode.seed, stored).for_each(|(at, half)| put(stored, at, half));
        // The cache holds what a read would give: no field that a small inode lacks, and no blank inode.
        let mut cached = *inode;
        cached.raw.as_mut_bytes()[known..].fill(0);
        *self.recent(inode.number) = Some(cached).filter(|inode| inode.raw.mode != 0);
        Ok(())
    }

    /// Wipes an inode's place, and gives an empty inode of the next generation, for the caller to store.
    pub(crate) fn blank_inode(&mut self, number: u32) -> Result<Inode> {
        let (block, range) = self.inode_place(number)?;
        *self.recent(number) = None;
        let mut raw = Raw::new_zeroed();
        (raw.birth, raw.birth_extra) = encode_time(self.now());
        let stored = self.cache.edit(block, Kind::Inodes, range)?;
        raw.generation = le32(stored, core::mem::offset_of!(Raw, generation)).wrapping_add(1);
        raw.extra_bytes = (stored.len().min(size_of::<Raw>()) - BASE_BYTES) as u16;
        stored.fill(0);
        Ok(Inode { number, seed: seed(&self.layout, number, raw.generation), raw })
    }
}
