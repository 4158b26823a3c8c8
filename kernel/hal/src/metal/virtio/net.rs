//! virtio-net (section 5.1). Frames pile up in the transmit queue until `kick`, so that one exit sends many.

use super::queue::{Chain, Direction, Queue};
use super::{Device, F_VERSION_1};
use crate::metal::cpu::trap::NETWORK_VECTOR;
use crate::metal::nic::{ETHERNET_MTU, LEAST_MTU, new_buffer};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use unikiln_net::{COPY_BREAK, Capabilities, Chunk, Incoming, Outgoing, PartialChecksum, RingFull};

const DEVICE_ID: u32 = 1;
const F_CSUM: u64 = 1 << 0;
const F_GUEST_CSUM: u64 = 1 << 1;
const F_MTU: u64 = 1 << 3;
const F_MAC: u64 = 1 << 5;
/// For IPv4 and for IPv6.
const F_HOST_TSO: u64 = 3 << 11;
pub(super) const F_ANY_LAYOUT: u64 = 1 << 27;
const CONFIG_MTU: usize = 10;

const NEEDS_CSUM: u8 = 1;
const DATA_VALID: u8 = 2;
const GSO_TCPV4: u8 = 1;
const GSO_TCPV6: u8 = 4;
/// Where TCP starts after the Ethernet and IPv4 headers.
const IPV4_TCP_START: u16 = 34;

const QUEUE_SIZE: u16 = 256;
/// What a buffer holds beyond the MTU: the virtio and Ethernet headers, with room to spare.
const BUFFER_MARGIN_BYTES: usize = 100;
/// Every buffer must hold a whole frame, so a device with a larger MTU is used at this one, the largest of jumbo frames.
const MOST_MTU: u16 = 9216;
const LEGACY_HEADER_BYTES: usize = 10;
/// Firecracker delivers nothing while it holds under 64 KiB of them.
const FIRST_RECEIVE_BUFFERS: u16 = 64;
const MAX_SPARE_BUFFERS: usize = 128;
/// For a device that has no address of its own.
const FALLBACK_MAC: [u8; 6] = [0x52, 0x54, 0, 0x12, 0x34, 0x56];

/// What one transmitted chain points to.
#[derive(Default)]
struct Sent {
    buffer: Box<[u8]>,
    /// Held so that they stay in place.
    chunks: Vec<Arc<[u8]>>,
}

/// The device goes on using the buffers, so dropping this frees nothing.
pub struct Nic(core::mem::ManuallyDrop<State>);

struct State {
    device: Device,
    mtu: u16,
    buffer_bytes: usize,
    header_bytes: usize,
    /// See `separate_header_bytes`.
    separate_bytes: usize,
    receive: Queue,
    transmit: Queue,
    /// By chain id.
    posted: Vec<Box<[u8]>>,
    sent: Vec<Sent>,
    spare: Vec<Box<[u8]>>,
    /// Doubles when a burst uses a third of them, so that a quiet guest spends little memory.
    wanted_buffers: u16,
    burst: u16,
}

/// A legacy device without `ANY_LAYOUT` must have the header in a descriptor of its own, in both directions (section
/// 5.1.6.6). For any other device this is 0.
pub(super) fn separate_header_bytes(device: &Device) -> usize {
    if device.has(F_VERSION_1 | F_ANY_LAYOUT) { 0 } else { LEGACY_HEADER_BYTES }
}

impl Nic {
    pub fn open() -> Option<Self> {
        let device =
            Device::claim(DEVICE_ID, F_CSUM | F_GUEST_CSUM | F_MTU | F_MAC | F_HOST_TSO | F_ANY_LAYOUT)?;
        device.transport.route_interrupts(0, NETWORK_VECTOR)?;
        let (receive, transmit) = (device.queue(0, QUEUE_SIZE)?, device.queue(1, QUEUE_SIZE)?);
        device.finish();
        let mtu = match device.has(F_MTU) {
            true => device.transport.config_u16(CONFIG_MTU).clamp(LEAST_MTU, MOST_MTU),
            false => ETHERNET_MTU,
        };
        let mut nic = Self(core::mem::ManuallyDrop::new(State {
            mtu,
            buffer_bytes: usize::from(mtu.max(ETHERNET_MTU)) + BUFFER_MARGIN_BYTES,
            header_bytes: if device.has(F_VERSION_1) { 12 } else { LEGACY_HEADER_BYTES },
            separate_bytes: separate_header_bytes(&device),
            device,
            receive,
            transmit,
            posted: Vec::new(),
            sent: Vec::new(),
            spare: Vec::new(),
            wanted_buffers: FIRST_RECEIVE_BUFFERS,
            burst: 0,
        }));
        nic.kick();
        Some(nic)
    }

    pub fn kick(&mut self) {
        let state = &mut *self.0;
        state.reclaim();
        if core::mem::take(&mut state.burst) >= state.wanted_buffers / 3 {
            state.wanted_buffers = (state.wanted_buffers * 2).min(QUEUE_SIZE);
        }
        state.refill();
        state.transmit.kick();
        state.receive.kick();
    }

    #[inline]
    pub fn has_frames(&self) -> bool {
        self.0.receive.has_used()
    }

    pub fn request_interrupt(&mut self) {
        self.0.receive.request_interrupt();
    }

    pub fn acknowledge_interrupt(&mut self) {
        self.0.device.transport.acknowledge_interrupt();
    }
}

impl State {
    #[inline(always)]
    fn take_buffer(&mut self) -> Option<Box<[u8]>> {
        self.spare.pop().or_else(|| new_buffer(self.buffer_bytes))
    }

    #[inline(always)]
    fn give_back(&mut self, buffer: Box<[u8]>) {
        if self.spare.len() < MAX_SPARE_BUFFERS && buffer.len() == self.buffer_bytes {
            self.spare.push(buffer);
        }
    }

    fn refill(&mut self) {
        while self.receive.outstanding() < self.wanted_buffers {
            let Some(buffer) = self.take_buffer() else { return };
            let Some(chain) =
                chain_of(&mut self.receive, &buffer, self.separate_bytes, Direction::FromDevice)
            else {
                return self.give_back(buffer);
            };
            // SAFETY: `posted` keeps the buffer, untouched, until the chain comes back.
            let id = unsafe { self.receive.push_chain(chain) };
            *place(&mut self.posted, id) = buffer;
        }
    }

    #[inline(never)]
    fn reclaim(&mut self) {
        while let Some((chain, _)) = self.transmit.pop() {
            let sent = &mut self.sent[usize::from(chain)];
            sent.chunks.clear();
            let buffer = core::mem::take(&mut sent.buffer);
            self.give_back(buffer);
        }
    }
}

/// Starts a chain with a buffer that opens with the virtio header. `None` if it does not fit.
#[inline(always)]
fn chain_of(
    queue: &mut Queue,
    mut buffer: &[u8],
    separate_bytes: usize,
    direction: Direction,
) -> Option<Chain> {
    let mut chain = queue.new_chain();
    if separate_bytes != 0 {
        queue.add_buffer(&mut chain, buffer.split_off(..separate_bytes)?, direction)?;
    }
    queue.add_buffer(&mut chain, buffer, direction).map(|()| chain)
}

#[inline(always)]
fn place<T: Default>(by_chain: &mut Vec<T>, chain: u16) -> &mut T {
    if by_chain.len() <= usize::from(chain) {
        core::hint::cold_path();
        by_chain.resize_with(usize::from(chain) + 1, T::default);
    }
    &mut by_chain[usize::from(chain)]
}

#[inline(always)]
fn virtio_header(frame: &Outgoing<'_>) -> [u8; 12] {
    let mut header = [0; 12];
    let mut set = |at: usize, field: u16| header[at..][..2].copy_from_slice(&field.to_le_bytes());
    if let Some(PartialChecksum { start, offset }) = frame.checksum {
        set(0, NEEDS_CSUM.into());
        set(6, start);
        set(8, offset);
        if let Some(size) = frame.segment_size {
            core::hint::cold_path();
            set(
                0,
                u16::from_le_bytes([NEEDS_CSUM, if start == IPV4_TCP_START { GSO_TCPV4 } else { GSO_TCPV6 }]),
            );
            set(2, frame.header.len() as u16);
            set(4, size);
        }
    }
    header
}

impl unikiln_net::Device for Nic {
    fn capabilities(&self) -> Capabilities {
        let device = &self.0.device;
        Capabilities {
            mac: if device.has(F_MAC) {
                core::array::from_fn(|at| device.transport.config(at))
            } else {
                FALLBACK_MAC
            },
            mtu: self.0.mtu,
            checksum_offload: device.has(F_CSUM),
            segmentation_offload: device.features & F_HOST_TSO == F_HOST_TSO,
        }
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Incoming> {
        let state = &mut *self.0;
        let (chain, bytes) = state.receive.pop()?;
        state.burst = state.burst.saturating_add(1);
        let buffer = core::mem::take(&mut state.posted[usize::from(chain)]);
        let checksum_valid = buffer[0] & (NEEDS_CSUM | DATA_VALID) != 0;
        Some(Incoming {
            buffer,
            frame: state.header_bytes..bytes.clamp(state.header_bytes, state.buffer_bytes),
            checksum_valid,
        })
    }

    #[inline(always)]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        self.0.give_back(buffer);
    }

    /// A payload is sent from where it lies, unless it is short, or the ring is filling up and one descriptor can hold it.
    #[inline(never)]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        let state = &mut *self.0;
        if state.transmit.has_used() {
            state.reclaim();
        }
        let mut buffer = state.take_buffer().ok_or(RingFull)?;
        buffer[..12].copy_from_slice(&virtio_header(&frame));
        let mut len = state.header_bytes + frame.header.len();
        buffer[state.header_bytes..len].copy_from_slice(frame.header);
        let mut payload = frame.payload;
        let prefers_copy =
            payload.byte_len() <= COPY_BREAK || state.transmit.free_descriptors() < QUEUE_SIZE / 2;
        if prefers_copy && len + payload.byte_len() <= buffer.len() {
            for bytes in payload.by_ref().map(|slice| slice.bytes()) {
                buffer[len..][..bytes.len()].copy_from_slice(bytes);
                len += bytes.len();
            }
        }
        let (queue, sent) = (&mut state.transmit, &mut state.sent);
        let chain = chain_of(queue, &buffer[..len], state.separate_bytes, Direction::ToDevice).and_then(
            |mut chain| {
                let sent = place(sent, queue.next_id());
                for slice in payload {
                    let Some(()) = queue.add_buffer(&mut chain, slice.bytes(), Direction::ToDevice) else {
                        sent.chunks.clear();
                        return None;
                    };
                    if let Chunk::Buffer(chunk) = slice.chunk {
                        sent.chunks.push(chunk.clone());
                    }
                }
                Some((chain, sent))
            },
        );
        let Some((chain, sent)) = chain else {
            state.give_back(buffer);
            return Err(RingFull);
        };
        sent.buffer = buffer;
        // SAFETY: `sent` keeps the buffer and the chunks until the chain comes back, and a shared chunk cannot change.
        unsafe { queue.push_chain(chain) };
        Ok(())
    }
}
