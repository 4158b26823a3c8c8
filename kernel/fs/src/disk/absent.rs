//! The stand-in for the disk's page cache in a kernel whose files are all in memory.

use crate::types::{Errno, Result, User};
use crate::{Durability, Inode, Location};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::EOPNOTSUPP;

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
    pub fn sync_range(&self, _bytes: Range<u64>, _: Durability) -> Result<()> {
        Ok(())
    }
}

impl Location {
    #[inline(always)]
    pub fn sync_filesystem(&self) -> Result<()> {
        Ok(())
    }

    pub fn attribute(&self, _: User<'_>, _name: &[u8]) -> Result<Vec<u8>> {
        Err(Errno(EOPNOTSUPP))
    }

    pub fn attribute_names(&self, _: User<'_>) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    pub fn set_attribute(&self, _: User<'_>, _name: &[u8], _value: Option<&[u8]>, _flags: u32) -> Result<()> {
        Err(Errno(EOPNOTSUPP))
    }
}
