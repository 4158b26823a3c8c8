//! Which pages of a disk or of a compressed file are in memory. A page that has come in stays, so reading takes no lock.

use super::Page;
use crate::types::{Errno, Result};
use alloc::vec::Vec;
use linux_raw_sys::errno::ENOMEM;
use unikiln_hal::sync::Once;

/// A leaf is under a page, so it never needs contiguous memory.
const LEAF_PAGES: u64 = 128;

/// Each entry has its page and the rest of the run that came in with it.
type Leaf = Vec<Once<&'static [Page]>>;

pub struct Table {
    pub page_count: u64,
    leaves: Vec<Once<Leaf>>,
}

fn empty<T>(count: u64) -> Result<Vec<Once<T>>> {
    let mut cells = Vec::new();
    cells.try_reserve_exact(count as usize).map_err(|_| Errno(ENOMEM))?;
    cells.resize_with(count as usize, Once::new);
    Ok(cells)
}

impl Table {
    pub fn new(page_count: u64) -> Result<Self> {
        Ok(Self { page_count, leaves: empty(page_count.div_ceil(LEAF_PAGES))? })
    }

    /// The page and some that follow it, or none if it is not in memory.
    #[inline]
    pub fn run(&self, index: u64) -> &'static [Page] {
        let find = || {
            self.leaves.get((index / LEAF_PAGES) as usize)?.get()?.get((index % LEAF_PAGES) as usize)?.get()
        };
        find().copied().unwrap_or_default()
    }

    /// Comes before `insert`, for each of its pages. One CPU at a time may call either.
    pub fn prepare(&self, index: u64) -> Result<()> {
        let leaf = &self.leaves[(index / LEAF_PAGES) as usize];
        if leaf.get().is_none() {
            leaf.set(empty(LEAF_PAGES.min(self.page_count - index / LEAF_PAGES * LEAF_PAGES))?);
        }
        Ok(())
    }

    /// None of the pages may be there already.
    pub fn insert(&self, first: u64, pages: &'static [Page]) {
        for (at, index) in (first..first + pages.len() as u64).enumerate() {
            self.leaves[(index / LEAF_PAGES) as usize][(index % LEAF_PAGES) as usize].set(&pages[at..]);
        }
    }
}
