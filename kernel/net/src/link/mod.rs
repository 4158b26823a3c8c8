//! The way out: addresses, routes, and the queues between the protocols and the device or loopback.
//!
//! A connection's segments go straight from its send queue to the device, and wait in the connection if they
//! cannot. Everything else is an owned [`Datagram`], charged to the budget while it is queued here.

mod header;
mod output;
mod parking;
mod path_mtus;

use alloc::collections::VecDeque;

use crate::{
    Capabilities, Device, Error, Ipv4Config, Result, Traffic,
    address::Ip,
    interface::Interface,
    memory::{Claim, Memory, cost, trim},
    packet::Packet,
};
pub use header::{Extent, FRAGMENT_OFFSET, MORE_FRAGMENTS, Route};

/// Programs may fill the outbox this far, and the stack's own replies twice as far.
const OUTBOX_BYTES: usize = 256 << 10;
/// The least that IPv4 hosts must accept.
pub const MIN_MTU: usize = 576;

pub struct Datagram {
    pub route: Route,
    /// The IP payload.
    pub packet: Packet,
    id: u32,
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
    pub interface: Interface,
    pub mtu: usize,
    device_mtu: usize,
    pub path_mtus: path_mtus::PathMtus,
    checksum_offload: bool,
    pub segmentation_offload: bool,
    pub looped: VecDeque<Datagram>,
    outbox: VecDeque<Datagram>,
    outbox_bytes: usize,
    /// Datagrams whose next hop is being resolved.
    parked: VecDeque<Datagram>,
    next_id: u32,
    /// Where a segment's headers are put together. It is kept so that it need not be cleared each time.
    headers: [u8; output::SEGMENT_HEADERS_LEN],
    pub sent: Traffic,
}

impl<D: Device> Link<D> {
    pub fn new(device: Option<D>, ipv4: Option<Ipv4Config>) -> Self {
        let none = Capabilities { mac: [0; 6], mtu: 0, checksum_offload: false, segmentation_offload: false };
        let capabilities = device.as_ref().map_or(none, D::capabilities);
        let device_mtu = usize::from(capabilities.mtu).max(MIN_MTU);
        Self {
            device,
            interface: Interface::new(capabilities.mac, ipv4),
            mtu: device_mtu,
            device_mtu,
            path_mtus: Default::default(),
            checksum_offload: capabilities.checksum_offload,
            segmentation_offload: capabilities.checksum_offload && capabilities.segmentation_offload,
            looped: VecDeque::new(),
            outbox: VecDeque::new(),
            outbox_bytes: 0,
            parked: VecDeque::new(),
            next_id: 0,
            headers: [0; _],
            sent: Traffic::default(),
        }
    }

    /// Takes the network's word for its MTU, as far as the device allows.
    pub fn set_mtu(&mut self, mtu: u16) {
        self.mtu = usize::from(mtu).clamp(MIN_MTU, self.device_mtu);
    }

    /// Whether `ip` is this machine.
    #[inline(always)]
    pub fn is_local(&self, ip: Ip) -> bool {
        ip.is_loopback() || self.interface.owns(ip)
    }

    #[inline(always)]
    pub fn is_broadcast(&self, ip: Ip) -> bool {
        self.interface.is_broadcast(ip)
    }

    /// Whether `ip` is a broadcast or multicast address.
    #[inline(always)]
    pub fn is_group(&self, ip: Ip) -> bool {
        self.is_broadcast(ip) || ip.is_multicast()
    }

    pub fn mtu_for(&self, ip: Ip) -> usize {
        self.interface.ipv6.mtu.filter(|_| !ip.is_v4()).map_or(self.mtu, |mtu| mtu.min(self.mtu))
    }

    /// As `mtu_for`, or less if a router on the way has said so.
    pub fn datagram_mtu_for(&self, ip: Ip, now: u64) -> usize {
        self.mtu_for(ip).min(self.path_mtus.get(ip, now).unwrap_or(usize::MAX))
    }

    /// Our address for talking to `destination`, from a socket that is bound to `bound`.
    pub fn source_for(&self, bound: Ip, destination: Ip) -> Result<Ip> {
        let is_local = self.is_local(destination);
        let preferred = match () {
            () if destination.is_v4() && destination.is_loopback() => Ip::LOOPBACK_V4,
            () if is_local => destination,
            () if bound.is_loopback() && self.is_group(destination) => bound,
            () if self.is_group(destination) || self.interface.next_hop(destination).is_some() => {
                self.interface.source_for(destination).ok_or(Error::NetworkUnreachable)?
            }
            () => return Err(Error::NetworkUnreachable),
        };
        if bound != Ip::ANY_V6 && bound.is_v4() != destination.is_v4() {
            Err(Error::NetworkUnreachable)
        } else if bound.is_any() || self.is_group(bound) {
            Ok(preferred)
        } else if bound.is_loopback() && !is_local && preferred != bound {
            Err(Error::Invalid)
        } else {
            Ok(bound)
        }
    }

    /// Whether a program may queue another datagram.
    pub fn has_room(&self) -> bool {
        self.outbox_bytes < OUTBOX_BYTES
    }

    pub fn has_backlog(&self) -> bool {
        !(self.outbox.is_empty() && self.interface.frames.is_empty())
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
        if self.outbox.try_reserve(1).is_err() {
            return;
        }
        memory.charge(&packet);
        let datagram = Datagram { route, packet, id: self.take_id(), sent: 0 };
        self.outbox_bytes += datagram.cost();
        self.outbox.push_back(datagram);
    }

    pub fn loop_back(&mut self, route: Route, packet: Packet, memory: &mut Memory) {
        if self.looped.try_reserve(1).is_ok() {
            memory.charge(&packet);
            self.looped.push_back(Datagram { route, packet, id: 0, sent: 0 });
        }
    }

    /// Frees the storage that a burst has left unused.
    pub fn shrink(&mut self) {
        trim(&mut self.looped);
        trim(&mut self.parked);
        trim(&mut self.interface.frames);
    }

    fn take_id(&mut self) -> u32 {
        self.next_id = self.next_id.wrapping_add(1);
        self.next_id
    }
}

impl Datagram {
    fn cost(&self) -> usize {
        cost(self.packet.capacity())
    }
}
