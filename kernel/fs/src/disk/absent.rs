//! The stand-in for the disk's page cache in a kernel whose files are all in memory.

use crate::types::Result;
use crate::{Durability, Inode, Location};
use core::ops::Range;

#[inline(always)]
pub fn balance() {}

#[inline(always)]
pub fn reclaim(_pages: u64) -> bool {
    false
}

#[inline(always)]
pub fn cached_pages() -> u64 {
    0
}

impl Inode {
    #[inline(always)]
    pub fn is_on_disk(&self) -> bool {
        false
    }

    #[inline(always)]
    pub fn is_cached(&self, _bytes: Range<u64>) -> bool {
        true
    }

    #[inline(always)]
    pub fn sync_range(&self, _bytes: Range<u64>, _: Durability) -> Result<()> {
        Ok(())
    }
}

impl Location {
    #[inline(always)]
    pub fn sync_filesystem(&self) -> Result<()> {
        Ok(())
    }
}
