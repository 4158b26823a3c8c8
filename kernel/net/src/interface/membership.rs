//! The frames that tell a link of our multicast groups: IGMPv2 (RFC 2236) and MLDv1 (RFC 2710).
//! A router that speaks a later version must understand these too.

use alloc::vec::Vec;
use core::net::Ipv4Addr;

use smoltcp::wire::{IpProtocol, checksum};

use super::{Interface, group_mac};
use crate::address::{Ip, pseudo_sum};

pub const IGMP_QUERY: u8 = 0x11;
pub const MLD_QUERY: u8 = 130;
/// By [`Membership`].
const IGMP_KINDS: [u8; 2] = [0x16, 0x17];
const MLD_KINDS: [u8; 2] = [131, 132];
const ALL_IPV4_HOSTS: Ip = Ip::from_v4(Ipv4Addr::new(224, 0, 0, 1));
const ALL_IPV4_ROUTERS: Ip = Ip::from_v4(Ipv4Addr::new(224, 0, 0, 2));
/// The IPv6 scope of a group that never leaves the machine.
const INTERFACE_LOCAL: u8 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    Joined,
    Left,
}

impl Interface {
    /// Says nothing while the interface has no address of the group's family.
    #[cold]
    pub(crate) fn report_membership(&mut self, group: Ip, membership: Membership) {
        let is_internal = !group.is_v4() && group.v6().octets()[1] & 0xf <= INTERFACE_LOCAL;
        if is_internal || group == ALL_IPV4_HOSTS || group == Ip::ALL_NODES {
            return;
        }
        let routers = if group.is_v4() { ALL_IPV4_ROUTERS } else { Ip::ALL_ROUTERS };
        let Some(source) = self.source_for(routers) else { return };
        let destination = if membership == Membership::Joined { group } else { routers };
        let packet = if group.is_v4() { igmp } else { mld }([source, destination], group, membership);
        self.queue_frame([&group_mac(destination).0[..], &self.mac.0, &packet].concat());
    }
}

/// From the Ethernet type on.
fn igmp([source, destination]: [Ip; 2], group: Ip, membership: Membership) -> Vec<u8> {
    const ROUTER_ALERT: [u8; 4] = [0x94, 4, 0, 0];
    // Six words of header, 32 bytes in all, not to be split, and one hop.
    let start = [0x46, 0xc0, 0, 32, 0, 0, 0x40, 0, 1, IpProtocol::Igmp.into(), 0, 0];
    let mut header = [&start[..], &source.v4().octets(), &destination.v4().octets(), &ROUTER_ALERT].concat();
    let mut message = [[IGMP_KINDS[membership as usize], 0, 0, 0], group.v4().octets()].concat();
    for (bytes, at) in [(&mut header, 10), (&mut message, 2)] {
        let sum = !checksum::data(bytes);
        bytes[at..][..2].copy_from_slice(&sum.to_be_bytes());
    }
    [&[0x08, 0x00][..], &header, &message].concat()
}

/// From the Ethernet type on.
fn mld([source, destination]: [Ip; 2], group: Ip, membership: Membership) -> Vec<u8> {
    // 32 bytes of payload, which begin with hop-by-hop options, and one hop.
    let start = [0x86, 0xdd, 0x60, 0, 0, 0, 0, 32, IpProtocol::HopByHop.into(), 1];
    let router_alert = [IpProtocol::Icmpv6.into(), 0, 5, 2, 0, 0, 1, 0];
    let mut message =
        [&[MLD_KINDS[membership as usize], 0, 0, 0, 0, 0, 0, 0][..], &group.v6().octets()].concat();
    let pseudo = pseudo_sum(source, destination, IpProtocol::Icmpv6, message.len());
    let sum = !checksum::combine(&[pseudo, checksum::data(&message)]);
    message[2..4].copy_from_slice(&sum.to_be_bytes());
    [&start[..], &source.v6().octets(), &destination.v6().octets(), &router_alert, &message].concat()
}
