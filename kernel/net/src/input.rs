//! From a frame to its protocol. Whatever is malformed or not for us is dropped in silence.

use smoltcp::wire::{ETHERNET_HEADER_LEN, EthernetFrame, EthernetProtocol, IpProtocol, Ipv4Packet, checksum};

use crate::{
    Device, Protocol, Stack,
    address::{Ip, pseudo_sum},
    link::{Datagram, Route},
    packet::Packet,
    reassembly::Fragment,
    shard::Handoff,
    stack::{FOR_FLUSH, FOR_NEIGHBOUR},
    udp::UDP_LITE,
};

/// What the transport protocols need from the IP header.
pub struct Envelope {
    pub source: Ip,
    pub destination: Ip,
    pub protocol: IpProtocol,
    pub time_to_live: u8,
    pub type_of_service: u8,
    pub checksum_valid: bool,
    /// The destination is one of our own addresses, so not a group.
    pub is_unicast: bool,
}

impl Envelope {
    pub fn looped(route: &Route, is_unicast: bool) -> Self {
        let &Route { source, destination, protocol, time_to_live, type_of_service, .. } = route;
        Self {
            source,
            destination,
            protocol,
            time_to_live,
            type_of_service,
            checksum_valid: true,
            is_unicast,
        }
    }

    pub fn route(&self) -> Route {
        let &Self { source, destination, protocol, time_to_live, type_of_service, .. } = self;
        Route { time_to_live, type_of_service, ..Route::new(source, destination, protocol) }
    }

    /// Checks the checksum of a segment or datagram, which covers its first `covered` bytes.
    pub fn verifies(&self, bytes: &[u8], covered: usize) -> bool {
        self.checksum_valid || {
            let pseudo = pseudo_sum(self.source, self.destination, self.protocol, bytes.len());
            checksum::combine(&[pseudo, checksum::data(&bytes[..covered])]) == !0
        }
    }
}

impl<D: Device> Stack<D> {
    pub(crate) fn receive_frame(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let Ok(frame) = EthernetFrame::new_checked(packet.bytes()) else { return };
        if frame.dst_addr() != self.link.interface.mac && !frame.dst_addr().is_multicast() {
            return;
        }
        match frame.ethertype() {
            EthernetProtocol::Ipv4 => {
                packet.advance(ETHERNET_HEADER_LEN);
                self.receive_ipv4(packet, checksum_valid);
            }
            EthernetProtocol::Ipv6 => {
                packet.advance(ETHERNET_HEADER_LEN);
                self.receive_ipv6(packet, checksum_valid);
            }
            EthernetProtocol::Arp => {
                self.hand_off(|| Packet::copy_of(frame.payload()).map(Handoff::Arp));
                if self.link.interface.receive_arp(frame.payload(), self.now) {
                    self.on_new_neighbour();
                }
            }
            _ => {}
        }
    }

    #[cold]
    pub(crate) fn on_new_neighbour(&mut self) {
        self.link.unpark();
        self.waiting.move_all(FOR_NEIGHBOUR, FOR_FLUSH);
    }

    fn receive_ipv4(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let Ok(header) = Ipv4Packet::new_checked(packet.bytes()) else { return };
        let (source, destination) = (Ip::from_v4(header.src_addr()), Ip::from_v4(header.dst_addr()));
        let is_martian = self.link.is_local(source) || self.link.is_group(source);
        if header.version() != 4 || !header.verify_checksum() || is_martian {
            return;
        }
        let is_unicast = self.link.interface.owns(destination);
        let protocol = header.next_header();
        let (time_to_live, type_of_service) = (header.hop_limit(), packet.bytes()[1]);
        let mut envelope = Envelope {
            source,
            destination,
            protocol,
            time_to_live,
            type_of_service,
            checksum_valid,
            is_unicast,
        };
        // Of the rest, UDP takes groups and DHCP the offers to an address that is not yet ours.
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
        let fragment = Fragment { id: id.into(), offset: offset.into(), is_last: !more };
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
        let is_unicast = route.protocol == IpProtocol::Tcp || !self.link.is_group(route.destination);
        let envelope = Envelope::looped(&route, is_unicast);
        self.receive_transport(&envelope, &mut packet);
    }

    pub(crate) fn receive_transport(&mut self, envelope: &Envelope, packet: &mut Packet) {
        match envelope.protocol {
            IpProtocol::Tcp => self.receive_tcp(envelope, packet),
            IpProtocol::Udp => self.receive_udp(Protocol::Udp, envelope, packet),
            UDP_LITE => self.receive_udp(Protocol::UdpLite, envelope, packet),
            IpProtocol::Icmp | IpProtocol::Icmpv6 => self.receive_icmp(envelope, packet.bytes()),
            _ => {}
        }
    }
}
