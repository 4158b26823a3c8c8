//! The mapped ranges of an address space: sorted, never overlapping, never empty, and merged where they can be.

use alloc::collections::VecDeque;
use core::ops::Range;
use unikiln_fs::Inode;
use unikiln_hal::Protection;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileView {
    pub inode: Inode,
    /// Of the region's first byte.
    pub offset: u64,
    pub is_shared: bool,
    /// False for a shared mapping of a file that was not opened for writing.
    pub may_write: bool,
}

/// What a child gets of a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inheritance {
    Copied,
    Zeroed,
    Omitted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    pub protection: Protection,
    pub inheritance: Inheritance,
    /// `None` for private zeroed memory.
    pub file: Option<FileView>,
}

impl Region {
    pub fn anonymous(range: Range<usize>, protection: Protection) -> Self {
        Self { start: range.start, end: range.end, protection, inheritance: Inheritance::Copied, file: None }
    }

    pub fn is_shared(&self) -> bool {
        self.file.is_some_and(|file| file.is_shared)
    }

    /// The part of the region that lies in `range`, which must overlap it.
    pub fn clipped(self, range: Range<usize>) -> Self {
        let (start, end) = (self.start.max(range.start), self.end.min(range.end));
        let file =
            self.file.map(|file| FileView { offset: file.offset + (start - self.start) as u64, ..file });
        Self { start, end, file, ..self }
    }

    fn continues_as(self, next: Self) -> bool {
        self.end == next.start && Self { end: next.end, ..self }.clipped(next.start..next.end) == next
    }
}

/// A deque, since new regions mostly come at the low end.
#[derive(Default)]
pub struct Regions(VecDeque<Region>);

impl Regions {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, address: usize) -> Option<Region> {
        self.first_in(address..address.saturating_add(1))
    }

    /// The lowest region that overlaps `range`, whole.
    pub fn first_in(&self, range: Range<usize>) -> Option<Region> {
        self.0
            .get(self.index_from(range.start))
            .copied()
            .filter(|region| region.start < range.end && !range.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        self.0.iter()
    }

    /// Adds a region where there is none. Returns how many neighbours it was merged with.
    pub fn insert(&mut self, region: Region) -> usize {
        let at = self.index_from(region.start);
        let joins_previous = at > 0 && self.0[at - 1].continues_as(region);
        let joins_next = self.0.get(at).is_some_and(|&next| region.continues_as(next));
        match (joins_previous, joins_next) {
            (true, true) => self.0[at - 1].end = self.0.remove(at).map_or(region.end, |next| next.end),
            (true, false) => self.0[at - 1].end = region.end,
            (false, true) => self.0[at] = Region { end: self.0[at].end, ..region },
            (false, false) => self.0.insert(at, region),
        }
        usize::from(joins_previous) + usize::from(joins_next)
    }

    /// Cuts `range` out of the lowest region that overlaps it. Returns the part, and how many parts remain.
    pub fn cut_first(&mut self, range: Range<usize>) -> Option<(Region, usize)> {
        let region = self.first_in(range.clone())?;
        let at = self.index_from(region.start);
        let (before, after) = (region.start < range.start, range.end < region.end);
        match (before, after) {
            (true, _) => self.0[at].end = range.start,
            (false, true) => self.0[at] = region.clipped(range.end..region.end),
            (false, false) => drop(self.0.remove(at)),
        }
        if before && after {
            self.0.insert(at + 1, region.clipped(range.end..region.end));
        }
        Some((region.clipped(range), usize::from(before) + usize::from(after)))
    }

    /// The start of the highest gap of `bytes` within `limits`.
    pub fn highest_gap(&self, bytes: usize, limits: Range<usize>) -> Option<usize> {
        let mut end = limits.end;
        for region in self.0.range(..self.0.len().min(self.index_from(end) + 1)).rev() {
            if end.saturating_sub(region.end) >= bytes {
                break;
            }
            end = end.min(region.start);
        }
        end.checked_sub(bytes).filter(|&start| start >= limits.start)
    }

    /// The index of the first region that ends after `address`.
    fn index_from(&self, address: usize) -> usize {
        self.0.partition_point(|region| region.end <= address)
    }
}
