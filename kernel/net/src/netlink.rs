//! The reading half of rtnetlink(7): dumps of links, addresses and routes. Nothing can be changed, and no
//! change is announced.

use alloc::vec::Vec;
use core::net::IpAddr;

use linux_raw_sys::{
    errno::EOPNOTSUPP,
    net::{AF_INET, AF_INET6},
};

use crate::{
    Device, Result, Socket, Stack,
    address::{Endpoint, Ip},
    input::Envelope,
    inventory::{DeviceInfo, ETHERNET_INDEX},
    table::Kind,
};

const HEADER_LEN: usize = 16;
const ERROR: u16 = 2;
const DONE: u16 = 3;
const GET_LINK: u16 = 18;
const GET_ADDRESS: u16 = 22;
const GET_ROUTE: u16 = 26;
const IS_MULTIPART: u16 = 2;
const DUMP: u16 = 0x300;
const SCOPE_LINK: u8 = 253;
const SCOPE_HOST: u8 = 254;
const MAIN_TABLE: u8 = 254;

/// The messages of one datagram.
struct Reply {
    bytes: Vec<u8>,
    sequence_and_port: [[u8; 4]; 2],
}

impl Reply {
    #[inline(never)]
    fn add(&mut self, kind: u16, fixed: &[&[u8]], attributes: &[(u8, &[u8])]) {
        let start = self.bytes.len();
        let flags = if kind == ERROR { 0 } else { IS_MULTIPART };
        let header =
            [&[0; 4][..], &kind.to_le_bytes(), &flags.to_le_bytes(), self.sequence_and_port.as_flattened()];
        header.iter().chain(fixed).for_each(|part| self.bytes.extend_from_slice(part));
        for &(kind, value) in attributes.iter().filter(|(_, value)| !value.is_empty()) {
            self.bytes.extend_from_slice(&[4 + value.len() as u8, 0, kind, 0]);
            self.bytes.extend_from_slice(value);
            self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        }
        let len = (self.bytes.len() - start) as u32;
        self.bytes[start..][..4].copy_from_slice(&len.to_le_bytes());
    }

    fn add_link(&mut self, device: &DeviceInfo) {
        let DeviceInfo { index, flags, hardware, mtu, mac, .. } = device;
        let broadcast = [if *index == ETHERNET_INDEX { 0xff } else { 0 }; 6];
        let fixed =
            [&[0, 0][..], &hardware.to_le_bytes(), &index.to_le_bytes(), &flags.to_le_bytes(), &[0; 4]];
        let (queue_len, is_up) = (1000_u32.to_le_bytes(), [6]);
        let attributes = [
            (3, &[device.name.as_bytes(), &[0]].concat()[..]),
            (13, &queue_len),
            (16, &is_up),
            (4, &mtu.to_le_bytes()),
            (1, mac),
            (2, &broadcast),
        ];
        self.add(GET_LINK - 2, &fixed, &attributes);
    }

    fn add_address(&mut self, device: &DeviceInfo, ip: Ip, bits: u8) {
        const IS_PERMANENT: u8 = 0x80;
        let scope = if ip.is_loopback() { SCOPE_HOST } else { u8::from(ip.is_link_local()) * SCOPE_LINK };
        let fixed = [&[family(ip), bits, IS_PERMANENT, scope][..], &device.index.to_le_bytes()];
        let broadcast = (ip.v4().to_bits() | u32::MAX.unbounded_shr(bits.into())).to_be_bytes();
        let attributes = [
            (1, &octets(ip)[..]),
            (2, &octets(ip)),
            (4, if ip.is_loopback() { &[] } else { &broadcast }),
            (3, &[device.name.as_bytes(), &[0]].concat()),
        ];
        self.add(GET_ADDRESS - 2, &fixed, &attributes[..if ip.is_v4() { 4 } else { 1 }]);
    }

    /// With `bits`, a route to the network of `ip`. Without, the default route through `ip`.
    fn add_route(&mut self, ip: Ip, bits: Option<u8>) {
        const BY_THE_KERNEL: u8 = 2;
        let scope = if bits.is_some() && ip.is_v4() { SCOPE_LINK } else { 0 };
        let fixed = [family(ip), bits.unwrap_or(0), 0, 0, MAIN_TABLE, BY_THE_KERNEL, scope, 1, 0, 0, 0, 0];
        let mut address = octets(ip);
        for bit in bits.map_or(usize::MAX, usize::from)..8 * address.len() {
            address[bit / 8] &= !(0x80 >> (bit % 8));
        }
        let kind = if bits.is_some() { 1 } else { 5 };
        self.add(GET_ROUTE - 2, &[&fixed], &[(kind, &address), (4, &ETHERNET_INDEX.to_le_bytes())]);
    }
}

fn family(ip: Ip) -> u8 {
    (if ip.is_v4() { AF_INET } else { AF_INET6 }) as u8
}

#[inline(never)]
fn octets(ip: Ip) -> Vec<u8> {
    ip.v6().octets()[if ip.is_v4() { 12 } else { 0 }..].into()
}

fn addresses(device: &DeviceInfo) -> impl Iterator<Item = (Ip, u8)> {
    device.addresses.iter().map(|&(ip, bits): &(IpAddr, u8)| (ip.into(), bits))
}

impl<D: Device> Stack<D> {
    #[cold]
    pub(crate) fn answer_netlink(&mut self, index: u32, request: &[u8]) {
        let Some(header @ &[_, _, _, _, a, b, c, d, e, f, g, h, ..]) = request.first_chunk::<HEADER_LEN>()
        else {
            return;
        };
        let (kind, flags) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
        let port = u32::from(self.table[index].binding.port).to_le_bytes();
        let mut reply = Reply { bytes: Vec::new(), sequence_and_port: [[e, f, g, h], port] };
        let is_routing = matches!(&self.table[index].kind, Kind::Udp(udp) if !udp.is_for_diagnostics);
        if is_routing && flags & DUMP != 0 && matches!(kind, GET_LINK | GET_ADDRESS | GET_ROUTE) {
            self.dump(&mut reply, kind, request.get(HEADER_LEN).copied().unwrap_or(0));
            reply.add(DONE, &[&[0; 4]], &[]);
        } else {
            reply.add(ERROR, &[&(-(EOPNOTSUPP as i32)).to_le_bytes(), header], &[]);
        }
        self.deliver_from_kernel(index, &reply.bytes);
    }

    /// Has a netlink socket receive a message.
    #[cold]
    pub fn tell_netlink(&mut self, socket: Socket, bytes: &[u8]) -> Result<()> {
        self.table.get(socket).map(drop).map(|()| self.deliver_from_kernel(socket.index, bytes))
    }

    /// Makes a new netlink socket one of `NETLINK_SOCK_DIAG`. That answers no request, as on a Linux without its
    /// modules, and so tools read `/proc/net` instead.
    #[cold]
    pub fn use_for_diagnostics(&mut self, socket: Socket) -> Result<()> {
        if let Kind::Udp(udp) = &mut self.table.get_mut(socket)?.kind {
            udp.is_for_diagnostics = true;
        }
        Ok(())
    }

    fn deliver_from_kernel(&mut self, index: u32, bytes: &[u8]) {
        let kernel = Endpoint { ip: Ip::ANY_V4, port: 0 };
        let envelope = Envelope::looped(&crate::link::Route::new(kernel.ip, kernel.ip, 0.into()), true);
        self.deliver_copy(index, kernel, &envelope, bytes);
    }

    fn dump(&self, reply: &mut Reply, kind: u16, wanted: u8) {
        let devices = self.devices();
        if kind == GET_LINK {
            return devices.iter().for_each(|device| reply.add_link(device));
        }
        let interface = &self.link.interface;
        let gateway = interface.ipv4.and_then(|ipv4| ipv4.gateway).map(Ip::from_v4);
        // As on Linux, all of one family comes before the next.
        for (current, other, router) in
            [(AF_INET, AF_INET6, gateway), (AF_INET6, AF_INET, interface.ipv6.router.map(|(ip, _)| ip))]
        {
            if u32::from(wanted) == other {
                continue;
            }
            router.filter(|_| kind == GET_ROUTE).into_iter().for_each(|ip| reply.add_route(ip, None));
            for device in &devices {
                for (ip, bits) in addresses(device).filter(|&(ip, _)| family(ip) == current as u8) {
                    if kind == GET_ADDRESS {
                        reply.add_address(device, ip, bits);
                    } else if !ip.is_loopback() {
                        reply.add_route(ip, Some(bits));
                    }
                }
            }
        }
    }
}
