//! `O_DIRECT`: transfers that keep nothing in the cache. Whole pages move straight between the disk and the program's own
//! frames, with no lock held, so any number may be under way in one file.
//!
//! Such a transfer cannot be taken back, as a stale read into the cache can. So a file loses no blocks while one lasts.

use super::Store;
use super::read::{MAX_READ_PAGES, new_frames};
use crate::file::{Sink, Source, end_of, first_part};
use crate::hooks::now;
use crate::inode::State;
use crate::types::{Errno, PAGE, Result};
use crate::{Durability, Inode};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::{EINVAL, ENOSPC};
use unikiln_hal::sync::ParkQueue;
use unikiln_hal::{Frame, PAGE_BYTES};

/// Where a call waits for a file's direct transfers to end.
static TRANSFERS_ENDED: ParkQueue = ParkQueue::new();

/// Memory that a disk may use where it lies. `at` counts from the start of the transfer.
pub trait Lender: Sink + Source {
    /// The frames of up to `most` whole pages from `at` on. With none, the bytes are copied.
    fn lend(&mut self, at: usize, most: usize) -> Vec<Frame>;

    /// How many of those frames are still where they were. A `fork`, for one, may have replaced the others by copies.
    fn count_in_place(&mut self, at: usize, frames: &[Frame]) -> usize;
}

/// Lasts as long as a transfer that uses lent frames.
struct Transfer<'a>(&'a Inode);

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.cache().direct_transfers -= 1;
        let is_awaited = state.cache().is_losing_blocks;
        drop(state);
        if is_awaited {
            TRANSFERS_ENDED.wake_all();
        }
    }
}

/// While it lasts, no transfer uses lent frames.
pub(super) struct NoTransfers<'a>(&'a Inode);

impl Drop for NoTransfers<'_> {
    fn drop(&mut self) {
        self.0.state().cache().is_losing_blocks = false;
    }
}

impl State {
    /// Whether the cache has any of these pages. If so, it may be newer than the disk.
    fn caches_any(&self, indices: &Range<u64>) -> bool {
        self.contents.pages.first_from(indices.start).is_some_and(|first| first < indices.end)
    }
}

/// How many whole pages at the start of `bytes` one transfer may take.
fn whole_pages(bytes: &Range<u64>) -> usize {
    let pages =
        if bytes.start.is_multiple_of(PAGE) { bytes.end.saturating_sub(bytes.start) / PAGE } else { 0 };
    pages.min(MAX_READ_PAGES) as usize
}

impl Inode {
    /// `None` if the pages must go through the cache.
    fn start_transfer(&self, indices: &Range<u64>) -> Option<Transfer<'_>> {
        let mut state = self.state();
        if indices.is_empty() || state.cache().is_losing_blocks || state.caches_any(indices) {
            return None;
        }
        state.cache().direct_transfers += 1;
        Some(Transfer(self))
    }

    /// Waits for the transfers that are under way. The caller holds the `changing` lock.
    pub(super) fn stop_transfers(&self) -> NoTransfers<'_> {
        self.state().cache().is_losing_blocks = true;
        TRANSFERS_ENDED.wait_until(|| self.state().cache().direct_transfers == 0);
        NoTransfers(self)
    }

    /// As [`Self::read_to`], but the bytes come from the disk, and are not kept.
    pub fn read_direct(&self, offset: u64, len: usize, memory: &mut dyn Lender) -> Result<usize> {
        let Some(store) = self.store().filter(|_| self.ensure_regular().is_ok()) else {
            return self.read_to(offset, len, memory);
        };
        let end = end_of(offset, len as u64).ok_or(Errno(EINVAL))?;
        let mut done = 0;
        loop {
            let (before, bytes) = (done, offset + done as u64..end);
            let mut outcome = self.read_in_place(store, bytes.clone(), &mut done, memory);
            if outcome.is_ok() && done == before {
                outcome = self.read_by_copy(store, bytes, &mut done, memory);
            }
            match outcome {
                Ok(()) if done > before && done < len => {}
                Err(error) if done == 0 => return Err(error),
                _ => return Ok(done),
            }
        }
    }

    /// Reads the start of `bytes` into lent frames, if there are any, and adds that to `done`.
    fn read_in_place(
        &self,
        store: &dyn Store,
        bytes: Range<u64>,
        done: &mut usize,
        memory: &mut dyn Lender,
    ) -> Result<()> {
        let frames = memory.lend(*done, whole_pages(&(bytes.start..bytes.end.min(self.size()))));
        let indices = bytes.start / PAGE..bytes.start / PAGE + frames.len() as u64;
        let transfer = self.start_transfer(&indices);
        // The file may have shrunk before the transfer began.
        if transfer.is_none() || indices.end * PAGE > self.size() {
            return Ok(());
        }
        store.read(self, indices.start, &frames)?;
        let in_place = memory.count_in_place(*done, &frames);
        *done += in_place * PAGE_BYTES;
        for frame in &frames[in_place..] {
            memory.store_frame(*done, frame, 0..PAGE_BYTES)?;
            *done += PAGE_BYTES;
        }
        Ok(())
    }

    /// Reads the start of `bytes` in one request, and adds what the sink took to `done`.
    fn read_by_copy(
        &self,
        store: &dyn Store,
        bytes: Range<u64>,
        done: &mut usize,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let first = bytes.start / PAGE;
        let (frames, end) = loop {
            let mut state = self.state();
            let end = bytes.end.min(state.stat.size).min((first + MAX_READ_PAGES) * PAGE);
            if bytes.start >= end {
                return Ok(());
            }
            let indices = first..end.div_ceil(PAGE);
            if state.caches_any(&indices) {
                drop(state);
                return self.read_piece(bytes, *done, sink).map(|bytes| *done += bytes);
            }
            let id = state.start_reading(indices.clone());
            drop(state);
            let frames = new_frames(indices.end - first)
                .and_then(|frames| store.read(self, first, &frames).map(|()| frames));
            if self.state().finish_reading(id) {
                break (frames?, end);
            }
        };
        let mut at = bytes.start;
        for frame in &frames {
            let part = first_part(at..end);
            sink.store_frame(*done, frame, part.clone())?;
            (at, *done) = (at + part.len() as u64, *done + part.len());
        }
        Ok(())
    }

    /// As [`Self::write_from`], but it returns once the device has the bytes, and does not keep them. It may write less
    /// than it could.
    pub fn write_direct(
        &self,
        offset: Option<u64>,
        len: usize,
        size_limit: u64,
        memory: &mut dyn Lender,
    ) -> Result<Range<u64>> {
        if let (Some(start), Some(store), Ok(())) = (offset, self.store(), self.ensure_regular()) {
            let end = start.saturating_add(len as u64).min(size_limit).min(store.max_file_bytes());
            let frames = memory.lend(0, whole_pages(&(start..end)));
            let bytes = start..start + frames.len() as u64 * PAGE;
            if !frames.is_empty() && self.write_in_place(store, bytes.clone(), frames)? {
                return Ok(bytes);
            }
        }
        let written = self.write_from(offset, len, size_limit, memory)?;
        self.sync_range(written.clone(), Durability::Direct).map(|()| written)
    }

    /// Gives `false`, having written nothing, if the pages must go through the cache.
    fn write_in_place(&self, store: &dyn Store, bytes: Range<u64>, frames: Vec<Frame>) -> Result<bool> {
        let (indices, count, mut pages) = (bytes.start / PAGE..bytes.end / PAGE, frames.len(), Vec::new());
        pages.try_reserve_exact(count)?;
        pages.extend(indices.clone().zip(frames));

        let changing = self.changing.lock();
        let (size, now) = (self.size(), now());
        let Some(_transfer) = self.start_transfer(&indices) else { return Ok(false) };
        if bytes.start > size {
            self.zero_tail(store, bytes.start)?;
        }
        let is_reserved = match store.reserve(self, indices.clone()) {
            // The cache takes as many pages as there is room for.
            Err(Errno(ENOSPC)) => return Ok(false),
            outcome => outcome?,
        };
        self.state().note_new_times(now);
        // Only a write that moves the end excludes other writers.
        let _changing = (bytes.end > size).then_some(changing);
        let outcome = store.write(self, &pages, bytes.end.max(size));
        if is_reserved {
            store.unreserve(count as u64);
        }

        // A reader may have brought in the old pages meanwhile.
        let mut state = self.state();
        state.cache().outdate_readings(&indices);
        outcome?;
        if state.caches_any(&indices) {
            for (index, frame) in &pages {
                state.contents.pages.get(*index).inspect(|old| old.copy_from(0, frame, 0..PAGE_BYTES));
            }
        }
        state.stat.size = state.stat.size.max(bytes.end);
        Ok(true)
    }
}
