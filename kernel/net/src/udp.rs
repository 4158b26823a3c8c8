//! UDP (RFC 768).

use alloc::{collections::VecDeque, vec::Vec};

use smoltcp::wire::{DHCP_CLIENT_PORT, DHCP_SERVER_PORT, UDP_HEADER_LEN, UdpPacket, checksum};

use crate::{
    Device, Error, Family, Fault, MessageFlags, Protocol, Ready, Received, Result, SocketOption, Stack,
    address::{Endpoint, Flow, Ip},
    input::Envelope,
    link::Route,
    memory::{self, Claim, Memory},
    packet::Packet,
    table::{Entry, Kind},
};

pub const MAX_PAYLOAD: usize = 65507;

#[derive(Default)]
pub struct Udp {
    /// Our address and the peer's, once connected.
    pub flow: Option<Flow>,
    queue: VecDeque<(Endpoint, Packet)>,
    /// What the queued buffers cost, which the receive buffer's size bounds.
    charged: usize,
    pub error: Option<Error>,
    pub read_closed: bool,
    pub write_closed: bool,
}

impl Udp {
    pub fn next_len(&self) -> Option<usize> {
        self.queue.front().map(|(_, packet)| packet.len())
    }

    pub fn recv(
        &mut self,
        len: usize,
        flags: MessageFlags,
        family: Family,
        memory: &mut Memory,
        mut copy: impl FnMut(usize, &[u8]) -> core::result::Result<(), Fault>,
    ) -> Result<Received> {
        self.error.take().map_or(Ok(()), Err)?;
        let Some((sender, packet)) = self.queue.front() else {
            return if self.read_closed { Ok(Received::default()) } else { Err(Error::WouldBlock) };
        };
        let from = Some(sender.to_socket_address(family));
        let received = Received { len: len.min(packet.len()), full_len: packet.len(), from };
        if received.len > 0 {
            copy(0, &packet.bytes()[..received.len])?;
        }
        if !flags.contains(MessageFlags::PEEK) {
            self.pop(memory);
        }
        Ok(received)
    }

    pub fn clear(&mut self, memory: &mut Memory) {
        while !self.queue.is_empty() {
            self.pop(memory);
        }
    }

    fn pop(&mut self, memory: &mut Memory) {
        if let Some((_, packet)) = self.queue.pop_front() {
            self.charged -= memory::cost(packet.capacity());
            memory.release(packet);
            memory::trim(&mut self.queue);
        }
    }
}

/// Fills in the header of a datagram whose payload is in place.
pub fn seal(packet: &mut Packet, route: &Route, source_port: u16, destination_port: u16) {
    let len = packet.len();
    let mut header = UdpPacket::new_unchecked(packet.bytes_mut());
    header.set_src_port(source_port);
    header.set_dst_port(destination_port);
    header.set_len(len as u16);
    let sum = !checksum::combine(&[route.pseudo_sum(len), checksum::data(header.as_ref())]);
    // Zero would mean that there is no checksum.
    header.set_checksum(if sum == 0 { !0 } else { sum });
}

/// `None` if the socket is connected to someone else; otherwise whether it is connected.
fn rank(entry: &Entry, flow: &Flow) -> Option<bool> {
    let Kind::Udp(udp) = &entry.kind else { return None };
    udp.flow.map_or(Some(false), |own| (own.remote == flow.remote).then_some(true))
}

impl<D: Device> Stack<D> {
    #[inline(never)]
    pub(crate) fn receive_udp(&mut self, envelope: &Envelope, packet: &mut Packet) {
        let Ok(header) = UdpPacket::new_checked(packet.bytes()) else { return };
        let flow = Flow::new(envelope.destination, header.dst_port(), envelope.source, header.src_port());
        let has_checksum = header.checksum() != 0;
        packet.truncate(header.len().into());
        if has_checksum && !envelope.verifies(packet.bytes()) {
            return;
        }
        if (flow.local.port, flow.remote.port) == (DHCP_CLIENT_PORT, DHCP_SERVER_PORT) && self.dhcp.is_some()
        {
            return self.receive_dhcp(&packet.bytes()[UDP_HEADER_LEN..]);
        }
        if envelope.is_unicast {
            match self.find_udp(&flow) {
                Some(index) => self.deliver_datagram(index, flow.remote, packet),
                None if self.link.is_local(flow.remote.ip) => {
                    self.report_to_udp(
                        &Flow { local: flow.remote, remote: flow.local },
                        Error::ConnectionRefused,
                    );
                }
                None if flow.remote.ip != Ip::ANY_V4 => self.refuse_datagram(envelope, packet.bytes()),
                None => {}
            }
        } else if self.link.is_broadcast(flow.local.ip) {
            let wants = |&index: &u32| {
                self.table[index].covers(flow.local.ip) && rank(&self.table[index], &flow).is_some()
            };
            for index in self.ports.sockets(Protocol::Udp, flow.local.port).filter(wants).collect::<Vec<_>>()
            {
                let mut copy = Packet::with_capacity(packet.len());
                copy.append(packet.bytes());
                self.deliver_datagram(index, flow.remote, &mut copy);
            }
        }
    }

    pub(crate) fn report_to_udp(&mut self, flow: &Flow, error: Error) {
        let Some(index) = self.find_udp(flow) else { return };
        let Entry { kind: Kind::Udp(udp), options, .. } = &mut self.table[index] else { return };
        let is_hard = udp.flow.is_some() && error == Error::ConnectionRefused;
        if is_hard || options.is_on(SocketOption::ReceiveErrors) {
            udp.error = Some(error);
            self.post(index, Ready::ERR);
        }
    }

    fn find_udp(&self, flow: &Flow) -> Option<u32> {
        self.ports
            .choose(&self.table, Protocol::Udp, flow.local, self.flows.hash(flow), |entry| rank(entry, flow))
    }

    fn deliver_datagram(&mut self, index: u32, sender: Endpoint, packet: &mut Packet) {
        let Entry { kind: Kind::Udp(udp), options, .. } = &mut self.table[index] else { return };
        packet.advance(UDP_HEADER_LEN);
        let claim = if udp.queue.is_empty() { Claim::FirstReceive } else { Claim::Bulk };
        if udp.charged < options.amount(SocketOption::ReceiveBuffer) as usize
            && let Some(packet) = self.memory.keep(packet, claim, 0)
        {
            udp.charged += memory::cost(packet.capacity());
            udp.queue.push_back((sender, packet));
            self.post(index, Ready::IN);
        }
    }
}
