//! Takes in IPv6 packets (RFC 8200).

use smoltcp::wire::{IPV6_HEADER_LEN, IpProtocol, Ipv6Packet};

use crate::{
    Device, Stack, address::Ip, input::Envelope, packet::Packet, reassembly::Fragment, shard::Handoff,
};

impl<D: Device> Stack<D> {
    /// Gives the device its IPv6 addresses. Loopback has `::1` without this. As on Linux, a device whose MTU is
    /// too small for IPv6 gets none.
    pub fn start_ipv6(&mut self) {
        if self.link.device.is_some() && self.link.mtu >= 1280 {
            self.link.interface.start_ipv6(self.now);
            self.hand_off(|| Some(Handoff::Addresses));
        }
    }

    #[inline(never)]
    pub(crate) fn receive_ipv6(&mut self, packet: &mut Packet, checksum_valid: bool) -> Option<()> {
        let header = Ipv6Packet::new_checked(packet.bytes()).ok()?;
        let [source, destination] =
            [header.src_addr(), header.dst_addr()].map(|ip| Ip::from_octets(ip.octets()));
        let ipv6 = &self.link.interface.ipv6;
        let is_unicast = ipv6.owns(destination);
        let is_for_us = is_unicast || ipv6.is_in(destination) || self.groups.has(destination);
        let is_martian = source.is_v4() || source.is_multicast() || self.link.is_local(source);
        if header.version() != 6 || destination.is_v4() || !is_for_us || is_martian {
            return None;
        }
        let mut envelope = Envelope {
            source,
            destination,
            protocol: header.next_header(),
            time_to_live: header.hop_limit(),
            type_of_service: header.traffic_class(),
            checksum_valid,
            is_unicast,
        };
        packet.truncate(header.total_len());
        packet.advance(IPV6_HEADER_LEN);
        skip_options(&mut envelope, packet)?;
        let mut whole;
        let packet = if envelope.protocol == IpProtocol::Ipv6Frag {
            whole = self.reassemble_ipv6(&mut envelope, packet)?;
            skip_options(&mut envelope, &mut whole)?;
            &mut whole
        } else {
            packet
        };
        let is_answerable = is_unicast && source != Ip::ANY_V6;
        if is_answerable || envelope.protocol != IpProtocol::Tcp {
            self.receive_transport(&envelope, packet);
        }
        Some(())
    }

    fn reassemble_ipv6(&mut self, envelope: &mut Envelope, packet: &mut Packet) -> Option<Packet> {
        let &[next, _, high, low, a, b, c, d] = packet.bytes().first_chunk()?;
        let offset = usize::from(u16::from_be_bytes([high, low & !7]));
        let fragment = Fragment { id: u32::from_be_bytes([a, b, c, d]), offset, is_last: low & 1 == 0 };
        packet.advance(8);
        // Neighbour discovery must not come in fragments (RFC 6980), and needs the full hop limit.
        envelope.time_to_live = envelope.time_to_live.min(254);
        (envelope.protocol, envelope.checksum_valid) = (next.into(), false);
        self.reassembly.add(envelope, fragment, packet, self.now, &mut self.memory)
    }
}

/// `None` for a packet that must be dropped: it has a route to follow, or an option that we would have to know.
fn skip_options(envelope: &mut Envelope, packet: &mut Packet) -> Option<()> {
    while matches!(envelope.protocol, IpProtocol::HopByHop | IpProtocol::Ipv6Opts | IpProtocol::Ipv6Route) {
        let &[next, units, _, segments_left] = packet.bytes().first_chunk()?;
        let len = 8 * (usize::from(units) + 1);
        let mut options = packet.bytes().get(2..len)?;
        if envelope.protocol == IpProtocol::Ipv6Route {
            options = (segments_left == 0).then_some(&[])?;
        }
        while let [kind, rest @ ..] = options {
            options = match kind {
                0 => rest,
                1..0x40 => rest.get(1 + usize::from(*rest.first()?)..)?,
                _ => return None,
            };
        }
        envelope.protocol = next.into();
        packet.advance(len);
    }
    Some(())
}
