//! Folders in the image. Each block is an array of entries and then their names, and the names
//! are sorted across blocks. An entry's cookie encodes its block and its place there.

use super::{CORRUPT, Extent, layout::FolderEntry};
use crate::folder::FIRST_COOKIE;
use crate::types::{Entry, NAME_MAX, Result};
use core::cmp::Ordering;
use linux_raw_sys::general::{DT_BLK, DT_CHR, DT_DIR, DT_FIFO, DT_LNK, DT_REG, DT_SOCK, DT_UNKNOWN};
use zerocopy::FromBytes;

/// More than a block can hold.
const COOKIES_PER_BLOCK: u64 = 512;
const KINDS: [u32; 8] = [DT_UNKNOWN, DT_REG, DT_DIR, DT_CHR, DT_BLK, DT_FIFO, DT_SOCK, DT_LNK];

struct Block {
    bytes: &'static [u8],
    entries: &'static [FolderEntry],
    first_cookie: u64,
}

impl Block {
    fn parse(extent: &Extent, index: u64) -> Option<Self> {
        let bytes = extent.block(index);
        let (first, _) = FolderEntry::ref_from_prefix(bytes).ok()?;
        let count = usize::from(first.name_offset.get()) / size_of::<FolderEntry>();
        let (entries, _) = <[FolderEntry]>::ref_from_prefix_with_elems(bytes, count).ok()?;
        Some(Self { bytes, entries, first_cookie: FIRST_COOKIE + index * COOKIES_PER_BLOCK })
    }

    fn entry(&self, index: usize) -> Option<Entry<'static>> {
        let entry = self.entries.get(index)?;
        let start = usize::from(entry.name_offset.get());
        let name = match self.entries.get(index + 1) {
            Some(next) => self.bytes.get(start..next.name_offset.get().into())?,
            None => self.bytes.get(start..)?.split(|&byte| byte == 0).next()?,
        };
        (1..=NAME_MAX).contains(&name.len()).then_some(Entry {
            inode: entry.slot.get().wrapping_add(1),
            kind: *KINDS.get(usize::from(entry.kind))? as u8,
            name,
            next: self.first_cookie + index as u64 + 1,
        })
    }
}

impl Extent {
    pub fn find(&self, name: &[u8]) -> Result<Option<u64>> {
        let (mut low, mut high) = (0, self.block_count());
        while low < high {
            let middle = low.midpoint(high);
            self.load(middle, 1)?;
            let block = Block::parse(self, middle).ok_or(CORRUPT)?;
            let (mut first, mut last) = (0, block.entries.len());
            while first < last {
                let index = first.midpoint(last);
                let entry = block.entry(index).ok_or(CORRUPT)?;
                match entry.name.cmp(name) {
                    Ordering::Less => first = index + 1,
                    Ordering::Equal => return Ok(Some(entry.inode)),
                    Ordering::Greater => last = index,
                }
            }
            match first {
                0 => high = middle,
                _ if first == block.entries.len() => low = middle + 1,
                _ => break,
            }
        }
        Ok(None)
    }

    /// The first entry at or after `cookie`, other than `.` and `..`.
    pub fn entry_from(&self, cookie: u64) -> Result<Option<Entry<'static>>> {
        let position = cookie.saturating_sub(FIRST_COOKIE);
        let mut first = (position % COOKIES_PER_BLOCK) as usize;
        for index in position / COOKIES_PER_BLOCK..self.block_count() {
            self.load(index, 1)?;
            let block = Block::parse(self, index).ok_or(CORRUPT)?;
            for index in core::mem::take(&mut first)..block.entries.len() {
                let entry = block.entry(index).ok_or(CORRUPT)?;
                if !matches!(entry.name, b"." | b"..") {
                    return Ok(Some(entry));
                }
            }
        }
        Ok(None)
    }

    /// A cookie beyond those of all entries.
    pub fn end_cookie(&self) -> u64 {
        FIRST_COOKIE + self.block_count() * COOKIES_PER_BLOCK
    }
}
