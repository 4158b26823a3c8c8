//! Changes a packet's address and port, with every checksum that covers them (RFC 3022, 4.2). An ICMP error has the
//! packet that it quotes changed too (RFC 5508, 4.2).

use smoltcp::wire::checksum;
use unikiln_net::Ip;

use super::Side;
use crate::{
    ETHERNET_LEN,
    packet::{DCCP, ICMP, ICMPV6, Packet, TCP, UDP, UDP_LITE},
    passage::{Checksum, Passage, adjust},
    tracking::Flow,
};

const ICMP_REDIRECT: u8 = 5;

/// `None` if the packet must be dropped.
#[inline]
pub fn rewrite(passage: &mut Passage, flow: &Flow, is_reply: bool, side: Side) -> Option<()> {
    // A reply's source is what was the destination.
    if flow.status & if is_reply { side.other() } else { side }.status() == 0 {
        return Some(());
    }
    let (opposite, at) = (&flow.tuples[usize::from(!is_reply)], side.other() as usize);
    let (address, port) = (opposite.ips[at], opposite.ports[at]);
    if passage.packet.is_icmp_error() {
        return rewrite_error(passage, side, address, port);
    }
    change(
        &mut passage.frame[ETHERNET_LEN..],
        &mut passage.packet,
        passage.checksum,
        side,
        address,
        Some(port),
    );
    Some(())
}

#[cold]
fn rewrite_error(passage: &mut Passage, side: Side, address: Ip, port: u16) -> Option<()> {
    // It names a gateway that the far side cannot know.
    if passage.packet.is_v4() && passage.packet.icmp()?[0] == ICMP_REDIRECT {
        return None;
    }
    let len = passage.segment().len();
    let (header, quote) =
        passage.frame[ETHERNET_LEN + passage.packet.start..][..len].split_at_mut_checked(8)?;
    let mut quoted = Packet::from_start(quote).filter(|it| quote.len() >= it.start + 8)?;
    let before = checksum::data(quote);
    change(quote, &mut quoted, Checksum::Trusted, side.other(), address, Some(port));
    if passage.checksum != Checksum::Partial {
        adjust(&mut header[2..], before, checksum::data(quote));
    }
    change(&mut passage.frame[ETHERNET_LEN..], &mut passage.packet, passage.checksum, side, address, None);
    Some(())
}

#[inline]
fn sum_of(ip: Ip) -> u16 {
    if ip.is_v4() {
        let bits = ip.v4().to_bits();
        checksum::combine(&[(bits >> 16) as u16, bits as u16])
    } else {
        checksum::combine(&ip.v6().segments())
    }
}

/// `ip` has at least eight bytes of the transport header, if the protocol has ports.
#[inline(never)]
fn change(ip: &mut [u8], packet: &mut Packet, state: Checksum, side: Side, address: Ip, port: Option<u16>) {
    let own = if side == Side::Source { &mut packet.source } else { &mut packet.destination };
    let (old_sum, new_sum) = (sum_of(core::mem::replace(own, address)), sum_of(address));
    if address.is_v4() {
        ip[12 + 4 * side as usize..][..4].copy_from_slice(&address.v4().octets());
        adjust(&mut ip[10..], old_sum, new_sum);
    } else {
        ip[8 + 16 * side as usize..][..16].copy_from_slice(&address.v6().octets());
    }

    // Where the port and the checksum lie, and whether that covers the addresses.
    let (port_at, sum_at, has_pseudo_header) = match packet.protocol {
        TCP => (2 * side as usize, 16, true),
        UDP | UDP_LITE | DCCP => (2 * side as usize, 6, true),
        ICMP | ICMPV6 if packet.icmp().is_some() => (4, 2, !address.is_v4()),
        _ => return,
    };
    let (segment, Some(copy)) = (&mut ip[packet.start..], &mut packet.transport) else { return };
    let old_port = u16::from_be_bytes([copy[port_at], copy[port_at + 1]]);
    let new_port = port.unwrap_or(old_port);
    for bytes in [&mut segment[port_at..], &mut copy[port_at..]] {
        bytes[..2].copy_from_slice(&new_port.to_be_bytes());
    }
    // A quoted segment may end before its checksum.
    let Some(field) = segment.get_mut(sum_at..).and_then(|it| it.first_chunk_mut::<2>()) else { return };
    let (old_sum, new_sum) = if has_pseudo_header { (old_sum, new_sum) } else { (0, 0) };
    let is_udp = matches!(packet.protocol, UDP | UDP_LITE);
    if state == Checksum::Partial {
        *field = checksum::combine(&[u16::from_be_bytes(*field), !old_sum, new_sum]).to_be_bytes();
    } else if !is_udp || *field != [0; 2] {
        adjust(field, checksum::combine(&[old_sum, old_port]), checksum::combine(&[new_sum, new_port]));
        // In UDP, zero says that there is no checksum.
        if is_udp && *field == [0; 2] {
            *field = [0xff; 2];
        }
    }
}
