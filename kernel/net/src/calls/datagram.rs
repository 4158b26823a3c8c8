//! Sending datagrams, and the control messages that go with a datagram in either direction.

use core::net::SocketAddr;

use linux_raw_sys::net::*;

use super::datagram_options::{DatagramOption, UDP_SEGMENT};
use super::transfer::Copied;
use crate::{
    Device, Error, FlushNeed, Protocol, Result, Socket, SocketOption, Stack,
    address::Ip,
    icmp,
    link::Route,
    memory::Claim,
    packet::Packet,
    stack::FOR_OUTBOX,
    table::{Entry, Kind},
    time::SECOND,
    udp::{self, Arrival},
};

/// What fits a datagram of IPv6. IPv4 counts its own header too.
pub(super) const MAX_PAYLOAD: usize = u16::MAX as usize - udp::HEADER_LEN;

/// What the control messages of one `sendmsg` choose.
#[derive(Clone, Copy, Default)]
pub struct Overrides {
    pub(super) source: Option<Ip>,
    pub(super) time_to_live: Option<u8>,
    pub(super) type_of_service: Option<u8>,
    pub(super) segment_bytes: Option<u16>,
    /// For data that the stack has already taken: it may fill the outbox past a program's share.
    pub(super) cannot_wait: bool,
}

impl Overrides {
    pub fn add(&mut self, level: u32, kind: u32, data: &[u8]) -> Result<()> {
        let byte = || match *data {
            [0xff, 0xff, 0xff, 0xff] if level == SOL_IPV6 => Ok(None),
            [value, 0, 0, 0] => Ok(Some(value)),
            [value] if kind == IP_TOS => Ok(Some(value)),
            _ => Err(Error::Invalid),
        };
        match (level, kind, data) {
            (SOL_IP, IP_TTL, _) | (SOL_IPV6, IPV6_HOPLIMIT, _) => self.time_to_live = byte()?,
            (SOL_IP, IP_TOS, _) | (SOL_IPV6, IPV6_TCLASS, _) => self.type_of_service = byte()?,
            (SOL_IP, IP_PKTINFO, &[_, _, _, _, a, b, c, d, _, _, _, _]) => {
                self.source = Some(Ip::from_v4([a, b, c, d].into()));
            }
            (SOL_IPV6, IPV6_PKTINFO, _) => {
                self.source = Some(Ip::from_octets(*data.first_chunk().ok_or(Error::Invalid)?));
            }
            (SOL_UDP, UDP_SEGMENT, &[low, high]) => {
                self.segment_bytes = Some(u16::from_le_bytes([low, high]))
            }
            // These are for Unix sockets, and Linux lets them pass on any other.
            (SOL_SOCKET, SCM_RIGHTS | SCM_CREDENTIALS, _) => {}
            (SOL_IP | SOL_IPV6 | SOL_SOCKET | SOL_UDP, ..) => return Err(Error::Invalid),
            _ => {}
        }
        Ok(())
    }
}

impl<D: Device> Stack<D> {
    /// Applies to the next call of [`Self::send`] on the socket, if it is for datagrams.
    pub fn override_next_send(&mut self, socket: Socket, overrides: Overrides) {
        if let Ok(Entry { kind: Kind::Udp(udp), .. }) = self.table.get_mut(socket) {
            udp.overrides = overrides;
        }
    }

    /// Gives the level, kind and data of each control message for the datagram that was last received.
    /// `wall_clock` converts a time of the stack's.
    pub fn control_messages(
        &self,
        socket: Socket,
        wall_clock: fn(u64) -> u64,
        emit: &mut dyn FnMut(u32, u32, &[u8]),
    ) {
        use SocketOption::*;
        let Ok(Entry { kind: Kind::Udp(udp), options, family, .. }) = self.table.get(socket) else { return };
        let (route, arrived_at) = match udp.last {
            Some(Arrival::Datagram(route, at)) => (route, at),
            Some(Arrival::Error(ref report)) => return report.emit(*family, emit),
            None => return,
        };
        let mut offer = |option, level, kind, parts: &[&[u8]]| {
            if options.is_on(option) {
                emit(level, kind, &parts.concat());
            }
        };
        for (option, kind, unit) in
            [(ReceiveMicroseconds, SO_TIMESTAMP_OLD, 1000), (ReceiveNanoseconds, SO_TIMESTAMPNS_OLD, 1)]
        {
            if options.is_on(option) {
                let time = wall_clock(arrived_at);
                offer(
                    option,
                    SOL_SOCKET,
                    kind,
                    &[&(time / SECOND).to_le_bytes(), &(time % SECOND / unit).to_le_bytes()],
                );
            }
        }
        let (hops, class) = ([route.time_to_live, 0, 0, 0], [route.type_of_service, 0, 0, 0]);
        let device = route.destination.device_index().to_le_bytes();
        offer(ReceiveInfoV6, SOL_IPV6, IPV6_PKTINFO, &[&route.destination.v6().octets(), &device]);
        if route.destination.is_v4() {
            let is_group = self.link.is_group(route.destination);
            let local = self.link.interface.source_for(route.source).filter(|_| is_group);
            let [local, destination] = [local.unwrap_or(route.destination), route.destination].map(Ip::v4);
            offer(ReceiveInfo, SOL_IP, IP_PKTINFO, &[&device, &local.octets(), &destination.octets()]);
            offer(ReceiveTimeToLive, SOL_IP, IP_TTL, &[&hops]);
            offer(ReceiveTypeOfService, SOL_IP, IP_TOS, &[&class[..1]]);
        } else {
            offer(ReceiveHopLimit, SOL_IPV6, IPV6_HOPLIMIT, &[&hops]);
            offer(ReceiveTrafficClass, SOL_IPV6, IPV6_TCLASS, &[&class]);
        }
    }

    /// Has the socket told when the outbox has room again.
    pub(super) fn wait_for_outbox(&mut self, index: u32) -> Error {
        self.waiting.push(FOR_OUTBOX, index);
        Error::WouldBlock
    }

    #[inline(never)]
    pub(super) fn send_datagram(
        &mut self,
        index: u32,
        len: usize,
        to: Option<SocketAddr>,
        overrides: Overrides,
        copy: &mut dyn FnMut(usize, &mut [u8]) -> Copied,
    ) -> Result<usize> {
        let Kind::Udp(udp) = &mut self.table[index].kind else { return Err(Error::NotSupported) };
        let (protocol, connected) = (udp.protocol, udp.flow);
        let header_len = if protocol.has_ports() { udp::HEADER_LEN } else { 0 };
        if len > usize::from(u16::MAX) {
            return Err(Error::MessageTooLong);
        }
        if protocol == Protocol::Netlink {
            let mut request = Packet::try_zeroed(len).ok_or(Error::NoBuffers)?;
            copy(0, request.bytes_mut())?;
            self.answer_netlink(index, request.bytes());
            return Ok(len);
        }
        let mut flow = match to {
            Some(address) if address.port() == 0 && protocol.has_ports() => return Err(Error::Invalid),
            Some(address) => self.flow_to(index, address)?,
            None => connected.ok_or(Error::DestinationRequired)?,
        };
        if let Some(source) = overrides.source.filter(|source| !source.is_any()) {
            if !self.link.is_local(source) || source.is_v4() != flow.remote.ip.is_v4() {
                return Err(Error::Invalid);
            }
            flow.local.ip = source;
        }
        if header_len + len + if flow.remote.ip.is_v4() { 20 } else { 0 } > usize::from(u16::MAX) {
            return Err(Error::MessageTooLong);
        }
        let Entry { kind: Kind::Udp(udp), options, .. } = &mut self.table[index] else { return Ok(0) };
        udp.error.take().or(udp.write_closed.then_some(Error::BrokenPipe)).map_or(Ok(()), Err)?;
        // A group that is sent to from a loopback address is on that device.
        let is_local = self.link.is_local(flow.remote.ip) || flow.local.ip.is_loopback();
        let mut route = Route::for_socket(&flow, protocol.number(flow.remote.ip), options);
        route.must_stay_whole = options.forbids_fragments()
            || !flow.remote.ip.is_v4() && udp.options.is_on(DatagramOption::ForbidsIpv6Fragments);
        let mtu = || match options.amount(SocketOption::MtuDiscovery) {
            IP_PMTUDISC_PROBE => self.link.mtu_for(flow.remote.ip),
            _ => self.link.datagram_mtu_for(flow.remote.ip, self.now),
        };
        if route.must_stay_whole && !is_local && route.header_len() + header_len + len > mtu() {
            return Err(Error::MessageTooLong);
        }
        if !is_local && !self.link.has_room() && !overrides.cannot_wait {
            return Err(self.wait_for_outbox(index));
        }
        if !self.memory.allows(Claim::FirstSend, header_len + len) {
            return Err(Error::NoBuffers);
        }
        let mut packet = Packet::try_zeroed(header_len + len).ok_or(Error::NoBuffers)?;
        if len > 0 {
            copy(0, &mut packet.bytes_mut()[header_len..])?;
        }
        if flow.remote.ip.is_multicast() {
            route.time_to_live = options.get(SocketOption::MulticastTimeToLive) as u8;
        }
        route.time_to_live = overrides.time_to_live.unwrap_or(route.time_to_live);
        route.type_of_service = overrides.type_of_service.unwrap_or(route.type_of_service);
        if protocol.has_ports() {
            let coverage = options.amount(SocketOption::SendCoverage) as usize;
            udp::seal(&mut packet, &route, [flow.local.port, flow.remote.port], coverage);
        } else {
            icmp::seal(packet.bytes_mut(), &route, protocol, flow.local.port)?;
        }
        let is_heard_here = self.link.is_broadcast(flow.remote.ip)
            || options.is_on(SocketOption::MulticastLoop) && self.groups.has(flow.remote.ip);
        if is_heard_here && let Some(copy) = Packet::copy_of(packet.bytes()) {
            self.link.loop_back(route, copy, &mut self.memory);
        }
        if !(is_local && self.link.is_group(flow.remote.ip)) {
            self.link.queue(route, packet, &mut self.memory);
        }
        let is_urgent = is_local || is_heard_here || !self.link.has_room();
        self.need_flush(if is_urgent { FlushNeed::Now } else { FlushNeed::Soon });
        Ok(len)
    }
}
