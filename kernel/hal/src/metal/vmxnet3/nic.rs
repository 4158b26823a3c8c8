//! A vmxnet3 device as a program's stack uses it, with checksums and TCP's segmentation left to it.

use super::{Offload, Vmxnet3};
use crate::metal::nic::{ETHERNET_MTU, new_buffer};
use alloc::{boxed::Box, vec::Vec};
use unikiln_net::{Capabilities, Incoming, Outgoing, PartialChecksum, RingFull};

const BUFFER_BYTES: usize = ETHERNET_MTU as usize + super::FRAME_MARGIN_BYTES;
const MAX_SPARE_BUFFERS: usize = 128;
/// Ethernet's, IPv6's and TCP's at its longest.
const MOST_HEADER_BYTES: usize = 14 + 40 + 60;
const IPV4_TYPE: [u8; 2] = [0x08, 0x00];
const IPV4_CHECKSUM_AT: usize = 24;

pub struct Nic {
    device: Box<Vmxnet3>,
    spare: Vec<Box<[u8]>>,
}

impl Nic {
    pub fn open() -> Option<Self> {
        let device = super::find().find_map(|function| Vmxnet3::open(function, ETHERNET_MTU))?;
        Some(Self { device: Box::new(device), spare: Vec::with_capacity(MAX_SPARE_BUFFERS) })
    }

    #[inline(never)]
    pub fn kick(&mut self) {
        self.device.kick();
    }

    #[inline(never)]
    pub fn has_frames(&self) -> bool {
        self.device.has_frames()
    }

    pub fn request_interrupt(&mut self) {
        self.device.request_interrupt();
    }
}

impl unikiln_net::Device for Nic {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mac: self.device.mac,
            mtu: ETHERNET_MTU,
            checksum_offload: true,
            segmentation_offload: true,
        }
    }

    /// With no memory for a frame, that is dropped.
    #[inline(never)]
    fn receive(&mut self) -> Option<Incoming> {
        self.device.has_frames().then_some(())?;
        let mut buffer = self.spare.pop().or_else(|| new_buffer(BUFFER_BYTES)).unwrap_or_default();
        let Some((len, checksum_valid)) = self.device.receive(&mut buffer) else {
            self.recycle(buffer);
            return None;
        };
        Some(Incoming { buffer, frame: 0..len, checksum_valid })
    }

    #[inline(never)]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        if self.spare.len() < MAX_SPARE_BUFFERS && buffer.len() == BUFFER_BYTES {
            self.spare.push(buffer);
        }
    }

    #[inline(never)]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        let (mut header, len) = (frame.header, frame.header.len() + frame.payload.byte_len());
        let mut copy = [0; MOST_HEADER_BYTES];
        let offload = match (frame.checksum, frame.segment_size) {
            (None, _) => Offload::None,
            (Some(PartialChecksum { start, offset }), None) => {
                Offload::Checksum { start, at: start + offset }
            }
            (Some(PartialChecksum { start, offset }), Some(size)) => {
                // To split a segment, the device wants no sum of the IPv4 header, and no length in that of TCP's.
                let (copy, at) = (&mut copy[..header.len()], usize::from(start + offset));
                copy.copy_from_slice(header);
                let tcp_len = (len - usize::from(start)) as u16;
                let (sum, carry) = u16::from_be_bytes([copy[at], copy[at + 1]]).overflowing_add(!tcp_len);
                copy[at..at + 2].copy_from_slice(&(sum + u16::from(carry)).to_be_bytes());
                if copy[12..14] == IPV4_TYPE {
                    copy[IPV4_CHECKSUM_AT..][..2].fill(0);
                }
                header = copy;
                Offload::Segment { header_bytes: header.len() as u16, size }
            }
        };
        let parts = [header].into_iter().chain(frame.payload.map(|slice| -> &[u8] { slice.bytes() }));
        if self.device.transmit(parts, len, offload) { Ok(()) } else { Err(RingFull) }
    }
}
