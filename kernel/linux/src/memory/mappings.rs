//! What an address space's lock guards: its regions and its page table. Every page in the table lies in a region.

use super::page_start;
use super::regions::{Inheritance, Region, Regions, Sharing, mark};
use crate::{Errno, PROCESSES, Result, errno::ensure, gated::Gated};
use core::ops::Range;
use unikiln_fs::{File, FilePage, Inode, Purpose, Unmap};
use unikiln_hal::{Access, Backing, Frame, PAGE_BYTES, PageTable, Protection, USER_END};

pub const LOWEST_ADDRESS: usize = 0x1_0000;

/// Where the parts of a program lie.
#[derive(Clone, Default)]
pub struct Layout {
    pub heap: Range<usize>,
    /// How far the first thread's stack has grown.
    pub stack: Range<usize>,
    /// The rest is for `/proc`.
    pub program: Option<File>,
    /// If the program has several links, the path of the one that it was run by.
    pub program_path: Option<alloc::vec::Vec<u8>>,
    pub args: Range<usize>,
    pub env: Range<usize>,
    pub auxiliary: Range<usize>,
    pub vdso: usize,
}

pub struct Mappings {
    pub layout: Layout,
    pub(super) regions: Regions,
    pub table: PageTable,
    /// Stands in for every anonymous page that has only been read.
    pub(super) zero_page: Option<Frame>,
    /// The new pages that the program has last written straight through. A fault just past them brings in more.
    pub(super) streak: Range<usize>,
    /// Whether the program has asked for no large pages anywhere. It then gets only those that it fills in order.
    pub shuns_large_pages: bool,
    /// What `mlockall` has asked for the mappings that are still to come.
    pub future_marks: Gated<u32>,
    /// The commands by which `membarrier` has been told what is to come.
    pub barriers: Gated<u32>,
    /// The most pages that were resident before some of them went.
    past_peak: Gated<usize>,
    /// Mappings with no address of their own go below this.
    mappings_end: usize,
    /// Where the search for a gap begins. It moves up again when a mapping above it goes.
    search_from: usize,
}

impl Mappings {
    pub(super) fn new(mappings_end: usize) -> Result<Self> {
        Ok(Self {
            layout: Layout::default(),
            regions: Regions::default(),
            table: PageTable::new()?,
            zero_page: None,
            streak: 0..0,
            shuns_large_pages: false,
            future_marks: Gated::default(),
            barriers: Gated::default(),
            past_peak: Gated::default(),
            mappings_end,
            search_from: mappings_end,
        })
    }

    /// A child's copy. Private pages are shared until either side writes, and shared ones come in again from their files.
    pub(super) fn fork(&mut self) -> Result<Self> {
        let mut child = Self::new(self.mappings_end)?;
        (child.regions, child.layout, child.search_from) =
            (self.regions.inherited()?, self.layout.clone(), self.search_from);
        (child.shuns_large_pages, child.barriers) = (self.shuns_large_pages, self.barriers);
        let copied =
            self.regions.iter().filter(|it| it.inheritance == Inheritance::Copied && !it.is_shared());
        self.table.share(copied.map(|region| region.start..region.end), &mut child.table)?;
        Ok(child)
    }

    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    pub fn resident_pages(&self) -> usize {
        self.table.resident_pages()
    }

    pub fn peak_pages(&self) -> usize {
        self.resident_pages().max(*self.past_peak)
    }

    #[inline(always)]
    fn note_peak(&mut self) {
        if PROCESSES {
            *self.past_peak = self.peak_pages();
        }
    }

    /// How many pages of `range` are resident, and how many of those have been written.
    pub fn count_pages(&mut self, range: Range<usize>) -> [usize; 2] {
        self.table.count(range)
    }

    pub fn mapped_bytes(&self) -> usize {
        self.regions.iter().map(|region| region.end - region.start).sum()
    }

    /// How much of `range` lies in the regions that are `chosen`.
    pub fn bytes_in(&self, range: Range<usize>, chosen: fn(&Region) -> bool) -> usize {
        let overlap =
            |region: &Region| region.end.min(range.end).saturating_sub(region.start.max(range.start));
        self.regions.iter().filter(|region| chosen(region)).map(overlap).sum()
    }

    pub fn locked_bytes(&self, range: Range<usize>) -> usize {
        self.bytes_in(range, |region| region.has(mark::LOCKED))
    }

    /// Whether any of `range` is locked. It looks only at the regions there.
    pub fn has_locks(&self, range: Range<usize>) -> bool {
        let next = |last: &&Region| self.regions.first_in(last.end..range.end);
        core::iter::successors(self.regions.first_in(range.clone()), next)
            .any(|region| region.has(mark::LOCKED))
    }

    /// What counts against `RLIMIT_DATA`: all that is private and writable, but the stack.
    pub fn data_bytes(&self) -> usize {
        let is_data = |region: &Region| !region.is_shared() && region.protection.allows(Access::Write);
        self.bytes_in(0..USER_END, is_data) - self.bytes_in(self.layout.stack.clone(), is_data)
    }

    /// Gives the bits of `mask` the values that they have in `marks`, in whatever is mapped of `range`.
    pub fn set_marks(&mut self, mut range: Range<usize>, mask: u32, marks: u32) -> Result<()> {
        self.regions.reserve()?;
        while let Some(mut part) = self.regions.cut_first(range.clone()) {
            (*part.marks, range.start) = (*part.marks & !mask | marks, part.end);
            self.regions.insert(part);
        }
        Ok(())
    }

    /// Whether it may map `bytes` more under `RLIMIT_AS`, which is `limit`.
    pub fn may_grow(&self, bytes: usize, limit: usize) -> bool {
        limit >= USER_END || self.mapped_bytes() + bytes <= limit
    }

    pub fn is_free(&self, range: Range<usize>) -> bool {
        range.start >= LOWEST_ADDRESS && range.end <= USER_END && self.regions.first_in(range).is_none()
    }

    pub fn is_mapped(&self, range: Range<usize>) -> bool {
        let mut at = range.start;
        while at < range.end
            && let Some(region) = self.regions.find(at)
        {
            at = region.end;
        }
        at >= range.end
    }

    pub fn is_resident(&self, page: usize) -> bool {
        self.table.holds(page)
    }

    pub fn find_gap(&mut self, bytes: usize) -> Result {
        let below = |end| self.regions.highest_gap(bytes, LOWEST_ADDRESS..end);
        self.search_from =
            below(self.search_from).or_else(|| below(self.mappings_end)).ok_or(Errno::ENOMEM)?;
        Ok(self.search_from)
    }

    /// Replaces whatever the region covers.
    pub fn map(&mut self, region: Region) -> Result<()> {
        self.regions.reserve()?;
        self.remove(region.start..region.end);
        self.regions.insert(region);
        Ok(())
    }

    /// Gives a page of a region its contents beforehand.
    pub(super) fn place(&mut self, page: usize, frame: Frame, protection: Protection) -> Result<()> {
        Ok(self.table.map(page, Backing::Frame(frame), protection)?)
    }

    /// It can fail only where it would split a region in two.
    pub fn unmap(&mut self, range: Range<usize>) -> Result<()> {
        let would_split = |region: &Region| region.start < range.start && range.end < region.end;
        let is_refused =
            self.regions.reserve().is_err() && self.regions.find(range.start).is_some_and(would_split);
        ensure(!is_refused, Errno::ENOMEM)?;
        self.remove(range);
        Ok(())
    }

    fn remove(&mut self, range: Range<usize>) {
        while let Some(part) = self.regions.cut_first(range.clone()) {
            self.note_peak();
            self.table.unmap(part.start..part.end);
            self.search_from = self.search_from.max(part.end.min(self.mappings_end));
            if part.end == range.end {
                break;
            }
        }
    }

    pub fn set_inheritance(&mut self, mut range: Range<usize>, inheritance: Inheritance) -> Result<()> {
        self.regions.reserve()?;
        while let Some(mut part) = self.regions.cut_first(range.clone()) {
            (part.inheritance, range.start) = (inheritance, part.end);
            self.regions.insert(part);
        }
        Ok(())
    }

    /// Like Linux, it changes what comes before a hole, and then fails.
    pub fn protect(&mut self, mut range: Range<usize>, protection: Protection) -> Result<()> {
        self.regions.reserve()?;
        while !range.is_empty() {
            let region = self.regions.find(range.start).ok_or(Errno::ENOMEM)?;
            let end = region.end;
            ensure(
                !protection.allows(Access::Write) || region.sharing() != Sharing::SharedReadOnly,
                Errno::EACCES,
            )?;
            if region.protection != protection
                && let Some(mut part) = self.regions.cut_first(range.clone())
            {
                self.table.restrict(part.start..part.end, protection);
                part.protection = protection;
                self.regions.insert(part);
            }
            range.start = end;
        }
        Ok(())
    }

    /// Drops the pages and keeps the regions.
    pub fn discard(&mut self, range: Range<usize>) {
        self.note_peak();
        self.table.unmap(range);
    }

    /// Drops every mapped page that lies wholly in the given bytes of a file.
    pub fn discard_file(&mut self, inode: &Inode, bytes: Range<u64>, which: Unmap) {
        for region in self.regions.iter() {
            if let Some(view) = region.view.as_ref().filter(|view| view.file.is(inode)) {
                let address = |at: u64| {
                    region.start.saturating_add(at.saturating_sub(view.offset) as usize).min(region.end)
                };
                let range = address(bytes.start).next_multiple_of(PAGE_BYTES)..page_start(address(bytes.end));
                if crate::VOLUMES && which == Unmap::Uncopied && region.has(mark::LOCKED) {
                    // A frame that is still mapped is not evicted.
                    continue;
                }
                if which == Unmap::All || region.is_shared() {
                    self.table.unmap(range);
                } else if crate::VOLUMES && which == Unmap::Uncopied {
                    unmap_uncopied(&mut self.table, region, inode, range);
                }
            }
        }
    }

    /// Moves the pages of `from` to `to`, where a region is ready for them.
    pub fn move_pages(&mut self, from: Range<usize>, to: usize) -> Result<()> {
        Ok(self.table.relocate(from, to)?)
    }
}

/// Drops the pages of a private mapping that are still the file's own frames. Each run of them costs one flush.
fn unmap_uncopied(table: &mut PageTable, region: &Region, inode: &Inode, range: Range<usize>) {
    let mut start = range.start;
    for page in range.clone().step_by(PAGE_BYTES) {
        if let Some(Backing::Frame(mapped)) = table.get(page)
            && !matches!(inode.page(region.page_index(page), Purpose::Private),
                Ok(FilePage::ReadOnly(cached)) if cached.id() == mapped.id())
        {
            table.unmap(start..page);
            start = page + PAGE_BYTES;
        }
    }
    table.unmap(start..range.end);
}
