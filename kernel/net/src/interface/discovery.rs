//! IPv6 neighbour discovery (RFC 4861). Redirects are ignored.

use alloc::vec::Vec;

use smoltcp::wire::{EthernetAddress, IpProtocol, Ipv6Packet, checksum};

use super::{Interface, group_mac};
use crate::address::{Ip, pseudo_sum};

pub(super) const ROUTER_SOLICITATION: u8 = 133;
const ROUTER_ADVERTISEMENT: u8 = 134;
const SOLICITATION: u8 = 135;
const ADVERTISEMENT: u8 = 136;
pub(super) const SOURCE_MAC: u8 = 1;
const TARGET_MAC: u8 = 2;
const IS_ROUTER: u8 = 0x80;
const IS_SOLICITED: u8 = 0x40;
const OVERRIDES: u8 = 0x20;
/// No router has forwarded a packet that still has this.
const HOP_LIMIT: u8 = 255;

/// Each option, with its kind and length. `None` if one is malformed, which voids the message.
pub(super) fn options(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut all = Vec::new();
    while !bytes.is_empty() {
        let (option, rest) =
            bytes.split_at_checked(8 * usize::from(*bytes.get(1).filter(|&&it| it != 0)?))?;
        all.try_reserve(1).ok()?;
        all.push(option);
        bytes = rest;
    }
    Some(all)
}

pub(super) fn mac_in(options: &[&[u8]], kind: u8) -> Option<EthernetAddress> {
    let option = options.iter().find(|option| option[0] == kind)?;
    Some(EthernetAddress::from_bytes(&option[2..8])).filter(EthernetAddress::is_unicast)
}

impl Interface {
    /// Takes any ICMPv6 message whose checksum is good. Returns whether a neighbour became known.
    #[cold]
    pub fn receive_discovery(&mut self, source: Ip, hop_limit: u8, message: &[u8], now: u64) -> bool {
        match *message {
            _ if hop_limit != HOP_LIMIT => None,
            [SOLICITATION | ADVERTISEMENT, 0, ..] => self.receive_from_neighbour(source, message, now),
            [ROUTER_ADVERTISEMENT, 0, ..] if source.is_link_local() && !self.is_router => {
                self.receive_from_router(source, message, now)
            }
            _ => None,
        }
        .unwrap_or(false)
    }

    /// As [`Self::receive_discovery`], for a message that another shard has answered.
    pub(crate) fn overhear_discovery(&mut self, source: Ip, hop_limit: u8, message: &[u8], now: u64) -> bool {
        matches!(message, [SOLICITATION | ADVERTISEMENT, ..])
            && self.silently(|interface| interface.receive_discovery(source, hop_limit, message, now))
    }

    fn receive_from_neighbour(&mut self, source: Ip, message: &[u8], now: u64) -> Option<bool> {
        let target = Ip::from_octets(*message.get(8..)?.first_chunk()?);
        let options = options(&message[24..]).filter(|_| !target.is_v4())?;
        if message[0] == ADVERTISEMENT {
            self.ipv6.give_up_if_tentative(target, now);
            let mac = mac_in(&options, TARGET_MAC).filter(|_| self.neighbours.knows_of(target))?;
            return Some(self.neighbours.learn(target, mac, now));
        }
        if !self.ipv6.owns(target) {
            return None;
        }
        let flags = OVERRIDES | if self.is_router { IS_ROUTER } else { 0 };
        let mac = mac_in(&options, SOURCE_MAC).filter(|_| source != Ip::ANY_V6);
        let (destination, flags) =
            if source == Ip::ANY_V6 { (Ip::ALL_NODES, flags) } else { (source, flags | IS_SOLICITED) };
        let to = mac.unwrap_or(group_mac(Ip::ALL_NODES));
        self.queue_discovery(to, [target, destination], [ADVERTISEMENT, flags], Some(target));
        Some(self.neighbours.learn(source, mac?, now))
    }

    pub(super) fn ask_by_discovery(&mut self, target: Ip) {
        if let Some(source) = self.ipv6.source_for(target) {
            self.solicit(source, target);
        }
    }

    pub(super) fn solicit(&mut self, source: Ip, target: Ip) {
        let group = target.solicited_node();
        self.queue_discovery(group_mac(group), [source, group], [SOLICITATION, 0], Some(target));
    }

    #[inline(never)]
    pub(super) fn queue_discovery(
        &mut self,
        to: EthernetAddress,
        [source, destination]: [Ip; 2],
        [kind, flags]: [u8; 2],
        target: Option<Ip>,
    ) {
        let mut frame =
            [&to.0[..], &self.mac.0, &[0x86, 0xdd], &[0; 40], &[kind, 0, 0, 0, flags, 0, 0, 0]].concat();
        if let Some(target) = target {
            frame.extend_from_slice(&target.v6().octets());
        }
        if source != Ip::ANY_V6 {
            frame.extend_from_slice(&[if kind == ADVERTISEMENT { TARGET_MAC } else { SOURCE_MAC }, 1]);
            frame.extend_from_slice(&self.mac.0);
        }
        let (header, message) = frame[14..].split_at_mut(40);
        let pseudo = pseudo_sum(source, destination, IpProtocol::Icmpv6, message.len());
        let sum = !checksum::combine(&[pseudo, checksum::data(message)]);
        message[2..4].copy_from_slice(&sum.to_be_bytes());
        let mut header = Ipv6Packet::new_unchecked(header);
        header.set_version(6);
        header.set_payload_len(message.len() as u16);
        header.set_next_header(IpProtocol::Icmpv6);
        header.set_hop_limit(HOP_LIMIT);
        header.set_src_addr(source.v6());
        header.set_dst_addr(destination.v6());
        self.queue_frame(frame);
    }
}
