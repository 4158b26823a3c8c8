//! VMware's vmxnet3, in the first revision of its interface, with one queue each way.
//!
//! Frames are copied between the caller and buffers that belong to the rings for ever, so the device is given no other
//! memory. Each descriptor has a generation bit, which flips on every lap of its ring, and which is written last.

pub mod nic;

use super::cpu::trap::NETWORK_VECTOR;
use super::memory::mmio::Mmio;
use super::platform::pci::{self, Function};
use alloc::vec::Vec;
use core::sync::atomic::{Ordering, fence};

const VENDOR_AND_DEVICE: u32 = 0x07b0_15ad;

// The registers of the first BAR. Each interrupt has a mask.
const RECEIVE_MASK: usize = 0;
const OTHER_MASK: usize = 8;
const TRANSMIT_PRODUCER: usize = 0x600;
const RECEIVE_PRODUCER: usize = 0x800;
// Those of the second.
const REVISION: usize = 0;
const PASSTHROUGH_VERSION: usize = 8;
const SHARED_ADDRESS: [usize; 2] = [0x10, 0x18];
const COMMAND: usize = 0x20;
const MAC: [usize; 2] = [0x28, 0x30];

const ACTIVATE: u32 = 0xcafe_0000;
const RESET: u32 = 0xcafe_0002;
const UPDATE_RECEIVE_MODE: u32 = 0xcafe_0003;

const DESCRIPTOR_BYTES: usize = 16;
const TRANSMIT_SLOTS: usize = 128;
/// The longest segment then takes 17, and ESXi allows 24.
const TRANSMIT_SLOT_BYTES: usize = 4096;
const RECEIVE_SLOTS: usize = 256;
/// The second receive ring is for frames that outgrow one buffer. None does, so it is given no buffers.
const IDLE_SLOTS: usize = 32;
/// For the Ethernet header, a VLAN's tag and a checksum, with room to spare.
const FRAME_MARGIN_BYTES: usize = 36;

/// What the device is to do to a frame. Positions count from the frame's start.
#[derive(Clone, Copy)]
pub enum Offload {
    None,
    Checksum { start: u16, at: u16 },
    Segment { header_bytes: u16, size: u16 },
}

/// Descriptors, and how many of them have been used so far.
struct Ring {
    memory: Mmio,
    physical: usize,
    slots: usize,
    count: usize,
}

impl Ring {
    fn new(slots: usize) -> Self {
        let (memory, physical) = Mmio::shared(slots * DESCRIPTOR_BYTES);
        Self { memory, physical, slots, count: 0 }
    }

    /// Where the `nth` descriptor lies, and its generation.
    fn place(&self, nth: usize) -> (usize, u32) {
        (nth % self.slots * DESCRIPTOR_BYTES, u32::from((nth / self.slots).is_multiple_of(2)))
    }

    /// The words of the next completion, if the device has written it.
    fn peek(&self) -> Option<[u32; 4]> {
        let (at, generation) = self.place(self.count);
        (self.memory.read::<u32>(at + 12) >> 31 == generation).then(|| {
            fence(Ordering::Acquire);
            core::array::from_fn(|word| self.memory.read(at + 4 * word))
        })
    }

    fn pop(&mut self) -> Option<[u32; 4]> {
        self.peek().inspect(|_| self.count += 1)
    }
}

/// A ring whose every descriptor has its own buffer, and the ring of its completions.
struct Queue {
    ring: Ring,
    completions: Ring,
    buffers: Mmio,
    first_buffer: usize,
    buffer_bytes: usize,
    /// How many descriptors the device has been told of.
    announced: usize,
}

impl Queue {
    fn new(slots: usize, completion_slots: usize, buffer_bytes: usize) -> Self {
        let (buffers, first_buffer) = Mmio::shared(slots * buffer_bytes);
        let (ring, completions) = (Ring::new(slots), Ring::new(completion_slots));
        Self { ring, completions, buffers, first_buffer, buffer_bytes, announced: 0 }
    }

    /// Hands the `nth` descriptor over. Its third word has the generation at `generation_bit`.
    fn post(&self, nth: usize, third: u32, generation_bit: u32, fourth: u32) {
        let (at, generation) = self.ring.place(nth);
        let address = self.first_buffer + nth % self.ring.slots * self.buffer_bytes;
        self.ring.memory.write(at, address as u64);
        self.ring.memory.write(at + 12, fourth);
        fence(Ordering::Release);
        self.ring.memory.write(at + 8, third | generation << generation_bit);
    }

    fn announce(&mut self, doorbells: Mmio, register: usize) {
        if self.announced != self.ring.count {
            self.announced = self.ring.count;
            doorbells.write(register, (self.ring.count % self.ring.slots) as u32);
        }
    }
}

pub struct Vmxnet3 {
    pub mac: [u8; 6],
    doorbells: Mmio,
    transmit: Queue,
    /// The oldest slot that the device may still be sending.
    oldest: usize,
    receive: Queue,
}

/// Every such device, in the order of the bus.
pub fn find() -> impl Iterator<Item = Function> {
    let mut functions = Vec::new();
    if pci::is_present() {
        pci::scan(0, &mut functions);
    }
    functions.into_iter().filter(|function| function.read(0) == VENDOR_AND_DEVICE)
}

impl Vmxnet3 {
    /// Call it once for each of [`find`]'s functions.
    #[cold]
    pub fn open(function: Function, mtu: u16) -> Option<Self> {
        function.enable();
        // SAFETY: these are the device's registers, and it is told only of memory that is set aside for it below.
        let [doorbells, control] = [0, 1].map(|bar| unsafe { function.registers(bar, 0, 4096) });
        control.write(COMMAND, RESET);
        for register in [REVISION, PASSTHROUGH_VERSION] {
            (control.read::<u32>(register) & 1 != 0).then(|| control.write(register, 1_u32))?;
        }
        function.route_first_message(NETWORK_VECTOR)?;
        let [[a, b, c, d], [e, f, ..]] = MAC.map(|register| control.read::<u32>(register).to_le_bytes());
        let mut device = Self {
            mac: [a, b, c, d, e, f],
            doorbells,
            transmit: Queue::new(TRANSMIT_SLOTS, TRANSMIT_SLOTS, TRANSMIT_SLOT_BYTES),
            oldest: 0,
            receive: Queue::new(
                RECEIVE_SLOTS,
                RECEIVE_SLOTS + IDLE_SLOTS,
                usize::from(mtu) + FRAME_MARGIN_BYTES,
            ),
        };
        // One slot stays empty, so that a full ring does not look like an empty one.
        (1..RECEIVE_SLOTS).for_each(|_| device.post_receive_buffer());
        let shared = device.describe(mtu);
        control.write(SHARED_ADDRESS[0], shared as u32);
        control.write(SHARED_ADDRESS[1], (shared >> 32) as u32);
        control.write(COMMAND, ACTIVATE);
        (control.read::<u32>(COMMAND) == 0).then(|| control.write(COMMAND, UPDATE_RECEIVE_MODE))?;
        doorbells.write(OTHER_MASK, 1_u32);
        device.kick();
        Some(device)
    }

    /// Writes the structure that the device reads as it starts, and returns its physical address.
    fn describe(&self, mtu: u16) -> usize {
        const QUEUES: usize = 1024;
        const RECEIVE_QUEUE: usize = QUEUES + 256;
        let (shared, physical) = Mmio::shared(QUEUES + 512);
        let (transmit, receive) = (&self.transmit, &self.receive);
        let addresses = [
            (40, physical + QUEUES),
            (QUEUES + 16, transmit.ring.physical),
            // A ring for copies of headers, which must be there though it is not used.
            (QUEUES + 24, Mmio::shared(128 * TRANSMIT_SLOTS).1),
            (QUEUES + 32, transmit.completions.physical),
            (RECEIVE_QUEUE + 16, receive.ring.physical),
            (RECEIVE_QUEUE + 24, Ring::new(IDLE_SLOTS).physical),
            (RECEIVE_QUEUE + 32, receive.completions.physical),
        ];
        let words = [
            (0, 0xbabe_fee1),
            // The driver's version, that it is for 64-bit Linux, and the revisions that it speaks.
            (8, 1),
            (12, 0b110),
            (16, 1),
            (20, 1),
            // Of the device's features, only the check of received checksums.
            (24, 1),
            (52, 512),
            (56, mtu.into()),
            // One buffer for a frame, and one queue each way.
            (60, 0x0101_0001),
            // An interrupt masks itself. There are two, and the second, which stays masked, is for events.
            (80, 0x01_0201),
            // Frames for our address, for all, and for every group.
            (120, 0b1101),
            (QUEUES + 56, TRANSMIT_SLOTS),
            (QUEUES + 60, TRANSMIT_SLOTS),
            (QUEUES + 64, transmit.completions.slots),
            // What has been sent raises the second interrupt too.
            (QUEUES + 72, 1),
            (RECEIVE_QUEUE + 56, RECEIVE_SLOTS),
            (RECEIVE_QUEUE + 60, IDLE_SLOTS),
            (RECEIVE_QUEUE + 64, receive.completions.slots),
        ];
        addresses.into_iter().for_each(|(at, address)| shared.write(at, address as u64));
        words.into_iter().for_each(|(at, word)| shared.write(at, word as u32));
        // Every VLAN passes.
        (136..648).step_by(4).for_each(|at| shared.write(at, u32::MAX));
        physical
    }

    fn post_receive_buffer(&mut self) {
        self.receive.post(self.receive.ring.count, self.receive.buffer_bytes as u32, 31, 0);
        self.receive.ring.count += 1;
    }

    pub fn has_frames(&self) -> bool {
        self.receive.completions.peek().is_some()
    }

    /// Copies the next frame out. Gives its length, and whether the device has found its TCP or UDP checksum right.
    pub fn receive(&mut self, frame: &mut [u8]) -> Option<(usize, bool)> {
        loop {
            let [first, _, third, fourth] = self.receive.completions.pop()?;
            let (slot, len) = (first as usize & 0xfff, third as usize & 0x3fff);
            // It starts and ends a frame, has no error, and lies in a buffer of ours.
            let is_whole = first >> 14 & 3 == 3 && third & 1 << 14 == 0;
            let fits =
                slot < RECEIVE_SLOTS && (1..=frame.len().min(self.receive.buffer_bytes)).contains(&len);
            if is_whole && fits {
                self.receive.buffers.read_bytes(slot * self.receive.buffer_bytes, &mut frame[..len]);
            }
            self.post_receive_buffer();
            if is_whole && fits {
                let was_summed = first & 1 << 30 == 0 && fourth & 1 << 22 == 0;
                return Some((len, was_summed && fourth & 1 << 16 != 0));
            }
        }
    }

    /// The frame is `parts` joined, and has `len` bytes. Returns false if the ring has no room for it.
    pub fn transmit<'a>(
        &mut self,
        parts: impl Iterator<Item = &'a [u8]>,
        len: usize,
        offload: Offload,
    ) -> bool {
        while let Some([last, ..]) = self.transmit.completions.pop() {
            self.oldest = (last as usize + 1) % TRANSMIT_SLOTS;
        }
        let (queue, slots) = (&mut self.transmit, len.div_ceil(TRANSMIT_SLOT_BYTES));
        let first = queue.ring.count;
        if (first + TRANSMIT_SLOTS - self.oldest) % TRANSMIT_SLOTS + slots >= TRANSMIT_SLOTS {
            return false;
        }
        // The buffers lie end to end, so only the end of the ring breaks a part.
        const RING_BYTES: usize = TRANSMIT_SLOTS * TRANSMIT_SLOT_BYTES;
        let mut at = first % TRANSMIT_SLOTS * TRANSMIT_SLOT_BYTES;
        for part in parts {
            let (head, tail) = part.split_at(part.len().min(RING_BYTES - at));
            queue.buffers.write_bytes(at, head);
            queue.buffers.write_bytes(0, tail);
            at = (at + part.len()) % RING_BYTES;
        }
        let (argument, header_bytes, mode) = match offload {
            Offload::None => (0, 0, 0),
            Offload::Checksum { start, at } => (at, start, 2),
            Offload::Segment { header_bytes, size } => (size, header_bytes, 3),
        };
        // The device may start on the first descriptor at once, so that is posted last.
        for nth in (0..slots).rev() {
            let mut third = (len - nth * TRANSMIT_SLOT_BYTES).min(TRANSMIT_SLOT_BYTES) as u32;
            // The last ends the frame, and asks for a completion.
            let mut fourth = if nth == slots - 1 { 0b11 << 12 } else { 0 };
            if nth == 0 {
                third |= u32::from(argument) << 18;
                fourth |= u32::from(header_bytes) | mode << 10;
            }
            queue.post(first + nth, third, 14, fourth);
        }
        queue.ring.count += slots;
        true
    }

    /// Tells the device of all that is new.
    pub fn kick(&mut self) {
        self.transmit.announce(self.doorbells, TRANSMIT_PRODUCER);
        self.receive.announce(self.doorbells, RECEIVE_PRODUCER);
    }

    /// Asks for one interrupt, on the next frame.
    pub fn request_interrupt(&mut self) {
        self.doorbells.write(RECEIVE_MASK, 0_u32);
    }
}
