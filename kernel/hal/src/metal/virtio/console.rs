//! Port 1 of a virtio console (section 5.3), and its output. Each record is a buffer of its own.

use super::Device;
use super::queue::{Direction, Queue};
use crate::PAGE_BYTES;
use crate::metal::memory::{frame, pointer};
use crate::metal::time::wait_until;
use unikiln_abi::record::{self, HEADER_BYTES, Kind};

const DEVICE_ID: u32 = 3;
const F_MULTIPORT: u64 = 1 << 1;
const QUEUE_SIZE: u16 = 8;
const PORT: u32 = 1;

const DEVICE_READY: u16 = 0;
const DEVICE_ADD: u16 = 1;
const PORT_READY: u16 = 3;
const PORT_OPEN: u16 = 6;
const CONTROL_BYTES: usize = 8;

/// A queue whose every descriptor has a buffer, set aside at boot so that the last words need no memory.
struct Channel {
    queue: Queue,
    buffers: usize,
    buffer_bytes: usize,
    /// A bit for each buffer that the device holds, and the buffer behind each chain.
    busy: u8,
    by_chain: [u8; QUEUE_SIZE as usize],
}

impl Channel {
    fn new(device: &Device, index: u16, buffer_bytes: usize) -> Option<Self> {
        let buffers =
            frame::allocate_run((buffer_bytes * usize::from(QUEUE_SIZE)).div_ceil(PAGE_BYTES)).ok()?;
        Some(Self {
            queue: device.queue(index, QUEUE_SIZE)?,
            buffers,
            buffer_bytes,
            busy: 0,
            by_chain: [0; _],
        })
    }

    fn buffer(&mut self, number: u8) -> &mut [u8] {
        assert!(self.busy & 1 << number == 0);
        let start = pointer(self.buffers + usize::from(number) * self.buffer_bytes);
        // SAFETY: the buffer is this channel's, and the device does not hold it.
        unsafe { core::slice::from_raw_parts_mut(start, self.buffer_bytes) }
    }

    /// The number of a buffer that the device has given back.
    fn reclaim(&mut self) -> Option<u8> {
        let number = self.by_chain[usize::from(self.queue.pop()?.0)];
        self.busy &= !(1 << number);
        Some(number)
    }

    fn wait_for_at_most(&mut self, outstanding: u16) {
        wait_until(|| {
            while self.reclaim().is_some() {}
            self.queue.outstanding() <= outstanding
        });
    }

    fn offer(&mut self, head: &[u8], body: &[u8], direction: Direction) {
        self.wait_for_at_most(QUEUE_SIZE - 1);
        let number = self.busy.trailing_ones() as u8;
        let buffer = &mut self.buffer(number)[..head.len() + body.len()];
        buffer[..head.len()].copy_from_slice(head);
        buffer[head.len()..].copy_from_slice(body);
        let buffer = core::ptr::from_ref(buffer);
        // SAFETY: the buffer is never freed, and its busy bit keeps it from being touched.
        if let Some(chain) = unsafe { self.queue.push([&*buffer].into_iter(), direction) } {
            self.by_chain[usize::from(chain)] = number;
            self.busy |= 1 << number;
        }
        self.queue.kick();
    }

    fn send_control(&mut self, port: u32, event: u16) {
        self.offer(&port.to_le_bytes(), &(1 << 16 | u32::from(event)).to_le_bytes(), Direction::ToDevice);
        self.wait_for_at_most(0);
    }
}

pub struct Port(Channel);

impl Port {
    pub fn open(#[cfg(feature = "channel")] takes_input: bool) -> Option<Self> {
        let device = Device::claim(DEVICE_ID, F_MULTIPORT).filter(|device| device.has(F_MULTIPORT))?;
        let (mut events, mut control) =
            (Channel::new(&device, 2, 128)?, Channel::new(&device, 3, CONTROL_BYTES)?);
        let output = Channel::new(&device, 5, PAGE_BYTES)?;
        #[cfg(feature = "channel")]
        let input = takes_input.then(|| super::console_input::Pending::new(&device)).flatten();
        device.finish();
        (0..QUEUE_SIZE).for_each(|_| events.offer(&[], &[0; 128], Direction::FromDevice));
        // The device lists its ports before it returns the buffer that says that the driver is ready.
        control.send_control(0, DEVICE_READY);
        let added = (u64::from(DEVICE_ADD) << 32 | u64::from(PORT)).to_le_bytes();
        while events.reclaim().map(|number| events.buffer(number)[..6] != added[..6])? {}
        control.send_control(PORT, PORT_READY);
        control.send_control(PORT, PORT_OPEN);
        #[cfg(feature = "channel")]
        input.and_then(|input| input.start(device)).into_iter().for_each(crate::metal::channel::attach);
        Some(Self(output))
    }

    pub fn send(&mut self, kind: Kind, body: &[u8]) {
        for piece in body.chunks(PAGE_BYTES - HEADER_BYTES) {
            self.0.offer(&record::header(kind, piece.len()), piece, Direction::ToDevice);
        }
    }

    pub fn drain(&mut self) {
        self.0.wait_for_at_most(0);
    }
}
