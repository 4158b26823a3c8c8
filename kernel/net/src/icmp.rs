//! ICMP for both families (RFC 792, RFC 4443): answers echo requests, reports closed UDP ports, passes errors on
//! to sockets, and serves echo and raw sockets.

use smoltcp::wire::{IPV4_HEADER_LEN, IPV6_HEADER_LEN, IpProtocol, Ipv4Packet, UDP_HEADER_LEN, checksum};

use crate::{
    Device, Error, Protocol, Result, Stack,
    address::{Endpoint, Flow, Ip},
    error_queue::Report,
    input::Envelope,
    interface::MLD_QUERY,
    link::{Extent, Route},
    memory::try_collect,
    packet::Packet,
    shard::Handoff,
    table::Kind,
    tcp::Seq,
    time::MILLISECOND,
};

const HEADER_LEN: usize = 8;
const ERROR_INTERVAL: u64 = MILLISECOND;
const ERROR_BURST: u64 = 50;

/// What a router or peer says about a packet of ours.
#[derive(Clone, Copy)]
pub enum Problem {
    Unreachable(Error),
    TooBig { mtu: u16 },
}

/// The numbers in which the two versions differ.
pub struct Version {
    pub protocol: IpProtocol,
    echo_request: u8,
    echo_reply: u8,
    pub port_unreachable: [u8; 2],
}

pub fn version(ip: Ip) -> &'static Version {
    if ip.is_v4() {
        &Version { protocol: IpProtocol::Icmp, echo_request: 8, echo_reply: 0, port_unreachable: [3, 3] }
    } else {
        &Version {
            protocol: IpProtocol::Icmpv6,
            echo_request: 128,
            echo_reply: 129,
            port_unreachable: [1, 4],
        }
    }
}

fn problem(is_v4: bool, [kind, code, .., high, low]: [u8; HEADER_LEN]) -> Option<Problem> {
    Some(Problem::Unreachable(match (is_v4, kind, code) {
        (true, 3, 4) | (false, 2, _) => {
            return Some(Problem::TooBig { mtu: u16::from_be_bytes([high, low]) });
        }
        (true, 3, 0 | 6 | 9 | 11) | (false, 1, 0) => Error::NetworkUnreachable,
        (true, 3, 2 | 3) | (false, 1, 4) => Error::ConnectionRefused,
        (false, 1, 1 | 5 | 6) => Error::AccessDenied,
        (true, 3, _) | (true, 11, 0) | (false, 1, _) | (false, 3, 0) => Error::HostUnreachable,
        _ => return None,
    }))
}

/// Only version 6 sums a pseudo-header.
#[inline(never)]
fn sum(route: &Route, message: &[u8]) -> u16 {
    let pseudo = if route.source.is_v4() { 0 } else { route.pseudo_sum(message.len()) };
    !checksum::combine(&[pseudo, checksum::data(message)])
}

fn fill_checksum(route: &Route, message: &mut [u8]) {
    message[2..4].fill(0);
    let sum = sum(route, message);
    message[2..4].copy_from_slice(&sum.to_be_bytes());
}

/// Completes what a program sends. `port` is an echo socket's identifier.
pub fn seal(message: &mut [u8], route: &Route, protocol: Protocol, port: u16) -> Result<()> {
    if protocol == Protocol::Echo {
        if message.len() < HEADER_LEN || message[..2] != [version(route.source).echo_request, 0] {
            return Err(Error::Invalid);
        }
        message[4..6].copy_from_slice(&port.to_be_bytes());
    } else if route.source.is_v4() {
        return Ok(());
    }
    if message.len() < 4 {
        return Err(Error::Invalid);
    }
    fill_checksum(route, message);
    Ok(())
}

impl Envelope {
    /// The IP header and `payload`. The header is rebuilt, since loopback and reassembly keep none.
    fn quote(&self, room: usize, payload_len: usize, payload: &[u8]) -> Option<Packet> {
        let route = self.route();
        let mut packet = Packet::try_zeroed(room + route.header_len() + payload.len())?;
        let (header, rest) = packet.bytes_mut()[room..].split_at_mut(route.header_len());
        route.write_header(header, &Extent::whole(0, payload_len));
        rest.copy_from_slice(payload);
        Some(packet)
    }
}

impl<D: Device> Stack<D> {
    #[cold]
    pub(crate) fn receive_icmp(&mut self, envelope: &Envelope, message: &[u8]) {
        let (version, is_v4) = (version(envelope.source), envelope.source.is_v4());
        let Some(&header @ [kind, code, _, _, high, low, ..]) = message.first_chunk::<HEADER_LEN>() else {
            return;
        };
        if envelope.protocol != version.protocol || sum(&envelope.route(), message) != 0 {
            return;
        }
        self.deliver_raw(envelope, message);
        let hops = envelope.time_to_live;
        if !is_v4 && kind == MLD_QUERY {
            return self.receive_mld_query(envelope, message);
        }
        if !is_v4 && kind > version.echo_reply {
            self.hand_off(|| Some(Handoff::Discovery(envelope.source, hops, Packet::copy_of(message)?)));
        }
        if !is_v4 && self.link.interface.receive_discovery(envelope.source, hops, message, self.now) {
            self.on_new_neighbour();
        } else if [kind, code] == [version.echo_request, 0] && (envelope.is_unicast || !is_v4) {
            self.reply_icmp(envelope, [version.echo_reply, 0], Packet::copy_of(message));
        } else if kind == version.echo_reply {
            let flow = Flow::new(envelope.destination, u16::from_be_bytes([high, low]), envelope.source, 0);
            if let Some(index) = self.find_datagram_socket(Protocol::Echo, &flow) {
                self.deliver_copy(index, flow.remote, envelope, message);
            }
        } else if let Some(problem) = problem(is_v4, header) {
            self.report_problem(envelope.source, [kind, code], &message[HEADER_LEN..], problem);
        }
    }

    /// As on Linux, only an IPv4 socket gets the IP header.
    fn deliver_raw(&mut self, envelope: &Envelope, message: &[u8]) {
        let sender = Endpoint { ip: envelope.source, port: 0 };
        let wants = |&index: &u32| {
            let entry = &self.table[index];
            let Kind::Udp(socket) = &entry.kind else { return false };
            entry.covers(envelope.destination)
                && socket.flow.is_none_or(|flow| flow.remote.ip == sender.ip)
                && !socket.blocks_icmp(message[0])
        };
        let port = u8::from(envelope.protocol).into();
        for index in try_collect(self.ports.sockets(Protocol::RawIcmp, port).filter(wants)) {
            if !sender.ip.is_v4() {
                self.deliver_copy(index, sender, envelope, message);
            } else if let Some(whole) = envelope.quote(0, message.len(), message) {
                self.deliver_copy(index, sender, envelope, whole.bytes());
            }
        }
    }

    /// `quoted` is the start of our packet, so its length field cannot be checked.
    fn report_problem(
        &mut self,
        offender: Ip,
        kind_and_code: [u8; 2],
        quoted: &[u8],
        problem: Problem,
    ) -> Option<()> {
        let (local, remote, protocol, header_len) = if offender.is_v4() {
            let header = Ipv4Packet::new_unchecked(quoted.get(..IPV4_HEADER_LEN)?);
            let [local, remote] = [header.src_addr(), header.dst_addr()].map(Ip::from_v4);
            (local, remote, header.next_header(), header.header_len().into())
        } else {
            let [local, remote] =
                [8, 24].map(|at| quoted.get(at..)?.first_chunk().copied().map(Ip::from_octets));
            (local?, remote.filter(|ip| !ip.is_v4())?, quoted[6].into(), IPV6_HEADER_LEN)
        };
        let &[a, b, c, d, e, f, g, h] = quoted.get(header_len..)?.first_chunk()?;
        let flow = Flow::new(local, u16::from_be_bytes([a, b]), remote, u16::from_be_bytes([c, d]));
        match (protocol, problem) {
            _ if self.link.is_local(remote) => {}
            (IpProtocol::Tcp, _) => self.report_to_tcp(&flow, Seq(u32::from_be_bytes([e, f, g, h])), problem),
            (IpProtocol::Udp, _) => {
                let report = Report::new(problem, kind_and_code, offender, flow.remote);
                self.report_to_udp(Protocol::Udp, &flow, report, &quoted[header_len + UDP_HEADER_LEN..]);
            }
            (IpProtocol::Icmp | IpProtocol::Icmpv6, _) if a == version(remote).echo_request => {
                let flow = Flow::new(local, u16::from_be_bytes([e, f]), remote, 0);
                let report = Report::new(problem, kind_and_code, offender, flow.remote);
                self.report_to_udp(Protocol::Echo, &flow, report, &quoted[header_len..]);
            }
            _ => {}
        }
        Some(())
    }

    /// Tells the sender of `datagram` that no socket has its port.
    #[cold]
    pub(crate) fn refuse_datagram(&mut self, envelope: &Envelope, datagram: &[u8]) {
        if self.icmp_clock >= self.now + ERROR_BURST * ERROR_INTERVAL {
            return;
        }
        self.icmp_clock = self.icmp_clock.max(self.now) + ERROR_INTERVAL;
        let reply = envelope.quote(HEADER_LEN, datagram.len(), &datagram[..UDP_HEADER_LEN]);
        self.reply_icmp(envelope, version(envelope.source).port_unreachable, reply);
    }

    fn reply_icmp(&mut self, to: &Envelope, kind_and_code: [u8; 2], packet: Option<Packet>) {
        let source =
            if to.is_unicast { Some(to.destination) } else { self.link.interface.source_for(to.source) };
        let (Some(source), Some(mut packet)) = (source.filter(|_| !to.source.is_any()), packet) else {
            return;
        };
        let route = Route::new(source, to.source, version(source).protocol);
        packet.bytes_mut()[..2].copy_from_slice(&kind_and_code);
        fill_checksum(&route, packet.bytes_mut());
        self.link.queue(route, packet, &mut self.memory);
    }
}
