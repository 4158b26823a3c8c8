//! Looking into an address space from outside, as a debugger or a core dump does.

use super::regions::Region;
use super::{AddressSpace, Mappings, Refusal, page_start};
use core::ops::Range;
use unikiln_fs::{FilePage, Purpose};
use unikiln_hal::{Access, Backing, PAGE_BYTES};

impl AddressSpace {
    /// As `write`, and also to private memory that the program itself may only read, such as its code.
    pub fn patch(&self, mut address: usize, mut from: &[u8]) -> Result<(), Refusal> {
        while let Some(piece) =
            from.split_off(..bytes_in_page(address, from.len())).filter(|it| !it.is_empty())
        {
            match self.write(address, piece) {
                Err(Refusal::Forbidden) => self.patch_read_only(address, piece)?,
                result => result?,
            }
            address += piece.len();
        }
        Ok(())
    }

    /// The page becomes this space's own copy, and keeps its protection.
    fn patch_read_only(&self, address: usize, bytes: &[u8]) -> Result<(), Refusal> {
        let page = page_start(address);
        loop {
            self.resolve(address, Access::Read, 0)?;
            let mappings = &mut *self.lock();
            let region = mappings.regions.find(page).filter(|region| !region.is_shared());
            if mappings.table.copy_on_write(page, region.ok_or(Refusal::Forbidden)?.protection)?
                && let Some(Backing::Frame(frame)) = mappings.table.get(page)
            {
                frame.write(address % PAGE_BYTES, bytes);
                return Ok(());
            }
        }
    }

    /// Fills `to` with a page of `region` as the program would see it, whatever its protection. It maps nothing.
    pub fn peek_page(&self, region: &Region, page: usize, to: &mut [u8; PAGE_BYTES]) {
        let resident = self.lock().table.get(page);
        to.fill(0);
        match (resident, &region.view) {
            (Some(Backing::Frame(frame)), _) => frame.read(0, to),
            (Some(Backing::Image(bytes)), _) => to.copy_from_slice(bytes),
            // What cannot be read stays 0.
            (None, Some(view)) => _ = view.file.read(region.offset_of(page), to),
            (None, None) => {}
        }
    }

    /// Whether any page of a private region is no longer that of its file, or of zeros.
    pub fn has_own_pages(&self, region: &Region) -> bool {
        let mut from = region.start;
        loop {
            let Some(page) = self.lock().first_resident(from..region.end) else { return false };
            let (Some(view), resident) = (&region.view, self.lock().table.get(page)) else { return true };
            if let Some(Backing::Frame(frame)) = resident
                && !matches!(view.file.page(region.page_index(page), Purpose::Private),
                    Ok(FilePage::ReadOnly(cached)) if cached.id() == frame.id())
            {
                return true;
            }
            from = page + PAGE_BYTES;
        }
    }
}

impl Mappings {
    /// Its steps double in length, so that terabytes which are only reserved are passed over quickly.
    pub fn first_resident(&mut self, mut range: Range<usize>) -> Option<usize> {
        let mut step = PAGE_BYTES;
        while !range.is_empty() && !self.is_resident(range.start) {
            let end = range.end.min(range.start + step);
            if step > PAGE_BYTES && self.count_pages(range.start..end)[0] > 0 {
                step /= 2;
            } else {
                (range.start, step) = (end, step * 2);
            }
        }
        range.next()
    }
}

/// How many of the `len` bytes from `address` on lie in its page.
pub fn bytes_in_page(address: usize, len: usize) -> usize {
    len.min(PAGE_BYTES - address % PAGE_BYTES)
}
