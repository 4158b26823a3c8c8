//! blkfront, as in Xen's `io/blkif.h`. Data is copied through pages that are granted once, so the back end never
//! reaches other memory.

use super::grants::{self, Granted};
use super::{bus::FrontEnd, events, hypercall, ring::Ring, store};
use crate::metal::disk::{Driver, Facts, Operation, SECTOR_BYTES, Segment, Segments};
use crate::metal::memory::{copy::move_shared, pointer};
use alloc::{boxed::Box, format, vec::Vec};

/// With the network's, the pages of this many disks fill the one page of the grant table.
const MAX_DISKS: usize = 8;
const SLOTS: usize = 4;
const SLOT_PAGES: usize = 7;
/// A request of the 64-bit protocol: a head of 24 bytes, and 11 segments of 8.
const REQUEST_WORDS: usize = 28;
const VDISK_READONLY: u64 = 4;

struct Block {
    ring: Ring<REQUEST_WORDS>,
    port: u32,
    pages: [[Granted; SLOT_PAGES]; SLOTS],
    /// For a read, where the contents of each of those pages belong.
    destinations: [[Option<Segment>; SLOT_PAGES]; SLOTS],
}

pub fn open_all() -> impl Iterator<Item = (Facts, Box<dyn Driver>)> {
    let ids: Vec<_> = store::list("device/vbd").into_iter().take(MAX_DISKS).collect();
    ids.into_iter().filter_map(|id| open(FrontEnd::open(format!("device/vbd/{id}"))?))
}

fn open(front: FrontEnd) -> Option<(Facts, Box<dyn Driver>)> {
    let ring = grants::new_page(front.peer);
    let block = Block {
        ring: Ring::new(ring.page),
        port: hypercall::open_channel(front.peer),
        pages: [(); _].map(|()| [(); _].map(|()| grants::new_page(front.peer))),
        destinations: Default::default(),
    };
    events::unmask(block.port);
    front.write("protocol", "x86_64-abi")?;
    front.connect(&[
        ("ring-ref", ring.reference),
        ("event-channel", block.port),
        ("feature-persistent", 1),
    ])?;
    let facts = Facts {
        name: front.back_end_text("dev")?,
        bytes: front.back_end_number("sectors")?.saturating_mul(SECTOR_BYTES as u64),
        is_read_only: front.back_end_number("info")? & VDISK_READONLY != 0,
        needs_flush: front.back_end_number("feature-flush-cache") == Some(1),
        slots: SLOTS as u32,
    };
    Some((facts, Box::new(block)))
}

impl Driver for Block {
    unsafe fn start(&mut self, slot: u32, operation: Operation, segments: &mut Segments) -> bool {
        let mut request = [0; REQUEST_WORDS];
        let mut end = segments.peek().map_or(0, |first| first.offset);
        let sector = end / SECTOR_BYTES as u64;
        (request[2], request[4], request[5]) = (slot, sector as u32, (sector >> 32) as u32);
        request[0] = match operation {
            Operation::Read => 0,
            Operation::Write => 1,
            Operation::Flush => 3,
        };
        for (index, Granted { physical, reference, .. }) in self.pages[slot as usize].into_iter().enumerate()
        {
            let Some(segment) = segments.next_if(|next| next.offset == end) else { break };
            end += segment.bytes as u64;
            if operation == Operation::Read {
                self.destinations[slot as usize][index] = Some(segment);
            } else {
                // SAFETY: the caller lent the memory, and a segment fits in the slot's page.
                unsafe { move_shared(pointer(physical), pointer(segment.address), segment.bytes) };
            }
            // The second byte counts the segments, and in a segment it is the last sector of the page.
            request[0] += 1 << 8;
            request[6 + 2 * index] = reference;
            request[7 + 2 * index] = ((segment.bytes / SECTOR_BYTES - 1) as u32) << 8;
        }
        self.ring.push(request);
        true
    }

    fn kick(&mut self) {
        if self.ring.publish() {
            crate::counts::NOTIFICATIONS.add(1);
            hypercall::notify(self.port);
        }
    }

    fn finish(&mut self) -> Option<(u32, bool)> {
        if !self.ring.has_response() {
            self.ring.request_event();
        }
        let [slot, _, outcome, ..] = self.ring.pop()?;
        for (destination, granted) in
            self.destinations[slot as usize].iter_mut().zip(self.pages[slot as usize])
        {
            if let Some(segment) = destination.take() {
                // SAFETY: the caller of `start` lent the memory until now.
                unsafe { move_shared(pointer(segment.address), pointer(granted.physical), segment.bytes) };
            }
        }
        Some((slot, outcome >> 16 == 0))
    }
}
