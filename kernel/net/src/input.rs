//! From a frame to its protocol. Whatever is malformed or not for us is dropped in silence.

use smoltcp::wire::{ETHERNET_HEADER_LEN, EthernetFrame, EthernetProtocol, IpProtocol, Ipv4Packet, checksum};

use crate::{
    Device, Stack,
    address::Ip,
    link::Datagram,
    packet::Packet,
    reassembly::Fragment,
    stack::{FOR_FLUSH, FOR_NEIGHBOUR},
};

/// What the transport protocols need from the IP header.
pub struct Envelope {
    pub source: Ip,
    pub destination: Ip,
    pub protocol: IpProtocol,
    pub checksum_valid: bool,
    /// The destination is one of our own addresses, so not a broadcast.
    pub is_unicast: bool,
}

impl Envelope {
    /// Checks the checksum of a TCP segment or UDP datagram.
    pub fn verifies(&self, bytes: &[u8]) -> bool {
        self.checksum_valid || {
            let (source, destination) = (self.source.v4(), self.destination.v4());
            let pseudo = checksum::pseudo_header_v4(&source, &destination, self.protocol, bytes.len() as u32);
            checksum::combine(&[pseudo, checksum::data(bytes)]) == !0
        }
    }
}

impl<D: Device> Stack<D> {
    pub(crate) fn receive_frame(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let Ok(frame) = EthernetFrame::new_checked(packet.bytes()) else { return };
        if frame.dst_addr() != self.link.mac && !frame.dst_addr().is_broadcast() {
            return;
        }
        match frame.ethertype() {
            EthernetProtocol::Ipv4 => {
                packet.advance(ETHERNET_HEADER_LEN);
                self.receive_ipv4(packet, checksum_valid);
            }
            EthernetProtocol::Arp if self.link.receive_arp(frame.payload(), self.now) => {
                self.waiting.move_all(FOR_NEIGHBOUR, FOR_FLUSH);
            }
            _ => {}
        }
    }

    fn receive_ipv4(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let Ok(header) = Ipv4Packet::new_checked(packet.bytes()) else { return };
        let (source, destination) = (Ip::from_v4(header.src_addr()), Ip::from_v4(header.dst_addr()));
        let is_martian = self.link.is_local(source) || self.link.is_group(source);
        if header.version() != 4 || !header.verify_checksum() || is_martian {
            return;
        }
        let is_unicast = self.link.ipv4.is_some_and(|ipv4| ipv4.address == destination.v4());
        let protocol = header.next_header();
        let mut envelope = Envelope { source, destination, protocol, checksum_valid, is_unicast };
        // Of the rest, UDP takes broadcasts and DHCP the offers to an address that is not yet ours.
        if !(is_unicast && source != Ip::ANY_V4 || protocol == IpProtocol::Udp) {
            return;
        }
        let (id, offset, more) = (header.ident(), header.frag_offset(), header.more_frags());
        let (header_len, total_len) = (header.header_len(), header.total_len());
        packet.truncate(total_len.into());
        packet.advance(header_len.into());
        if offset == 0 && !more {
            return self.receive_transport(&envelope, packet);
        }
        let fragment = Fragment { id, offset: offset.into(), is_last: !more };
        if (is_unicast || self.link.is_group(destination))
            && let Some(mut whole) =
                self.reassembly.add(&envelope, fragment, packet, self.now, &mut self.memory)
        {
            envelope.checksum_valid = false;
            self.receive_transport(&envelope, &mut whole);
        }
    }

    pub(crate) fn receive_looped(&mut self, datagram: Datagram) {
        let Datagram { route, mut packet, .. } = datagram;
        self.memory.refund(&packet);
        let envelope = Envelope {
            source: route.source,
            destination: route.destination,
            protocol: route.protocol,
            checksum_valid: true,
            is_unicast: true,
        };
        self.receive_transport(&envelope, &mut packet);
    }

    fn receive_transport(&mut self, envelope: &Envelope, packet: &mut Packet) {
        match envelope.protocol {
            IpProtocol::Tcp => self.receive_tcp(envelope, packet),
            IpProtocol::Udp => self.receive_udp(envelope, packet),
            IpProtocol::Icmp => self.receive_icmp(envelope, packet),
            _ => {}
        }
    }
}
