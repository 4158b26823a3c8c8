//! Wraps segments and datagrams in IPv4 and Ethernet, and hands them to the device.

use smoltcp::wire::{
    ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame, EthernetProtocol, IPV4_HEADER_LEN, IpProtocol,
    Ipv4Packet, TcpPacket, checksum,
};

use super::{Blocked, Datagram, Link, Route};
use crate::{
    Device, MAX_MTU, Outgoing, PartialChecksum, Payload, RingFull,
    memory::{self, Memory},
    packet::Packet,
    tcp::{Header, MAX_HEADER_LEN},
};

const HEADERS_LEN: usize = ETHERNET_HEADER_LEN + IPV4_HEADER_LEN;
const TCP_CHECKSUM_OFFSET: u16 = 16;

/// The part of an IP payload that one frame carries.
struct Extent {
    id: u16,
    offset: usize,
    len: usize,
    is_last: bool,
}

impl Route {
    /// The sum of the pseudo-header for a TCP or UDP packet of `len` bytes.
    pub fn pseudo_sum(&self, len: usize) -> u16 {
        checksum::pseudo_header_v4(&self.source.v4(), &self.destination.v4(), self.protocol, len as u32)
    }
}

impl<D: Device> Link<D> {
    /// Sends one TCP segment, which the device splits if its payload exceeds `mss`.
    pub fn send_segment(
        &mut self,
        route: &Route,
        header: &Header,
        payload: Payload<'_>,
        mss: u32,
        now: u64,
    ) -> Result<(), Blocked> {
        // With no route, as when a lease has run out, the segment is lost on the way.
        let Some(hop) = self.next_hop(route.destination) else { return Ok(()) };
        let mac = self.resolve(hop, now).ok_or(Blocked::Unresolved)?;
        let mut bytes = [0; HEADERS_LEN + MAX_HEADER_LEN];
        let header_len = header.write(&mut bytes[HEADERS_LEN..]);
        let len = header_len + payload.byte_len();
        let extent = Extent { id: self.take_id(), offset: 0, len, is_last: true };
        self.write_headers(&mut bytes, route, mac, &extent);
        let bytes = &mut bytes[..HEADERS_LEN + header_len];
        let mut sum = route.pseudo_sum(len);
        if !self.checksum_offload {
            sum = !checksum::combine(&[sum, checksum::data(&bytes[HEADERS_LEN..]), sum_of(payload.clone())]);
        }
        TcpPacket::new_unchecked(&mut bytes[HEADERS_LEN..]).set_checksum(sum);
        let partial = PartialChecksum { start: HEADERS_LEN as u16, offset: TCP_CHECKSUM_OFFSET };
        let frame = Outgoing {
            header: bytes,
            checksum: self.checksum_offload.then_some(partial),
            segment_size: (payload.byte_len() > mss as usize).then_some(mss as u16),
            payload,
        };
        self.transmit(frame).map_err(|RingFull| Blocked::RingFull)
    }

    /// Sends one TCP segment to this machine. A flush delivers it before it asks for the next.
    #[inline(never)]
    pub fn loop_segment(
        &mut self,
        route: &Route,
        header: &Header,
        payload: Payload<'_>,
        memory: &mut Memory,
    ) {
        let mut bytes = [0; MAX_HEADER_LEN];
        let header_len = header.write(&mut bytes);
        let mut packet = Packet::with_capacity(header_len + payload.byte_len());
        packet.append(&bytes[..header_len]);
        for slice in payload {
            packet.append(slice.bytes());
        }
        self.loop_back(*route, packet, memory);
    }

    /// Sends from the outbox until it is empty or the ring is full.
    #[inline(never)]
    pub fn drain(&mut self, now: u64, memory: &mut Memory) {
        loop {
            if let Some(&frame) = self.arp_frames.front() {
                if self.transmit_whole(&frame).is_err() {
                    return;
                }
                self.arp_frames.pop_front();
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
            let [_, b, c, d] = destination.v4().octets();
            EthernetAddress([0x01, 0x00, 0x5e, b & 0x7f, c, d])
        } else {
            let Some(hop) = self.next_hop(destination) else { return Ok(()) };
            self.resolve(hop, now).ok_or(Blocked::Unresolved)?
        };
        let mut bytes = [0; ETHERNET_HEADER_LEN + MAX_MTU];
        let room = self.mtu - IPV4_HEADER_LEN;
        while datagram.sent < datagram.packet.len() {
            let rest = &datagram.packet.bytes()[datagram.sent..];
            let is_last = rest.len() <= room;
            let len = if is_last { rest.len() } else { room & !7 };
            let extent = Extent { id: datagram.id, offset: datagram.sent, len, is_last };
            self.write_headers(&mut bytes, &datagram.route, mac, &extent);
            bytes[HEADERS_LEN..][..len].copy_from_slice(&rest[..len]);
            self.transmit_whole(&bytes[..HEADERS_LEN + len]).map_err(|RingFull| Blocked::RingFull)?;
            datagram.sent += len;
        }
        Ok(())
    }

    #[inline(always)]
    fn write_headers(&self, bytes: &mut [u8], route: &Route, mac: EthernetAddress, extent: &Extent) {
        let mut frame = EthernetFrame::new_unchecked(&mut bytes[..HEADERS_LEN]);
        frame.set_dst_addr(mac);
        frame.set_src_addr(self.mac);
        frame.set_ethertype(EthernetProtocol::Ipv4);
        let mut header = Ipv4Packet::new_unchecked(frame.payload_mut());
        header.set_version(4);
        header.set_header_len(IPV4_HEADER_LEN as u8);
        header.set_dscp(route.type_of_service >> 2);
        header.set_total_len((IPV4_HEADER_LEN + extent.len) as u16);
        header.set_ident(extent.id);
        // TCP finds the path's MTU (RFC 1191). Routers may fragment the rest.
        header.set_dont_frag(route.protocol == IpProtocol::Tcp);
        header.set_more_frags(!extent.is_last);
        header.set_frag_offset(extent.offset as u16);
        header.set_hop_limit(route.time_to_live);
        header.set_next_header(route.protocol);
        header.set_src_addr(route.source.v4());
        header.set_dst_addr(route.destination.v4());
        header.fill_checksum();
    }

    fn transmit_whole(&mut self, header: &[u8]) -> Result<(), RingFull> {
        self.transmit(Outgoing { header, payload: Payload::default(), checksum: None, segment_size: None })
    }

    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        if let Some(device) = &mut self.device {
            device.transmit(frame)?;
            self.frames_sent += 1;
        }
        Ok(())
    }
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
