//! The inodes that a filesystem has read from its store, by number.
//!
//! An inode has one copy in memory. It stays here while something holds it, and while it differs from the store. Any
//! other goes when its bucket fills, so walking a large tree takes a small, fixed amount of memory.

use crate::types::{Errno, Result, spread};
use crate::{Inode, MOUNTS};
use alloc::vec::Vec;
use linux_raw_sys::errno::ENOMEM;
use unikiln_hal::sync::{Rank, Shared, SpinLock};

const BUCKETS: usize = if MOUNTS { 64 } else { 8 };
/// How many unused inodes a bucket may gather, besides one for each that is in use.
const SPARE: usize = 4;

#[derive(Default)]
struct Bucket {
    /// In the order of their numbers.
    inodes: Vec<Shared<Inode>>,
    sweep_at: usize,
}

impl Bucket {
    #[inline(never)]
    fn position(&self, number: u64) -> core::result::Result<usize, usize> {
        self.inodes.binary_search_by_key(&number, |inode| inode.number())
    }
}

pub struct InodeTable([SpinLock<Bucket>; BUCKETS]);

impl InodeTable {
    pub fn new() -> Self {
        Self([const { SpinLock::new(Rank::Shard, Bucket { inodes: Vec::new(), sweep_at: 0 }) }; BUCKETS])
    }

    fn bucket(&self, number: u64) -> &SpinLock<Bucket> {
        &self.0[spread(number) as usize % BUCKETS]
    }

    pub fn find(&self, number: u64) -> Option<Shared<Inode>> {
        let bucket = self.bucket(number).lock();
        bucket.inodes.get(bucket.position(number).ok()?).cloned()
    }

    /// Gives the inode that has the number now, which is another if a second CPU was first.
    pub fn insert(&self, inode: Shared<Inode>) -> Result<Shared<Inode>> {
        let mut bucket = self.bucket(inode.number()).lock();
        if bucket.inodes.len() >= bucket.sweep_at {
            bucket.inodes.retain_mut(Inode::must_stay);
            bucket.sweep_at = bucket.inodes.len() * 2 + SPARE;
        }
        match bucket.position(inode.number()) {
            Ok(position) => Ok(bucket.inodes[position].clone()),
            Err(position) => {
                bucket.inodes.try_reserve(1).map_err(|_| Errno(ENOMEM))?;
                bucket.inodes.insert(position, inode.clone());
                Ok(inode)
            }
        }
    }

    /// For an inode that has lost its last name.
    pub fn remove(&self, inode: &Inode) {
        let mut bucket = self.bucket(inode.number()).lock();
        if let Ok(position) = bucket.position(inode.number()) {
            bucket.inodes.remove(position);
        }
    }

    #[cfg(feature = "mounts")]
    pub fn clear(&self) {
        for bucket in &self.0 {
            // They are dropped once the lock is free.
            let _inodes = core::mem::take(&mut *bucket.lock());
        }
    }
}
