//! Files in EROFS's LZ4 format, as `build --compress` writes them (<https://erofs.docs.kernel.org/en/latest/design.html>).
//!
//! The inode is followed by a full index, with an entry for each page. A HEAD entry and the NONHEAD ones after it make
//! one extent, whose LZ4 block ends at the end of its blocks on the disk. A PLAIN entry is a page that is stored as it is.
//! Our extents all begin at the start of a page. Those of `mkfs.erofs` need not, and reading one gives `EIO`.

use super::{CORRUPT, Page, Pager};
use crate::types::{Errno, PAGE, Result, ensure};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::{EIO, ENOMEM};
use unikiln_hal::{PAGE_BYTES, Run};
use zerocopy::little_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// `EXTENT_BYTES` of builder/erofs/compress.ts.
const MAX_EXTENT_PAGES: u64 = 32;
/// The index's header, with its padding.
const HEADER_BYTES: u64 = 16;
const PLAIN: u16 = 0;
const HEAD: u16 = 1;
const NONHEAD: u16 = 2;
/// Set in the entry after a HEAD, whose other bits then count the extent's blocks on the disk.
const COUNTS_BLOCKS: u32 = 1 << 11;

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Entry {
    kind: U16,
    offset_in_page: U16,
    /// The first block on the disk. A NONHEAD has two distances here.
    value: U32,
}

/// Where a file's index is.
#[derive(Clone, Copy)]
pub struct Index {
    pub offset: u64,
    pub file_bytes: u64,
}

/// The last extent that was decompressed, since the next fault is often for one of its pages too.
#[derive(Default)]
pub struct Scratch {
    first_block: Option<u64>,
    pages: Vec<Page>,
}

struct Extent {
    pages: Range<u64>,
    blocks: Range<u64>,
    is_plain: bool,
}

impl Index {
    fn entry(self, pager: &Pager, scratch: &mut Scratch, index: u64) -> Result<&'static Entry> {
        let bytes =
            pager.metadata_with(scratch, self.offset + HEADER_BYTES + index * size_of::<Entry>() as u64)?;
        Entry::ref_from_prefix(bytes).map(|(entry, _)| entry).map_err(|_| CORRUPT)
    }

    fn extent_of(self, pager: &Pager, scratch: &mut Scratch, index: u64) -> Result<Extent> {
        let mut entry = |index| self.entry(pager, scratch, index);
        let (mut first, mut end) = (index, index + 1);
        while entry(first)?.kind == NONHEAD {
            ensure(first > 0 && end - first < MAX_EXTENT_PAGES, EIO)?;
            first -= 1;
        }
        while end * PAGE < self.file_bytes && (entry(end)?.kind == NONHEAD || entry(end)?.offset_in_page != 0)
        {
            ensure(end - first < MAX_EXTENT_PAGES && entry(end)?.kind == NONHEAD, EIO)?;
            end += 1;
        }
        let head = entry(first)?;
        let (start, is_plain) = (u64::from(head.value.get()), head.kind == PLAIN);
        let second = if end - first > 1 { entry(first + 1)?.value.get() & 0xffff } else { 0 };
        let count = if second & COUNTS_BLOCKS != 0 { u64::from(second & !COUNTS_BLOCKS) } else { 1 };
        let is_known = if is_plain { end - first == 1 } else { head.kind == HEAD };
        ensure(is_known && head.offset_in_page == 0 && (1..=MAX_EXTENT_PAGES).contains(&count), EIO)?;
        Ok(Extent { pages: first..end, blocks: start..start + count, is_plain })
    }

    /// The pages of the extent that holds page `index`, and the number of the first. They last until the next call.
    pub fn decode<'a>(
        self,
        pager: &Pager,
        scratch: &'a mut Scratch,
        index: u64,
    ) -> Result<(u64, &'a [Page])> {
        let Extent { pages, blocks, is_plain } = self.extent_of(pager, scratch, index)?;
        let count = (pages.end - pages.start) as usize;
        if scratch.first_block != Some(blocks.start) || scratch.pages.len() != count {
            scratch.first_block = None;
            let more = count.saturating_sub(scratch.pages.len());
            scratch.pages.try_reserve_exact(more).map_err(|_| Errno(ENOMEM))?;
            scratch.pages.resize(count, [0; PAGE_BYTES]);
            if is_plain {
                pager.copy_blocks(blocks.start, &mut scratch.pages)?;
            } else {
                let bytes = (self.file_bytes - pages.start * PAGE).min(count as u64 * PAGE) as usize;
                decompress(pager, &blocks, &mut scratch.pages.as_flattened_mut()[..bytes])?;
            }
            scratch.first_block = Some(blocks.start);
        }
        Ok((pages.start, &scratch.pages))
    }
}

fn decompress(pager: &Pager, blocks: &Range<u64>, into: &mut [u8]) -> Result<()> {
    let count = (blocks.end - blocks.start) as usize;
    // Memory that is short may have no run of pages left, where the heap can still join scattered ones.
    let (mut run, mut scattered) = (Run::new(count), Vec::new());
    let stored = match &mut run {
        Ok(run) => run.pages(),
        Err(_) => {
            scattered.try_reserve_exact(count).map_err(|_| Errno(ENOMEM))?;
            scattered.resize(count, [0; PAGE_BYTES]);
            &mut scattered
        }
    };
    pager.copy_blocks(blocks.start, stored)?;
    let stored = stored.as_flattened();
    let padding = stored.iter().position(|&byte| byte != 0).ok_or(CORRUPT)?;
    ensure(lz4_flex::block::decompress_into(&stored[padding..], into).ok() == Some(into.len()), EIO)
}
