//! The page cache of files on a disk: reading ahead, dirty pages, write-back and eviction.
//!
//! What must stay true:
//! - A page that is not in the cache is as the disk has it. A page that differs is dirty, or is being written, and then
//!   the writer holds its frame. Only a clean frame that nothing else holds is evicted.
//! - A dirty page has its room on the disk, so write-back cannot run out of space. A page whose write failed stays dirty.
//! - A frame is writable in a page table only while it is dirty, or until write-back has unmapped it.
//! - A read from the disk holds no lock. If one of its pages leaves the cache meanwhile, the read is stale, and repeats.
//!
//! An inode's `changing` lock comes before its `flushing` lock, so writers do not wait for write-back.

mod direct;
mod evict;
mod list;
mod read;
mod resize;
mod store;
mod write;
mod write_back;

pub use direct::Lender;
pub use evict::{balance, cached_pages, reclaim};
pub use store::{Sought, Store};
pub(crate) use write_back::{ReleaseOrphans, release_orphans, throttle};
pub use write_back::{has_unwritten, write_back_all};

use crate::Inode;
use crate::inode::State;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;
use unikiln_hal::sync::{AtomicU64, Shared, Weak};

/// Over all files.
static DIRTY_PAGES: AtomicU64 = AtomicU64::new(0);

/// The cache leaves a sixteenth of memory free, and lets twice as much be dirty.
#[inline]
fn slack_bytes() -> usize {
    4 * crate::quota::headroom_bytes()
}

/// A read from the disk that is under way.
struct Reading {
    id: u64,
    indices: Range<u64>,
}

/// What the cache knows of one file, besides its pages.
#[derive(Default)]
pub(crate) struct Cache {
    /// For the lists of files, which must not keep a deleted one alive.
    own: Weak<Inode>,
    /// Each with whether it holds a reservation.
    dirty: BTreeMap<u64, bool>,
    /// How many reservations the dirty pages hold, and the pages that are being written.
    reserved: u64,
    /// A read that has been taken out of here is stale.
    readings: Vec<Reading>,
    last_reading: u64,
    /// The pages that the last read from the disk brought.
    window: Range<u64>,
    /// Where eviction goes on.
    hand: u64,
    /// How many transfers use a program's own frames. None starts while the file is being truncated or punched.
    direct_transfers: u32,
    is_losing_blocks: bool,
    has_new_times: bool,
    has_writable_mappings: bool,
    /// Its places in the lists of dirty files and of cached files.
    dirty_ticket: Option<u64>,
    cached_ticket: Option<u64>,
}

impl Cache {
    fn outdate_readings(&mut self, indices: &Range<u64>) {
        self.readings
            .retain(|reading| reading.indices.end <= indices.start || indices.end <= reading.indices.start);
    }

    /// Makes pages clean without writing them. Gives how many reservations they held.
    fn forget_dirty(&mut self, indices: Range<u64>) -> u64 {
        let (mut pages, mut reserved) = (0, 0);
        for (_, is_reserved) in self.dirty.extract_if(indices, |_, _| true) {
            (pages, reserved) = (pages + 1, reserved + u64::from(is_reserved));
        }
        DIRTY_PAGES.fetch_sub(pages);
        self.reserved -= reserved;
        reserved
    }

    /// The space promised to its pages, in units of 512 bytes.
    pub fn reserved_blocks(&self) -> u64 {
        self.reserved * (crate::types::PAGE / 512)
    }
}

impl State {
    /// The cache of a regular file on a disk.
    fn cache(&mut self) -> &mut Cache {
        self.cache.get_or_insert_default()
    }
}

impl Inode {
    #[inline]
    pub fn is_on_disk(&self) -> bool {
        self.superblock.is_on_disk
    }

    /// `None` unless the inode is on a disk.
    #[inline]
    pub(crate) fn store(&self) -> Option<&dyn Store> {
        self.superblock.is_on_disk.then(|| self.driver().store()).flatten()
    }

    /// Readies a new inode of a filesystem on a disk.
    pub(crate) fn start_cache(self: &Shared<Self>) {
        if self.superblock.is_on_disk && self.kind() == linux_raw_sys::general::S_IFREG {
            self.state().cache().own = Shared::downgrade(self);
        }
    }

    /// Whether the inode table holds the only reference, and the cache has nothing of the inode.
    pub(crate) fn is_idle_on_disk(self: &Shared<Self>) -> bool {
        // With one strong reference, only the lists could make another, and each of them holds a weak one.
        let own = usize::from(self.kind() == linux_raw_sys::general::S_IFREG);
        Shared::weak_count(self) == own && Shared::strong_count(self) == 1 && {
            unikiln_hal::sync::fence();
            Shared::weak_count(self) == own
        }
    }
}
