//! The names in a folder that has been changed.
//!
//! `slots` is sorted by cookie and a name keeps its cookie for life, so a reader sees each name that
//! stays exactly once, whatever comes and goes meanwhile. A removed name leaves an empty slot until
//! those are the majority. `by_name` holds the position of every slot that is not empty.

use crate::erofs::Extent;
use crate::types::{Entry, Inode, Result, Stat, copy_of, spread};
use alloc::{borrow::Cow, vec::Vec};
use hashbrown::HashTable;

#[derive(Clone)]
struct Slot {
    name: Cow<'static, [u8]>,
    inode: Inode,
    kind: u8,
    next: u64,
}

#[derive(Clone)]
pub struct Listing {
    pub parent: Inode,
    slots: Vec<Slot>,
    by_name: HashTable<usize>,
    end_cookie: u64,
}

fn hash(name: &[u8]) -> u64 {
    name.iter().fold(0, |hash, &byte| spread(hash ^ u64::from(byte)))
}

impl Listing {
    /// Takes over the names of a folder in the image, with their cookies.
    pub fn new(parent: Inode, lower: &Extent) -> Result<Self> {
        let mut listing = Self { parent, slots: Vec::new(), by_name: HashTable::new(), end_cookie: 0 };
        while let Some(Entry { inode, kind, name, next }) = lower.entry_from(listing.end_cookie)? {
            listing.push(Slot { name: name.into(), inode, kind, next })?;
        }
        listing.end_cookie = lower.end_cookie();
        Ok(listing)
    }

    pub fn find(&self, name: &[u8]) -> Option<Inode> {
        Some(self.slots[self.position(name)?].inode)
    }

    pub fn entry_from(&self, cookie: u64) -> Option<Entry<'_>> {
        let first = self.slots.partition_point(|slot| slot.next <= cookie);
        let slot = self.slots[first..].iter().find(|slot| !slot.name.is_empty())?;
        Some(Entry { inode: slot.inode, kind: slot.kind, name: &slot.name, next: slot.next })
    }

    /// Points a name at an inode. Only a new name can fail.
    pub fn set(&mut self, name: &[u8], to: &Stat) -> Result<()> {
        let (inode, kind) = (to.inode, to.entry_kind());
        let Some(position) = self.position(name) else {
            return self.push(Slot { name: copy_of(name)?.into(), inode, kind, next: self.end_cookie + 1 });
        };
        let slot = &mut self.slots[position];
        (slot.inode, slot.kind) = (inode, kind);
        Ok(())
    }

    pub fn remove(&mut self, name: &[u8]) {
        let Ok(entry) = self.by_name.find_entry(hash(name), |&at| *self.slots[at].name == *name) else {
            return;
        };
        self.slots[entry.remove().0].name = Cow::Borrowed(&[]);
        if self.by_name.len() < self.slots.len() / 2 {
            self.slots.retain(|slot| !slot.name.is_empty());
            self.by_name.clear();
            (0..self.slots.len()).for_each(|position| self.index(position));
        }
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        self.by_name.find(hash(name), |&at| *self.slots[at].name == *name).copied()
    }

    fn push(&mut self, slot: Slot) -> Result<()> {
        self.slots.try_reserve(1)?;
        self.by_name.try_reserve(1, rehash(&self.slots))?;
        self.end_cookie = slot.next;
        self.slots.push(slot);
        self.index(self.slots.len() - 1);
        Ok(())
    }

    fn index(&mut self, position: usize) {
        self.by_name.insert_unique(hash(&self.slots[position].name), position, rehash(&self.slots));
    }
}

fn rehash(slots: &[Slot]) -> impl Fn(&usize) -> u64 {
    |&position| hash(&slots[position].name)
}
