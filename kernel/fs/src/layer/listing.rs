//! The names that have been made, replaced or removed in one folder.
//!
//! `slots` is sorted by cookie and a name keeps its cookie for life, so a reader sees each name that stays exactly
//! once, whatever comes and goes meanwhile. A name that the image has too is listed at the image's cookie. The slot of a
//! removed name stays until the next rebuild, or for ever if it hides the image's.

use crate::Inode;
use crate::types::{Result, copy_of, spread};
use alloc::vec::Vec;
use unikiln_hal::sync::Shared;

const MIN_CAPACITY: usize = 8;
/// Ends a hash chain.
const NONE: u32 = u32::MAX;

pub struct Slot {
    pub name: Vec<u8>,
    pub inode: Option<Shared<Inode>>,
    /// The image has the name too.
    pub hides: bool,
    /// The cookie that continues after it.
    pub next: u64,
    /// The position of the next slot in its hash chain.
    chain: u32,
}

impl Slot {
    fn is_needed(&self) -> bool {
        self.inode.is_some() || self.hides
    }
}

pub struct Listing {
    slots: Vec<Slot>,
    /// The first slot of each hash chain. There are as many as `slots` has room for, a power of two.
    buckets: Vec<u32>,
    needed: usize,
    end_cookie: u64,
}

impl Listing {
    /// `end_cookie` lies beyond the image's entries.
    pub fn new(end_cookie: u64) -> Self {
        Self { slots: Vec::new(), buckets: Vec::new(), needed: 0, end_cookie }
    }

    pub fn find(&self, name: &[u8]) -> Option<&Slot> {
        self.slots.get(self.position(name)?)
    }

    pub fn slots_from(&self, cookie: u64) -> &[Slot] {
        &self.slots[self.slots.partition_point(|slot| slot.next <= cookie)..]
    }

    /// Points a name at an inode, or removes it. It can fail only if the name has no slot, and then `is_taken` means
    /// that the image has it.
    pub fn set(&mut self, name: &[u8], inode: Option<&Shared<Inode>>, is_taken: bool) -> Result<()> {
        let Some(slot) = self.position(name).and_then(|position| self.slots.get_mut(position)) else {
            if self.slots.len() == self.buckets.len() {
                self.rebuild()?;
            }
            let name = copy_of(name)?;
            self.end_cookie += 1;
            self.push(Slot {
                name,
                inode: inode.cloned(),
                hides: is_taken,
                next: self.end_cookie,
                chain: NONE,
            });
            return Ok(());
        };
        self.needed -= usize::from(slot.is_needed());
        slot.inode = inode.cloned();
        self.needed += usize::from(slot.is_needed());
        if self.buckets.len() > MIN_CAPACITY && self.needed < self.buckets.len() / 8 {
            // With no memory for a smaller table, the large one serves.
            let _ = self.rebuild();
        }
        Ok(())
    }

    /// Takes the listing apart, an inode at a time. From the first call on it finds no name.
    #[cfg(feature = "mounts")]
    pub fn pop(&mut self) -> Option<Shared<Inode>> {
        self.buckets = Vec::new();
        core::iter::from_fn(|| self.slots.pop()).find_map(|slot| slot.inode)
    }

    fn bucket(&self, name: &[u8]) -> usize {
        let hash = name.iter().fold(0, |hash: u64, &byte| hash.wrapping_mul(131).wrapping_add(byte.into()));
        spread(hash) as usize & self.buckets.len().wrapping_sub(1)
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        let mut position = *self.buckets.get(self.bucket(name))? as usize;
        loop {
            let slot = self.slots.get(position)?;
            if slot.name == name {
                return Some(position);
            }
            position = slot.chain as usize;
        }
    }

    /// There must be room.
    fn push(&mut self, mut slot: Slot) {
        let bucket = self.bucket(&slot.name);
        slot.chain = core::mem::replace(&mut self.buckets[bucket], self.slots.len() as u32);
        self.needed += 1;
        self.slots.push(slot);
    }

    /// Drops the slots that are not needed, and leaves room for at least half as many again.
    fn rebuild(&mut self) -> Result<()> {
        let capacity = (self.needed * 3 / 2).next_power_of_two().max(MIN_CAPACITY);
        let mut new = Self::new(self.end_cookie);
        new.slots.try_reserve_exact(capacity)?;
        new.buckets.try_reserve_exact(capacity)?;
        new.buckets.resize(capacity, NONE);
        for slot in core::mem::replace(self, new).slots {
            if slot.is_needed() {
                self.push(slot);
            }
        }
        Ok(())
    }
}
