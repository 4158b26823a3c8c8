//! The devices and their addresses, as a program lists them.

use alloc::{vec, vec::Vec};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::{Device, Family, Stack};

pub const LOOPBACK_INDEX: u32 = 1;
pub const ETHERNET_INDEX: u32 = 2;

/// By index.
pub const DEVICE_NAMES: [&str; 3] = ["", "lo", "eth0"];

pub struct DeviceInfo {
    pub index: u32,
    pub name: &'static str,
    /// Linux's `IFF_*`.
    pub flags: u32,
    /// Linux's `ARPHRD_*`.
    pub hardware: u16,
    pub mtu: u32,
    pub mac: [u8; 6],
    /// With the length of each one's prefix.
    pub addresses: Vec<(IpAddr, u8)>,
    /// The default routers that it leads to.
    pub routers: Vec<IpAddr>,
}

impl<D: Device> Stack<D> {
    /// Shows `visit` the two ends of each connection in TIME_WAIT.
    #[cold]
    pub fn each_time_wait(&self, visit: &mut dyn FnMut([SocketAddr; 2])) {
        for flow in self.flows.waiting_flows() {
            let family = if flow.local.ip.is_v4() { Family::Ipv4 } else { Family::Ipv6 };
            visit([flow.local, flow.remote].map(|end| end.to_socket_address(family)));
        }
    }

    #[cold]
    pub fn devices(&self) -> Vec<DeviceInfo> {
        const UP_AND_RUNNING: u32 = 0x1_0041;
        let mut all = vec![DeviceInfo {
            index: LOOPBACK_INDEX,
            name: DEVICE_NAMES[LOOPBACK_INDEX as usize],
            flags: UP_AND_RUNNING | 0x8,
            hardware: 772,
            mtu: 65536,
            mac: [0; 6],
            addresses: vec![(Ipv4Addr::LOCALHOST.into(), 8), (Ipv6Addr::LOCALHOST.into(), 128)],
            routers: Vec::new(),
        }];
        let interface = &self.link.interface;
        let ipv4 = interface.ipv4.map(|it| (it.address.into(), it.netmask.to_bits().leading_ones() as u8));
        let ipv6 = interface.ipv6.addresses.iter().map(|it| (it.ip.v6().into(), it.prefix_bits));
        let gateway = interface.ipv4.and_then(|it| it.gateway).map(IpAddr::from);
        if self.link.device.is_some() {
            all.push(DeviceInfo {
                index: ETHERNET_INDEX,
                name: DEVICE_NAMES[ETHERNET_INDEX as usize],
                // It can broadcast and multicast.
                flags: UP_AND_RUNNING | 0x1002,
                hardware: 1,
                mtu: self.link.mtu as u32,
                mac: interface.mac.0,
                addresses: ipv4.into_iter().chain(ipv6).collect(),
                routers: gateway
                    .into_iter()
                    .chain(interface.ipv6.router.map(|(ip, _)| ip.v6().into()))
                    .collect(),
            });
        }
        all
    }
}
