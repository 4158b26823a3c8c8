//! The index of a large folder: a tree of one or two levels, which says what block holds each range of hashes.
//!
//! A table is a limit and a count, the block for the lowest hashes, and then pairs of a hash and a block.

use super::hash::Key;
use super::leaf::{self, Target};
use crate::bytes::{copy_of, get, le16, le32, push, put};
use crate::checksum::Kind;
use crate::error::{Result, ensure, intact};
use crate::inode::{INDEXED, Inode};
use crate::layout::Layout;
use crate::volume::Volume;
use alloc::vec::Vec;
use linux_raw_sys::errno::ENOSPC;

/// Where the table starts: in the root after `.`, `..` and a header, and in a node after an unused record.
pub const ROOT_TABLE: usize = 32;
pub const NODE_TABLE: usize = 8;
/// The root's header: the hash (half MD4), its own length, the levels under the root, and flags.
const HEADER: usize = 28;
const LEVELS: usize = HEADER + 2;

fn limit(layout: &Layout, table: usize) -> usize {
    (layout.block_bytes - table) / 8 - usize::from(layout.has_checksums)
}

pub fn is_sound(layout: &Layout, block: &[u8], table: usize) -> bool {
    let count = le16(block, table + 2);
    le16(block, table) == limit(layout, table)
        && (1..=limit(layout, table)).contains(&count)
        && (1..count).map(|index| le32(block, table + 8 * index)).is_sorted()
}

pub fn is_sound_root(layout: &Layout, block: &[u8]) -> bool {
    matches!(get::<[u8; 4]>(block, HEADER), [1, 8, 0 | 1, 0]) && is_sound(layout, block, ROOT_TABLE)
}

fn set_count(layout: &Layout, block: &mut [u8], table: usize, count: usize) {
    put(block, table, [limit(layout, table) as u16, count as u16]);
}

#[derive(Clone, Copy)]
struct Frame {
    block: u64,
    kind: Kind,
    table: usize,
    position: usize,
    count: usize,
}

/// The way from the root to a leaf.
pub struct Cursor {
    root: Frame,
    node: Option<Frame>,
    pub leaf: u64,
}

impl Volume {
    /// Reads a table, and chooses the entry for a hash.
    fn frame(&mut self, folder: &Inode, block: u64, table: usize, hash: u32) -> Result<Frame> {
        let seed = folder.seed;
        let kind = if table == ROOT_TABLE { Kind::IndexRoot { seed } } else { Kind::IndexNode { seed } };
        let bytes = self.cache.read(block, kind)?;
        let count = le16(bytes, table + 2);
        let pairs = bytes[table + 8..table + 8 * count].as_chunks::<8>().0;
        Ok(Frame { block, kind, table, position: pairs.partition_point(|pair| le32(pair, 0) <= hash), count })
    }

    /// The hash and the block of a frame's chosen entry. A first entry has no hash.
    fn follow(&mut self, folder: &Inode, frame: Frame) -> Result<(u32, u64)> {
        let [hash, logical]: [u32; 2] =
            get(self.cache.read(frame.block, frame.kind)?, frame.table + 8 * frame.position);
        Ok((hash, self.physical_block(folder, u64::from(logical & 0x0fff_ffff))?))
    }

    /// The first leaf that may hold a hash.
    pub(super) fn probe(&mut self, folder: &Inode, hash: u32) -> Result<Cursor> {
        let block = self.physical_block(folder, 0)?;
        let root = self.frame(folder, block, ROOT_TABLE, hash)?;
        let has_nodes = self.cache.read(block, root.kind)?[LEVELS] == 1;
        let (mut leaf, mut node) = (self.follow(folder, root)?.1, None);
        if has_nodes {
            let frame = self.frame(folder, leaf, NODE_TABLE, hash)?;
            (leaf, node) = (self.follow(folder, frame)?.1, Some(frame));
        }
        Ok(Cursor { root, node, leaf })
    }

    /// Moves to the next leaf, and returns the hash with which it starts.
    pub(super) fn advance(&mut self, folder: &Inode, cursor: &mut Cursor) -> Result<Option<u32>> {
        let in_node = cursor.node.as_mut().filter(|node| node.position + 1 < node.count);
        let frame = in_node.unwrap_or(&mut cursor.root);
        if frame.position + 1 == frame.count {
            return Ok(None);
        }
        frame.position += 1;
        let frame = *frame;
        let (hash, block) = self.follow(folder, frame)?;
        cursor.leaf = block;
        if frame.table == ROOT_TABLE && cursor.node.is_some() {
            let node = Frame { position: 0, ..self.frame(folder, block, NODE_TABLE, 0)? };
            (cursor.leaf, cursor.node) = (self.follow(folder, node)?.1, Some(node));
        }
        Ok(Some(hash))
    }

    /// Takes one step towards room in the cursor's leaf. The cursor is void afterwards.
    pub(super) fn make_room(&mut self, folder: &mut Inode, cursor: &Cursor) -> Result<()> {
        let is_full = |frame: Frame| frame.count == limit(&self.layout, frame.table);
        let (root, parent) = (cursor.root, cursor.node.unwrap_or(cursor.root));
        if !is_full(parent) {
            return self.split_leaf(folder, cursor.leaf, parent);
        }
        if let Some(node) = cursor.node {
            ensure(!is_full(root), ENOSPC)?;
            let pair = self.move_to_node(folder, node, node.count / 2)?;
            return self.insert_pair(root, pair);
        }
        let [_, logical] = self.move_to_node(folder, root, 0)?;
        let bytes = self.cache.edit_all(root.block, root.kind)?;
        set_count(&self.layout, bytes, ROOT_TABLE, 1);
        put(bytes, ROOT_TABLE + 4, logical);
        bytes[LEVELS] = 1;
        Ok(())
    }

    /// Moves a table's entries from `first` on to a new node. Returns the pair that points at it.
    fn move_to_node(&mut self, folder: &mut Inode, from: Frame, first: usize) -> Result<[u32; 2]> {
        let (logical, block) = self.append_block(folder)?;
        let old = self.cache.edit_all(from.block, from.kind)?;
        let pairs = copy_of(&old[from.table + 8 * first..from.table + 8 * from.count])?;
        set_count(&self.layout, old, from.table, first);
        let new = self.cache.create(block, Kind::IndexNode { seed: folder.seed })?;
        put(new, 4, self.layout.block_bytes as u16);
        new[NODE_TABLE..][..pairs.len()].copy_from_slice(&pairs);
        set_count(&self.layout, new, NODE_TABLE, from.count - first);
        Ok([le32(&pairs, 0), logical])
    }

    /// Puts a pair after the frame's chosen one.
    fn insert_pair(&mut self, frame: Frame, pair: [u32; 2]) -> Result<()> {
        let bytes = self.cache.edit_all(frame.block, frame.kind)?;
        let at = frame.table + 8 * (frame.position + 1);
        bytes.copy_within(at..frame.table + 8 * frame.count, at + 8);
        put(bytes, at, pair);
        set_count(&self.layout, bytes, frame.table, frame.count + 1);
        intact(is_sound(&self.layout, bytes, frame.table), frame.kind.name())
    }

    fn split_leaf(&mut self, folder: &mut Inode, block: u64, parent: Frame) -> Result<()> {
        let (layout, kind) = (self.layout, Kind::Leaf { seed: folder.seed });
        let old = copy_of(self.cache.read(block, kind)?)?;
        let mut sorted = Vec::new();
        for record in leaf::records(&layout, &old).filter(leaf::Record::is_child) {
            push(&mut sorted, (Key::of(&layout, record.name).hash(), record))?;
        }
        sorted.sort_unstable_by_key(|&(hash, _)| hash);
        let (low, high) = sorted.split_at(sorted.len().div_ceil(2));
        let entries =
            |range: core::ops::Range<usize>| sorted[range].iter().map(|(_, at)| (at.name, at.target));
        leaf::fill(&layout, self.cache.edit_all(block, kind)?, entries(0..low.len()));
        let (Some(&(last, _)), Some(&(first, _))) = (low.last(), high.first()) else { return Ok(()) };
        let (logical, new) = self.append_block(folder)?;
        leaf::fill(&layout, self.cache.create(new, kind)?, entries(low.len()..sorted.len()));
        self.insert_pair(parent, [first | u32::from(first == last), logical])
    }

    /// Gives an index to a folder of one block.
    ///
    /// The root takes a new block and the old one becomes the first leaf, so that no block changes its kind.
    pub(super) fn add_index(&mut self, folder: &mut Inode, parent: Target) -> Result<()> {
        let (layout, seed) = (self.layout, folder.seed);
        let old = self.physical_block(folder, 0)?;
        let entries = copy_of(self.cache.read(old, Kind::Leaf { seed })?)?;
        let children = leaf::records(&layout, &entries).filter(leaf::Record::is_child);
        let block = self.cache.edit_all(old, Kind::Leaf { seed })?;
        leaf::fill(&layout, block, children.map(|record| (record.name, record.target)));
        let new = self.prepend_block(folder, old)?;
        let root = self.cache.create(new, Kind::IndexRoot { seed })?;
        leaf::write(&mut root[..12], b".", Target::of(folder));
        leaf::write(&mut root[12..], b"..", parent);
        put(root, HEADER, [1_u8, 8, 0, 0]);
        set_count(&layout, root, ROOT_TABLE, 1);
        put(root, ROOT_TABLE + 4, 1_u32);
        folder.raw.flags |= INDEXED;
        Ok(())
    }

    /// Makes a folder's only block its second, and returns a new first one.
    fn prepend_block(&mut self, folder: &mut Inode, only: u64) -> Result<u64> {
        use crate::{Claim::Unreserved, extents::Extent};
        let new = self.append_block(folder)?.1;
        let single = |logical, physical| Extent { logical, physical, blocks: 1, is_written: true };
        self.cut_extent(folder, single(1, new), Unreserved)?;
        self.cut_extent(folder, single(0, only), Unreserved)?;
        self.insert_extent(folder, single(0, new), Unreserved)?;
        self.insert_extent(folder, single(1, only), Unreserved).map(|()| new)
    }
}
