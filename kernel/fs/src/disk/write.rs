//! Making pages dirty, by a write or by a store to a shared mapping. The caller holds the inode's `changing` lock.

use super::evict::{list_cached, new_frame};
use super::write_back::{is_over_dirty_limit, list_dirty, release_orphans};
use super::{DIRTY_PAGES, Store};
use crate::Inode;
use crate::file::{Purpose, Source, first_part};
use crate::hooks::now;
use crate::inode::State;
use crate::types::{Errno, PAGE, Result, Time, ensure};
use core::ops::Range;
use linux_raw_sys::errno::{EFBIG, ENOSPC};
use unikiln_hal::{Frame, PAGE_BYTES};

impl State {
    pub(super) fn note_new_times(&mut self, now: Time) {
        self.touch(now).mtime = now;
        self.cache().has_new_times = true;
        list_dirty(self);
    }
}

impl Inode {
    /// Lets `edit` change a page under the spin lock, and leaves the page dirty. If the page's first `overwritten` bytes
    /// are all of it that lies within the file, and `edit` fills them, the disk is not read.
    pub(super) fn edit_page(
        &self,
        store: &dyn Store,
        (index, overwritten): (u64, Option<usize>),
        edit: &mut dyn FnMut(&mut State, &Frame) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.state();
        let cached = state.contents.pages.get(index).cloned();
        if let Some(frame) = cached.as_ref().filter(|_| state.cache().dirty.contains_key(&index)) {
            return edit(&mut state, frame);
        }
        drop(state);
        let cached = if cached.is_some() || overwritten.is_some() {
            cached
        } else {
            self.load(store, index..index + 1)?
        };
        let blank = || new_frame().inspect(|frame| frame.fill(overwritten.unwrap_or(0)..PAGE_BYTES, 0));
        let frame = cached.map_or_else(blank, Ok)?;
        let is_reserved = match store.reserve(self, index..index + 1) {
            Err(Errno(ENOSPC)) if release_orphans() => store.reserve(self, index..index + 1),
            outcome => outcome,
        }?;

        let mut state = self.state();
        // A reader may have brought the page in meanwhile.
        let cached = state.contents.pages.get(index).cloned();
        let outcome = edit(&mut state, cached.as_ref().unwrap_or(&frame));
        if cached.is_none() {
            if outcome.is_err() {
                drop(state);
                store.unreserve(is_reserved.into());
                return outcome;
            }
            state.contents.pages.insert(index, frame);
            list_cached(&mut state);
        }
        // Write-back may have failed meanwhile, and made the page dirty again.
        let surplus = state.mark_dirty(index, is_reserved);
        drop(state);
        if surplus {
            store.unreserve(1);
        }
        outcome
    }

    /// Comes before a file grows to `end`, over the tail of its last page, which may hold anything on the disk. The zeros
    /// get there before any size that shows them.
    pub(super) fn zero_tail(&self, store: &dyn Store, end: u64) -> Result<()> {
        let size = self.size();
        let tail = size..size.next_multiple_of(PAGE);
        self.zero_within_page(store, tail.clone())?;
        if tail.is_empty() || end < tail.end {
            Ok(())
        } else {
            self.write_back(store, size / PAGE..tail.end / PAGE)
        }
    }

    pub(super) fn zero_within_page(&self, store: &dyn Store, bytes: Range<u64>) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.edit_page(store, (bytes.start / PAGE, None), &mut |_, frame| {
            frame.fill(first_part(bytes.clone()), 0);
            Ok(())
        })
    }

    /// The body of `write_from`. Gives where the write ended.
    pub(crate) fn write_cached(
        &self,
        store: &dyn Store,
        bytes: Range<u64>,
        source: &mut dyn Source,
    ) -> Result<u64> {
        ensure(bytes.is_empty() || bytes.start < store.max_file_bytes(), EFBIG)?;
        let (end, now) = (bytes.end.min(store.max_file_bytes()), now());
        let (mut at, mut size) = (bytes.start, self.size());
        if at < end && at > size {
            self.zero_tail(store, at)?;
        }
        while at < end {
            let (index, part) = (at / PAGE, first_part(at..end));
            let inside_file = size.saturating_sub(at).min(part.len() as u64) as usize;
            let overwrites = part.start == 0 && (part.end == PAGE_BYTES || at + part.end as u64 >= size);
            // With a failing disk the dirty pages stay, and must not go on to fill memory.
            let room = if is_over_dirty_limit() { self.write_back(store, 0..u64::MAX) } else { Ok(()) };
            let outcome = room.and_then(|()| {
                self.edit_page(store, (index, overwrites.then_some(part.end)), &mut |state, frame| {
                    let fetched = source.fetch_frame((at - bytes.start) as usize, frame, part.clone());
                    fetched.inspect_err(|_| frame.fill(part.start + inside_file..part.end, 0))?;
                    size = size.max(at + part.len() as u64);
                    state.stat.size = size;
                    state.note_new_times(now);
                    Ok(())
                })
            });
            match outcome {
                Ok(()) => at += part.len() as u64,
                Err(error) if at == bytes.start => return Err(error),
                Err(_) => break,
            }
        }
        Ok(at)
    }

    /// The body of `fetch`.
    pub(crate) fn fetch_cached(&self, store: &dyn Store, index: u64, purpose: Purpose) -> Result<()> {
        let _held = self.load(store, index..index + 1)?;
        if purpose != Purpose::SharedWrite {
            return Ok(());
        }
        super::write_back::throttle();
        let (_changing, now) = (self.changing.lock(), now());
        if index >= self.size().div_ceil(PAGE) {
            return Ok(());
        }
        self.edit_page(store, (index, None), &mut |state, _| {
            state.note_new_times(now);
            Ok(())
        })
    }
}

impl State {
    /// Gives whether the page had a reservation already, so that the one which comes with it is surplus.
    pub(super) fn mark_dirty(&mut self, index: u64, is_reserved: bool) -> bool {
        let cache = self.cache();
        let has_reservation = cache.dirty.entry(index).or_insert_with(|| {
            DIRTY_PAGES.fetch_add(1);
            false
        });
        let is_surplus = *has_reservation && is_reserved;
        *has_reservation |= is_reserved;
        cache.reserved += u64::from(is_reserved && !is_surplus);
        list_dirty(self);
        is_surplus
    }
}
