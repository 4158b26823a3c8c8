//! IPv6 addresses and the default router, by stateless autoconfiguration (RFC 4862).
//!
//! An address is used at once, while one probe asks whether another machine has it (RFC 4429).

use alloc::vec::Vec;

use super::{
    Interface,
    discovery::{ROUTER_SOLICITATION, SOURCE_MAC, mac_in, options},
    group_mac,
};
use crate::{
    address::Ip,
    time::{NEVER, SECOND},
};

const MAX_ADDRESSES: usize = 8;
const SOLICITATIONS: u8 = 3;
const SOLICITATION_INTERVAL: u64 = 4 * SECOND;
const PROBE_TIME: u64 = SECOND;
/// An advertisement cannot cut an address's life shorter than this (RFC 4862, 5.5.3).
const SAFE_LIFETIME: u64 = 7200 * SECOND;
const PREFIX_OPTION: u8 = 3;
const MTU_OPTION: u8 = 5;
const IS_ON_LINK: u8 = 0x80;
const IS_AUTONOMOUS: u8 = 0x40;

#[derive(Clone, Copy)]
pub struct Ipv6Address {
    pub ip: Ip,
    pub prefix_bits: u8,
    is_on_link: bool,
    tentative_until: u64,
    expires_at: u64,
}

pub struct Ipv6 {
    /// Empty while IPv6 is off.
    pub addresses: Vec<Ipv6Address>,
    /// With the time at which it expires.
    pub router: Option<(Ip, u64)>,
    /// What a router has said of the link.
    pub mtu: Option<usize>,
    solicitations_left: u8,
    solicit_at: u64,
    pub(super) deadline: u64,
}

impl Default for Ipv6 {
    fn default() -> Self {
        Self {
            addresses: Vec::new(),
            router: None,
            mtu: None,
            solicitations_left: 0,
            solicit_at: NEVER,
            deadline: NEVER,
        }
    }
}

impl Ipv6 {
    #[inline(never)]
    pub fn owns(&self, ip: Ip) -> bool {
        self.addresses.iter().any(|address| address.ip == ip)
    }

    /// Whether every IPv6 node with these addresses is in the multicast group.
    pub fn is_in(&self, group: Ip) -> bool {
        self.addresses.iter().any(|it| group == Ip::ALL_NODES || group == it.ip.solicited_node())
    }

    #[inline(never)]
    pub(super) fn next_hop(&self, destination: Ip) -> Option<Ip> {
        let covers = |it: &Ipv6Address| it.is_on_link && it.ip.common_bits(destination) >= it.prefix_bits;
        if self.addresses.iter().any(covers) { Some(destination) } else { Some(self.router?.0) }
    }

    /// The address of the right scope that has the longest prefix in common (RFC 6724).
    #[inline(never)]
    pub(super) fn source_for(&self, destination: Ip) -> Option<Ip> {
        let all = self.addresses.iter().map(|address| address.ip);
        let in_scope = all.filter(|ip| ip.is_link_local() == destination.is_link_local());
        in_scope.max_by_key(|ip| ip.common_bits(destination))
    }

    pub(super) fn give_up_if_tentative(&mut self, ip: Ip, now: u64) {
        self.addresses.retain(|address| address.ip != ip || address.tentative_until <= now);
    }
}

impl Interface {
    /// Takes a link-local address. A host then looks for routers.
    pub fn start_ipv6(&mut self, now: u64) {
        self.add_ipv6(self.address_in([0xfe, 0x80, 0, 0, 0, 0, 0, 0]), 64, now);
        if !self.is_router {
            (self.ipv6.solicitations_left, self.ipv6.solicit_at) = (SOLICITATIONS, now);
            self.ipv6.deadline = now;
        }
    }

    pub fn add_ipv6(&mut self, ip: Ip, prefix_bits: u8, now: u64) {
        // A router's addresses were chosen for it, and it keeps them.
        let tentative_until = if self.is_router { 0 } else { now + PROBE_TIME };
        let address = Ipv6Address { ip, prefix_bits, is_on_link: true, tentative_until, expires_at: NEVER };
        self.ipv6.addresses.push(address);
        if !self.is_router {
            self.solicit(Ip::ANY_V6, ip);
        }
    }

    /// With the modified EUI-64 identifier (RFC 4291, appendix A).
    fn address_in(&self, prefix: [u8; 8]) -> Ip {
        let [a, b, c, d, e, f] = self.mac.0;
        let halves = [prefix, [a ^ 2, b, c, 0xff, 0xfe, d, e, f]];
        Ip::from_octets(core::array::from_fn(|at| halves.as_flattened()[at]))
    }

    pub(super) fn receive_from_router(&mut self, router: Ip, message: &[u8], now: u64) -> Option<bool> {
        let options = options(message.get(16..)?).filter(|_| !self.ipv6.addresses.is_empty())?;
        let lifetime = u64::from(u16::from_be_bytes([message[6], message[7]])) * SECOND;
        if self.ipv6.router.is_none_or(|(current, _)| current == router) {
            self.ipv6.router = (lifetime > 0).then_some((router, now + lifetime));
        }
        for &option in &options {
            match *option {
                [MTU_OPTION, 1, _, _, 0, 0, high, low] if u16::from_be_bytes([high, low]) >= 1280 => {
                    self.ipv6.mtu = Some(u16::from_be_bytes([high, low]).into());
                }
                [PREFIX_OPTION, 4, 64, flags, a, b, c, d, ..] if flags & IS_AUTONOMOUS != 0 => {
                    let ip = self.address_in(*option[16..].first_chunk()?);
                    self.take_prefix(ip, flags, u32::from_be_bytes([a, b, c, d]), now);
                }
                _ => {}
            }
        }
        (self.ipv6.solicit_at, self.ipv6.deadline) = (NEVER, now);
        Some(self.neighbours.learn(router, mac_in(&options, SOURCE_MAC)?, now))
    }

    fn take_prefix(&mut self, ip: Ip, flags: u8, valid_seconds: u32, now: u64) {
        if ip.is_link_local() || ip.is_multicast() {
            return;
        }
        let until = if valid_seconds == u32::MAX { NEVER } else { now + u64::from(valid_seconds) * SECOND };
        let is_new = !self.ipv6.owns(ip) && valid_seconds > 0 && self.ipv6.addresses.len() < MAX_ADDRESSES;
        if is_new {
            self.add_ipv6(ip, 64, now);
        }
        if let Some(address) = self.ipv6.addresses.iter_mut().find(|address| address.ip == ip) {
            let floor = if is_new { 0 } else { address.expires_at.min(now + SAFE_LIFETIME) };
            (address.expires_at, address.is_on_link) = (until.max(floor), flags & IS_ON_LINK != 0);
        }
    }

    pub(super) fn run_ipv6_timers(&mut self, now: u64) {
        if self.ipv6.solicit_at <= now {
            self.ipv6.solicitations_left -= 1;
            self.ipv6.solicit_at =
                if self.ipv6.solicitations_left == 0 { NEVER } else { now + SOLICITATION_INTERVAL };
            if let Some(source) = self.ipv6.source_for(Ip::ALL_ROUTERS) {
                let to = group_mac(Ip::ALL_ROUTERS);
                self.queue_discovery(to, [source, Ip::ALL_ROUTERS], [ROUTER_SOLICITATION, 0], None);
            }
        }
        let ipv6 = &mut self.ipv6;
        ipv6.addresses.retain(|address| address.expires_at > now);
        ipv6.router.take_if(|(_, until)| *until <= now);
        let ends = ipv6.addresses.iter().map(|it| it.expires_at).chain(ipv6.router.map(|(_, until)| until));
        ipv6.deadline = ends.fold(ipv6.solicit_at, u64::min);
    }
}
