//! First writes to anonymous memory. A fault costs far more than mapping a page, so one fault may bring in many.
//!
//! A guess never takes more than a thirty-second of the free memory, so a small guest gets no large pages. And a large
//! page only ever follows writes to much of the memory around it, where Linux would give one at the first.

use super::Mappings;
use crate::PROCESSES;
use core::ops::Range;
use unikiln_hal::{self as hal, Access, Backing, LARGE_PAGE_BYTES, OutOfMemory, PAGE_BYTES, Protection};

/// While a program writes straight through its memory, up to this much comes in at once.
const RUN_BYTES: usize = 64 * PAGE_BYTES;
/// After this much of that, the program is likely to use a large page whole.
const LARGE_FROM_BYTES: usize = 1 << 20;
/// So is one that has written to this many pages of its span, each with no written neighbour, as in a hash table.
const LARGE_FROM_SCATTERED_WRITES: u32 = 64;

fn spare_bytes() -> usize {
    hal::memory_use().free_pages * PAGE_BYTES / 32
}

impl Mappings {
    /// Makes `page`, of a private anonymous region, writable.
    #[inline]
    pub(super) fn write_anonymous(
        &mut self,
        page: usize,
        region: Range<usize>,
        protection: Protection,
        is_present: bool,
    ) -> Result<(), OutOfMemory> {
        let span = page / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES;
        let fits_large = region.start <= span
            && span + LARGE_PAGE_BYTES <= region.end
            && protection == Protection::READ_WRITE;
        if PROCESSES && fits_large && self.is_filling_at_random(page, is_present) && self.table.collapse(span)
        {
            return Ok(());
        }
        if is_present {
            return self.table.copy_on_write(page, protection).map(drop);
        }
        let spare_bytes = spare_bytes();
        if page != self.streak.end || spare_bytes <= RUN_BYTES {
            self.streak = page..page;
        }
        let wants_large = fits_large
            && page == span
            && self.streak.len() >= LARGE_FROM_BYTES
            && spare_bytes >= LARGE_PAGE_BYTES;
        self.streak.end = if wants_large && self.table.map_large(page) {
            page + LARGE_PAGE_BYTES
        } else {
            let bytes = (self.streak.len() * 4).clamp(PAGE_BYTES, RUN_BYTES);
            self.table.map_zeroed(page..region.end.min(page + bytes), protection)?
        };
        Ok(())
    }

    /// Counts the write if it is the page's first and is scattered. Returns whether its span has had enough of those.
    fn is_filling_at_random(&mut self, page: usize, is_present: bool) -> bool {
        if self.shuns_large_pages || page == self.streak.end || is_present && !self.is_zero_page(page) {
            return false;
        }
        let is_written = |page| self.table.allows(page, Access::Write);
        !is_written(page.saturating_sub(PAGE_BYTES))
            && !is_written(page + PAGE_BYTES)
            && self.table.tally(page) == LARGE_FROM_SCATTERED_WRITES
            && spare_bytes() >= LARGE_PAGE_BYTES
    }

    fn is_zero_page(&mut self, page: usize) -> bool {
        let Some(zeros) = &self.zero_page else { return false };
        matches!(self.table.get(page), Some(Backing::Frame(frame)) if frame.id() == zeros.id())
    }
}
