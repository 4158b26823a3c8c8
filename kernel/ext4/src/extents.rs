//! A file's extent tree: a B+ tree by logical block, whose root is in the inode.
//!
//! No node but the root is empty, and each index entry's key is the first key of its child.

use crate::Claim;
use crate::blocks::Contents;
use crate::bytes::{get, join, le16, le32, put};
use crate::checksum::Kind;
use crate::error::{Error, Result, ensure, intact};
use crate::inode::{HAS_EXTENTS, Inode};
use crate::layout::Layout;
use crate::volume::Volume;
use core::ops::Range;
use linux_raw_sys::errno::EFBIG;

const MAGIC: u16 = 0xf30a;
const MAX_DEPTH: usize = 5;
/// The size of the header, and of each entry.
const ENTRY_BYTES: usize = 12;
/// A stored length above this marks an unwritten extent.
const MAX_WRITTEN: u64 = 32768;
pub const MAX_UNWRITTEN: u64 = MAX_WRITTEN - 1;
/// One past the last logical block.
pub const END: u64 = u32::MAX as u64;
/// Stands for the root where a node's block is expected.
const ROOT: u64 = 0;

type Entry = [u32; 3];

#[derive(Clone, Copy)]
pub struct Extent {
    pub logical: u64,
    pub physical: u64,
    pub blocks: u64,
    pub is_written: bool,
}

impl Extent {
    fn decode([logical, middle, low]: Entry) -> Self {
        let stored = u64::from(middle & 0xffff);
        let is_written = stored <= MAX_WRITTEN;
        let blocks = if is_written { stored } else { stored - MAX_WRITTEN };
        Self { logical: logical.into(), physical: join(middle >> 16, low), blocks, is_written }
    }

    fn encode(self) -> Entry {
        let stored = self.blocks + if self.is_written { 0 } else { MAX_WRITTEN };
        [self.logical as u32, (self.physical >> 32 << 16 | stored) as u32, self.physical as u32]
    }

    pub fn end(self) -> u64 {
        self.logical + self.blocks
    }

    /// The part in a range of logical blocks, which may be empty.
    pub fn clip(self, range: Range<u64>) -> Self {
        let logical = self.logical.max(range.start);
        let blocks = self.end().min(range.end).saturating_sub(logical);
        Self { logical, physical: self.physical + (logical - self.logical), blocks, ..self }
    }

    fn followed_by(self, next: Self) -> Option<Self> {
        let blocks = self.blocks + next.blocks;
        let can_merge = (self.end(), self.physical + self.blocks) == (next.logical, next.physical)
            && self.is_written == next.is_written
            && blocks <= if self.is_written { MAX_WRITTEN } else { MAX_UNWRITTEN };
        can_merge.then_some(Self { blocks, ..self })
    }
}

fn count(node: &[u8]) -> usize {
    le16(node, 2)
}

fn depth(node: &[u8]) -> usize {
    le16(node, 6)
}

fn at(index: usize) -> usize {
    ENTRY_BYTES * (1 + index)
}

fn child([_, low, high]: Entry) -> u64 {
    join(high & 0xffff, low)
}

fn pointer(key: u32, block: u64) -> Entry {
    [key, block as u32, (block >> 32) as u32]
}

pub fn format(node: &mut [u8], depth: usize, entries: &[u8]) {
    let capacity = node.len() / ENTRY_BYTES - 1;
    put(node, 0, [MAGIC, (entries.len() / ENTRY_BYTES) as u16, capacity as u16, depth as u16]);
    node[at(0)..][..entries.len()].copy_from_slice(entries);
}

/// The root for a small file that lists its blocks as ext3 did, such as the `lost+found` that `e2fsck` makes.
/// `None` if it has indirect blocks, or more runs than a root holds.
pub fn from_block_list(body: &[u8; 60]) -> Option<[u8; 60]> {
    let [direct @ .., 0, 0, 0] = get::<[u32; 15]>(body, 0) else { return None };
    let (mut root, mut last, mut runs) = ([0; 60], None::<Extent>, 0);
    format(&mut root, 0, &[]);
    for (logical, &block) in (0..).zip(&direct).filter(|(_, block)| **block != 0) {
        let next = Extent { logical, physical: block.into(), blocks: 1, is_written: true };
        let merged = last.and_then(|last| last.followed_by(next));
        runs += usize::from(merged.is_none());
        put(root.get_mut(at(runs - 1)..at(runs))?, 0, last.insert(merged.unwrap_or(next)).encode());
    }
    put(&mut root, 2, runs as u16);
    Some(root)
}

pub fn is_sound(layout: &Layout, node: &[u8]) -> bool {
    let (capacity, mut next) = (le16(node, 4), 0);
    let is_in_order = |index| {
        let entry: Entry = get(node, at(index));
        let extent = match depth(node) {
            0 => Extent::decode(entry),
            _ => Extent { logical: entry[0].into(), physical: child(entry), blocks: 1, is_written: true },
        };
        core::mem::replace(&mut next, extent.end()) <= extent.logical
            && extent.blocks > 0
            && extent.end() <= END
            && layout.contains(extent.physical, extent.blocks)
    };
    le16(node, 0) == MAGIC.into()
        && (count(node).max(3)..node.len() / ENTRY_BYTES).contains(&capacity)
        && depth(node) <= MAX_DEPTH
        && (depth(node) == 0 || count(node) > 0)
        && (0..count(node)).all(is_in_order)
}

#[derive(Clone, Copy, Default)]
struct Level {
    block: u64,
    /// In the leaf, how many extents start at or before the block sought. Above it, the entry that was followed.
    position: usize,
    is_full: bool,
}

/// The way from the root to where a logical block is or would be.
pub struct Path {
    levels: [Level; MAX_DEPTH + 1],
    leaf: usize,
    /// The last extent that starts at or before the block.
    pub before: Option<Extent>,
    /// Where the first extent after the block starts, or [`END`].
    pub next: u64,
}

impl Volume {
    fn node<'a>(&'a mut self, inode: &'a Inode, block: u64) -> Result<&'a [u8]> {
        if block == ROOT {
            Ok(&inode.raw.body)
        } else {
            self.cache.read(block, Kind::Extents { seed: inode.seed })
        }
    }

    fn node_mut<'a>(&'a mut self, inode: &'a mut Inode, block: u64) -> Result<&'a mut [u8]> {
        let kind = Kind::Extents { seed: inode.seed };
        if block == ROOT { Ok(&mut inode.raw.body) } else { self.cache.edit_all(block, kind) }
    }

    pub(crate) fn find_extent(&mut self, inode: &Inode, logical: u64) -> Result<Path> {
        if !inode.has(HAS_EXTENTS) {
            return Err(Error::Unsupported("a file without extents"));
        }
        let leaf = depth(&inode.raw.body);
        let mut path = Path { levels: Default::default(), leaf, before: None, next: END };
        let (mut block, mut key) = (ROOT, None);
        for level in 0..=leaf {
            let node = self.node(inode, block)?;
            let entries = node[at(0)..at(count(node))].as_chunks::<ENTRY_BYTES>().0;
            let first = entries.first().map(|entry| le32(entry, 0));
            let end = entries.last().map_or(0, |last| match level == leaf {
                true => Extent::decode(get(last, 0)).end(),
                false => u64::from(le32(last, 0)) + 1,
            });
            let fits_parent = depth(node) == leaf - level && (level == 0 || first == key) && end <= path.next;
            intact(fits_parent, "an extent tree")?;
            let found = entries.partition_point(|entry| u64::from(le32(entry, 0)) <= logical);
            let position = if level == leaf { found } else { found.saturating_sub(1) };
            path.levels[level] = Level { block, position, is_full: entries.len() == le16(node, 4) };
            path.next = entries
                .get(position + usize::from(level < leaf))
                .map_or(path.next, |entry| le32(entry, 0).into());
            if level == leaf {
                path.before = found.checked_sub(1).map(|index| Extent::decode(get(&entries[index], 0)));
            } else {
                let entry: Entry = get(&entries[position], 0);
                (block, key) = (child(entry), Some(entry[0]));
            }
        }
        Ok(path)
    }

    /// The first extent with blocks in the range, cut to it.
    pub(crate) fn first_extent(&mut self, inode: &Inode, range: Range<u64>) -> Result<Option<Extent>> {
        let mut path = self.find_extent(inode, range.start)?;
        if path.before.is_none_or(|extent| extent.end() <= range.start) && path.next < range.end {
            path = self.find_extent(inode, path.next)?;
        }
        Ok(path.before.map(|extent| extent.clip(range)).filter(|extent| extent.blocks > 0))
    }

    /// Maps blocks that are now a hole, and merges them with their neighbours where it can.
    pub(crate) fn insert_extent(&mut self, inode: &mut Inode, mut new: Extent, claim: Claim) -> Result<()> {
        let mut path = self.find_extent(inode, new.logical)?;
        if path.next == new.end() && path.next < END {
            let after = self.find_extent(inode, path.next)?;
            if let Some(merged) = after.before.and_then(|next| new.followed_by(next)) {
                self.replace_extent(inode, &after, None)?;
                (new, path) = (merged, self.find_extent(inode, new.logical)?);
            }
        }
        if let Some(merged) = path.before.and_then(|before| before.followed_by(new)) {
            return self.replace_extent(inode, &path, Some(merged));
        }
        while path.levels[path.leaf].is_full {
            match path.levels[..path.leaf].iter().rposition(|level| !level.is_full) {
                Some(parent) => self.split_node(inode, &path, parent + 1, claim)?,
                None => self.deepen(inode, claim)?,
            }
            path = self.find_extent(inode, new.logical)?;
        }
        let position = path.levels[path.leaf].position;
        self.splice(inode, &path, path.leaf, position..position, Some(new.encode()))
    }

    /// Unmaps a part of one extent. Its blocks stay allocated.
    pub(crate) fn cut_extent(&mut self, inode: &mut Inode, part: Extent, claim: Claim) -> Result<()> {
        let path = self.find_extent(inode, part.logical)?;
        let whole = path.before.ok_or(Error::Damaged("an extent tree"))?;
        let mut rest = [0..part.logical, part.end()..END].into_iter().map(|range| whole.clip(range));
        self.replace_extent(inode, &path, rest.find(|extent| extent.blocks > 0))?;
        rest.find(|extent| extent.blocks > 0).map_or(Ok(()), |tail| self.insert_extent(inode, tail, claim))
    }

    /// Replaces or removes `path.before`.
    fn replace_extent(&mut self, inode: &mut Inode, path: &Path, new: Option<Extent>) -> Result<()> {
        let position = path.levels[path.leaf].position;
        self.splice(inode, path, path.leaf, position - 1..position, new.map(Extent::encode))
    }

    /// Replaces entries of a node that has room, and keeps the nodes above it true.
    fn splice(
        &mut self,
        inode: &mut Inode,
        path: &Path,
        level: usize,
        old: Range<usize>,
        new: Option<Entry>,
    ) -> Result<()> {
        let block = path.levels[level].block;
        let node = self.node_mut(inode, block)?;
        let (before, added) = (count(node), usize::from(new.is_some()));
        let after = before + added - old.len();
        node.copy_within(at(old.end)..at(before), at(old.start + added));
        new.inspect(|&entry| put(node, at(old.start), entry));
        put(node, 2, after as u16);
        if level == 0 && after == 0 {
            format(node, 0, &[]);
        }
        if level == 0 || old.start > 0 {
            return Ok(());
        }
        let entry = (after > 0).then(|| pointer(le32(node, at(0)), block));
        if after == 0 {
            inode.count_blocks(&self.layout, -1);
            self.free_blocks(block, 1, Contents::Metadata)?;
        }
        let position = path.levels[level - 1].position;
        self.splice(inode, path, level - 1, position..position + 1, entry)
    }

    /// Moves a node's entries from `first` on to a new node. Returns the index entry for it.
    fn move_entries(&mut self, inode: &mut Inode, from: u64, first: usize, claim: Claim) -> Result<Entry> {
        let block = self.allocate_small(1, claim)?.start;
        inode.count_blocks(&self.layout, 1);
        let node = self.node_mut(inode, from)?;
        let (entries, depth) = (crate::bytes::copy_of(&node[at(first)..at(count(node))])?, depth(node));
        put(node, 2, first as u16);
        format(self.cache.create(block, Kind::Extents { seed: inode.seed })?, depth, &entries);
        Ok(pointer(le32(&entries, 0), block))
    }

    fn split_node(&mut self, inode: &mut Inode, path: &Path, level: usize, claim: Claim) -> Result<()> {
        let Level { block, position, .. } = path.levels[level];
        let entries = count(self.node(inode, block)?);
        // A file that grows at its end leaves its nodes nearly full.
        let first = if position + 1 >= entries { entries - 1 } else { entries / 2 };
        let entry = self.move_entries(inode, block, first, claim)?;
        let after = path.levels[level - 1].position + 1;
        self.splice(inode, path, level - 1, after..after, Some(entry))
    }

    fn deepen(&mut self, inode: &mut Inode, claim: Claim) -> Result<()> {
        let depth = depth(&inode.raw.body);
        ensure(depth < MAX_DEPTH, EFBIG)?;
        let entry = self.move_entries(inode, ROOT, 0, claim)?;
        format(&mut inode.raw.body, depth + 1, zerocopy::IntoBytes::as_bytes(&entry));
        Ok(())
    }
}
