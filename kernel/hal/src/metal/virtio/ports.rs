//! Every virtio-net device, for a router. A buffer is one run of memory that holds the largest frame, so it can
//! go from one device's receive queue to another's transmit queue as one descriptor, unread.
//!
//! Any vmxnet3 devices are numbered after those. Their frames are copied, and the only offload is the check of checksums.

use super::net::{F_ANY_LAYOUT, separate_header_bytes};
use super::queue::{Direction, Queue};
use super::{Device, F_VERSION_1, discovery};
use crate::PAGE_BYTES;
use crate::metal::cpu::trap::NETWORK_VECTOR;
use crate::metal::memory::{frame::memory_use, mmio::Mmio};
use crate::metal::vmxnet3::{self, Offload, Vmxnet3};
use alloc::vec::Vec;

const DEVICE_ID: u32 = 1;
const F_MAC: u64 = 1 << 5;
/// Checksums, and segmentation for both families with ECN, in both directions.
const OFFLOADS: u64 = 0b11 | 0b111 << 7 | 0b111 << 11;

const DATA_VALID: u8 = 2;
const MOST_MTU: u16 = 9000;

const QUEUE_SIZE: u16 = 256;
const HEADER_ROOM: usize = 12;
/// The largest IPv6 packet with its headers, rounded so that buffers start in different sets of a cache.
const LARGE_BYTES: usize = 65536 + 192;
const SMALL_BYTES: usize = 9024 + 128;
/// For the frames that the router makes itself.
const SPARE_BUFFERS: usize = 16;

/// Memory that only its holder can reach.
pub struct Buffer {
    bytes: &'static mut [u8],
    physical: usize,
    len: usize,
    /// The part of the virtio header that asks for offloads.
    pub offload: [u8; 10],
}

impl Buffer {
    #[inline]
    pub fn frame(&mut self) -> &mut [u8] {
        &mut self.bytes[HEADER_ROOM..][..self.len]
    }

    /// The frame, and all that it could grow into.
    #[inline]
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.bytes[HEADER_ROOM..]
    }

    #[inline]
    pub fn set_len(&mut self, len: usize) {
        self.len = len.min(self.bytes.len() - HEADER_ROOM);
    }
}

/// A queue, and the buffers that the device has.
struct Lent {
    queue: Queue,
    by_chain: Vec<Option<Buffer>>,
    /// See `separate_header_bytes`.
    separate_bytes: usize,
}

impl Lent {
    #[inline]
    fn is_full(&self) -> bool {
        self.queue.free_descriptors() <= u16::from(self.separate_bytes != 0)
    }

    /// How many of that many buffers the queue can hold.
    fn most_chains(&self, buffers: u16) -> u16 {
        if self.separate_bytes == 0 { buffers } else { buffers.min(QUEUE_SIZE / 2) }
    }

    /// The caller has made sure of room.
    #[inline]
    fn push(&mut self, buffer: Buffer, start: usize, end: usize, direction: Direction) {
        // SAFETY: the buffer is contiguous and ours, and is kept out of reach until the chain comes back.
        let chain = unsafe {
            if self.separate_bytes == 0 {
                self.queue.push_run(buffer.physical + start, end - start, direction)
            } else {
                let (header, frame) = buffer.bytes[start..end].split_at(self.separate_bytes);
                self.queue.push([header, frame].into_iter(), direction).expect("the queue has room")
            }
        };
        self.by_chain[usize::from(chain)] = Some(buffer);
    }

    #[inline]
    fn pop(&mut self) -> Option<(Buffer, usize)> {
        let (chain, bytes) = self.queue.pop()?;
        Some((self.by_chain[usize::from(chain)].take()?, bytes))
    }
}

struct Port {
    device: Device,
    /// A legacy header is two bytes shorter.
    header_start: usize,
    receive: Lent,
    transmit: Lent,
}

pub struct Ports {
    ports: Vec<Port>,
    vmware: Vec<Vmxnet3>,
    free: Vec<Buffer>,
    /// How many buffers each receive queue gets.
    share: u16,
}

impl Ports {
    /// The buffers take up to half of the free memory. Offloads are used only if every device has all of them.
    pub fn open() -> Self {
        let transports: Vec<_> = core::iter::from_fn(|| discovery::take(DEVICE_ID)).collect();
        let vmware: Vec<_> =
            vmxnet3::find().filter_map(|function| Vmxnet3::open(function, MOST_MTU)).collect();
        let has_offloads = vmware.is_empty()
            && transports.iter().all(|transport| {
                transport.set_status(0);
                u64::from(transport.offered_features(0)) & OFFLOADS == OFFLOADS
            });
        let (offloads, bytes) = if has_offloads { (OFFLOADS, LARGE_BYTES) } else { (0, SMALL_BYTES) };
        let open = |transport| {
            let device = Device::start(transport, offloads | F_MAC | F_ANY_LAYOUT);
            let [receive, transmit] = [0, 1].map(|index| {
                device.transport.route_interrupts(index, NETWORK_VECTOR)?;
                Some(Lent {
                    queue: device.queue(index, QUEUE_SIZE)?,
                    by_chain: (0..QUEUE_SIZE).map(|_| None).collect(),
                    separate_bytes: separate_header_bytes(&device),
                })
            });
            device.finish();
            let header_start = if device.has(F_VERSION_1) { 0 } else { 2 };
            Some(Port { device, header_start, receive: receive?, transmit: transmit? })
        };
        let ports: Vec<Port> = transports.into_iter().filter_map(open).collect();
        let affordable = memory_use().free_pages * PAGE_BYTES / 2 / bytes;
        let share =
            (affordable.saturating_sub(SPARE_BUFFERS) / ports.len().max(1)).clamp(4, QUEUE_SIZE.into());
        let count = share * ports.len() + SPARE_BUFFERS;
        let (memory, first) = Mmio::unzeroed(count * bytes);
        let buffers = memory.chunks_mut(bytes).zip((first..).step_by(bytes));
        let free =
            buffers.map(|(bytes, physical)| Buffer { bytes, physical, len: 0, offload: [0; 10] }).collect();
        let mut all = Self { ports, vmware, free, share: share as u16 };
        all.kick();
        all
    }

    pub fn macs(&self) -> Vec<[u8; 6]> {
        let virtio =
            self.ports.iter().map(|port| core::array::from_fn(|at| port.device.transport.config(at)));
        virtio.chain(self.vmware.iter().map(|device| device.mac)).collect()
    }

    #[inline]
    pub fn receive(&mut self, device: usize) -> Option<Buffer> {
        let Some(port) = self.ports.get_mut(device) else {
            return self.receive_copy(device - self.ports.len());
        };
        let (mut buffer, bytes) = port.receive.pop()?;
        buffer.offload.copy_from_slice(&buffer.bytes[port.header_start..][..10]);
        buffer.set_len((port.header_start + bytes).saturating_sub(HEADER_ROOM));
        Some(buffer)
    }

    /// The frame is dropped if the device has no room.
    #[inline]
    pub fn transmit(&mut self, device: usize, buffer: Buffer) {
        let Some(port) = self.ports.get_mut(device) else {
            return self.transmit_copy(device - self.ports.len(), buffer);
        };
        if port.transmit.is_full() {
            return self.release(buffer);
        }
        buffer.bytes[10..HEADER_ROOM].fill(0);
        buffer.bytes[port.header_start..][..10].copy_from_slice(&buffer.offload);
        let end = HEADER_ROOM + buffer.len;
        port.transmit.push(buffer, port.header_start, end, Direction::ToDevice);
    }

    #[inline(never)]
    fn receive_copy(&mut self, nth: usize) -> Option<Buffer> {
        let buffer = self.free.last_mut()?;
        let (len, is_checksum_valid) = self.vmware[nth].receive(buffer.room())?;
        (buffer.len, buffer.offload) = (len, [0; 10]);
        buffer.offload[0] = if is_checksum_valid { DATA_VALID } else { 0 };
        self.free.pop()
    }

    #[inline(never)]
    fn transmit_copy(&mut self, nth: usize, mut buffer: Buffer) {
        let frame = &*buffer.frame();
        self.vmware[nth].transmit([frame].into_iter(), frame.len(), Offload::None);
        self.release(buffer);
    }

    pub fn allocate(&mut self) -> Option<Buffer> {
        self.free.pop()
    }

    #[inline]
    pub fn release(&mut self, buffer: Buffer) {
        self.free.push(buffer);
    }

    /// Takes back what was sent, refills the receive queues, and tells the devices of all that is new.
    pub fn kick(&mut self) {
        self.vmware.iter_mut().for_each(Vmxnet3::kick);
        for port in &mut self.ports {
            port.transmit.queue.kick();
        }
        for port in &mut self.ports {
            self.free.extend(core::iter::from_fn(|| port.transmit.pop()).map(|(buffer, _)| buffer));
        }
        for port in &mut self.ports {
            while port.receive.queue.outstanding() < self.share
                && !port.receive.is_full()
                && self.free.len() > SPARE_BUFFERS / 2
                && let Some(buffer) = self.free.pop()
            {
                let end = buffer.bytes.len();
                port.receive.push(buffer, port.header_start, end, Direction::FromDevice);
            }
            port.receive.queue.kick();
        }
    }

    /// Asks for an interrupt when there is work. Returns false if there is some already.
    pub fn prepare_to_sleep(&mut self) -> bool {
        self.vmware.iter_mut().for_each(Vmxnet3::request_interrupt);
        if self.vmware.iter().any(Vmxnet3::has_frames) {
            return false;
        }
        // A receive queue that runs low needs the buffers that are being sent.
        let is_short = self
            .ports
            .iter()
            .any(|port| port.receive.queue.outstanding() <= port.receive.most_chains(self.share) / 2);
        self.ports.iter_mut().all(|port| {
            port.device.transport.acknowledge_interrupt();
            port.receive.queue.request_interrupt();
            if is_short {
                port.transmit.queue.request_interrupt();
            }
            !(port.receive.queue.has_used() || is_short && port.transmit.queue.has_used())
        })
    }
}
