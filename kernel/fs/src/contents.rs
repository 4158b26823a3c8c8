//! A file's bytes: pages in memory, over what is left of its extent in the image.
//!
//! A page in memory hides the same page of the extent. A page in neither is a hole.
//! Each page in memory is paid for from `free_pages`.

use crate::erofs::Extent;
use crate::page::{FilePage, PAGE_BYTES, Page};
use crate::types::{Errno, Result, ensure, spread};
use core::ops::Range;
use hashbrown::HashTable;
use linux_raw_sys::errno::ENOSPC;

pub const PAGE: u64 = PAGE_BYTES as u64;

#[derive(Clone)]
pub struct Contents<P> {
    pub lower: Extent,
    pages: HashTable<(u64, P)>,
}

fn rehash<P>(entry: &(u64, P)) -> u64 {
    spread(entry.0)
}

impl<P: Page> Contents<P> {
    pub fn new(lower: Extent) -> Self {
        Self { lower, pages: HashTable::new() }
    }

    pub fn pages_in_memory(&self) -> u64 {
        self.pages.len() as u64
    }

    fn in_memory(&self, index: u64) -> Option<&P> {
        self.pages.find(spread(index), |entry| entry.0 == index).map(|entry| &entry.1)
    }

    pub fn page(&self, index: u64) -> FilePage<P> {
        match (self.in_memory(index), self.lower.whole_block(index)) {
            (Some(page), _) => FilePage::Memory(page.clone()),
            (None, Some(block)) => FilePage::Image(block),
            (None, None) => FilePage::Partial(self.lower.block(index)),
        }
    }

    /// The start of what lies at `offset`, if that is still the image's.
    pub fn in_image(&self, offset: u64) -> &'static [u8] {
        let bytes = match offset / PAGE {
            index if self.pages.is_empty() => self.lower.run(index),
            index if self.in_memory(index).is_none() => self.lower.block(index),
            _ => &[],
        };
        bytes.get((offset % PAGE) as usize..).unwrap_or_default()
    }

    /// Shows `sink` a range of one page, in one or two pieces.
    pub fn read(
        &self,
        index: u64,
        range: Range<usize>,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(page) = self.in_memory(index) {
            return page.with(|bytes| sink(&bytes[range]));
        }
        let block = self.lower.block(index);
        let data = &block[range.start.min(block.len())..range.end.min(block.len())];
        if !data.is_empty() {
            sink(data)?;
        }
        // Small, because it is part of every kernel's file.
        static ZEROS: [u8; 256] = [0; 256];
        for start in (range.start + data.len()..range.end).step_by(ZEROS.len()) {
            sink(&ZEROS[..ZEROS.len().min(range.end - start)])?;
        }
        Ok(())
    }

    /// The page in memory, copied up or made if need be.
    pub fn writable(&mut self, index: u64, free_pages: &mut u64) -> Result<P> {
        if let Some(page) = self.in_memory(index) {
            return Ok(page.clone());
        }
        ensure(*free_pages > 0, ENOSPC)?;
        self.pages.try_reserve(1, rehash)?;
        let page = P::zeroed().ok_or(Errno(ENOSPC))?;
        page.write(0, self.lower.block(index));
        self.pages.insert_unique(spread(index), (index, page.clone()), rehash);
        *free_pages -= 1;
        Ok(page)
    }

    pub fn allocate(&mut self, bytes: Range<u64>, free_pages: &mut u64) -> Result<()> {
        let indices = bytes.start / PAGE..bytes.end.div_ceil(PAGE);
        // A request that cannot be met is refused whole, before it takes all the space there is.
        let count = indices.end - indices.start;
        ensure(count <= *free_pages + self.pages_in_memory(), ENOSPC)?;
        ensure(
            indices.clone().filter(|&at| self.in_memory(at).is_none()).count() as u64 <= *free_pages,
            ENOSPC,
        )?;
        indices.into_iter().try_for_each(|index| self.writable(index, free_pages).map(drop))
    }

    pub fn truncate(&mut self, size: u64, free_pages: &mut u64) {
        self.lower.truncate(size);
        self.discard(size..u64::MAX, free_pages);
    }

    pub fn punch_hole(&mut self, bytes: Range<u64>, free_pages: &mut u64) -> Result<()> {
        // The extent cannot have holes, so pages of zeros hide it.
        let over_extent = bytes.start..bytes.end.min(self.lower.block_count() * PAGE);
        if !over_extent.is_empty() {
            self.allocate(over_extent, free_pages)?;
        }
        self.discard(bytes, free_pages);
        Ok(())
    }

    /// Zeroes a range of the pages in memory, and frees those that it covers and that hide nothing.
    fn discard(&mut self, bytes: Range<u64>, free_pages: &mut u64) {
        let before = self.pages_in_memory();
        self.pages.retain(|(index, page)| {
            let within = |offset: u64| offset.saturating_sub(*index * PAGE).min(PAGE) as usize;
            let range = within(bytes.start)..within(bytes.end);
            let keep = range.len() < PAGE_BYTES || *index < self.lower.block_count();
            if keep {
                page.with_mut(|bytes| bytes[range].fill(0));
            }
            keep
        });
        *free_pages += before - self.pages_in_memory();
    }
}
