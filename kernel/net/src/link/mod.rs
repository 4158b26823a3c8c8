//! The way out: addresses, routes, and the queues between the protocols and the device or loopback.
//!
//! A connection's segments go straight from its send queue to the device, and wait in the connection if they
//! cannot. Everything else is an owned [`Datagram`], charged to the budget while it is queued here.

mod arp;
mod ipv4;
mod neighbours;

use alloc::collections::VecDeque;
use core::net::Ipv4Addr;

use smoltcp::wire::{EthernetAddress, IpProtocol};

use crate::{
    Capabilities, Device, Error, Ipv4Config, MAX_MTU, Result, SocketOption,
    address::{Flow, Ip},
    memory::{Claim, Memory, cost},
    options::Options,
    packet::Packet,
};
use neighbours::Neighbours;

/// Programs may fill the outbox this far, and the stack's own replies twice as far.
const OUTBOX_BYTES: usize = 256 << 10;
/// The least that IPv4 hosts must accept.
pub const MIN_MTU: usize = 576;

/// The fields of an IP header that a sender chooses.
#[derive(Clone, Copy)]
pub struct Route {
    pub source: Ip,
    pub destination: Ip,
    pub protocol: IpProtocol,
    pub time_to_live: u8,
    pub type_of_service: u8,
}

impl Route {
    pub fn new(source: Ip, destination: Ip, protocol: IpProtocol) -> Self {
        Self { source, destination, protocol, time_to_live: 64, type_of_service: 0 }
    }

    pub fn for_socket(flow: &Flow, protocol: IpProtocol, options: &Options) -> Self {
        Self {
            time_to_live: options.get(SocketOption::TimeToLive) as u8,
            type_of_service: options.get(SocketOption::TypeOfService) as u8,
            ..Self::new(flow.local.ip, flow.remote.ip, protocol)
        }
    }
}

pub struct Datagram {
    pub route: Route,
    /// The IP payload.
    pub packet: Packet,
    id: u16,
    /// How much has left in fragments.
    sent: usize,
}

/// Why a segment could not leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocked {
    RingFull,
    Unresolved,
}

pub struct Link<D> {
    pub device: Option<D>,
    pub mac: EthernetAddress,
    pub mtu: usize,
    checksum_offload: bool,
    pub segmentation_offload: bool,
    pub ipv4: Option<Ipv4Config>,
    pub neighbours: Neighbours,
    pub looped: VecDeque<Datagram>,
    outbox: VecDeque<Datagram>,
    outbox_bytes: usize,
    /// Datagrams whose next hop is being resolved.
    parked: VecDeque<Datagram>,
    arp_frames: VecDeque<arp::Frame>,
    next_id: u16,
    pub frames_sent: u64,
}

impl<D: Device> Link<D> {
    pub fn new(device: Option<D>, ipv4: Option<Ipv4Config>) -> Self {
        let none = Capabilities { mac: [0; 6], mtu: 0, checksum_offload: false, segmentation_offload: false };
        let capabilities = device.as_ref().map_or(none, D::capabilities);
        Self {
            device,
            mac: EthernetAddress(capabilities.mac),
            mtu: usize::from(capabilities.mtu).clamp(MIN_MTU, MAX_MTU),
            checksum_offload: capabilities.checksum_offload,
            segmentation_offload: capabilities.checksum_offload && capabilities.segmentation_offload,
            ipv4,
            neighbours: Neighbours::new(),
            looped: VecDeque::new(),
            outbox: VecDeque::new(),
            outbox_bytes: 0,
            parked: VecDeque::new(),
            arp_frames: VecDeque::new(),
            next_id: 0,
            frames_sent: 0,
        }
    }

    /// Whether `ip` is this machine.
    pub fn is_local(&self, ip: Ip) -> bool {
        ip.is_loopback() || self.ipv4.is_some_and(|ipv4| Ip::from_v4(ipv4.address) == ip)
    }

    pub fn is_broadcast(&self, ip: Ip) -> bool {
        // Subnets of one or two addresses have no broadcast address (RFC 3021).
        let is_subnets =
            |ipv4: Ipv4Config| (!ipv4.netmask).to_bits() > 1 && ip.v4() == ipv4.address | !ipv4.netmask;
        ip.is_v4() && (ip.v4().is_broadcast() || self.ipv4.is_some_and(is_subnets))
    }

    /// Whether `ip` is a broadcast or multicast address.
    pub fn is_group(&self, ip: Ip) -> bool {
        self.is_broadcast(ip) || ip.is_v4() && ip.v4().is_multicast()
    }

    /// Our address for talking to `destination`, from a socket that is bound to `bound`.
    pub fn source_for(&self, bound: Ip, destination: Ip) -> Result<Ip> {
        let is_local = self.is_local(destination);
        let preferred = match self.ipv4 {
            _ if is_local && destination.v4().is_loopback() => Ip::LOOPBACK_V4,
            _ if is_local => destination,
            Some(ipv4) if self.is_group(destination) || self.next_hop(destination).is_some() => {
                Ip::from_v4(ipv4.address)
            }
            _ => return Err(Error::NetworkUnreachable),
        };
        if bound != Ip::ANY_V6 && bound.is_v4() != destination.is_v4() {
            Err(Error::NetworkUnreachable)
        } else if bound.is_any() || self.is_group(bound) {
            Ok(preferred)
        } else if bound.is_loopback() && !is_local {
            Err(Error::Invalid)
        } else {
            Ok(bound)
        }
    }

    pub fn next_hop(&self, destination: Ip) -> Option<Ipv4Addr> {
        let ipv4 = self.ipv4.as_ref().filter(|_| destination.is_v4())?;
        let is_on_link = destination.v4() & ipv4.netmask == ipv4.address & ipv4.netmask;
        if is_on_link { Some(destination.v4()) } else { ipv4.gateway }
    }

    /// Whether a program may queue another datagram.
    pub fn has_room(&self) -> bool {
        self.outbox_bytes < OUTBOX_BYTES
    }

    pub fn has_backlog(&self) -> bool {
        !(self.outbox.is_empty() && self.arp_frames.is_empty())
    }

    /// Queues an IP payload for the next flush. It is dropped if there is no room.
    pub fn queue(&mut self, route: Route, packet: Packet, memory: &mut Memory) {
        let is_local = self.is_local(route.destination);
        if !memory.allows(Claim::FirstReceive, packet.capacity())
            || !is_local && self.outbox_bytes > 2 * OUTBOX_BYTES
        {
            return;
        }
        if is_local {
            return self.loop_back(route, packet, memory);
        }
        memory.charge(&packet);
        let datagram = Datagram { route, packet, id: self.take_id(), sent: 0 };
        self.outbox_bytes += datagram.cost();
        self.outbox.push_back(datagram);
    }

    fn loop_back(&mut self, route: Route, packet: Packet, memory: &mut Memory) {
        memory.charge(&packet);
        self.looped.push_back(Datagram { route, packet, id: 0, sent: 0 });
    }

    fn take_id(&mut self) -> u16 {
        self.next_id = self.next_id.wrapping_add(1);
        self.next_id
    }
}

impl Datagram {
    fn cost(&self) -> usize {
        cost(self.packet.capacity())
    }
}
