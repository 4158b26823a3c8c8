//! File data, which moves straight between the page cache's frames and the disk, with no lock of the volume held.

use crate::mounted::Mounted;
use crate::names::{number, refresh};
use alloc::vec::Vec;
use core::ops::Range;
use linux_raw_sys::errno::ENOMEM;
use unikiln_ext4::{self as ext4, Claim, Error, Place, Volume};
use unikiln_fs::{Errno, Inode, Result, Sought, Store};
use unikiln_hal::{Frame, FramePart, PAGE_BYTES};

const PAGE: u64 = PAGE_BYTES as u64;

/// Cuts a range of a file at the ends of pages. Gives where each piece starts, and its part of its page.
#[inline]
fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    (bytes.start / PAGE..bytes.end.div_ceil(PAGE)).map(move |index| {
        let (page, start) = (index * PAGE, bytes.start.max(index * PAGE));
        (start, (start - page) as usize..(bytes.end - page).min(PAGE) as usize)
    })
}

/// Notes that a range of a file lies on the disk from `start` on. `frame_of` gives the frame of a page.
fn add_parts<'a>(
    parts: &mut Vec<FramePart<'a>>,
    bytes: Range<u64>,
    start: u64,
    frame_of: impl Fn(u64) -> &'a Frame,
) -> ext4::Result<()> {
    parts.try_reserve((bytes.end.div_ceil(PAGE) - bytes.start / PAGE) as usize)?;
    parts.extend(
        pieces(bytes.clone()).map(|(at, part)| (start + (at - bytes.start), frame_of(at / PAGE), part)),
    );
    Ok(())
}

/// Whether any of a range has no blocks.
fn has_hole(volume: &mut Volume, inode: u32, mut bytes: Range<u64>) -> ext4::Result<bool> {
    while !bytes.is_empty() {
        let run = volume.map(inode, bytes.start)?;
        if run.place == Place::Hole {
            return Ok(true);
        }
        bytes.start += run.bytes;
    }
    Ok(false)
}

impl Mounted {
    fn write_parts(&self, parts: &[FramePart]) -> Result<()> {
        let outcome = self.disk.write_frames(parts);
        self.has_unflushed_data.store(true);
        outcome.map_err(|_| self.errno(Error::Io))
    }

    /// Linux takes for granted that the last block holds zeros past the file's end.
    fn zero_tail(&self, inode: u32, size: u64) -> Result<()> {
        let used = size % self.block_bytes;
        let last =
            if used == 0 { Place::Hole } else { self.with(|volume| volume.map(inode, size - used))?.place };
        let Place::Written(offset) = last else { return Ok(()) };
        let frame = Frame::zeroed().map_err(|_| Errno(ENOMEM))?;
        let block = [(offset, &frame, 0..self.block_bytes as usize)];
        self.disk.read_frames(&block).map_err(|_| self.errno(Error::Io))?;
        frame.fill(used as usize..PAGE_BYTES, 0);
        self.write_parts(&block)
    }
}

impl Store for Mounted {
    fn max_file_bytes(&self) -> u64 {
        self.max_file_bytes / PAGE * PAGE
    }

    fn read(&self, inode: &Inode, first: u64, frames: &[Frame]) -> Result<()> {
        let (mut at, mut parts) = (first * PAGE, Vec::new());
        let end = self.max_file_bytes.min(at + frames.len() as u64 * PAGE);
        self.with(|volume| {
            while at < end {
                let run = volume.map(number(inode), at)?;
                let bytes = at..end.min(at + run.bytes);
                at = bytes.end;
                let frame_of = |index| &frames[(index - first) as usize];
                match run.place {
                    Place::Written(start) => add_parts(&mut parts, bytes, start, frame_of)?,
                    _ => pieces(bytes).for_each(|(at, part)| frame_of(at / PAGE).fill(part, 0)),
                }
            }
            Ok(())
        })?;
        self.disk.read_frames(&parts).map_err(|_| self.errno(Error::Io))
    }

    fn seek(&self, inode: &Inode, mut bytes: Range<u64>, sought: Sought) -> Result<u64> {
        self.with(|volume| {
            while !bytes.is_empty() {
                let run = volume.map(number(inode), bytes.start)?;
                if matches!(run.place, Place::Written(_)) == (sought == Sought::Data) {
                    return Ok(bytes.start);
                }
                bytes.start += run.bytes;
            }
            Ok(bytes.end)
        })
    }

    fn reserve(&self, inode: &Inode, indices: Range<u64>) -> Result<bool> {
        let bytes = indices.start * PAGE..indices.end * PAGE;
        self.with(|volume| {
            let is_needed = has_hole(volume, number(inode), bytes.clone())?;
            let blocks = if is_needed { (bytes.end - bytes.start) / self.block_bytes } else { 0 };
            volume.reserve(blocks).map(|()| is_needed)
        })
    }

    fn unreserve(&self, pages: u64) {
        _ = self.with(|volume| {
            volume.unreserve(pages * PAGE / self.block_bytes);
            Ok(())
        });
    }

    fn write(&self, inode: &Inode, pages: &[(u64, Frame)], size: u64) -> Result<()> {
        let stretches = || {
            pages.chunk_by(|one, next| one.0 + 1 == next.0).map(|stretch| {
                let start = stretch[0].0 * PAGE;
                (stretch, start..size.clamp(start, start + stretch.len() as u64 * PAGE))
            })
        };
        let mut parts = Vec::new();
        let is_in_place = self.with(|volume| {
            parts.clear();
            let (stored_size, mut is_in_place) = (volume.stat(number(inode))?.size, true);
            for (stretch, bytes) in stretches() {
                let (mut at, end) = (bytes.start, bytes.end.next_multiple_of(self.block_bytes));
                is_in_place &= bytes.end <= stored_size;
                while at < end {
                    let run = volume.allocate(number(inode), at..end, Claim::Reserved)?;
                    let (Place::Written(start) | Place::Unwritten(start)) = run.place else {
                        return Err(Error::Io);
                    };
                    is_in_place &= run.place == Place::Written(start);
                    add_parts(&mut parts, at..at + run.bytes, start, |index| {
                        &stretch[(index - stretch[0].0) as usize].1
                    })?;
                    at += run.bytes;
                }
            }
            Ok(is_in_place)
        })?;
        self.write_parts(&parts)?;
        if is_in_place {
            return Ok(());
        }
        self.with(|volume| {
            stretches().try_for_each(|(_, bytes)| volume.mark_written(number(inode), bytes))?;
            refresh(volume, inode);
            Ok(())
        })
    }

    fn set_size(&self, inode: &Inode, size: u64) -> Result<()> {
        let old = self.with(|volume| volume.stat(number(inode)))?.size;
        self.with(|volume| volume.truncate(number(inode), size).map(|()| refresh(volume, inode)))?;
        if size < old {
            // The file has its new size whatever comes of this, and the page cache does not rely on it.
            _ = self.zero_tail(number(inode), size);
        }
        Ok(())
    }

    fn allocate(&self, inode: &Inode, mut bytes: Range<u64>) -> Result<()> {
        while !bytes.is_empty() {
            bytes.start += self.with(|volume| {
                let run = volume.allocate(number(inode), bytes.clone(), Claim::Unreserved)?;
                refresh(volume, inode);
                Ok(run.bytes)
            })?;
        }
        Ok(())
    }

    fn punch(&self, inode: &Inode, bytes: Range<u64>) -> Result<()> {
        self.with(|volume| volume.punch(number(inode), bytes.clone()).map(|()| refresh(volume, inode)))
    }

    fn release(&self, number: u64) -> Result<()> {
        self.with(|volume| volume.release(number as u32))
    }

    fn commit(&self) -> Result<()> {
        self.sync()
    }

    fn attribute(&self, inode: &Inode, name: &[u8]) -> Result<Vec<u8>> {
        self.with(|volume| volume.attribute(number(inode), name))
    }

    fn attribute_names(&self, inode: &Inode) -> Result<Vec<u8>> {
        self.with(|volume| volume.attribute_names(number(inode)))
    }

    fn set_attribute(&self, inode: &Inode, name: &[u8], value: Option<&[u8]>, flags: u32) -> Result<()> {
        self.with(|volume| {
            volume.set_attribute(number(inode), name, value, flags).map(|()| refresh(volume, inode))
        })
    }
}
