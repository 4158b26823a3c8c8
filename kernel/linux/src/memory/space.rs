//! An address space. Every page in the table lies in a region, and every region of a file holds that file once.

use super::regions::{Inheritance, Region, Regions};
use crate::file::path::{FileSystem, Name};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use core::ops::Range;
use unikiln_fs::Inode;
use unikiln_hal::{Access, Backing, Frame, PAGE_BYTES, PageTable, Protection, USER_END};

pub const LOWEST_ADDRESS: usize = 0x1_0000;
const MAX_REGIONS: usize = 1 << 18;

pub type SpaceId = usize;

/// What `/proc` tells of the program in an address space.
#[derive(Clone, Default)]
pub struct Description {
    pub program: Vec<u8>,
    pub args: Range<usize>,
    pub env: Range<usize>,
    pub auxiliary: Range<usize>,
    pub vdso: usize,
    /// The name under which each file was last mapped.
    pub names: Vec<(Inode, Name)>,
}

pub struct AddressSpace {
    /// How many threads run in it.
    pub users: usize,
    pub description: Description,
    pub regions: Regions,
    pub(super) table: PageTable,
    /// Stands in for every anonymous page that has only been read.
    pub(super) zero_page: Frame,
    /// The new pages that the program has last written straight through. A fault just past them brings in more.
    pub(super) streak: Range<usize>,
    pub heap: Range<usize>,
    /// How far the first thread's stack has grown.
    pub stack: Range<usize>,
    /// Mappings with no address of their own go below this.
    pub(super) mappings_end: usize,
    /// Where the search for a gap begins. It moves up again when a mapping above it goes.
    pub(super) search_from: usize,
}

impl AddressSpace {
    pub fn new() -> Result<Self> {
        Ok(Self {
            users: 1,
            description: Description::default(),
            regions: Regions::default(),
            table: PageTable::new()?,
            zero_page: Frame::zeroed()?,
            streak: 0..0,
            heap: 0..0,
            stack: 0..0,
            mappings_end: USER_END,
            search_from: USER_END,
        })
    }

    pub fn activate(&self) {
        self.table.activate();
    }

    /// Holds its threads on other processors still, so that the kernel can change a word atomically.
    pub fn stop_users(&self) {
        self.table.stop_users();
    }

    pub fn resident_pages(&self) -> usize {
        self.table.resident_pages()
    }

    /// A child's copy. Private pages are shared until either side writes, and shared ones come in again from their files.
    pub fn fork(&mut self, fs: &mut FileSystem) -> Result<Self> {
        let mut table = PageTable::new()?;
        for region in self
            .regions
            .iter()
            .filter(|region| region.inheritance == Inheritance::Copied && !region.is_shared())
        {
            self.table.share(region.start..region.end, &mut table)?;
        }
        let mut regions = Regions::default();
        for &region in self.regions.iter().filter(|region| region.inheritance != Inheritance::Omitted) {
            if regions.insert(region) == 0 {
                region.file.into_iter().for_each(|file| _ = fs.hold(file.inode));
            }
        }
        let (description, zero_page) = (self.description.clone(), self.zero_page.clone());
        Ok(Self {
            users: 1,
            description,
            regions,
            table,
            zero_page,
            streak: 0..0,
            heap: self.heap.clone(),
            stack: self.stack.clone(),
            ..*self
        })
    }

    pub fn name_file(&mut self, inode: Inode, name: Name) {
        let regions = &self.regions;
        let is_mapped =
            |inode| regions.iter().any(|region| region.file.is_some_and(|file| file.inode == inode));
        let names = &mut self.description.names;
        if names.len() == names.capacity() {
            names.retain(|&(old, _)| is_mapped(old));
            names.reserve(names.len());
        }
        names.retain(|&(old, _)| old != inode);
        names.push((inode, name));
    }

    pub fn set_inheritance(
        &mut self,
        fs: &mut FileSystem,
        mut range: Range<usize>,
        inheritance: Inheritance,
    ) {
        while let Some(part) = self.cut_first(fs, range.clone()) {
            self.insert(fs, Region { inheritance, ..part });
            range.start = part.end;
        }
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
    pub fn map(&mut self, fs: &mut FileSystem, region: Region) -> Result<()> {
        ensure(self.regions.len() < MAX_REGIONS, Errno::ENOMEM)?;
        if let Some(file) = region.file {
            fs.hold(file.inode)?;
        }
        self.unmap(fs, region.start..region.end);
        self.insert(fs, region);
        Ok(())
    }

    /// Gives a page of a region its contents beforehand.
    pub fn place(&mut self, page: usize, frame: Frame, protection: Protection) -> Result<()> {
        Ok(self.table.map(page, Backing::Frame(frame), protection)?)
    }

    pub fn unmap(&mut self, fs: &mut FileSystem, range: Range<usize>) {
        while let Some(part) = self.cut_first(fs, range.clone()) {
            self.table.unmap(part.start..part.end);
            self.search_from = self.search_from.max(part.end.min(self.mappings_end));
            if let Some(file) = part.file {
                fs.release(file.inode);
            }
        }
    }

    /// Like Linux, it changes what comes before a hole, and then fails.
    pub fn protect(
        &mut self,
        fs: &mut FileSystem,
        mut range: Range<usize>,
        protection: Protection,
    ) -> Result<()> {
        while !range.is_empty() {
            let region = self.regions.find(range.start).ok_or(Errno::ENOMEM)?;
            ensure(
                !protection.allows(Access::Write) || region.file.is_none_or(|file| file.may_write),
                Errno::EACCES,
            )?;
            ensure(self.regions.len() < MAX_REGIONS, Errno::ENOMEM)?;
            if region.protection != protection
                && let Some(part) = self.cut_first(fs, range.clone())
            {
                self.table.restrict(part.start..part.end, protection);
                self.insert(fs, Region { protection, ..part });
            }
            range.start = region.end;
        }
        Ok(())
    }

    /// Drops the pages and keeps the regions.
    pub fn discard(&mut self, range: Range<usize>) {
        self.table.unmap(range);
    }

    /// Drops every mapped page of a file that lies wholly in the part that the file has lost.
    pub fn discard_file(&mut self, inode: Inode, lost: Range<u64>) {
        for region in self.regions.iter() {
            if let Some(file) = region.file.filter(|file| file.inode == inode) {
                let address = |at: u64| {
                    region.start.saturating_add(at.saturating_sub(file.offset) as usize).min(region.end)
                };
                self.table.unmap(
                    address(lost.start).next_multiple_of(PAGE_BYTES)..super::page_start(address(lost.end)),
                );
            }
        }
    }

    /// Moves the pages of `from`, which lies in one region, to the region at `to`.
    pub fn move_pages(&mut self, from: Range<usize>, to: usize, protection: Protection) {
        let (start, mut pages) = (from.start, Vec::new());
        self.table.drain(from, &mut |address, page| pages.push((address - start + to, page)));
        for (address, page) in pages {
            let is_private = matches!(&page, Backing::Frame(frame) if frame.references() == 1);
            let protection = if is_private { protection } else { protection.without_write() };
            self.table.map(address, page, protection).unwrap_or_else(|_| unikiln_hal::out_of_memory());
        }
    }

    /// Takes over the region's hold on its file.
    fn insert(&mut self, fs: &mut FileSystem, region: Region) {
        let merged = self.regions.insert(region);
        region.file.iter().for_each(|file| (0..merged).for_each(|_| fs.release(file.inode)));
    }

    /// The part that is returned has a hold of its own.
    fn cut_first(&mut self, fs: &mut FileSystem, range: Range<usize>) -> Option<Region> {
        let (part, remaining) = self.regions.cut_first(range)?;
        // Holding a file that is already held cannot fail.
        part.file.iter().for_each(|file| (0..remaining).for_each(|_| _ = fs.hold(file.inode)));
        Some(part)
    }
}

impl Kernel {
    pub fn release_space(&mut self, id: SpaceId) {
        self.spaces[id].users -= 1;
        if self.spaces[id].users == 0 {
            let space = self.spaces.remove(id);
            space
                .regions
                .iter()
                .filter_map(|region| region.file)
                .for_each(|file| self.fs.release(file.inode));
        }
    }
}
