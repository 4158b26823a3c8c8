//! The mapped ranges of an address space: sorted, never overlapping, never empty, and merged where they can be.

use crate::{Errno, PROCESSES, Result, budget, errno::ensure, gated::Gated, tunable::Tunable};
use alloc::collections::VecDeque;
use core::{cell::Cell, ops::Range};
use unikiln_fs::{File, Location, User};
use unikiln_hal::{PAGE_BYTES, Protection};

const MAX_REGIONS: usize = 1 << 18;
/// `max_map_count`.
pub static MOST_REGIONS: Tunable = Tunable::count(MAX_REGIONS as i128);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Private,
    Shared,
    /// Shared, from a file that was not opened for writing. `mprotect` cannot make it writable.
    SharedReadOnly,
}

#[derive(Clone)]
pub struct FileView {
    pub file: File,
    /// Of the region's first byte.
    pub offset: u64,
    pub sharing: Sharing,
}

impl FileView {
    /// Zeroed memory that processes can share: a file with no name, on the filesystem of `root`.
    pub fn shared_memory(root: &Location, bytes: usize) -> Result<Self> {
        let file = root.anonymous(User::ROOT, 0o600).or(Err(Errno::ENOMEM))?;
        file.truncate(bytes as u64).or(Err(Errno::ENOMEM))?;
        Ok(Self { file, offset: 0, sharing: Sharing::Shared })
    }
}

/// What a child gets of a region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inheritance {
    Copied,
    Zeroed,
    Omitted,
}

/// The bits of what else a program has asked of a region.
pub mod mark {
    /// `mlock`: its pages stay in memory. With `ON_FAULT` they are not brought in beforehand.
    pub const LOCKED: u32 = 1;
    pub const ON_FAULT: u32 = 2;
    pub const DONT_DUMP: u32 = 4;
    pub const GROWS_DOWN: u32 = 8;
    /// The mode and flags of `mbind` are in the upper half.
    pub const POLICY_SHIFT: u32 = 16;
}

#[derive(Clone)]
pub struct Region {
    pub start: usize,
    pub end: usize,
    pub protection: Protection,
    pub inheritance: Inheritance,
    pub marks: Gated<u32>,
    /// `None` for private zeroed memory.
    pub view: Option<FileView>,
}

impl Region {
    pub fn new(range: Range<usize>, protection: Protection, view: Option<FileView>) -> Self {
        Self {
            start: range.start,
            end: range.end,
            protection,
            inheritance: Inheritance::Copied,
            marks: Gated::default(),
            view,
        }
    }

    /// `bits` are of [`mark`].
    #[inline(always)]
    pub fn has(&self, bits: u32) -> bool {
        self.marks.get().is_some_and(|marks| marks & bits != 0)
    }

    pub fn sharing(&self) -> Sharing {
        self.view.as_ref().map_or(Sharing::Private, |view| view.sharing)
    }

    pub fn is_shared(&self) -> bool {
        self.sharing() != Sharing::Private
    }

    /// Where in its file `address` lies.
    pub fn offset_of(&self, address: usize) -> u64 {
        self.view.as_ref().map_or(0, |view| view.offset + (address - self.start) as u64)
    }

    pub fn page_index(&self, page: usize) -> u64 {
        self.offset_of(page) / PAGE_BYTES as u64
    }

    /// A region like this one for `range`, which starts no lower.
    pub fn part(&self, range: Range<usize>) -> Self {
        let mut part = self.clone();
        part.start_at(range.start);
        part.end = range.end;
        part
    }

    fn start_at(&mut self, start: usize) {
        if let Some(view) = &mut self.view {
            view.offset += (start - self.start) as u64;
        }
        self.start = start;
    }

    fn continues_as(&self, next: &Self) -> bool {
        self.end == next.start
            && (self.protection, self.inheritance) == (next.protection, next.inheritance)
            && self.marks.get() == next.marks.get()
            && match (&self.view, &next.view) {
                (Some(own), Some(other)) => {
                    own.file.is(&other.file)
                        && own.sharing == other.sharing
                        && self.offset_of(self.end) == other.offset
                }
                (own, other) => own.is_none() && other.is_none(),
            }
    }
}

#[derive(Default)]
pub struct Regions {
    /// A deque, since new regions mostly come at the low end.
    list: VecDeque<Region>,
    /// What the last search found. The next one is most often for the same region.
    hint: Cell<usize>,
}

impl Regions {
    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Call this before a change, which adds at most three regions. The change itself then cannot fail.
    pub(super) fn reserve(&mut self) -> Result<()> {
        ensure(self.list.len() < if PROCESSES { MOST_REGIONS.get() } else { MAX_REGIONS }, Errno::ENOMEM)?;
        if self.list.capacity() < self.list.len() + 3 {
            budget::ensure_room()?;
            self.list.try_reserve(3)?;
        }
        Ok(())
    }

    /// A child's copy.
    pub(super) fn inherited(&self) -> Result<Self> {
        let mut copy = VecDeque::new();
        copy.try_reserve_exact(self.list.len() + 3)?;
        copy.extend(self.list.iter().filter(|region| region.inheritance != Inheritance::Omitted).cloned());
        copy.iter_mut().for_each(|region| *region.marks &= !(mark::LOCKED | mark::ON_FAULT));
        Ok(Self { list: copy, hint: Cell::new(0) })
    }

    #[inline]
    pub fn find(&self, address: usize) -> Option<&Region> {
        self.first_in(address..address.saturating_add(1))
    }

    /// The lowest region that overlaps `range`, whole.
    pub fn first_in(&self, range: Range<usize>) -> Option<&Region> {
        self.list
            .get(self.index_from(range.start))
            .filter(|region| region.start < range.end && !range.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Region> {
        self.list.iter()
    }

    /// Adds a region where there is none.
    pub(super) fn insert(&mut self, mut region: Region) {
        let at = self.index_from(region.start);
        if self.list.get(at).is_some_and(|next| region.continues_as(next)) {
            region.end = self.list[at].end;
            self.list.remove(at);
        }
        match self.list.get_mut(at.wrapping_sub(1)) {
            Some(previous) if previous.continues_as(&region) => previous.end = region.end,
            _ => self.list.insert(at, region),
        }
    }

    /// Cuts `range` out of the lowest region that overlaps it, and returns the part.
    pub(super) fn cut_first(&mut self, range: Range<usize>) -> Option<Region> {
        let at = self.index_from(range.start);
        let region = self.list.get_mut(at).filter(|region| region.start < range.end && !range.is_empty())?;
        let (has_before, has_after) = (region.start < range.start, range.end < region.end);
        if !has_before && !has_after {
            return self.list.remove(at);
        }
        let part = region.part(region.start.max(range.start)..region.end.min(range.end));
        if !has_before {
            region.start_at(range.end);
            return Some(part);
        }
        let after = range.end..core::mem::replace(&mut region.end, range.start);
        if has_after {
            self.list.insert(at + 1, part.part(after));
        }
        Some(part)
    }

    /// The start of the highest gap of `bytes` within `limits`.
    pub fn highest_gap(&self, bytes: usize, limits: Range<usize>) -> Option<usize> {
        let mut end = limits.end;
        for region in self.list.range(..self.list.len().min(self.index_from(end) + 1)).rev() {
            if end.saturating_sub(region.end) >= bytes {
                break;
            }
            end = end.min(region.start);
        }
        end.checked_sub(bytes).filter(|&start| start >= limits.start)
    }

    /// The index of the first region that ends after `address`.
    fn index_from(&self, address: usize) -> usize {
        let hint = self.hint.get();
        if PROCESSES
            && self.list.get(hint).is_some_and(|region| address < region.end)
            && self.list.get(hint.wrapping_sub(1)).is_none_or(|before| before.end <= address)
        {
            return hint;
        }
        let index = self.list.partition_point(|region| region.end <= address);
        if PROCESSES {
            self.hint.set(index);
        }
        index
    }
}
