//! A block of a folder's entries. Records of varying length tile it, up to a tail that holds its checksum.

use crate::bytes::{get, le16, le32, put};
use crate::inode::{Inode, KINDS};
use crate::layout::Layout;

const HEADER_BYTES: usize = 8;
/// An unused record of 12 bytes, with the file type 0xde.
const TAIL: [u32; 2] = [0, 0xde00_000c];

/// What an entry points at.
#[derive(Clone, Copy)]
pub struct Target {
    pub inode: u32,
    pub file_type: u8,
}

impl Target {
    pub fn of(inode: &Inode) -> Self {
        let file_type = KINDS.iter().position(|&kind| kind == inode.kind()).map_or(0, |index| index + 1);
        Self { inode: inode.number, file_type: file_type as u8 }
    }

    /// One of the `DT_*` values.
    pub fn entry_kind(self) -> u8 {
        KINDS.get(usize::from(self.file_type).wrapping_sub(1)).map_or(0, |kind| (kind >> 12) as u8)
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub at: usize,
    pub bytes: usize,
    /// Inode 0 marks a record as unused.
    pub target: Target,
    pub name: &'a [u8],
}

impl Record<'_> {
    pub fn used_bytes(&self) -> usize {
        if self.target.inode == 0 { 0 } else { record_bytes(self.name) }
    }

    /// Whether it is in use, and is neither `.` nor `..`.
    pub fn is_child(&self) -> bool {
        self.target.inode != 0 && !matches!(self.name, b"." | b"..")
    }
}

fn record_bytes(name: &[u8]) -> usize {
    (HEADER_BYTES + name.len()).next_multiple_of(4)
}

/// Where the records end.
fn end(layout: &Layout) -> usize {
    layout.block_bytes - if layout.has_checksums { 12 } else { 0 }
}

/// Stops early at a record that is malformed.
pub fn records<'a>(layout: &Layout, block: &'a [u8]) -> impl Iterator<Item = Record<'a>> + use<'a> {
    let (block, mut next) = (&block[..end(layout)], 0);
    core::iter::from_fn(move || {
        let (at, header) = (next, block.get(next..next + HEADER_BYTES)?);
        let bytes = le16(header, 4);
        let name = block.get(at..at + bytes)?.get(HEADER_BYTES..HEADER_BYTES + usize::from(header[6]))?;
        next += bytes;
        Some(Record { at, bytes, target: Target { inode: le32(header, 0), file_type: header[7] }, name })
    })
}

pub fn is_sound(layout: &Layout, block: &[u8]) -> bool {
    let is_plain = |name: &[u8]| !name.is_empty() && !name.iter().any(|byte| matches!(byte, 0 | b'/'));
    let sound = records(layout, block).take_while(|record| {
        let inode = record.target.inode;
        record.bytes.is_multiple_of(4) && inode <= layout.inodes && (inode == 0 || is_plain(record.name))
    });
    sound.map(|record| record.bytes).sum::<usize>() == end(layout)
        && (!layout.has_checksums || get::<[u32; 2]>(block, end(layout)) == TAIL)
}

/// Makes a block empty.
pub fn format(layout: &Layout, block: &mut [u8]) {
    block.fill(0);
    put(block, 4, end(layout) as u16);
    if layout.has_checksums {
        put(block, end(layout), TAIL);
    }
}

/// Fills the whole of `space` with one record.
pub fn write(space: &mut [u8], name: &[u8], target: Target) {
    retarget(space, target);
    put(space, 4, space.len() as u16);
    space[6] = name.len() as u8;
    space[HEADER_BYTES..][..name.len()].copy_from_slice(name);
}

pub fn retarget(record: &mut [u8], target: Target) {
    put(record, 0, target.inode);
    record[7] = target.file_type;
}

/// The bytes of a record with room for the name after its own, and how many of them it uses.
pub fn find_room(layout: &Layout, block: &[u8], name: &[u8]) -> Option<(core::ops::Range<usize>, usize)> {
    let record =
        records(layout, block).find(|record| record.bytes - record.used_bytes() >= record_bytes(name))?;
    Some((record.at..record.at + record.bytes, record.used_bytes()))
}

/// Shortens a record to the bytes that it uses, and puts a new one after it.
pub fn split(record: &mut [u8], used: usize, name: &[u8], target: Target) {
    put(record, 4, used as u16);
    write(&mut record[used..], name, target);
}

/// Makes a block that holds these entries, which fit.
pub fn fill<'a>(layout: &Layout, block: &mut [u8], entries: impl Iterator<Item = (&'a [u8], Target)>) {
    format(layout, block);
    let (mut at, mut used) = (0, 0);
    for (name, target) in entries {
        split(&mut block[at..end(layout)], used, name, target);
        (at, used) = (at + used, record_bytes(name));
    }
}
