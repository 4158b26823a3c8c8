//! Folders: finding, adding, removing and listing entries.
//!
//! A folder gets an index when it outgrows one block. Larger ones without an index, as `mke2fs -d` makes them,
//! are searched from end to end.

mod hash;
pub mod index;
pub mod leaf;

use crate::bytes::{copy_of, le32, push, put};
use crate::checksum::Kind;
use crate::error::{Error, Result, ensure, intact};
use crate::inode::{INDEXED, Inode};
use crate::volume::Volume;
use crate::{Entry, NAME_MAX, ROOT};
use alloc::vec::Vec;
use hash::Key;
use leaf::{Record, Target};
use linux_raw_sys::errno::{ENAMETOOLONG, ENOTDIR};

/// Where `..` lies in a folder's first block.
const PARENT_AT: usize = 12;

/// An entry that was found. Adding to the folder may move it.
pub struct Slot {
    block: u64,
    kind: Kind,
    at: usize,
    bytes: usize,
    /// Where the record before it starts, if there is one.
    previous: Option<usize>,
    pub inode: u32,
}

impl Volume {
    pub(crate) fn load_folder(&mut self, number: u32) -> Result<Inode> {
        let folder = self.load(number)?;
        ensure(folder.is_folder(), ENOTDIR)?;
        intact(folder.size().is_multiple_of(self.block_bytes()), "a folder").map(|()| folder)
    }

    fn blocks_in(&self, folder: &Inode) -> u64 {
        folder.size() / self.block_bytes()
    }

    /// The entry `..`.
    pub(crate) fn parent_slot(&mut self, folder: &Inode) -> Result<Slot> {
        let (block, seed) = (self.physical_block(folder, 0)?, folder.seed);
        let kind = if folder.has(INDEXED) { Kind::IndexRoot { seed } } else { Kind::Leaf { seed } };
        let bytes = self.cache.read(block, kind)?;
        intact(bytes[4..6] == [12, 0] && bytes[PARENT_AT + 8..][..2] == *b"..", "a folder")?;
        Ok(Slot { block, kind, at: PARENT_AT, bytes: 12, previous: Some(0), inode: le32(bytes, PARENT_AT) })
    }

    pub fn parent(&mut self, folder: u32) -> Result<u32> {
        let folder = self.load_folder(folder)?;
        Ok(self.parent_slot(&folder)?.inode)
    }

    /// Finds any name but `.` and `..`.
    pub(crate) fn find_entry(&mut self, folder: &Inode, name: &[u8]) -> Result<Option<Slot>> {
        ensure(name.len() <= NAME_MAX, ENAMETOOLONG)?;
        if folder.raw.links == 0 {
            return Ok(None);
        }
        if !folder.has(INDEXED) {
            for logical in 0..self.blocks_in(folder) {
                let block = self.physical_block(folder, logical)?;
                if let Some(slot) = self.find_in_leaf(folder, block, name)? {
                    return Ok(Some(slot));
                }
            }
            return Ok(None);
        }
        let hash = Key::of(&self.layout, name).hash();
        let mut cursor = self.probe(folder, hash)?;
        loop {
            let slot = self.find_in_leaf(folder, cursor.leaf, name)?;
            if slot.is_some() || self.advance(folder, &mut cursor)? != Some(hash | 1) {
                return Ok(slot);
            }
        }
    }

    fn find_in_leaf(&mut self, folder: &Inode, block: u64, name: &[u8]) -> Result<Option<Slot>> {
        let (kind, mut previous) = (Kind::Leaf { seed: folder.seed }, None);
        for record in leaf::records(&self.layout, self.cache.read(block, kind)?) {
            if record.name == name && record.is_child() {
                let inode = record.target.inode;
                intact(
                    inode >= self.layout.first_inode && inode != folder.number && inode != ROOT,
                    "a folder",
                )?;
                return Ok(Some(Slot { block, kind, at: record.at, bytes: record.bytes, previous, inode }));
            }
            previous = Some(record.at);
        }
        Ok(None)
    }

    /// Adds a name that the folder lacks.
    pub(crate) fn add_entry(&mut self, folder: &mut Inode, name: &[u8], target: Target) -> Result<()> {
        if !folder.has(INDEXED) {
            for logical in 0..self.blocks_in(folder) {
                let block = self.physical_block(folder, logical)?;
                if self.add_to_leaf(folder, block, name, target)? {
                    return Ok(());
                }
            }
            if self.blocks_in(folder) != 1 {
                return self.append_leaf(folder, &[(name, target)]);
            }
            let parent = Target { inode: self.parent_slot(folder)?.inode, ..Target::of(folder) };
            self.add_index(folder, parent)?;
        }
        let hash = Key::of(&self.layout, name).hash();
        // Each round halves the leaf or makes room in the index, so few are needed.
        for _ in 0..16 {
            let cursor = self.probe(folder, hash)?;
            if self.add_to_leaf(folder, cursor.leaf, name, target)? {
                return Ok(());
            }
            self.make_room(folder, &cursor)?;
        }
        Err(Error::Damaged("a folder's index"))
    }

    pub(crate) fn append_leaf(&mut self, folder: &mut Inode, entries: &[(&[u8], Target)]) -> Result<()> {
        let block = self.append_block(folder)?.1;
        let bytes = self.cache.create(block, Kind::Leaf { seed: folder.seed })?;
        leaf::fill(&self.layout, bytes, entries.iter().copied());
        Ok(())
    }

    fn add_to_leaf(&mut self, folder: &Inode, block: u64, name: &[u8], target: Target) -> Result<bool> {
        let kind = Kind::Leaf { seed: folder.seed };
        let Some((record, used)) = leaf::find_room(&self.layout, self.cache.read(block, kind)?, name) else {
            return Ok(false);
        };
        leaf::split(self.cache.edit(block, kind, record)?, used, name, target);
        Ok(true)
    }

    pub(crate) fn retarget(&mut self, slot: &Slot, target: Target) -> Result<()> {
        leaf::retarget(self.cache.edit(slot.block, slot.kind, slot.at..slot.at + 8)?, target);
        Ok(())
    }

    /// The record before it takes its space.
    pub(crate) fn remove_entry(&mut self, slot: &Slot) -> Result<()> {
        let start = slot.previous.unwrap_or(slot.at);
        let bytes = self.cache.edit(slot.block, slot.kind, start..slot.at + 8)?;
        put(bytes, slot.at - start, 0_u32);
        put(bytes, 4, (slot.at + slot.bytes - start) as u16);
        Ok(())
    }

    pub(crate) fn is_empty(&mut self, folder: u32) -> Result<bool> {
        let mut is_empty = true;
        self.list(folder, 0, &mut |_| {
            is_empty = false;
            false
        })?;
        Ok(is_empty)
    }

    /// Visits the entries from a position on, but for `.` and `..`, until `visit` returns false.
    pub fn list(&mut self, folder: u32, from: u64, visit: &mut dyn FnMut(Entry) -> bool) -> Result<()> {
        let folder = self.load_folder(folder)?;
        let kind = Kind::Leaf { seed: folder.seed };
        if folder.raw.links == 0 || from > i64::MAX as u64 {
            return Ok(());
        }
        if folder.has(INDEXED) {
            return self.list_indexed(&folder, from, visit);
        }
        if self.blocks_in(&folder) == 1 {
            // By hash already, so that positions stay valid when it gets an index.
            let block = self.physical_block(&folder, 0)?;
            let leaves = [copy_of(self.cache.read(block, kind)?)?];
            return self.list_by_hash(&leaves, from, visit).map(drop);
        }
        for logical in from / self.block_bytes()..self.blocks_in(&folder) {
            let (block, start) = (self.physical_block(&folder, logical)?, self.layout.offset(logical));
            let records = leaf::records(&self.layout, self.cache.read(block, kind)?).filter(Record::is_child);
            if !offer(records.map(|record| (start + record.at as u64, record)), from, visit) {
                break;
            }
        }
        Ok(())
    }

    fn list_indexed(
        &mut self,
        folder: &Inode,
        from: u64,
        visit: &mut dyn FnMut(Entry) -> bool,
    ) -> Result<()> {
        let (mut cursor, mut leaves) = (self.probe(folder, Key(from).hash())?, Vec::new());
        loop {
            push(&mut leaves, copy_of(self.cache.read(cursor.leaf, Kind::Leaf { seed: folder.seed })?)?)?;
            let next = self.advance(folder, &mut cursor)?;
            // Leaves that share a hash are sorted together.
            if next.is_some_and(|hash| hash & 1 == 1) {
                continue;
            }
            if !self.list_by_hash(&leaves, from, visit)? || next.is_none() {
                return Ok(());
            }
            leaves.clear();
        }
    }

    fn list_by_hash(
        &self,
        leaves: &[Vec<u8>],
        from: u64,
        visit: &mut dyn FnMut(Entry) -> bool,
    ) -> Result<bool> {
        let mut sorted = Vec::new();
        for record in
            leaves.iter().flat_map(|block| leaf::records(&self.layout, block)).filter(Record::is_child)
        {
            push(&mut sorted, (Key::of(&self.layout, record.name).0, record))?;
        }
        sorted.sort_unstable_by_key(|&(key, _)| key);
        Ok(offer(sorted.into_iter(), from, visit))
    }
}

/// Visits the records whose positions are `from` or later. Returns whether more are wanted.
fn offer<'a>(
    records: impl Iterator<Item = (u64, Record<'a>)>,
    from: u64,
    visit: &mut dyn FnMut(Entry) -> bool,
) -> bool {
    records.filter(|&(position, _)| position >= from).all(|(position, Record { target, name, .. })| {
        visit(Entry { inode: target.inode, kind: target.entry_kind(), name, next: position + 1 })
    })
}
