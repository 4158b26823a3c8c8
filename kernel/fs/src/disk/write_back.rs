//! Writing dirty pages and new times to the disk, and freeing deleted files there.

use super::list::List;
use super::{DIRTY_PAGES, Store};
use crate::filesystem::Superblock;
use crate::handle::Handle;
use crate::hooks::{HOOKS, Unmap};
use crate::inode::State;
use crate::types::{Errno, PAGE, Result};
use crate::{Durability, Inode, Location};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::ENOMEM;
use unikiln_hal::sync::{Rank, SpinLock};

/// How many pages go to the disk at once.
const BATCH_PAGES: usize = 256;

/// The files that have dirty pages or new times, oldest first. A file stays until its write-back has ended.
static DIRTY: SpinLock<List> = SpinLock::new(Rank::Leaf, List::new());
/// Deleted inodes that nothing holds any more. The last drop may come under a spin lock, and can only note them.
static ORPHANS: SpinLock<Option<Box<Orphan>>> = SpinLock::new(Rank::Leaf, None);

struct Orphan {
    superblock: Handle<Superblock>,
    number: u64,
    reserved: u64,
    next: Option<Box<Orphan>>,
}

pub(super) fn list_dirty(state: &mut State) {
    let cache = state.cache();
    cache.dirty_ticket.get_or_insert_with(|| DIRTY.lock().push(cache.own.clone()));
}

pub(super) fn is_over_dirty_limit() -> bool {
    DIRTY_PAGES.load() > super::slack_bytes() as u64 / PAGE * 2
}

/// Has a writer clean the oldest files while too much is dirty. No inode may be locked.
#[inline]
pub(crate) fn throttle() {
    if is_over_dirty_limit() {
        // A page whose write fails stays dirty, for `fsync` to report.
        let _ = clean_while(is_over_dirty_limit);
    }
}

/// Goes once through the files that are dirty now, and gives the first error.
fn clean_while(is_needed: fn() -> bool) -> Result<()> {
    let (mut ticket, last, mut outcome) = (0, DIRTY.lock().last_ticket(), Ok(()));
    loop {
        let next = DIRTY.lock().after(ticket);
        let Some((at, file)) = next.filter(|next| next.0 <= last && is_needed()) else { return outcome };
        ticket = at;
        outcome = outcome.and(file.upgrade().map_or(Ok(()), |file| file.clean()));
    }
}

/// Whether [`write_back_all`] has anything to do.
pub fn has_unwritten() -> bool {
    DIRTY.lock().len() > 0 || ORPHANS.lock().is_some()
}

/// Writes all that is dirty now, on every disk, and frees deleted files. It commits nothing, and gives the first error.
/// No lock may be held.
pub fn write_back_all() -> Result<()> {
    let outcome = clean_while(|| true);
    release_orphans();
    outcome
}

/// Frees deleted files when it is dropped, so that a call which deletes one gives its space back before it returns.
pub(crate) struct ReleaseOrphans;

impl ReleaseOrphans {
    #[inline]
    pub fn after(change_in: &Inode) -> Option<Self> {
        if change_in.superblock.is_on_disk { Some(Self) } else { None }
    }
}

impl Drop for ReleaseOrphans {
    fn drop(&mut self) {
        release_orphans();
    }
}

/// Gives whether there was any.
pub(crate) fn release_orphans() -> bool {
    let mut next = ORPHANS.lock().take();
    let was_any = next.is_some();
    while let Some(orphan) = next {
        if let Some(store) = orphan.superblock.driver.store() {
            store.unreserve(orphan.reserved);
            // It stays on the disk's own list of orphans, and the next mount frees it.
            let _ = store.release(orphan.number);
        }
        next = orphan.next;
    }
    was_any
}

impl Inode {
    /// Part of dropping an inode on a disk.
    pub(crate) fn leave_cache(&mut self) {
        let (superblock, number) = (self.superblock.clone(), self.number());
        let state = self.state_mut();
        let mut cache = state.cache.take().unwrap_or_default();
        let reserved = cache.forget_dirty(0..u64::MAX);
        cache.dirty_ticket.inspect(|&ticket| DIRTY.lock().remove(ticket));
        super::evict::unlist(&mut cache);
        if state.stat.links == 0 {
            let mut orphans = ORPHANS.lock();
            *orphans = Some(Box::new(Orphan { superblock, number, reserved, next: orphans.take() }));
        }
    }

    /// Returns once the device has each page of `indices` that was dirty, or was being written.
    pub(super) fn write_back(&self, store: &dyn Store, mut indices: Range<u64>) -> Result<()> {
        let _flushing = self.flushing.lock();
        let (mut pages, mut reservations) = (Vec::new(), Vec::new());
        loop {
            let mut state = self.state();
            let (size, State { cache, contents, .. }) = (state.stat.size, &mut *state);
            let Some(cache) = cache.as_mut().filter(|cache| !cache.dirty.is_empty()) else { return Ok(()) };
            // Pages that are appended meanwhile are not waited for.
            indices.end = indices.end.min(size.div_ceil(PAGE)).max(indices.start);
            let count = cache.dirty.len().min(BATCH_PAGES);
            pages
                .try_reserve_exact(count)
                .and(reservations.try_reserve_exact(count))
                .map_err(|_| Errno(ENOMEM))?;
            for (index, is_reserved) in cache.dirty.extract_if(indices.clone(), |_, _| true).take(count) {
                pages.extend(contents.pages.get(index).map(|frame| (index, frame.clone())));
                reservations.push(is_reserved);
            }
            let is_mapped = cache.has_writable_mappings;
            drop(state);
            let (Some(&(first, _)), Some(&(last, _))) = (pages.first(), pages.last()) else { return Ok(()) };
            if is_mapped {
                (HOOKS.unmap)(self, first * PAGE..(last + 1) * PAGE, Unmap::Shared);
            }
            let outcome = store.write(self, &pages, size);

            let mut state = self.state();
            let mut unneeded = reservations.iter().filter(|&&is_reserved| is_reserved).count() as u64;
            state.cache().reserved -= unneeded;
            DIRTY_PAGES.fetch_sub(pages.len() as u64);
            for (&(index, _), &is_reserved) in pages.iter().zip(&reservations).filter(|_| outcome.is_err()) {
                unneeded -= u64::from(!state.mark_dirty(index, is_reserved) && is_reserved);
            }
            drop(state);
            if unneeded > 0 {
                store.unreserve(unneeded);
            }
            outcome?;
            indices.start = last + 1;
            pages.clear();
            reservations.clear();
        }
    }

    fn write_times(&self) -> Result<()> {
        let _changing = self.changing.lock();
        let was_new =
            self.state().cache.as_mut().is_some_and(|cache| core::mem::take(&mut cache.has_new_times));
        let outcome = if was_new { self.driver().set_attributes(self, &self.stat()) } else { Ok(()) };
        outcome.inspect_err(|_| self.state().cache().has_new_times = true)
    }

    fn clean(&self) -> Result<()> {
        let Some(store) = self.store() else { return Ok(()) };
        self.write_back(store, 0..u64::MAX)?;
        self.write_times()?;
        // With both locks, nobody else is part of the way through writing its pages or times. To wait for the second
        // would hold up the file's writers, so the file then stays for the next round.
        let (_changing, Some(_flushing)) = (self.changing.lock(), self.flushing.try_lock()) else {
            return Ok(());
        };
        let mut state = self.state();
        let cache = state.cache();
        if let Some(ticket) = cache.dirty_ticket.take_if(|_| cache.dirty.is_empty() && !cache.has_new_times) {
            DIRTY.lock().remove(ticket);
        }
        Ok(())
    }

    /// Returns once the device has the file's dirty pages. The caller may hold the locks of inodes.
    pub fn write_out(&self) -> Result<()> {
        self.store().map_or(Ok(()), |store| self.write_back(store, 0..u64::MAX))
    }

    /// Returns once a range of the file is as durable as asked. For a file in memory there is nothing to do.
    pub fn sync_range(&self, bytes: Range<u64>, durability: Durability) -> Result<()> {
        let Some(store) = self.store() else { return Ok(()) };
        let indices = crate::contents::indices_of(&bytes);
        self.write_back(store, indices.clone())?;
        match durability {
            Durability::Written => {}
            Durability::Direct => _ = self.state().evict(indices, u64::MAX),
            Durability::Data => store.commit()?,
            Durability::All => self.write_times().and_then(|()| store.commit())?,
        }
        Ok(())
    }
}

impl Location {
    /// As `syncfs(2)`. It writes back the other disks' files too.
    pub fn sync_filesystem(&self) -> Result<()> {
        self.store().map_or(Ok(()), |store| write_back_all().and(store.commit()))
    }
}
