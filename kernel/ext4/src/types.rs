//! The device, and the plain values that operations take and give.

use crate::Result;

pub const ROOT: u32 = 2;
pub const NAME_MAX: usize = 255;

/// A disk. Offsets and lengths are in bytes, and multiples of 1024. Each call returns once the device is done.
pub trait Device: Send + Sync {
    fn bytes(&self) -> u64;
    fn read(&self, offset: u64, into: &mut [u8]) -> Result<()>;
    /// Writes each buffer at its offset, in any order.
    fn write(&self, buffers: &[(u64, &[u8])]) -> Result<()>;
    /// Makes every write that has returned durable.
    fn flush(&self) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Options {
    /// Nothing is written. A journal that needs replay is applied in memory.
    pub read_only: bool,
    /// Roughly how much memory metadata may take, before counting copies that await a checkpoint.
    pub cache_bytes: usize,
    pub clock: fn() -> Time,
    /// [`crate::crc32c`], or the processor's instruction for it.
    pub crc32c: fn(u32, &[u8]) -> u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    pub seconds: i64,
    pub nanoseconds: u32,
}

/// The part of an inode that its owner may set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub atime: Time,
    pub mtime: Time,
    pub ctime: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    pub inode: u32,
    pub metadata: Metadata,
    pub links: u32,
    /// Encoded as `st_rdev` is.
    pub rdev: u32,
    pub size: u64,
    /// In units of 512 bytes.
    pub blocks: u64,
}

/// An inode to create. Its mode says of which kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewInode<'a> {
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub rdev: u32,
    /// For a symbolic link.
    pub target: &'a [u8],
}

/// A name in a folder.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub folder: u32,
    pub name: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub inode: u32,
    /// One of the `DT_*` values.
    pub kind: u8,
    pub name: &'a [u8],
    /// The position that continues after this entry. It is at least 3, and stays valid as the folder changes.
    pub next: u64,
}

/// A stretch of a file that is stored in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub place: Place,
    pub bytes: u64,
}

/// Where a run starts on the device, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Hole,
    /// Allocated, but reads as zeros.
    Unwritten(u64),
    Written(u64),
}

/// Which blocks an allocation may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Only those that are promised to nobody.
    Unreserved,
    /// Any: the caller holds a reservation, and gives it back afterwards.
    Reserved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rename {
    Replace,
    NoReplace,
    Exchange,
}

/// What `statfs` reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub block_bytes: u64,
    /// Not counting the journal, inode tables and other fixed structures.
    pub blocks: u64,
    pub free_blocks: u64,
    /// What a program can still write.
    pub available_blocks: u64,
    pub inodes: u64,
    pub free_inodes: u64,
}
