//! Forwarding (RFC 1812). A frame is changed where it lies, and its buffer goes out through another device with
//! its offloads still pending. Only what must wait or be made is copied, into the outbox.

mod forward;
mod local;
mod offload;

use alloc::{collections::VecDeque, vec::Vec};

use unikiln_net::{Interface, Ip, Ipv4Config};

use crate::{Filter, packet::Packet, program::prefix, replies::Problem};
pub use offload::Offload;

const MAX_QUEUED: usize = 256;
const MAX_PARKED_BYTES: usize = 1 << 20;

struct Port {
    /// Its position among the devices.
    device: usize,
    interface: Interface,
    mtu: usize,
}

struct Route {
    network: u128,
    mask: u128,
    is_v4: bool,
    via: Option<Ip>,
    port: usize,
}

/// A frame that waits for its next hop's Ethernet address.
struct Parked {
    port: usize,
    hop: Ip,
    frame: Vec<u8>,
    offload: Offload,
}

pub struct Router {
    pub filter: Filter,
    /// Frames to send, each after its device.
    pub outbox: VecDeque<(usize, Vec<u8>, Offload)>,
    ports: Vec<Port>,
    /// The longest prefix is first.
    routes: Vec<Route>,
    parked: VecDeque<Parked>,
    now: u64,
}

impl Router {
    /// `macs` are the devices'. Fails with the position of an interface that has no device.
    pub fn new(filter: Filter, macs: &[[u8; 6]]) -> Result<Self, usize> {
        let program = &filter.program;
        let wanted = |&[high, low, ..]: &[u32; 4]| (u64::from(high) << 24 | u64::from(low)).to_be_bytes();
        let named = |mac: &[u8; 6]| program.interfaces().iter().position(|it| wanted(it)[2..] == *mac);
        let mut unnamed = (0..macs.len()).filter(|&device| named(&macs[device]).is_none());
        let mut ports = Vec::new();
        for (index, words @ &[.., mtu, addresses]) in program.interfaces().iter().enumerate() {
            let device = if wanted(words) == [0; 8] {
                unnamed.next()
            } else {
                macs.iter().position(|it| named(it) == Some(index))
            };
            let device = device.ok_or(index)?;
            let interface = configured(macs[device], program.list(addresses));
            ports.push(Port { device, interface, mtu: mtu as usize });
        }
        let routes = program.routes().iter().map(|words| {
            let ((to, bits), (via, via_bits)) = (prefix(words), prefix(&words[5..]));
            let mask = !u128::MAX.unbounded_shr(bits.into());
            let via = (via_bits != 0).then_some(via);
            Route { network: to.to_bits() & mask, mask, is_v4: to.is_v4(), via, port: words[10] as usize }
        });
        let routes = routes.collect();
        Ok(Self { filter, outbox: VecDeque::new(), ports, routes, parked: VecDeque::new(), now: 0 })
    }

    /// Call it before and after each batch of frames. Returns when it is next needed if none arrives.
    pub fn advance(&mut self, now: u64) -> u64 {
        self.now = now;
        let mut deadline = u64::MAX;
        for port in 0..self.ports.len() {
            while self.ports[port].interface.deadline() <= now
                && let Some(hop) = self.ports[port].interface.run_timers(now)
            {
                self.give_up_on(port, hop);
            }
            while let Some(frame) = self.ports[port].interface.frames.pop_front() {
                if self.may_leave(port, &frame) {
                    self.queue(port, frame, Offload::default());
                }
            }
            deadline = deadline.min(self.ports[port].interface.deadline());
        }
        deadline
    }

    /// The port and the next hop.
    #[inline]
    fn route(&self, destination: Ip) -> Option<(usize, Ip)> {
        let (bits, is_v4) = (destination.to_bits(), destination.is_v4());
        let route =
            self.routes.iter().find(|route| bits & route.mask == route.network && route.is_v4 == is_v4)?;
        Some((route.port, route.via.unwrap_or(destination)))
    }

    /// Fills in the Ethernet addresses. Returns false, and keeps a copy, if the next hop's is not yet known.
    #[inline]
    fn address(&mut self, port: usize, hop: Ip, frame: &mut [u8], offload: Offload) -> bool {
        let interface = &mut self.ports[port].interface;
        let Some(mac) = interface.resolve(hop, self.now) else {
            self.park(Parked { port, hop, frame: frame.into(), offload });
            return false;
        };
        frame[..6].copy_from_slice(&mac.0);
        frame[6..12].copy_from_slice(&interface.mac.0);
        true
    }

    fn send(&mut self, port: usize, hop: Ip, mut frame: Vec<u8>, offload: Offload) {
        if self.address(port, hop, &mut frame, offload) {
            self.queue(port, frame, offload);
        }
    }

    fn queue(&mut self, port: usize, frame: Vec<u8>, offload: Offload) {
        if self.outbox.len() < MAX_QUEUED {
            self.outbox.push_back((self.ports[port].device, frame, offload));
        }
    }

    #[cold]
    fn park(&mut self, parked: Parked) {
        self.parked.push_back(parked);
        while self.parked.len() > MAX_QUEUED / 2
            || self.parked.iter().map(|it| it.frame.len()).sum::<usize>() > MAX_PARKED_BYTES
        {
            self.parked.pop_front();
        }
    }

    /// Those whose neighbour is still unknown are parked again.
    fn unpark(&mut self) {
        for Parked { port, hop, frame, offload } in core::mem::take(&mut self.parked) {
            self.send(port, hop, frame, offload);
        }
    }

    fn give_up_on(&mut self, port: usize, hop: Ip) {
        let (lost, kept) =
            core::mem::take(&mut self.parked).into_iter().partition(|it| (it.port, it.hop) == (port, hop));
        self.parked = kept;
        for Parked { frame, .. } in VecDeque::into_iter(lost) {
            if let Some(packet) = Packet::from_frame(&frame).filter(|it| !self.owns(it.source))
                && let Some((back, _)) = self.route(packet.source)
            {
                self.report(back, &packet, &frame, Problem::Unreachable([1, 3]));
            }
        }
    }

    #[inline]
    fn owns(&self, ip: Ip) -> bool {
        self.ports.iter().any(|port| port.interface.owns(ip))
    }
}

fn configured(mac: [u8; 6], addresses: &[[u32; 5]]) -> Interface {
    let mut interface = Interface::new(mac, None);
    interface.is_router = true;
    for (ip, bits) in addresses.iter().map(|words| prefix(words)) {
        if ip.is_v4() {
            let netmask = (!u32::MAX.unbounded_shr(u32::from(bits) - 96)).into();
            interface.ipv4 =
                Some(Ipv4Config { address: ip.v4(), netmask, gateway: None, dns_servers: [None; 3] });
            continue;
        }
        if interface.ipv6.addresses.is_empty() {
            interface.start_ipv6(0);
        }
        interface.add_ipv6(ip, bits, 0);
    }
    interface
}
