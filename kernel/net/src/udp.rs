//! UDP (RFC 768) and UDP-Lite (RFC 3828), and the receive queue that every socket for datagrams has.

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};

use smoltcp::wire::{DHCP_CLIENT_PORT, DHCP_SERVER_PORT, IpProtocol, UdpPacket, checksum};

use crate::{
    Device, Error, Family, Fault, MessageFlags, Overrides, Protocol, Ready, Received, Result, SocketOption,
    Stack,
    address::{Endpoint, Flow},
    calls::{DatagramOptions, Held},
    error_queue::Report,
    icmp,
    input::Envelope,
    link::Route,
    memory::{self, Claim, Memory, try_collect},
    packet::Packet,
    table::{Entry, Kind},
};

pub const HEADER_LEN: usize = 8;
/// How much of a datagram fits an ICMP error of 576 bytes.
const MAX_QUOTED: usize = 528;
pub const UDP_LITE: IpProtocol = IpProtocol::Unknown(136);

/// What the program has last received, for its control messages.
pub enum Arrival {
    Datagram(Route, u64),
    Error(Report),
}

pub struct Udp {
    pub protocol: Protocol,
    /// Our address and the peer's, once connected.
    pub flow: Option<Flow>,
    /// Each datagram, after its sender's port and its IP header, and the time of its arrival.
    queue: VecDeque<(u16, Route, u64, Packet)>,
    /// The error queue, with the datagrams that failed.
    pub reports: VecDeque<(Report, Packet)>,
    /// What the queued buffers cost, which the receive buffer's size bounds.
    charged: usize,
    pub error: Option<Error>,
    pub read_closed: bool,
    pub write_closed: bool,
    pub last: Option<Arrival>,
    pub overrides: Overrides,
    pub options: DatagramOptions,
    /// What `MSG_MORE` or `UDP_CORK` has held back.
    pub held: Option<Box<Held>>,
    /// A bit for each kind of ICMP message that a raw socket does not want.
    pub icmp_filter: Vec<u8>,
    /// For netlink: whether it is of `NETLINK_SOCK_DIAG`.
    pub is_for_diagnostics: bool,
}

impl Udp {
    pub fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            flow: None,
            queue: VecDeque::new(),
            charged: 0,
            error: None,
            read_closed: false,
            write_closed: false,
            reports: VecDeque::new(),
            last: None,
            is_for_diagnostics: false,
            overrides: Overrides::default(),
            options: DatagramOptions::default(),
            held: None,
            icmp_filter: Vec::new(),
        }
    }

    pub fn blocks_icmp(&self, kind: u8) -> bool {
        self.icmp_filter.get(usize::from(kind / 8)).is_some_and(|bits| bits >> (kind % 8) & 1 != 0)
    }

    pub fn next_len(&self) -> Option<usize> {
        self.queue.front().map(|(.., packet)| packet.len())
    }

    pub fn recv(
        &mut self,
        len: usize,
        flags: MessageFlags,
        family: Family,
        memory: &mut Memory,
        mut copy: impl FnMut(usize, &[u8]) -> core::result::Result<(), Fault>,
    ) -> Result<Received> {
        self.last = None;
        let (arrival, sender, packet) = if flags.contains(MessageFlags::ERRQUEUE) {
            let (report, packet) = self.reports.front().ok_or(Error::WouldBlock)?;
            (Arrival::Error(*report), report.destination, packet)
        } else {
            self.error.take().map_or(Ok(()), Err)?;
            let Some(&(port, route, at, ref packet)) = self.queue.front() else {
                return if self.read_closed { Ok(Received::default()) } else { Err(Error::WouldBlock) };
            };
            (Arrival::Datagram(route, at), Endpoint { ip: route.source, port }, packet)
        };
        self.last = Some(arrival);
        let from = Some(sender.to_socket_address(family));
        let received = Received { len: len.min(packet.len()), full_len: packet.len(), from };
        if received.len > 0 {
            copy(0, &packet.bytes()[..received.len])?;
        }
        if flags.contains(MessageFlags::ERRQUEUE) {
            self.reports.pop_front().into_iter().for_each(|(_, packet)| memory.release(packet));
            self.error = self.reports.front().map(|(next, _)| next.error);
        } else if !flags.contains(MessageFlags::PEEK) {
            self.pop(memory);
        }
        Ok(received)
    }

    pub fn clear(&mut self, memory: &mut Memory) {
        while !self.queue.is_empty() {
            self.pop(memory);
        }
        self.clear_reports(memory);
        self.held.take().into_iter().for_each(|held| memory.release(held.bytes));
    }

    pub fn clear_reports(&mut self, memory: &mut Memory) {
        core::mem::take(&mut self.reports).into_iter().for_each(|(_, packet)| memory.release(packet));
    }

    fn pop(&mut self, memory: &mut Memory) {
        if let Some((.., packet)) = self.queue.pop_front() {
            self.charged -= memory::cost(packet.capacity());
            memory.release(packet);
            memory::trim(&mut self.queue);
        }
    }
}

/// Fills in the header of a datagram whose payload is in place. UDP-Lite sums only `coverage` bytes, unless that is 0.
pub fn seal(packet: &mut Packet, route: &Route, [source_port, destination_port]: [u16; 2], coverage: usize) {
    let len = packet.len();
    let covered = if coverage == 0 { len } else { coverage.min(len) };
    let mut header = UdpPacket::new_unchecked(&mut packet.bytes_mut()[..covered]);
    header.set_src_port(source_port);
    header.set_dst_port(destination_port);
    header.set_len(covered as u16);
    let sum = !checksum::combine(&[route.pseudo_sum(len), checksum::data(header.as_ref())]);
    // Zero would mean that there is no checksum.
    header.set_checksum(if sum == 0 { !0 } else { sum });
}

/// `None` if the socket is connected to someone else; otherwise whether it is connected.
fn rank(entry: &Entry, flow: &Flow) -> Option<bool> {
    let Kind::Udp(udp) = &entry.kind else { return None };
    udp.flow.map_or(Some(false), |own| {
        (own.remote.ip == flow.remote.ip
            && (own.remote.port == flow.remote.port || !udp.protocol.has_ports()))
        .then_some(true)
    })
}

impl<D: Device> Stack<D> {
    #[inline(never)]
    pub(crate) fn receive_udp(&mut self, protocol: Protocol, envelope: &Envelope, packet: &mut Packet) {
        let Some(header) = packet.bytes().get(..HEADER_LEN).map(UdpPacket::new_unchecked) else { return };
        let flow = Flow::new(envelope.destination, header.dst_port(), envelope.source, header.src_port());
        let is_lite = protocol == Protocol::UdpLite;
        let covered = if is_lite && header.len() == 0 { packet.len() } else { header.len().into() };
        let needs_check = header.checksum() != 0 || is_lite || !flow.remote.ip.is_v4();
        if !(HEADER_LEN..=packet.len()).contains(&covered) {
            return;
        }
        packet.truncate(if is_lite { usize::MAX } else { covered });
        if needs_check && !envelope.verifies(packet.bytes(), covered) {
            return;
        }
        if (flow.local.port, flow.remote.port) == (DHCP_CLIENT_PORT, DHCP_SERVER_PORT) && self.dhcp.is_some()
        {
            return self.receive_dhcp(&packet.bytes()[HEADER_LEN..]);
        }
        if envelope.is_unicast {
            match self.find_datagram_socket(protocol, &flow) {
                Some(index) => {
                    let least = self.table[index].options.amount(SocketOption::ReceiveCoverage) as usize;
                    if covered >= least.min(packet.len()) {
                        packet.advance(HEADER_LEN);
                        self.deliver_datagram(index, flow.remote, envelope, packet);
                    }
                }
                None if self.link.is_local(flow.remote.ip) => {
                    let back = Flow { local: flow.remote, remote: flow.local };
                    let kind_and_code = icmp::version(flow.local.ip).port_unreachable;
                    let problem = icmp::Problem::Unreachable(Error::ConnectionRefused);
                    let report = Report::new(problem, kind_and_code, flow.local.ip, flow.local);
                    self.report_to_udp(
                        protocol,
                        &back,
                        report,
                        &packet.bytes()[HEADER_LEN..packet.len().min(MAX_QUOTED)],
                    );
                }
                None => self.refuse_datagram(envelope, packet.bytes()),
            }
        } else if self.link.is_broadcast(flow.local.ip)
            || self.groups.has(flow.local.ip)
            || self.link.interface.ipv6.is_in(flow.local.ip)
        {
            let wants = |&index: &u32| {
                let entry = &self.table[index];
                let is_choosy =
                    matches!(&entry.kind, Kind::Udp(udp) if !udp.options.hears_all_groups(flow.local.ip));
                entry.covers(flow.local.ip)
                    && rank(entry, &flow).is_some()
                    && (!is_choosy || self.groups.has_member(flow.local.ip, index))
            };
            for index in try_collect(self.ports.sockets(protocol, flow.local.port).filter(wants)) {
                self.deliver_copy(index, flow.remote, envelope, &packet.bytes()[HEADER_LEN..]);
            }
        }
    }

    #[inline(never)]
    pub(crate) fn find_datagram_socket(&self, protocol: Protocol, flow: &Flow) -> Option<u32> {
        self.ports.choose(&self.table, protocol, flow.local, self.flows.hash(flow), |entry| rank(entry, flow))
    }

    pub(crate) fn deliver_copy(&mut self, index: u32, sender: Endpoint, envelope: &Envelope, bytes: &[u8]) {
        if let Some(mut copy) = Packet::copy_of(bytes) {
            self.deliver_datagram(index, sender, envelope, &mut copy);
        }
    }

    #[inline(never)]
    fn deliver_datagram(&mut self, index: u32, sender: Endpoint, envelope: &Envelope, packet: &mut Packet) {
        let Entry { kind: Kind::Udp(udp), options, .. } = &mut self.table[index] else { return };
        let claim = if udp.queue.is_empty() { Claim::FirstReceive } else { Claim::Bulk };
        if udp.charged < options.amount(SocketOption::ReceiveBuffer) as usize
            && udp.queue.try_reserve(1).is_ok()
            && let Some(packet) = self.memory.keep(packet, claim, 0)
        {
            udp.charged += memory::cost(packet.capacity());
            udp.queue.push_back((sender.port, envelope.route(), self.now, packet));
            self.post(index, Ready::IN);
        }
    }
}
