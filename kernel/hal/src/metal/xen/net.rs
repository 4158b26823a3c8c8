//! netfront, as in Xen's `io/netif.h`. Frames are copied through pages that are granted once, so the back end
//! never reaches other memory.

use super::grants::{self, Granted};
use super::{bus::FrontEnd, events, hypercall, ring::Ring};
use crate::PAGE_BYTES;
use crate::metal::nic::{ETHERNET_MTU, LEAST_MTU, new_buffer};
use alloc::{boxed::Box, vec::Vec};
use unikiln_net::{Capabilities, Incoming, Outgoing, RingFull};

const DEVICE: &str = "device/vif/0";
/// In each direction.
const PAGES: usize = 128;
const FRAME_BYTES: usize = 1600;
const MAX_SPARE_BUFFERS: usize = 128;

const TX_CHECKSUM_BLANK_AND_VALID: u32 = 1 | 2;
const TX_MORE_DATA: u32 = 4;
const TX_EXTRA_INFO: u32 = 8;
const RX_CHECKSUM_VALID_OR_BLANK: u32 = 1 | 2;
const EXTRA_GSO: u32 = 1;
/// The status of the slot that held extra information.
const NO_RESPONSE: u32 = 1;
const IPV4_TCP_START: u16 = 34;

pub struct Nic {
    capabilities: Capabilities,
    port: u32,
    transmit: Ring<3>,
    receive: Ring<2>,
    /// By request id. The first half is for receiving.
    pages: Vec<Granted>,
    free_to_transmit: Vec<u32>,
    spare: Vec<Box<[u8]>>,
}

impl Nic {
    pub fn open() -> Option<Self> {
        let front = FrontEnd::open(DEVICE.into())?;
        let peer = front.peer;
        let mac: Vec<u8> =
            front.text("mac")?.split(':').flat_map(|part| u8::from_str_radix(part, 16)).collect();
        let has = |feature: &str| front.back_end_number(feature) == Some(1);
        let [transmit, receive] = [(); 2].map(|()| grants::new_page(peer));
        let mut nic = Self {
            capabilities: Capabilities {
                mac: mac.try_into().ok()?,
                // The toolstack writes the bridge's. A larger one would need frames in several slots.
                mtu: front
                    .text("mtu")
                    .and_then(|it| it.parse().ok())
                    .map_or(ETHERNET_MTU, |mtu: u16| mtu.clamp(LEAST_MTU, ETHERNET_MTU)),
                checksum_offload: has("feature-ipv6-csum-offload"),
                segmentation_offload: has("feature-gso-tcpv4") && has("feature-gso-tcpv6"),
            },
            port: hypercall::open_channel(peer),
            transmit: Ring::new(transmit.page),
            receive: Ring::new(receive.page),
            pages: (0..2 * PAGES).map(|_| grants::new_page(peer)).collect(),
            free_to_transmit: (PAGES as u32..2 * PAGES as u32).collect(),
            spare: Vec::new(),
        };
        (0..PAGES).for_each(|id| nic.receive.push([id as u32, nic.pages[id].reference]));
        nic.receive.publish();
        events::unmask(nic.port);
        front.connect(&[
            ("tx-ring-ref", transmit.reference),
            ("rx-ring-ref", receive.reference),
            ("event-channel", nic.port),
            ("request-rx-copy", 1),
            ("feature-rx-notify", 1),
        ])?;
        hypercall::notify(nic.port);
        Some(nic)
    }

    pub fn kick(&mut self) {
        if self.transmit.publish() | self.receive.publish() {
            crate::counts::NOTIFICATIONS.add(1);
            hypercall::notify(self.port);
        }
    }

    pub fn has_frames(&self) -> bool {
        self.receive.has_response()
    }

    pub fn request_interrupt(&mut self) {
        self.receive.request_event();
    }

    fn reclaim(&mut self) {
        while let Some([response, ..]) = self.transmit.pop() {
            if response >> 16 != NO_RESPONSE {
                self.free_to_transmit.push(response & 0xffff);
            }
        }
    }
}

impl unikiln_net::Device for Nic {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    /// With no segmentation or scattering asked for, each frame comes in one slot.
    #[inline(never)]
    fn receive(&mut self) -> Option<Incoming> {
        let [place, outcome] = self.receive.pop()?;
        let (id, offset) = (place & 0xffff, (place >> 16) as usize);
        // An error is a negative length.
        let bytes = usize::try_from((outcome >> 16) as i16).unwrap_or(0).min(FRAME_BYTES);
        let Granted { page, reference, .. } = self.pages[id as usize];
        let mut buffer = self.spare.pop().or_else(|| new_buffer(FRAME_BYTES));
        if let Some(buffer) = &mut buffer {
            page.read_bytes(offset, &mut buffer[..bytes]);
        }
        self.receive.push([id, reference]);
        // With no memory for it, the frame is dropped.
        let buffer = buffer?;
        Some(Incoming { buffer, frame: 0..bytes, checksum_valid: outcome & RX_CHECKSUM_VALID_OR_BLANK != 0 })
    }

    #[inline(never)]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        if self.spare.len() < MAX_SPARE_BUFFERS {
            self.spare.push(buffer);
        }
    }

    #[inline(never)]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        self.reclaim();
        let total = frame.header.len() + frame.payload.byte_len();
        let first = self.free_to_transmit.len().checked_sub(total.div_ceil(PAGE_BYTES)).ok_or(RingFull)?;
        let ids = &self.free_to_transmit[first..];
        let mut at = 0;
        for mut part in [frame.header].into_iter().chain(frame.payload.map(|slice| slice.bytes())) {
            while !part.is_empty() {
                let (piece, rest) = part.split_at(part.len().min(PAGE_BYTES - at % PAGE_BYTES));
                self.pages[ids[at / PAGE_BYTES] as usize].page.write_bytes(at % PAGE_BYTES, piece);
                (at, part) = (at + piece.len(), rest);
            }
        }
        for (index, &id) in ids.iter().enumerate() {
            let more = if index + 1 < ids.len() { TX_MORE_DATA } else { 0 };
            let request = |flags: u32, bytes: usize| {
                [self.pages[id as usize].reference, (flags | more) << 16, id | (bytes as u32) << 16]
            };
            if index > 0 {
                self.transmit.push(request(0, PAGE_BYTES.min(total - index * PAGE_BYTES)));
                continue;
            }
            // The first slot gives the whole frame's length, and what the back end is to do with it.
            let checksum = frame.checksum.map_or(0, |_| TX_CHECKSUM_BLANK_AND_VALID);
            self.transmit.push(request(checksum | frame.segment_size.map_or(0, |_| TX_EXTRA_INFO), total));
            if let (Some(size), Some(sum)) = (frame.segment_size, frame.checksum) {
                let family = if sum.start == IPV4_TCP_START { 1 } else { 2 };
                self.transmit.push([EXTRA_GSO | u32::from(size) << 16, family, 0]);
            }
        }
        self.free_to_transmit.truncate(first);
        Ok(())
    }
}
