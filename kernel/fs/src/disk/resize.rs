//! Truncating a file on a disk, giving it blocks, and punching holes. The caller holds the inode's `changing` lock.
//!
//! The disk changes first and the cache second, so a read that falls between the two is stale.

use super::Store;
use crate::Inode;
use crate::hooks::{HOOKS, Unmap, now};
use crate::types::{PAGE, Result, ensure};
use core::ops::Range;
use linux_raw_sys::errno::{EFBIG, ENOSPC};
use unikiln_hal::PAGE_BYTES;

impl Inode {
    pub(crate) fn truncate_cached(&self, store: &dyn Store, size: u64) -> Result<()> {
        ensure(size <= store.max_file_bytes(), EFBIG)?;
        let old = self.size();
        if size > old {
            self.zero_tail(store, u64::MAX)?;
        }
        let _locks = (self.stop_transfers(), self.flushing.lock());
        store.set_size(self, size)?;
        let mut state = self.state();
        state.stat.size = size;
        state.note_new_times(now());
        if let Some(last) = state.contents.pages.get(size / PAGE).filter(|_| size < old) {
            last.fill((size % PAGE) as usize..PAGE_BYTES, 0);
        }
        drop(state);
        self.drop_pages(store, size.div_ceil(PAGE)..u64::MAX / PAGE);
        Ok(())
    }

    pub(crate) fn allocate_cached(&self, store: &dyn Store, bytes: Range<u64>) -> Result<()> {
        ensure(bytes.end <= store.max_file_bytes(), EFBIG)?;
        super::release_orphans();
        // A request that cannot be met is refused whole, before it takes all the space there is.
        let free_pages = self.driver().usage().map_or(u64::MAX, |usage| usage.free_pages);
        let own_pages = self.stat().blocks.div_ceil(PAGE / 512);
        ensure((bytes.end - bytes.start) / PAGE <= free_pages.saturating_add(own_pages), ENOSPC)?;
        let _flushing = self.flushing.lock();
        store.allocate(self, bytes)
    }

    pub(crate) fn punch_cached(&self, store: &dyn Store, bytes: Range<u64>) -> Result<()> {
        let (size, end) = (self.size(), bytes.end.min(store.max_file_bytes()));
        let whole = bytes.start.div_ceil(PAGE)..end / PAGE;
        self.zero_within_page(store, bytes.start..end.min(whole.start * PAGE).min(size))?;
        if whole.start <= whole.end {
            self.zero_within_page(store, whole.end * PAGE..end.min(size))?;
        }
        if !whole.is_empty() {
            // The size on the disk grows as pages are written, so the last page must get there even if it then goes.
            self.write_back(store, size.saturating_sub(1) / PAGE..whole.end)?;
            let _locks = (self.stop_transfers(), self.flushing.lock());
            store.punch(self, whole.start * PAGE..whole.end * PAGE)?;
            self.drop_pages(store, whole);
        }
        self.state().note_new_times(now());
        Ok(())
    }

    /// Takes pages that the file has lost out of the cache, and out of every mapping.
    fn drop_pages(&self, store: &dyn Store, indices: Range<u64>) {
        let mut state = self.state();
        state.contents.pages.retain(indices.clone(), &mut |_, _| false);
        state.cache().outdate_readings(&indices);
        let (reserved, is_mapped) = (state.cache().forget_dirty(indices.clone()), state.is_mapped);
        drop(state);
        store.unreserve(reserved);
        if is_mapped {
            (HOOKS.unmap)(self, indices.start * PAGE..indices.end * PAGE, Unmap::All);
        }
    }
}
