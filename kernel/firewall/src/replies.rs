//! The packets that we make ourselves. Each is a frame that lacks only its Ethernet addresses.

use alloc::{vec, vec::Vec};

use smoltcp::wire::{IpProtocol, checksum};
use unikiln_net::{Extent, Ip, Route};

use crate::{
    ETHERNET_LEN, Filter,
    packet::{ICMP, ICMPV6, Packet, TCP},
    rules::Verdict,
    tracking::{ACK, FIN, RST, SYN},
};

#[derive(Clone, Copy)]
pub enum Problem {
    /// With the code for each family.
    Unreachable([u8; 2]),
    TooBig(u16),
    Expired,
}

#[inline(never)]
fn frame(source: Ip, to: &Packet, protocol: u8, header: &[u8], rest: &[u8]) -> Vec<u8> {
    let route = Route::new(source, to.source, IpProtocol::from(protocol));
    let (start, len) = (ETHERNET_LEN + route.header_len(), header.len() + rest.len());
    let mut frame = vec![0; start];
    frame[12..ETHERNET_LEN].copy_from_slice(if to.is_v4() { &[0x08, 0x00] } else { &[0x86, 0xdd] });
    route.write_header(&mut frame[ETHERNET_LEN..], &Extent::whole(0, len));
    frame.extend_from_slice(header);
    frame.extend_from_slice(rest);
    let pseudo = if protocol == ICMP { 0 } else { route.pseudo_sum(len) };
    let sum = !checksum::combine(&[pseudo, checksum::data(&frame[start..])]);
    frame[start + if protocol == TCP { 16 } else { 2 }..][..2].copy_from_slice(&sum.to_be_bytes());
    frame
}

pub fn echo(source: Ip, request: &Packet, ip: &[u8]) -> Vec<u8> {
    let header = [if request.is_v4() { 0 } else { 129 }, 0, 0, 0];
    frame(source, request, request.protocol, &header, &ip[request.start..][4..request.transport_len])
}

/// RFC 9293, 3.5.2.
fn reset(packet: &Packet, ip: &[u8]) -> Option<Vec<u8>> {
    let header = packet.transport.filter(|it| packet.protocol == TCP && it[13] & RST == 0)?;
    let mut reply = [0; 20];
    reply[..4].copy_from_slice(&[header[2], header[3], header[0], header[1]]);
    if header[13] & ACK == 0 {
        let data = packet.transport_len.checked_sub(usize::from(header[12] >> 4) * 4)?;
        let len = data as u32 + (header[13] & (SYN | FIN)).count_ones();
        let ack = u32::from_be_bytes(*ip[packet.start + 4..].first_chunk()?).wrapping_add(len);
        reply[8..12].copy_from_slice(&ack.to_be_bytes());
    } else {
        reply[4..8].copy_from_slice(&header[8..12]);
    }
    (reply[12], reply[13]) = (5 << 4, RST | (!header[13] & ACK));
    Some(frame(packet.destination, packet, TCP, &reply, &[]))
}

impl Filter {
    /// None is sent about an error, a group or a fragment but the first (RFC 1812, 4.3.2.7).
    #[cold]
    pub(crate) fn error(
        &mut self,
        source: Ip,
        packet: &Packet,
        ip: &[u8],
        problem: Problem,
        now: u64,
    ) -> Option<Vec<u8>> {
        let is_exempt =
            packet.transport.is_none() || packet.is_icmp_error() || packet.destination.is_multicast();
        if is_exempt || packet.source.is_any() || !self.may_send_error(now) {
            return None;
        }
        let (kinds, codes, mtu) = match problem {
            Problem::Unreachable(codes) => ([3, 1], codes, 0),
            Problem::TooBig(mtu) => ([3, 2], [4, 0], mtu),
            Problem::Expired => ([11, 3], [0, 0], 0),
        };
        // It quotes as much as fits in the least MTU.
        let (family, protocol, room) = if packet.is_v4() { (0, ICMP, 548) } else { (1, ICMPV6, 1232) };
        let header = [kinds[family], codes[family], 0, 0, 0, 0, (mtu >> 8) as u8, mtu as u8];
        Some(frame(source, packet, protocol, &header, &ip[..room.min(packet.len).min(ip.len())]))
    }

    /// What the sender of a packet that was not accepted is told.
    pub(crate) fn refusal(
        &mut self,
        verdict: Verdict,
        source: Ip,
        packet: &Packet,
        ip: &[u8],
        now: u64,
    ) -> Option<Vec<u8>> {
        match verdict {
            // As on Linux, which answers only what it could check the sum of.
            _ if packet.fragment.is_some() => None,
            Verdict::Reject(codes) => self.error(source, packet, ip, Problem::Unreachable(codes), now),
            Verdict::Reset if !packet.destination.is_multicast() => reset(packet, ip),
            _ => None,
        }
    }
}
