//! virtio-blk (section 5.2). A request is a chain of its header, its data where that lies, and a status byte.

use super::Device;
use super::queue::{Direction, Queue};
use crate::metal::cpu::trap::DISK_VECTOR;
use crate::metal::disk::{Driver, Facts, Operation, SECTOR_BYTES, Segments};
use crate::metal::memory::mmio::Mmio;
use alloc::{boxed::Box, format};

const DEVICE_ID: u32 = 2;
const F_SEG_MAX: u64 = 1 << 2;
const F_RO: u64 = 1 << 5;
const F_FLUSH: u64 = 1 << 9;

const QUEUE_SIZE: u16 = 256;
const SLOTS: u32 = 64;
/// Several requests of this many runs fit in the queue at once.
const MAX_RUNS: usize = 62;
/// Of segments, which are at most a page each.
const MAX_SEGMENTS: usize = 256;

const HEADER_BYTES: usize = 16;
/// A slot's header, and then its status.
const SLOT_BYTES: usize = 32;
const STATUS_OK: u8 = 0;

struct Block {
    device: Device,
    queue: Queue,
    slots: Mmio,
    slots_address: usize,
    slot_by_chain: [u8; QUEUE_SIZE as usize],
    /// How many runs of memory one request's data may have.
    max_runs: usize,
    /// A disk that was never asked anything has no interrupt to acknowledge.
    is_used: bool,
}

/// In the order in which Linux finds them.
pub fn open_all() -> impl Iterator<Item = (Facts, Box<dyn Driver>)> {
    let devices = core::iter::from_fn(|| Device::claim(DEVICE_ID, F_SEG_MAX | F_RO | F_FLUSH));
    // The root's disk has been claimed already, if it is in use.
    let letters = ('a'..='z').skip(usize::from(super::root_disk::RootDisk::get().is_some()));
    letters.zip(devices).filter_map(|(letter, device)| {
        device.transport.route_interrupts(0, DISK_VECTOR)?;
        let queue = device.queue(0, QUEUE_SIZE)?;
        device.finish();
        let [low, high, most] = [0, 4, 12].map(|at| u64::from(device.transport.config_u32(at)));
        let facts = Facts {
            name: format!("vd{letter}"),
            bytes: (high << 32 | low).saturating_mul(SECTOR_BYTES as u64),
            is_read_only: device.has(F_RO),
            needs_flush: device.has(F_FLUSH),
            slots: SLOTS,
        };
        let max_runs = if device.has(F_SEG_MAX) { (most as usize).clamp(1, MAX_RUNS) } else { 1 };
        let (slots, slots_address) = Mmio::shared(SLOTS as usize * SLOT_BYTES);
        let block =
            Block { device, queue, slots, slots_address, slot_by_chain: [0; _], max_runs, is_used: false };
        Some((facts, Box::new(block) as _))
    })
}

impl Driver for Block {
    unsafe fn start(&mut self, slot: u32, operation: Operation, segments: &mut Segments) -> bool {
        let max_runs = self.max_runs.min(usize::from(self.queue.free_descriptors()).saturating_sub(2));
        if max_runs == 0 {
            return false;
        }
        let (kind, direction) = match operation {
            Operation::Read => (0_u64, Direction::FromDevice),
            Operation::Write => (1, Direction::ToDevice),
            Operation::Flush => (4, Direction::ToDevice),
        };
        let at = slot as usize * SLOT_BYTES;
        self.slots.write(at, kind);
        self.slots.write(at + 8, segments.peek().map_or(0, |first| first.offset / SECTOR_BYTES as u64));
        self.slots.write(at + HEADER_BYTES, !STATUS_OK);

        // Segments that are side by side in memory too make one run.
        let (mut chain, mut runs) = (self.queue.new_chain(), 0);
        self.queue.add(&mut chain, self.slots_address + at, HEADER_BYTES, Direction::ToDevice);
        let (mut end, mut left) = (None, MAX_SEGMENTS);
        while runs < max_runs
            && left > 0
            && let Some(mut run) = segments.next_if(|next| end.is_none_or(|end| end == next.offset))
        {
            left -= 1;
            while left > 0
                && let Some(next) = segments.next_if(|next| {
                    (next.offset, next.address) == (run.offset + run.bytes as u64, run.address + run.bytes)
                })
            {
                (run.bytes, left) = (run.bytes + next.bytes, left - 1);
            }
            self.queue.add(&mut chain, run.address, run.bytes, direction);
            (end, runs) = (Some(run.offset + run.bytes as u64), runs + 1);
        }
        self.queue.add(&mut chain, self.slots_address + at + HEADER_BYTES, 1, Direction::FromDevice);
        // SAFETY: the slot's bytes are never freed, and the caller vouches for the data.
        let head = unsafe { self.queue.push_chain(chain) };
        (self.slot_by_chain[usize::from(head)], self.is_used) = (slot as u8, true);
        true
    }

    fn kick(&mut self) {
        self.queue.kick();
    }

    fn finish(&mut self) -> Option<(u32, bool)> {
        if !self.queue.has_used() {
            self.queue.request_interrupt();
        }
        let slot = self.slot_by_chain[usize::from(self.queue.pop()?.0)];
        Some((slot.into(), self.slots.read::<u8>(usize::from(slot) * SLOT_BYTES + HEADER_BYTES) == STATUS_OK))
    }

    fn acknowledge_interrupt(&self) {
        if self.is_used {
            self.device.transport.acknowledge_interrupt();
        }
    }
}
