//! A device that behaves like virtio-net: a bounded ring, payloads read only when the frame leaves, and offloads.

use std::{collections::VecDeque, ops::Range};

use smoltcp::wire::{IpAddress, Ipv4Packet, Ipv6Packet, TcpPacket, checksum};
use unikiln_net::*;

struct Queued {
    header: Vec<u8>,
    slices: Vec<(Chunk, Range<usize>)>,
    checksum: Option<PartialChecksum>,
    segment_size: Option<u16>,
}

pub struct Nic {
    mac: [u8; 6],
    pub mtu: u16,
    pub offload: bool,
    pub ring_size: usize,
    pub trusts_checksums: bool,
    pub arrived: VecDeque<Vec<u8>>,
    pub buffers_out: usize,
    ring: Vec<Queued>,
}

impl Nic {
    pub fn new(host: u8) -> Self {
        Self {
            mac: super::mac(host),
            mtu: 1500,
            offload: false,
            ring_size: 256,
            trusts_checksums: false,
            arrived: VecDeque::new(),
            buffers_out: 0,
            ring: Vec::new(),
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Empties the ring, and returns the frames as they are on the wire.
    pub fn sent(&mut self) -> Vec<Vec<u8>> {
        let frames: Vec<_> = std::mem::take(&mut self.ring).into_iter().flat_map(complete).collect();
        assert!(frames.iter().all(|frame| frame.len() <= 14 + usize::from(self.mtu)));
        frames
    }
}

fn complete(queued: Queued) -> Vec<Vec<u8>> {
    let mut frame = queued.header.clone();
    queued.slices.iter().for_each(|(chunk, range)| frame.extend_from_slice(&chunk[range.clone()]));
    if let Some(PartialChecksum { start, offset }) = queued.checksum {
        let sum = !checksum::data(&frame[start.into()..]);
        frame[usize::from(start + offset)..][..2].copy_from_slice(&sum.to_be_bytes());
    }
    let Some(size) = queued.segment_size.map(usize::from) else { return vec![frame] };
    let is_v4 = frame[12] == 8;
    let (source, destination, start): (IpAddress, IpAddress, usize) = if is_v4 {
        let whole = Ipv4Packet::new_checked(&frame[14..]).unwrap();
        (whole.src_addr().into(), whole.dst_addr().into(), 34)
    } else {
        let whole = Ipv6Packet::new_checked(&frame[14..]).unwrap();
        (whole.src_addr().into(), whole.dst_addr().into(), 54)
    };
    assert!(TcpPacket::new_checked(&frame[start..]).unwrap().verify_checksum(&source, &destination));
    let payload = &frame[queued.header.len()..];
    let segments = payload.chunks(size).enumerate().map(|(nth, data)| {
        let mut segment = [&queued.header, data].concat();
        let len = segment.len() as u16 - 14;
        if is_v4 {
            let mut ip = Ipv4Packet::new_unchecked(&mut segment[14..]);
            ip.set_total_len(len);
            ip.fill_checksum();
        } else {
            Ipv6Packet::new_unchecked(&mut segment[14..]).set_payload_len(len - 40);
        }
        let mut tcp = TcpPacket::new_unchecked(&mut segment[start..]);
        tcp.set_seq_number(tcp.seq_number() + nth * size);
        tcp.set_fin(tcp.fin() && (nth + 1) * size >= payload.len());
        tcp.fill_checksum(&source, &destination);
        segment
    });
    segments.collect()
}

impl Device for Nic {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mac: self.mac,
            mtu: self.mtu,
            checksum_offload: self.offload,
            segmentation_offload: self.offload,
        }
    }

    fn receive(&mut self) -> Option<Incoming> {
        let bytes = self.arrived.pop_front()?;
        let frame = 12..12 + bytes.len();
        let mut buffer = vec![0xee; frame.end.max(2048)].into_boxed_slice();
        buffer[frame.clone()].copy_from_slice(&bytes);
        self.buffers_out += 1;
        Some(Incoming { buffer, frame, checksum_valid: self.trusts_checksums })
    }

    fn recycle(&mut self, buffer: Box<[u8]>) {
        assert!(buffer.len() >= 2048 && buffer[0] == 0xee);
        self.buffers_out -= 1;
    }

    fn transmit(&mut self, frame: Outgoing<'_>) -> std::result::Result<(), RingFull> {
        if self.ring.len() >= self.ring_size {
            return Err(RingFull);
        }
        let len = frame.payload.byte_len();
        let slices: Vec<_> = frame.payload.map(|slice| (slice.chunk.clone(), slice.range)).collect();
        assert!(slices.len() <= MAX_SLICES && slices.iter().all(|(_, range)| !range.is_empty()));
        assert_eq!(slices.iter().map(|(_, range)| range.len()).sum::<usize>(), len);
        assert!(self.offload || frame.checksum.is_none() && frame.segment_size.is_none());
        let (checksum, segment_size) = (frame.checksum, frame.segment_size);
        self.ring.push(Queued { header: frame.header.to_vec(), slices, checksum, segment_size });
        Ok(())
    }
}
