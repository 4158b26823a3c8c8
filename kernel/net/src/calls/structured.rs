//! The options whose values are not plain integers, in Linux's layouts.

use alloc::vec::Vec;

use linux_raw_sys::net::*;

use super::datagram_options::DatagramOption;
use crate::{
    Device, Error, Family, Protocol, Result, Socket, SocketOption, Stack,
    address::Ip,
    inventory::{DEVICE_NAMES, ETHERNET_INDEX},
    table::{Entry, Kind},
    tcp,
};

const SOL_ICMPV6: u32 = 58;
const ICMP_FILTER: u32 = 1;
/// By the value of `SocketOption::UsesReno`.
const ALGORITHMS: [&[u8]; 2] = [b"cubic", b"reno"];
const ALGORITHM_NAME_LEN: usize = 16;

impl<D: Device> Stack<D> {
    #[cold]
    pub fn set_structured_option(
        &mut self,
        socket: Socket,
        level: u32,
        name: u32,
        value: &[u8],
    ) -> Result<()> {
        let v4 = |at: usize| Some(Ip::from_v4((*value.get(at..)?.first_chunk::<4>()?).into()));
        let v6 = |at: usize| value.get(at..)?.first_chunk().copied().map(Ip::from_octets);
        let entry = self.table.get_mut(socket)?;
        if let Kind::Udp(udp) = &mut entry.kind
            && let Some(option) = DatagramOption::from_linux(level, name, entry.family)
        {
            udp.options.set(option, value)?;
            if matches!(option, DatagramOption::Cork) && !udp.options.is_on(option) {
                // As on Linux, the option is set whatever becomes of the datagram.
                let _ = self.send_held(socket.index);
            }
            return Ok(());
        }
        let (group, joins) = match (level, name, &mut entry.kind) {
            (SOL_TCP, TCP_CONGESTION, Kind::Idle | Kind::Listener(_) | Kind::Connection(_)) => {
                let name = value.split(|&byte| byte == 0).next();
                let chosen =
                    ALGORITHMS.iter().position(|&it| Some(it) == name).ok_or(Error::NoSuchAlgorithm)?;
                return entry.options.set(SocketOption::UsesReno, chosen as i32);
            }
            (SOL_SOCKET, SO_BINDTODEVICE, _) => {
                let name = value.split(|&byte| byte == 0).next();
                let index = DEVICE_NAMES.iter().position(|it| Some(it.as_bytes()) == name);
                let index =
                    index.filter(|&index| index < ETHERNET_INDEX as usize || self.link.device.is_some());
                return entry
                    .options
                    .set(SocketOption::BoundDevice, index.ok_or(Error::NoSuchDevice)? as i32);
            }
            (SOL_IP, IP_OPTIONS, _) if value.is_empty() => return Ok(()),
            (SOL_RAW | SOL_ICMPV6, ICMP_FILTER, Kind::Udp(udp)) if udp.protocol == Protocol::RawIcmp => {
                udp.icmp_filter = value.iter().copied().take(32).collect();
                return Ok(());
            }
            (SOL_IP, IP_MULTICAST_IF, Kind::Udp(_)) => {
                // An `in_addr`, or an `ip_mreq` that may have the device's index after it.
                let address = v4(if value.len() < 8 { 0 } else { 4 }).ok_or(Error::Invalid)?;
                let address = if value.get(8) == Some(&1) { Ip::LOOPBACK_V4 } else { address };
                if !address.is_any() && !self.link.is_local(address) {
                    return Err(Error::AddressNotAvailable);
                }
                let bits = i32::from_le_bytes(address.v4().octets());
                return entry.options.set(SocketOption::MulticastAddress, bits);
            }
            (SOL_IP, IP_ADD_MEMBERSHIP | IP_DROP_MEMBERSHIP, Kind::Udp(_)) => {
                (v4(4).and(v4(0)), name == IP_ADD_MEMBERSHIP)
            }
            (SOL_IPV6, IPV6_ADD_MEMBERSHIP | IPV6_DROP_MEMBERSHIP, Kind::Udp(_)) => {
                (v6(0), name == IPV6_ADD_MEMBERSHIP)
            }
            // A `group_req` has a socket address after the device's index.
            (SOL_IP | SOL_IPV6, MCAST_JOIN_GROUP | MCAST_LEAVE_GROUP, Kind::Udp(_)) => {
                (if level == SOL_IP { v4(12) } else { v6(16) }, name == MCAST_JOIN_GROUP)
            }
            _ => return Err(Error::NoSuchOption),
        };
        let group = group.ok_or(Error::Invalid)?;
        if joins { self.join_group(group, socket.index) } else { self.leave_group(group, socket.index) }
    }

    #[cold]
    pub fn structured_option(&self, socket: Socket, level: u32, name: u32) -> Result<Vec<u8>> {
        let entry = self.table.get(socket)?;
        let Entry { kind, options, .. } = entry;
        if let (Kind::Udp(udp), Some(option)) = (kind, DatagramOption::from_linux(level, name, entry.family))
        {
            return Ok(u32::from(udp.options.get(option)).to_le_bytes().into());
        }
        Ok(match (level, name, kind) {
            (SOL_TCP, _, Kind::Udp(_)) => return Err(Error::NotSupported),
            (SOL_TCP, TCP_INFO, _) => tcp::info::<D>(kind, self.link.mtu, self.now),
            (SOL_TCP, TCP_CONGESTION, _) => {
                let mut name = ALGORITHMS[options.amount(SocketOption::UsesReno) as usize].to_vec();
                name.resize(ALGORITHM_NAME_LEN, 0);
                name
            }
            (SOL_IP, IP_OPTIONS, _) => Vec::new(),
            (SOL_SOCKET, SO_BINDTODEVICE, _) => {
                match DEVICE_NAMES.get(options.amount(SocketOption::BoundDevice) as usize) {
                    Some(&"") => Vec::new(),
                    name => [name.ok_or(Error::NoSuchDevice)?.as_bytes(), &[0]].concat(),
                }
            }
            (SOL_IP, IP_MULTICAST_IF, _) => options.get(SocketOption::MulticastAddress).to_le_bytes().into(),
            (SOL_IP, IP_MTU, _) | (SOL_IPV6, IPV6_MTU, _) => {
                let peer = crate::address::Endpoint::from(self.peer_address(socket)?).ip;
                let mtu = if self.link.is_local(peer) {
                    65535
                } else {
                    self.link.datagram_mtu_for(peer, self.now) as u32
                };
                mtu.to_le_bytes().into()
            }
            (SOL_SOCKET, SO_SNDLOWAT, _) => 1_u32.to_le_bytes().into(),
            (SOL_SOCKET | SOL_IP | SOL_TCP, ..) | (SOL_UDP | SOL_UDPLITE | SOL_RAW, _, Kind::Udp(_)) => {
                return Err(Error::NoSuchOption);
            }
            // As on Linux, only IPv4 has another error for a level that it does not know.
            _ if entry.family == Family::Ipv4 && entry.protocol() != Protocol::Netlink => {
                return Err(Error::NotSupported);
            }
            _ => return Err(Error::NoSuchOption),
        })
    }
}
