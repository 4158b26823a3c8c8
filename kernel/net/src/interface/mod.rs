//! One Ethernet interface: its addresses, and who else is on its link. It reads ARP and neighbour discovery, and
//! queues the frames that those call for. The stack has one interface, and a router has one for each device.

mod arp;
mod autoconfiguration;
mod discovery;
mod membership;
mod neighbours;

use alloc::{collections::VecDeque, vec::Vec};

use smoltcp::wire::EthernetAddress;

use crate::{Ipv4Config, address::Ip};
use autoconfiguration::Ipv6;
pub(crate) use membership::{IGMP_QUERY, MLD_QUERY, Membership};
use neighbours::{Due, Neighbours};

const MAX_FRAMES: usize = 512;

pub struct Interface {
    pub mac: EthernetAddress,
    pub ipv4: Option<Ipv4Config>,
    pub ipv6: Ipv6,
    /// Says so to its neighbours, and takes no router's advice.
    pub is_router: bool,
    /// Whole frames, for the owner to send.
    pub frames: VecDeque<Vec<u8>>,
    neighbours: Neighbours,
}

impl Interface {
    pub fn new(mac: [u8; 6], ipv4: Option<Ipv4Config>) -> Self {
        Self {
            mac: EthernetAddress(mac),
            ipv4,
            ipv6: Ipv6::default(),
            is_router: false,
            frames: VecDeque::new(),
            neighbours: Neighbours::new(),
        }
    }

    #[inline(always)]
    pub fn owns(&self, ip: Ip) -> bool {
        if ip.is_v4() { self.ipv4.is_some_and(|ipv4| ipv4.address == ip.v4()) } else { self.ipv6.owns(ip) }
    }

    #[inline(always)]
    pub fn is_broadcast(&self, ip: Ip) -> bool {
        // Subnets of one or two addresses have no broadcast address (RFC 3021).
        let is_subnets = |ipv4: Ipv4Config| {
            let host_bits = !ipv4.netmask.to_bits();
            ip.v4().to_bits() == ipv4.address.to_bits() | host_bits && host_bits > 1
        };
        ip.is_v4() && (ip.v4().is_broadcast() || self.ipv4.is_some_and(is_subnets))
    }

    #[inline(always)]
    pub fn next_hop(&self, destination: Ip) -> Option<Ip> {
        if !destination.is_v4() {
            return self.ipv6.next_hop(destination);
        }
        let ipv4 = self.ipv4.as_ref()?;
        let is_on_link = (destination.v4().to_bits() ^ ipv4.address.to_bits()) & ipv4.netmask.to_bits() == 0;
        if is_on_link { Some(destination) } else { ipv4.gateway.map(Ip::from_v4) }
    }

    /// Our address for talking to `destination` over this interface.
    pub fn source_for(&self, destination: Ip) -> Option<Ip> {
        if destination.is_v4() {
            self.ipv4.map(|ipv4| Ip::from_v4(ipv4.address))
        } else {
            self.ipv6.source_for(destination)
        }
    }

    /// The neighbour's Ethernet address. If that is unknown or stale, it is asked for.
    #[inline(always)]
    pub fn resolve(&mut self, hop: Ip, now: u64) -> Option<EthernetAddress> {
        self.neighbours.recent_if_fresh(hop, now).or_else(|| self.look_up(hop, now))
    }

    #[inline(never)]
    fn look_up(&mut self, hop: Ip, now: u64) -> Option<EthernetAddress> {
        let (mac, must_probe) = self.neighbours.resolve(hop, now);
        if must_probe {
            self.probe(hop);
        }
        mac
    }

    /// When [`Self::run_timers`] is next needed.
    pub fn deadline(&self) -> u64 {
        self.neighbours.deadline.min(self.ipv6.deadline)
    }

    /// Repeats requests, and returns a neighbour that has answered none. Call it until it gives `None`.
    pub fn run_timers(&mut self, now: u64) -> Option<Ip> {
        self.run_ipv6_timers(now);
        loop {
            match self.neighbours.next_due(now)? {
                Due::Probe(ip) => self.probe(ip),
                Due::Failed(ip) => return Some(ip),
            }
        }
    }

    /// Takes the addresses and routers that another shard has configured, and leaves their timers to it.
    pub(crate) fn follow(&mut self, leader: &Self) {
        self.ipv4 = leader.ipv4;
        self.ipv6.addresses.clone_from(&leader.ipv6.addresses);
        (self.ipv6.router, self.ipv6.mtu) = (leader.ipv6.router, leader.ipv6.mtu);
    }

    /// Runs `action`, and drops the frames that it queues.
    pub(crate) fn silently<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let queued = self.frames.len();
        let result = action(self);
        self.frames.truncate(queued);
        result
    }

    #[cold]
    fn probe(&mut self, ip: Ip) {
        if ip.is_v4() { self.ask_by_arp(ip.v4()) } else { self.ask_by_discovery(ip) }
    }

    fn queue_frame(&mut self, frame: Vec<u8>) {
        if self.frames.len() < MAX_FRAMES && self.frames.try_reserve(1).is_ok() {
            self.frames.push_back(frame);
        }
    }
}

/// Where frames for a multicast address go (RFC 1112, RFC 2464).
pub fn group_mac(group: Ip) -> EthernetAddress {
    let [a, b, c, d] = group.v4().octets();
    EthernetAddress(if group.is_v4() { [0x01, 0x00, 0x5e, b & 0x7f, c, d] } else { [0x33, 0x33, a, b, c, d] })
}
