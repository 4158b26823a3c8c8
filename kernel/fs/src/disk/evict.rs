//! Giving the cache's memory back. Files take turns, and each gives up clean pages from where it last stopped.

use super::Cache;
use super::list::List;
use crate::Inode;
use crate::hooks::{HOOKS, Unmap};
use crate::inode::State;
use crate::types::{Errno, PAGE, Result};
use core::ops::Range;
use linux_raw_sys::errno::ENOMEM;
use unikiln_hal::sync::{Rank, SpinLock};
use unikiln_hal::{Frame, has_room_for};

/// How many pages a file gives up in one turn.
const TURN_PAGES: u64 = 128;
/// Unmapping goes through every address space, so it takes more at once.
const UNMAP_PAGES: u64 = 1024;

/// One instruction may need several pages at once, and would never finish if each took the place of the last.
const LEAST_MAPPED_PAGES: u64 = 256;

/// The files that have pages in the cache.
static CACHED: SpinLock<List> = SpinLock::new(Rank::Leaf, List::new());

pub(super) fn list_cached(state: &mut State) {
    let cache = state.cache();
    cache.cached_ticket.get_or_insert_with(|| CACHED.lock().push(cache.own.clone()));
}

pub(super) fn unlist(cache: &mut Cache) {
    cache.cached_ticket.take().inspect(|&ticket| CACHED.lock().remove(ticket));
}

/// How many pages the cache holds, over all files.
pub fn cached_pages() -> u64 {
    let after = |ticket| CACHED.lock().after(ticket);
    let last = CACHED.lock().last_ticket();
    let files = core::iter::successors(after(0), |file| after(file.0)).take_while(|file| file.0 <= last);
    files.filter_map(|file| file.1.upgrade()).map(|file| file.state().contents.pages.count()).sum()
}

/// It may hold anything.
pub(super) fn new_frame() -> Result<Frame> {
    balance();
    Frame::unwritten().map_err(|_| Errno(ENOMEM))
}

/// Evicts clean pages if less than a sixteenth of memory is free, so that allocations which cannot wait find some.
/// It never parks. No spin lock may be held.
#[inline]
pub fn balance() {
    if !has_room_for(super::slack_bytes()) {
        evict(2 * TURN_PAGES);
    }
}

/// Frees what it can of `pages` pages, writing back if need be, and gives whether it freed any. It comes before a process
/// is killed for want of memory. No inode may be locked.
pub fn reclaim(pages: u64) -> bool {
    evict(pages) > 0 || {
        let _ = super::write_back_all();
        evict(pages) > 0
    }
}

/// Mapped pages are unmapped and taken only when a whole round has found no others.
fn evict(wanted: u64) -> u64 {
    let mut freed = 0;
    for may_unmap in [false, true] {
        if may_unmap && (freed >= wanted || cached_pages() <= LEAST_MAPPED_PAGES) {
            break;
        }
        let mut turns_left = CACHED.lock().len();
        while freed < wanted && turns_left > 0 {
            let Some((_, next)) = CACHED.lock().after(0) else { break };
            let count = next.upgrade().map_or(0, |file| take_turn(&file, may_unmap));
            (freed, turns_left) = (freed + count, turns_left - usize::from(count == 0));
        }
    }
    freed
}

/// Evicts some of a file's pages, and sends it to the back of the queue.
fn take_turn(file: &Inode, may_unmap: bool) -> u64 {
    let mut state = file.state();
    let hand = state.cache().hand;
    let hand = state.contents.pages.first_from(hand).or(state.contents.pages.first_from(0)).unwrap_or(0);
    if may_unmap && state.is_mapped {
        drop(state);
        (HOOKS.unmap)(file, hand * PAGE..(hand + UNMAP_PAGES) * PAGE, Unmap::Uncopied);
        state = file.state();
    }
    let mut count = state.evict(hand..u64::MAX, TURN_PAGES);
    if count == 0 {
        count = state.evict(0..hand, TURN_PAGES);
    }
    if count == 0 && may_unmap {
        state.cache().hand = hand + UNMAP_PAGES;
    }
    unlist(state.cache());
    if state.contents.pages.count() > 0 {
        list_cached(&mut state);
    }
    count
}

impl State {
    /// Frees up to `most` of the clean pages in `indices` that nothing else holds, and gives how many.
    pub(super) fn evict(&mut self, indices: Range<u64>, most: u64) -> u64 {
        let (Some(cache), pages) = (&mut self.cache, &mut self.contents.pages) else { return 0 };
        let (mut next, mut freed) = (indices.start, 0);
        while let Some(first) = pages.first_from(next).filter(|&first| first < indices.end && freed < most) {
            next = indices.end.min(first + TURN_PAGES);
            freed += pages.retain(first..next, &mut |index, frame| {
                let stays = frame.references() > 1 || cache.dirty.contains_key(&index);
                if !stays {
                    cache.outdate_readings(&(index..index + 1));
                }
                stays
            });
            cache.hand = next;
        }
        freed
    }
}
