//! Wraps segments and datagrams in IP and Ethernet, and hands them to the device.

use alloc::vec::Vec;

use smoltcp::wire::{
    ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame, EthernetProtocol, IPV4_HEADER_LEN, IPV6_HEADER_LEN,
    TcpPacket, checksum,
};

use super::{Blocked, Datagram, Extent, Link, Route, header::FRAGMENT_HEADER_LEN};
use crate::{
    Device, Outgoing, PartialChecksum, Payload, RingFull, Traffic,
    address::Ip,
    interface::group_mac,
    memory::{self, Memory},
    packet::Packet,
    tcp::{Header, MAX_HEADER_LEN},
};

/// A TCP header starts here in its buffer, whichever IP header comes before it.
const HEADERS_LEN: usize = ETHERNET_HEADER_LEN + IPV6_HEADER_LEN;
pub const SEGMENT_HEADERS_LEN: usize = HEADERS_LEN + MAX_HEADER_LEN;
/// Holds any frame of a link whose MTU is 1,500.
const USUAL_FRAME_LEN: usize = HEADERS_LEN + FRAGMENT_HEADER_LEN + 1480;
const TCP_CHECKSUM_OFFSET: u16 = 16;

impl<D: Device> Link<D> {
    /// Whether a segment goes by IPv4, through a device that sums it. Nearly all do.
    #[inline(always)]
    pub fn has_short_path_to(&self, destination: Ip) -> bool {
        destination.is_v4() && self.checksum_offload
    }

    /// Sends one TCP segment, which the device splits if its payload exceeds `mss`.
    #[inline(always)]
    pub fn send_segment(
        &mut self,
        route: &Route,
        header: &Header,
        payload: Payload<'_>,
        mss: u32,
        now: u64,
    ) -> Result<(), Blocked> {
        let checksum_offload = self.checksum_offload;
        // With no route, as when a lease has run out, the segment is lost on the way.
        let Some(hop) = self.interface.next_hop(route.destination) else { return Ok(()) };
        let mac = self.interface.resolve(hop, now).ok_or(Blocked::Unresolved)?;
        let id = self.take_id();
        let (bytes, ends) = (&mut self.headers, [self.interface.mac, mac]);
        let header_len = header.write(bytes.last_chunk_mut().expect("the TCP header comes last"));
        let len = header_len + payload.byte_len();
        let extent = Extent::whole(id, len);
        let start = if route.destination.is_v4() {
            const START: usize = IPV6_HEADER_LEN - IPV4_HEADER_LEN;
            write_ethernet(&mut bytes[START..], ends, EthernetProtocol::Ipv4);
            route.write_v4(&mut bytes[START + ETHERNET_HEADER_LEN..], &extent);
            START
        } else {
            write_headers(bytes, *route, ends, extent);
            0
        };
        let bytes = &mut bytes[..HEADERS_LEN + header_len];
        let mut sum = route.pseudo_sum(len);
        if !checksum_offload {
            sum = !checksum::combine(&[sum, checksum::data(&bytes[HEADERS_LEN..]), sum_of(payload.clone())]);
        }
        TcpPacket::new_unchecked(&mut bytes[HEADERS_LEN..]).set_checksum(sum);
        let partial = PartialChecksum { start: (HEADERS_LEN - start) as u16, offset: TCP_CHECKSUM_OFFSET };
        let frame = Outgoing {
            header: &bytes[start..],
            checksum: checksum_offload.then_some(partial),
            segment_size: (payload.byte_len() > mss as usize).then_some(mss as u16),
            payload,
        };
        transmit(&mut self.device, &mut self.sent, frame).map_err(|RingFull| Blocked::RingFull)
    }

    /// Sends one TCP segment to this machine. A flush delivers it before it asks for the next.
    #[inline(never)]
    pub fn loop_segment(&mut self, route: Route, header: Header, payload: Payload<'_>, memory: &mut Memory) {
        let mut bytes = [0; MAX_HEADER_LEN];
        let header_len = header.write(&mut bytes);
        // With no memory for it, the segment is lost on the way.
        let mut segment = Vec::new();
        if segment.try_reserve_exact(header_len + payload.byte_len()).is_ok() {
            segment.extend_from_slice(&bytes[..header_len]);
            payload.for_each(|slice| segment.extend_from_slice(slice.bytes()));
            self.loop_back(route, segment.into(), memory);
        }
    }

    /// Sends from the outbox until it is empty or the ring is full.
    #[inline(never)]
    pub fn drain(&mut self, now: u64, memory: &mut Memory) {
        loop {
            if let Some(frame) = self.interface.frames.pop_front() {
                if self.transmit_whole(&frame).is_err() {
                    return self.interface.frames.push_front(frame);
                }
                continue;
            }
            let Some(mut datagram) = self.outbox.pop_front() else { return memory::trim(&mut self.outbox) };
            let cost = datagram.cost();
            match self.send_datagram(&mut datagram, now) {
                Ok(()) => memory.release(datagram.packet),
                Err(Blocked::Unresolved) => self.park(datagram, memory),
                Err(Blocked::RingFull) => return self.outbox.push_front(datagram),
            }
            self.outbox_bytes -= cost;
        }
    }

    fn send_datagram(&mut self, datagram: &mut Datagram, now: u64) -> Result<(), Blocked> {
        let destination = datagram.route.destination;
        let mac = if self.is_broadcast(destination) {
            EthernetAddress::BROADCAST
        } else if self.is_group(destination) {
            group_mac(destination)
        } else {
            let Some(hop) = self.interface.next_hop(destination) else { return Ok(()) };
            self.interface.resolve(hop, now).ok_or(Blocked::Unresolved)?
        };
        // One that must stay whole was measured when it was queued, and may be a probe of the path.
        let mtu = if datagram.route.must_stay_whole {
            self.mtu_for(destination)
        } else {
            self.datagram_mtu_for(destination, now)
        };
        let mut room = mtu - datagram.route.header_len();
        if datagram.packet.len() > room && !destination.is_v4() {
            room -= FRAGMENT_HEADER_LEN;
        }
        let (mut usual, mut jumbo) = ([0; USUAL_FRAME_LEN], Packet::default());
        let most = HEADERS_LEN + FRAGMENT_HEADER_LEN + datagram.packet.len().min(room);
        if most > usual.len() {
            // With no memory for it, the datagram is lost on the way.
            let Some(buffer) = Packet::try_zeroed(most) else { return Ok(()) };
            jumbo = buffer;
        }
        let bytes = if jumbo.is_empty() { &mut usual[..] } else { jumbo.bytes_mut() };
        while datagram.sent < datagram.packet.len() {
            let rest = &datagram.packet.bytes()[datagram.sent..];
            let is_last = rest.len() <= room;
            let len = if is_last { rest.len() } else { room & !7 };
            let extent = Extent { id: datagram.id, offset: datagram.sent, len, is_last };
            let start = write_headers(bytes, datagram.route, [self.interface.mac, mac], extent);
            bytes[start..][..len].copy_from_slice(&rest[..len]);
            self.transmit_whole(&bytes[..start + len]).map_err(|RingFull| Blocked::RingFull)?;
            datagram.sent += len;
        }
        Ok(())
    }

    fn transmit_whole(&mut self, header: &[u8]) -> Result<(), RingFull> {
        let frame = Outgoing { header, payload: Payload::default(), checksum: None, segment_size: None };
        transmit(&mut self.device, &mut self.sent, frame)
    }
}

#[inline(always)]
fn transmit<D: Device>(
    device: &mut Option<D>,
    sent: &mut Traffic,
    frame: Outgoing<'_>,
) -> Result<(), RingFull> {
    if let Some(device) = device {
        let bytes = frame.header.len() + frame.payload.byte_len();
        device.transmit(frame)?;
        (sent.frames, sent.bytes) = (sent.frames + 1, sent.bytes + bytes as u64);
    }
    Ok(())
}

/// Returns their length. `ends` are the source and the destination.
#[inline(never)]
fn write_headers(bytes: &mut [u8], route: Route, ends: [EthernetAddress; 2], extent: Extent) -> usize {
    let kind = if route.destination.is_v4() { EthernetProtocol::Ipv4 } else { EthernetProtocol::Ipv6 };
    bytes[..HEADERS_LEN].fill(0);
    write_ethernet(bytes, ends, kind);
    ETHERNET_HEADER_LEN + route.write_header(&mut bytes[ETHERNET_HEADER_LEN..], &extent)
}

#[inline(always)]
fn write_ethernet(bytes: &mut [u8], [source, destination]: [EthernetAddress; 2], kind: EthernetProtocol) {
    let mut frame = EthernetFrame::new_unchecked(&mut bytes[..ETHERNET_HEADER_LEN]);
    frame.set_dst_addr(destination);
    frame.set_src_addr(source);
    frame.set_ethertype(kind);
}

#[inline(never)]
fn sum_of(payload: Payload<'_>) -> u16 {
    let (mut total, mut offset) = (0, 0);
    for slice in payload {
        let sum = checksum::data(slice.bytes());
        // A slice at an odd offset has its bytes in the other halves of the words (RFC 1071).
        total = checksum::combine(&[total, if offset % 2 == 0 { sum } else { sum.swap_bytes() }]);
        offset += slice.range.len();
    }
    total
}
