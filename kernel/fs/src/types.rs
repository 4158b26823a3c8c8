//! The plain values that operations take and give.

use alloc::{collections::TryReserveError, vec::Vec};
use linux_raw_sys::errno::ENOSPC;
use linux_raw_sys::general::{S_IFDIR, S_IFMT, UTIME_NOW};

pub(crate) const PAGE: u64 = unikiln_hal::PAGE_BYTES as u64;
pub const NAME_MAX: usize = 255;
/// Counts the final NUL, as on Linux.
pub const PATH_MAX: usize = 4096;

/// A Linux error number, positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u32);

pub type Result<T> = core::result::Result<T, Errno>;

impl From<TryReserveError> for Errno {
    fn from(_: TryReserveError) -> Self {
        Self(ENOSPC)
    }
}

pub(crate) fn ensure(condition: bool, errno: u32) -> Result<()> {
    if condition { Ok(()) } else { Err(Errno(errno)) }
}

pub(crate) fn copy_of(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

/// Spreads numbers that are close together over a hash table.
pub(crate) fn spread(number: u64) -> u64 {
    let product = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

/// The major and minor numbers in a device number.
pub fn split_device(number: u32) -> [u32; 2] {
    [number >> 8 & 0xfff, number & 0xff | number >> 12 & !0xff]
}

/// What tells an inode from all others, for as long as something holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub device: u32,
    pub number: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl Time {
    /// Asks `utimens` for the present time.
    pub const NOW: Self = Self { seconds: 0, nanoseconds: UTIME_NOW };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User<'a> {
    pub uid: u32,
    pub gid: u32,
    /// The supplementary groups.
    pub groups: &'a [u32],
}

impl User<'_> {
    pub const ROOT: Self = Self { uid: 0, gid: 0, groups: &[] };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stat {
    /// Encoded as `st_dev` is.
    pub device: u32,
    /// Never zero.
    pub inode: u64,
    pub mode: u32,
    pub links: u32,
    pub uid: u32,
    pub gid: u32,
    /// Encoded as `st_rdev` is.
    pub rdev: u32,
    pub size: u64,
    /// In units of 512 bytes.
    pub blocks: u64,
    pub atime: Time,
    pub mtime: Time,
    pub ctime: Time,
}

impl Stat {
    /// One of the `S_IF*` values.
    pub fn kind(&self) -> u32 {
        self.mode & S_IFMT
    }

    pub fn is_folder(&self) -> bool {
        self.kind() == S_IFDIR
    }

    pub fn blank(inode: u64, mode: u32, time: Time) -> Self {
        let (atime, mtime, ctime) = (time, time, time);
        Self {
            device: 0,
            inode,
            mode,
            links: 0,
            uid: 0,
            gid: 0,
            rdev: 0,
            size: 0,
            blocks: 0,
            atime,
            mtime,
            ctime,
        }
    }
}

/// One name in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub inode: u64,
    /// One of the `DT_*` values.
    pub kind: u8,
    pub name: &'a [u8],
    /// The cookie that continues after this entry.
    pub next: u64,
}

/// The size of a filesystem, and what is left of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub pages: u64,
    pub free_pages: u64,
    pub inodes: u64,
    pub free_inodes: u64,
}
