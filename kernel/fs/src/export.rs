//! Finding an inode by its number, for `open_by_handle_at(2)`.
//!
//! A filesystem in memory finds inodes only by name, so those that a program has a handle to are listed here.
//! Being listed keeps one of the image's inodes in its table, and does not keep a removed one alive.

use crate::quota::ensure_room;
use crate::types::{Errno, Key, Result, ensure};
use crate::{Inode, Location};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EOPNOTSUPP, ESTALE};
use unikiln_hal::sync::{Rank, Shared, SpinLock, Weak};

/// In the order of their keys.
static EXPORTED: SpinLock<Vec<(Key, Weak<Inode>)>> = SpinLock::new(Rank::Leaf, Vec::new());

impl Location {
    /// Gives the number by which [`Self::find_exported`] finds the inode.
    pub fn export(&self) -> Result<u64> {
        ensure(!self.is_generated() && !self.is_on_disk(), EOPNOTSUPP)?;
        ensure_room()?;
        let mut all = EXPORTED.lock();
        if all.len() == all.capacity() {
            all.retain(|(_, inode)| inode.strong_count() > 0);
            let more = all.len() + 1;
            all.try_reserve(more)?;
        }
        let entry = (self.key(), Shared::downgrade(&self.inode));
        match all.binary_search_by_key(&entry.0, |known| known.0) {
            Ok(at) => all[at] = entry,
            Err(at) => all.insert(at, entry),
        }
        Ok(self.number())
    }

    /// The inode with that number in this location's filesystem, as this location's mount shows it.
    pub fn find_exported(&self, number: u64) -> Result<Self> {
        let all = EXPORTED.lock();
        let at = all.binary_search_by_key(&Key { number, ..self.key() }, |known| known.0);
        let inode = at.ok().and_then(|at| all[at].1.upgrade());
        drop(all);
        let found =
            inode.filter(|inode| inode.links() > 0).map(|inode| Self { mount: self.mount.clone(), inode });
        found.filter(Self::is_inside_mount).ok_or(Errno(ESTALE))
    }
}
