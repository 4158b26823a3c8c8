//! The machine's disks, whichever kind they are.
//!
//! A transfer is cut into requests, and as many are in flight as the device takes. The caller parks until all of its
//! own are done, so the memory that it lent is free again when the call returns, even after an error.

use super::memory::kernel_map::physical_run;
use super::{Frame, park, virtio, xen};
use crate::sync::{Once, Rank, SpinLock, spin_until};
use crate::{DiskError, PAGE_BYTES};
use alloc::{boxed::Box, string::String, vec::Vec};
use core::iter::Peekable;
use core::ops::Range;

pub(super) const SECTOR_BYTES: usize = 512;

static DISKS: Once<Vec<Disk>> = Once::new();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operation {
    Read,
    Write,
    Flush,
}

/// Whole sectors: where they are on the disk and in physical memory. It is at most a page.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub offset: u64,
    pub address: usize,
    pub bytes: usize,
}

/// The segments of a transfer that have not been started.
pub(super) type Segments<'a> = Peekable<&'a mut dyn Iterator<Item = Segment>>;

pub(super) struct Facts {
    /// As Linux would name it under `/dev`.
    pub name: String,
    pub bytes: u64,
    pub is_read_only: bool,
    /// Otherwise a write is durable once it is done.
    pub needs_flush: bool,
    /// How many requests may be in flight: at most 64.
    pub slots: u32,
}

pub(super) trait Driver: Send {
    /// Makes a request in a free slot, of as many adjacent segments as it takes. Returns false if there is no room.
    ///
    /// # Safety
    /// The segments' memory must be the device's to use until `finish` returns the slot.
    unsafe fn start(&mut self, slot: u32, operation: Operation, segments: &mut Segments) -> bool;
    /// Tells the device of new requests.
    fn kick(&mut self);
    /// The slot of a request that is done, and whether it succeeded. After `None`, the next raises an interrupt.
    fn finish(&mut self) -> Option<(u32, bool)>;
    fn acknowledge_interrupt(&self) {}
}

/// Each mask has a bit for each slot. A slot stays taken until its caller has seen that it is done.
struct Requests {
    driver: Box<dyn Driver>,
    taken: u64,
    done: u64,
    failed: u64,
    /// Whether a caller waits for a slot.
    is_wanted: bool,
}

pub struct Disk {
    facts: Facts,
    requests: SpinLock<Requests>,
}

/// Some sectors of a frame, and their offset on the disk.
pub type FramePart<'a> = (u64, &'a Frame, Range<usize>);

/// It may run while the console waits, under locks that come later in the order. The holder of this one takes none.
pub(super) fn acknowledge_interrupts() {
    for disk in DISKS.get().into_iter().flatten() {
        spin_until(|| {
            disk.requests.try_lock().map(|requests| requests.driver.acknowledge_interrupt()).is_some()
        });
    }
}

impl Disk {
    /// The first call starts the devices. It comes before the other CPUs start.
    pub fn all() -> &'static [Self] {
        DISKS.get().unwrap_or_else(|| {
            let found = virtio::block::open_all().chain(xen::block::open_all());
            let disks = found.map(|(facts, driver)| {
                let requests = Requests { driver, taken: 0, done: 0, failed: 0, is_wanted: false };
                Self { facts, requests: SpinLock::new(Rank::Device, requests) }
            });
            DISKS.set(disks.collect())
        })
    }

    pub fn name(&self) -> &str {
        &self.facts.name
    }

    pub fn bytes(&self) -> u64 {
        self.facts.bytes
    }

    pub fn is_read_only(&self) -> bool {
        self.facts.is_read_only
    }

    /// Here and in `write`, a buffer is whole sectors, at most a page, and an allocation of its own.
    pub fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), DiskError> {
        self.transfer(Operation::Read, &mut core::iter::once(segment_of(offset, into)))?;
        // The device wrote it, which the compiler cannot know.
        core::hint::black_box(into);
        Ok(())
    }

    pub fn write(&self, buffers: &[(u64, &[u8])]) -> Result<(), DiskError> {
        self.transfer(Operation::Write, &mut buffers.iter().map(|&(offset, bytes)| segment_of(offset, bytes)))
    }

    pub fn read_frames(&self, parts: &[FramePart]) -> Result<(), DiskError> {
        self.transfer(Operation::Read, &mut parts.iter().map(segment_of_frame))
    }

    pub fn write_frames(&self, parts: &[FramePart]) -> Result<(), DiskError> {
        self.transfer(Operation::Write, &mut parts.iter().map(segment_of_frame))
    }

    /// Makes every write that has returned durable.
    pub fn flush(&self) -> Result<(), DiskError> {
        if self.facts.needs_flush {
            self.transfer(Operation::Flush, &mut core::iter::empty())
        } else {
            Ok(())
        }
    }

    fn transfer(
        &self,
        operation: Operation,
        segments: &mut dyn Iterator<Item = Segment>,
    ) -> Result<(), DiskError> {
        let mut segments = segments.peekable();
        let mut has_more = operation == Operation::Flush || segments.peek().is_some();
        let (mut own, mut has_failed) = (0_u64, false);
        park::DISK.wait_until(|| {
            let mut requests = self.requests.lock();
            let mut wakes_others = false;
            while let Some((slot, has_succeeded)) = requests.driver.finish() {
                requests.done |= 1 << slot;
                requests.failed |= u64::from(!has_succeeded) << slot;
                // Its interrupt may never come, now that it has been taken.
                wakes_others |= own >> slot & 1 == 0;
            }
            let ended = own & requests.done;
            has_failed |= ended & requests.failed != 0;
            own &= !ended;
            (requests.taken, requests.done, requests.failed) =
                (requests.taken & !ended, requests.done & !ended, requests.failed & !ended);
            wakes_others |= ended != 0 && core::mem::take(&mut requests.is_wanted);

            has_more &= !has_failed;
            while has_more {
                let slot = requests.taken.trailing_ones();
                let has_started = slot < self.facts.slots
                    // SAFETY: the memory is borrowed until this wait ends, which is after the slot has come back.
                    && unsafe { requests.driver.start(slot, operation, &mut segments) };
                if !has_started {
                    requests.is_wanted = true;
                    break;
                }
                (requests.taken, own) = (requests.taken | 1 << slot, own | 1 << slot);
                has_more = segments.peek().is_some();
            }
            requests.driver.kick();
            drop(requests);
            if wakes_others {
                park::DISK.wake_all();
            }
            own == 0 && !has_more
        });
        if has_failed { Err(DiskError) } else { Ok(()) }
    }
}

fn segment(offset: u64, address: usize, bytes: usize) -> Segment {
    assert!((offset as usize | bytes).is_multiple_of(SECTOR_BYTES) && (1..=PAGE_BYTES).contains(&bytes));
    Segment { offset, address, bytes }
}

fn segment_of(offset: u64, buffer: &[u8]) -> Segment {
    let (address, run) = physical_run(&buffer[0]);
    assert!(buffer.len() <= run);
    segment(offset, address, buffer.len())
}

fn segment_of_frame((offset, frame, part): &FramePart) -> Segment {
    assert!(part.end <= PAGE_BYTES);
    segment(*offset, frame.physical() + part.start, part.len())
}
