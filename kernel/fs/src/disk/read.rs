//! Bringing pages from the disk into the cache, or past it.

use super::evict::{list_cached, new_frame};
use super::{Reading, Store};
use crate::Inode;
use crate::file::{FilePage, Purpose, Sink};
use crate::inode::State;
use crate::types::{Errno, PAGE, Result};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::{EINVAL, ENOMEM};
use unikiln_hal::{Frame, PAGE_BYTES};

/// The most that one read asks of the disk. A file that is read straight through gets there in steps.
const MAX_READ_PAGES: u64 = 256;
const FIRST_READ_AHEAD_PAGES: u64 = 8;

impl State {
    /// As `Inode::page`, for a page within the file.
    pub(crate) fn cached_page(&mut self, index: u64, purpose: Purpose) -> FilePage {
        let Some(frame) = self.contents.pages.get(index).cloned() else { return FilePage::OnDisk };
        let cache = self.cache();
        match purpose {
            Purpose::SharedRead | Purpose::SharedWrite if cache.dirty.contains_key(&index) => {
                cache.has_writable_mappings = true;
                FilePage::Writable(frame)
            }
            Purpose::SharedWrite => FilePage::OnDisk,
            Purpose::Private | Purpose::SharedRead => FilePage::ReadOnly(frame),
        }
    }

    /// Notes a read that is about to start, and gives its id.
    fn start_reading(&mut self, indices: Range<u64>) -> u64 {
        let cache = self.cache();
        cache.last_reading += 1;
        cache.readings.push(Reading { id: cache.last_reading, indices });
        cache.last_reading
    }

    /// Gives whether what was read is still good.
    fn finish_reading(&mut self, id: u64) -> bool {
        let readings = &mut self.cache().readings;
        readings.iter().position(|reading| reading.id == id).map(|at| readings.swap_remove(at)).is_some()
    }
}

/// As many frames as memory allows, up to `count`, and at least one.
fn new_frames(count: u64) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    frames.try_reserve_exact(count as usize).map_err(|_| Errno(ENOMEM))?;
    frames.push(new_frame()?);
    frames.extend((1..count).map_while(|_| new_frame().ok()));
    Ok(frames)
}

impl Inode {
    /// Brings in the first page of `wanted`, and as many of the absent ones after it as seem worth while. Gives its frame,
    /// which cannot be evicted while it is held, or `None` past the file's end.
    pub(crate) fn load(&self, store: &dyn Store, wanted: Range<u64>) -> Result<Option<Frame>> {
        let first = wanted.start;
        loop {
            let mut state = self.state();
            let pages = state.stat.size.div_ceil(PAGE);
            if first >= pages || state.contents.pages.get(first).is_some() {
                return Ok(state.contents.pages.get(first).cloned());
            }
            let window = state.cache().window.clone();
            let ahead = if first == window.end {
                FIRST_READ_AHEAD_PAGES.max(2 * (window.end - window.start))
            } else {
                0
            };
            let most = pages.min(first + (wanted.end - first).max(ahead).min(MAX_READ_PAGES));
            let end = (first..most).find(|&index| state.contents.pages.get(index).is_some()).unwrap_or(most);
            let id = state.start_reading(first..end);
            drop(state);

            let frames =
                new_frames(end - first).and_then(|frames| store.read(self, first, &frames).map(|()| frames));
            let mut state = self.state();
            if !state.finish_reading(id) {
                continue;
            }
            let (frames, size) = (frames?, state.stat.size);
            state.cache().window = first..first + frames.len() as u64;
            for (index, frame) in (first..size.div_ceil(PAGE)).zip(frames) {
                if state.contents.pages.get(index).is_none() {
                    // What the disk has past the file's end may be anything.
                    frame.fill((size - index * PAGE).min(PAGE) as usize..PAGE_BYTES, 0);
                    state.contents.pages.insert(index, frame);
                }
            }
            list_cached(&mut state);
            return Ok(state.contents.pages.get(first).cloned());
        }
    }

    /// As [`Self::read_to`], for `O_DIRECT`: the bytes come from the disk, and are not kept.
    pub fn read_direct(&self, offset: u64, len: usize, sink: &mut dyn Sink) -> Result<usize> {
        let Some(store) = self.store().filter(|_| self.ensure_regular().is_ok()) else {
            return self.read_to(offset, len, sink);
        };
        let end = crate::file::end_of(offset, len as u64).ok_or(Errno(EINVAL))?;
        let mut done = 0;
        loop {
            let before = done;
            match self.read_uncached(store, offset + done as u64..end, &mut done, sink) {
                Ok(()) if done > before && done < len => {}
                Err(error) if done == 0 => return Err(error),
                _ => return Ok(done),
            }
        }
    }

    /// Reads the start of `bytes` in one request, and adds what the sink took to `done`.
    fn read_uncached(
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
            if state.contents.count_absent(indices.clone()) < indices.end - first {
                // The cache may be newer than the disk.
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
            let part = crate::file::first_part(at..end);
            sink.store_frame(*done, frame, part.clone())?;
            (at, *done) = (at + part.len() as u64, *done + part.len());
        }
        Ok(())
    }
}
