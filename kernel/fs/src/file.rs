//! Reading, writing and resizing regular files. Whoever opened the file has checked permissions.
//!
//! Past a file's size its pages hold zeros, unless a shared mapping wrote there.

use crate::contents::PAGE;
use crate::node::{FileSystem, Node};
use crate::page::{FilePage, PAGE_BYTES, Page};
use crate::types::{Errno, Inode, Result, Stat, ensure};
use core::ops::Range;
use linux_raw_sys::errno::{EFBIG, EINVAL, EISDIR, ENXIO, EOPNOTSUPP};
use linux_raw_sys::general::{FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE, S_IFREG};

const MAX_SIZE: u64 = i64::MAX as u64;
const PUNCH_HOLE: u32 = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

fn ensure_regular(stat: &Stat) -> Result<()> {
    ensure(!stat.is_folder(), EISDIR)?;
    ensure(stat.kind() == S_IFREG, EINVAL)
}

fn end_of(offset: u64, len: u64) -> Option<u64> {
    offset.checked_add(len).filter(|&end| end <= MAX_SIZE)
}

/// The page where `bytes` starts, and the part of that page that it covers.
fn first_piece(bytes: Range<u64>) -> (u64, Range<usize>) {
    let start = (bytes.start % PAGE) as usize;
    (bytes.start / PAGE, start..PAGE_BYTES.min(start + (bytes.end - bytes.start) as usize))
}

/// An error is reported only if nothing was transferred before it.
fn short_count(done: u64, outcome: Result<()>) -> Result<usize> {
    if done == 0 { outcome.map(|()| 0) } else { Ok(done as usize) }
}

impl<P: Page> FileSystem<P> {
    pub fn read(&self, inode: Inode, offset: u64, into: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        self.read_with(inode, offset, into.len(), &mut |piece| {
            into[done..][..piece.len()].copy_from_slice(piece);
            done += piece.len();
            Ok(())
        })
    }

    pub fn write(&mut self, inode: Inode, offset: u64, bytes: &[u8]) -> Result<usize> {
        let mut done = 0;
        self.write_with(inode, offset, bytes.len(), &mut |piece| {
            piece.copy_from_slice(&bytes[done..][..piece.len()]);
            done += piece.len();
            Ok(())
        })
    }

    /// Shows `sink` up to `len` bytes, in order and in pieces of at most a page.
    pub fn read_with(
        &self,
        inode: Inode,
        offset: u64,
        len: usize,
        sink: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<usize> {
        let node = self.node(inode)?;
        ensure_regular(&node.stat)?;
        let end = end_of(offset, len as u64).ok_or(Errno(EINVAL))?.min(node.stat.size);
        let (mut at, mut outcome) = (offset, Ok(()));
        while at < end && outcome.is_ok() {
            let (index, range) = first_piece(at..end);
            outcome =
                node.contents.read(index, range, &mut |piece| sink(piece).map(|()| at += piece.len() as u64));
        }
        short_count(at - offset, outcome)
    }

    /// Has `source` fill `len` bytes, in order and in pieces of at most a page.
    pub fn write_with(
        &mut self,
        inode: Inode,
        offset: u64,
        len: usize,
        source: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<usize> {
        let end = end_of(offset, len as u64).ok_or(Errno(EINVAL))?;
        let (mut at, now) = (offset, (self.now)());
        let outcome = self.change_file(inode, &mut |node, free_pages| {
            while at < end {
                let (index, range) = first_piece(at..end);
                let inside_file = (node.stat.size.saturating_sub(at) as usize).min(range.len());
                node.contents.writable(index, free_pages)?.with_mut(|page| {
                    let piece = &mut page[range.clone()];
                    source(piece).inspect_err(|_| piece[inside_file..].fill(0))
                })?;
                at += range.len() as u64;
                node.stat.size = node.stat.size.max(at);
                node.stat.modified(now);
            }
            Ok(())
        });
        short_count(at - offset, outcome)
    }

    /// Finds a page without copying it up: for private mappings.
    pub fn page(&self, inode: Inode, index: u64) -> Result<FilePage<P>> {
        let node = self.node(inode)?;
        ensure_regular(&node.stat)?;
        Ok(if index < node.stat.size.div_ceil(PAGE) {
            node.contents.page(index)
        } else {
            FilePage::BeyondEnd
        })
    }

    /// Some of a file's bytes from `offset` on, where they lie in the image. None if the first has been written to.
    pub fn in_image(&self, inode: Inode, offset: u64) -> Result<&'static [u8]> {
        let node = self.node(inode)?;
        ensure_regular(&node.stat).map(|()| node.contents.in_image(offset))
    }

    /// The page that reads and writes will use from now on: for shared mappings. `ENXIO` past the end.
    pub fn shared_page(&mut self, inode: Inode, index: u64) -> Result<P> {
        let mut page = Err(Errno(ENXIO));
        self.change_file(inode, &mut |node, free_pages| {
            if index < node.stat.size.div_ceil(PAGE) {
                page = node.contents.writable(index, free_pages);
            }
            Ok(())
        })?;
        page
    }

    pub fn truncate(&mut self, inode: Inode, size: u64) -> Result<()> {
        ensure(size <= MAX_SIZE, EINVAL)?;
        let now = (self.now)();
        self.change_file(inode, &mut |node, free_pages| {
            if size <= node.stat.size {
                node.contents.truncate(size, free_pages);
            }
            node.stat.size = size;
            node.stat.modified(now);
            Ok(())
        })
    }

    /// Takes the modes that tmpfs does: allocating and punching holes.
    pub fn fallocate(&mut self, inode: Inode, mode: u32, offset: u64, len: u64) -> Result<()> {
        ensure(offset <= MAX_SIZE && (1..=MAX_SIZE).contains(&len), EINVAL)?;
        ensure(matches!(mode, 0 | FALLOC_FL_KEEP_SIZE | PUNCH_HOLE), EOPNOTSUPP)?;
        let end = end_of(offset, len).ok_or(Errno(EFBIG))?;
        let now = (self.now)();
        self.change_file(inode, &mut |node, free_pages| {
            if mode == PUNCH_HOLE {
                node.contents.punch_hole(offset..end, free_pages)?;
            } else {
                node.contents.allocate(offset..end, free_pages)?;
            }
            if mode == 0 {
                node.stat.size = node.stat.size.max(end);
            }
            node.stat.modified(now);
            Ok(())
        })
    }

    fn change_file(&mut self, inode: Inode, change: &mut FileChange<'_, P>) -> Result<()> {
        let mut free_pages = self.usage.free_pages;
        let node = self.change(inode)?;
        ensure_regular(&node.stat)?;
        let outcome = change(node, &mut free_pages);
        self.usage.free_pages = free_pages;
        outcome
    }
}

/// Is given the file and the count of free pages.
type FileChange<'a, P> = dyn FnMut(&mut Node<P>, &mut u64) -> Result<()> + 'a;
