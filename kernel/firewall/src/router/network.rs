//! The router's interfaces, which are called ports here, and its routes.

use alloc::vec::Vec;

use unikiln_net::{Interface, Ip, Ipv4Config};

use crate::{
    Program,
    host::{AddressType, Host, ReversePath},
    rules::prefix,
};

pub struct Port {
    /// Its position among the devices.
    pub device: usize,
    /// 0 for the frames of that device that have no tag.
    pub vlan: u16,
    pub interface: Interface,
    pub mtu: usize,
}

struct Route {
    network: u128,
    mask: u128,
    is_v4: bool,
    via: Option<Ip>,
    port: usize,
}

pub struct Network {
    pub ports: Vec<Port>,
    /// The longest prefix is first.
    routes: Vec<Route>,
}

impl Network {
    /// `macs` are the devices'. Fails with the position of an interface that has no device.
    pub fn new(program: &Program, macs: &[[u8; 6]]) -> Result<Self, usize> {
        let (interfaces, vlans) = (program.interfaces(), program.vlans());
        let wanted = |&[high, low, ..]: &[u32; 4]| (u64::from(high) << 24 | u64::from(low)).to_be_bytes();
        let named = |mac: &[u8; 6]| interfaces.iter().position(|it| wanted(it)[2..] == *mac);
        let mut unnamed = (0..macs.len()).filter(|&device| named(&macs[device]).is_none());
        let mut ports: Vec<Port> = Vec::new();
        for (index, (words @ &[.., mtu, addresses], &[vlan, parent])) in
            interfaces.iter().zip(vlans).enumerate()
        {
            let device = if vlan != 0 {
                // A parent comes before its VLANs, except where the `firewall` suite sets an interface aside.
                Some(ports.get(parent as usize).map_or(0, |port| port.device))
            } else if wanted(words) == [0; 8] {
                unnamed.next()
            } else {
                macs.iter().position(|it| named(it) == Some(index))
            };
            let device = device.ok_or(index)?;
            let interface = configured(macs[device], program.list(addresses));
            ports.push(Port { device, vlan: vlan as u16, interface, mtu: mtu as usize });
        }
        let routes = program.routes().iter().map(|words| {
            let ((to, bits), (via, via_bits)) = (prefix(words), prefix(&words[5..]));
            let mask = !u128::MAX.unbounded_shr(bits.into());
            let via = (via_bits != 0).then_some(via);
            Route { network: to.to_bits() & mask, mask, is_v4: to.is_v4(), via, port: words[10] as usize }
        });
        Ok(Self { ports, routes: routes.collect() })
    }

    #[inline]
    fn routes_to(&self, ip: Ip) -> impl Iterator<Item = &Route> {
        let (bits, is_v4) = (ip.to_bits(), ip.is_v4());
        self.routes.iter().filter(move |route| bits & route.mask == route.network && route.is_v4 == is_v4)
    }

    /// The port and the next hop.
    #[inline]
    pub fn route(&self, destination: Ip) -> Option<(usize, Ip)> {
        self.routes_to(destination).next().map(|route| (route.port, route.via.unwrap_or(destination)))
    }

    #[inline]
    pub fn owns(&self, ip: Ip) -> bool {
        self.ports.iter().any(|port| port.interface.owns(ip))
    }

    #[inline]
    pub fn is_group(&self, ip: Ip) -> bool {
        ip.is_multicast() || self.ports.iter().any(|port| port.interface.is_broadcast(ip))
    }
}

impl Host for Network {
    fn address_type(&self, ip: Ip, only: Option<u8>) -> AddressType {
        let chosen = (0..).zip(&self.ports).filter(|(at, _)| only.is_none_or(|port| port == *at));
        let mut interfaces = chosen.map(|(_, port)| &port.interface);
        if ip.is_multicast() {
            AddressType::Multicast
        } else if ip == Ip::ANY_V4 || interfaces.clone().any(|it| it.is_broadcast(ip)) {
            AddressType::Broadcast
        } else if ip.is_loopback() && only.is_none() || interfaces.any(|it| it.owns(ip)) {
            AddressType::Local
        } else if ip.is_v4() || ip.is_link_local() || self.route(ip).is_some() {
            AddressType::Unicast
        } else {
            AddressType::Unreachable
        }
    }

    fn reverse_path(&self, source: Ip, input: u8) -> ReversePath {
        // As on Linux, IPv4 goes by the best route, and IPv6 by any.
        let mut candidates = self.routes_to(source).take(if source.is_v4() { 1 } else { usize::MAX });
        if candidates.any(|route| route.port == input.into()) {
            ReversePath::ThroughInput
        } else if self.route(source).is_some() {
            ReversePath::Elsewhere
        } else {
            ReversePath::Missing
        }
    }

    fn mtu_to(&self, ip: Ip) -> Option<usize> {
        self.route(ip).filter(|_| !self.owns(ip) && !self.is_group(ip)).map(|(port, _)| self.ports[port].mtu)
    }

    fn address_on(&self, port: u8, peer: Ip) -> Option<Ip> {
        self.ports.get(usize::from(port))?.interface.source_for(peer)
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
