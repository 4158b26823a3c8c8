//! From a frame to its protocol. Whatever is malformed or not for us is dropped in silence.

use core::net::Ipv4Addr;

use smoltcp::wire::{
    ETHERNET_HEADER_LEN, EthernetFrame, EthernetProtocol, IPV4_HEADER_LEN, IpProtocol, checksum,
};

use crate::{
    Device, Protocol, Stack,
    address::{Ip, pseudo_sum, sum_of_words},
    link::{Datagram, FRAGMENT_OFFSET, MORE_FRAGMENTS, Route},
    packet::{Packet, word_at},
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
    #[inline(always)]
    pub fn verifies(&self, bytes: &[u8], covered: usize) -> bool {
        self.checksum_valid
            || sums_to_zero(
                pseudo_sum(self.source, self.destination, self.protocol, bytes.len()),
                &bytes[..covered],
            )
    }
}

#[inline(never)]
fn sums_to_zero(first: u16, bytes: &[u8]) -> bool {
    checksum::combine(&[first, checksum::data(bytes)]) == !0
}

impl<D: Device> Stack<D> {
    pub(crate) fn receive_frame(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let Ok(frame) = EthernetFrame::new_checked(packet.bytes()) else { return };
        if frame.dst_addr() != self.link.interface.mac && !frame.dst_addr().is_multicast() {
            return;
        }
        match frame.ethertype() {
            EthernetProtocol::Ipv4 => {
                packet.narrow(ETHERNET_HEADER_LEN..packet.len());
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

    /// RFC 791, 3.1.
    #[inline(always)]
    fn receive_ipv4(&mut self, packet: &mut Packet, checksum_valid: bool) {
        let bytes = packet.bytes();
        let Some(fixed) = bytes.first_chunk::<IPV4_HEADER_LEN>() else { return };
        let words =
            [word_at(fixed, 0), word_at(fixed, 1), word_at(fixed, 2), word_at(fixed, 3), word_at(fixed, 4)];
        let (version_and_length, type_of_service, time_to_live, protocol) =
            (fixed[0], fixed[1], fixed[8], fixed[9]);
        let (header_len, total_len) =
            (usize::from(version_and_length & 0xf) * 4, usize::from(words[0] as u16));
        let is_sound = (header_len..=bytes.len()).contains(&total_len)
            && match version_and_length {
                0x45 => sum_of_words(words) == !0,
                0x46..=0x4f => sums_to_zero(0, &bytes[..header_len]),
                _ => false,
            };
        let (source, destination) =
            (Ip::from_v4(Ipv4Addr::from_bits(words[3])), Ip::from_v4(Ipv4Addr::from_bits(words[4])));
        if !is_sound || self.link.is_local(source) || self.link.is_group(source) {
            return;
        }
        let is_unicast = self.link.interface.owns(destination);
        // Of the rest, UDP and IGMP take groups, and DHCP the offers to an address that is not yet ours.
        if !(is_unicast && source != Ip::ANY_V4
            || matches!(protocol.into(), IpProtocol::Udp | IpProtocol::Igmp))
        {
            return;
        }
        let envelope_of = |protocol| Envelope {
            source,
            destination,
            protocol,
            time_to_live,
            type_of_service,
            checksum_valid,
            is_unicast,
        };
        packet.narrow(header_len..total_len);
        if protocol == IpProtocol::Tcp.into() && words[1] & (MORE_FRAGMENTS | FRAGMENT_OFFSET) == 0 {
            self.receive_tcp(&envelope_of(IpProtocol::Tcp), packet);
        } else {
            self.receive_ipv4_payload(envelope_of(protocol.into()), words[1], packet);
        }
    }

    /// `fragment_word` is the header's second, with the id, the flags and the offset.
    #[inline(never)]
    fn receive_ipv4_payload(&mut self, mut envelope: Envelope, fragment_word: u32, packet: &mut Packet) {
        let (id, offset) = ((fragment_word >> 16) as u16, (fragment_word & FRAGMENT_OFFSET) as u16 * 8);
        let more = fragment_word & MORE_FRAGMENTS != 0;
        if offset == 0 && !more {
            return self.receive_transport(&envelope, packet);
        }
        let fragment = Fragment { id: id.into(), offset: offset.into(), is_last: !more };
        if (envelope.is_unicast || self.link.is_group(envelope.destination))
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

    #[inline(never)]
    pub(crate) fn receive_transport(&mut self, envelope: &Envelope, packet: &mut Packet) {
        match envelope.protocol {
            IpProtocol::Tcp => self.receive_tcp(envelope, packet),
            IpProtocol::Udp => self.receive_udp(Protocol::Udp, envelope, packet),
            UDP_LITE => self.receive_udp(Protocol::UdpLite, envelope, packet),
            IpProtocol::Icmp | IpProtocol::Icmpv6 => self.receive_icmp(envelope, packet.bytes()),
            IpProtocol::Igmp if envelope.source.is_v4() => self.receive_igmp(packet.bytes()),
            _ => {}
        }
    }
}
