//! What the page cache needs from a filesystem on a disk.

use crate::{Inode, Result};
use core::ops::Range;
use unikiln_hal::Frame;

/// What `SEEK_DATA` and `SEEK_HOLE` look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sought {
    Data,
    Hole,
}

/// The data of regular files. No spin lock is held, so any method may park. A method that allocates or frees blocks
/// corrects `blocks` with [`Inode::refresh`], but never `size`: the size in memory is ahead of the disk's.
///
/// For one inode, `set_size`, `allocate` and `punch` come one at a time, and no `write` comes during `set_size` or `punch`.
/// The others come at any time. What a `read` brings from blocks that were freed meanwhile is thrown away.
pub trait Store {
    fn max_file_bytes(&self) -> u64;

    /// Fills `frames` with the pages from `first` on. They may hold anything, so holes must be filled with zeros.
    fn read(&self, inode: &Inode, first: u64, frames: &[Frame]) -> Result<()>;

    /// Where the first data or the first hole in a range starts, or else the range's end.
    fn seek(&self, inode: &Inode, bytes: Range<u64>, sought: Sought) -> Result<u64>;

    /// Comes before pages turn dirty. Unless all their blocks are allocated, it promises each page room and gives `true`.
    fn reserve(&self, inode: &Inode, indices: Range<u64>) -> Result<bool>;

    /// Takes back that many promises, once their pages have been written or dropped.
    fn unreserve(&self, pages: u64);

    /// Writes pages, given by rising index, but nothing of them in blocks past `size`. The file on the disk grows to
    /// cover them, up to `size`. It returns once the device has them, and need not flush.
    fn write(&self, inode: &Inode, pages: &[(u64, Frame)], size: u64) -> Result<()>;

    /// Sets the size on the disk, and frees the blocks past it.
    fn set_size(&self, inode: &Inode, size: u64) -> Result<()>;

    /// Gives blocks to the holes in a range. They read as zeros, and the size stays.
    fn allocate(&self, inode: &Inode, bytes: Range<u64>) -> Result<()>;

    /// Frees the blocks of whole pages.
    fn punch(&self, inode: &Inode, bytes: Range<u64>) -> Result<()>;

    /// Frees an inode that has no links, and that nothing holds any more.
    fn release(&self, number: u64) -> Result<()>;

    /// Makes durable every change and every `write` that has returned. Once it has failed, it must always fail.
    fn commit(&self) -> Result<()>;

    /// An extended attribute's value. Permissions have been checked, here and below.
    fn attribute(&self, inode: &Inode, name: &[u8]) -> Result<alloc::vec::Vec<u8>>;

    /// The names of the extended attributes, each ended by a NUL.
    fn attribute_names(&self, inode: &Inode) -> Result<alloc::vec::Vec<u8>>;

    /// With no value, removes the attribute. The flags are those of `setxattr`.
    fn set_attribute(&self, inode: &Inode, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()>;
}
