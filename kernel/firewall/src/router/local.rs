//! The router as a host: it finds its neighbours, answers pings, reports errors, and has no open port.

use alloc::vec::Vec;

use smoltcp::wire::checksum;
use unikiln_net::{Ip, pseudo_sum};

use super::{Offload, Router};
use crate::{
    ETHERNET_LEN,
    packet::{NO_PORT, Packet, TCP, UDP},
    program::{Hook, Verdict},
    replies::{self, Problem},
    tracking::State,
};

impl Router {
    #[cold]
    pub(super) fn receive_arp(&mut self, port: usize, frame: &[u8]) {
        if let Some([0x08, 0x06, message @ ..]) = frame.get(12..)
            && self.ports[port].interface.receive_arp(message, self.now)
        {
            self.unpark();
        }
    }

    #[cold]
    pub(super) fn receive_local(&mut self, port: usize, packet: &Packet, frame: &[u8]) -> Option<()> {
        let (ip, is_unicast) = (&frame[ETHERNET_LEN..], self.owns(packet.destination));
        let interface = &self.ports[port].interface;
        let is_heard = is_unicast
            || interface.is_broadcast(packet.destination)
            || interface.ipv6.is_in(packet.destination);
        if !is_heard || packet.fragment.is_some() {
            return None;
        }
        let verdict = match self.filter.judge(Hook::Input, packet, ip, [port as u8, NO_PORT], self.now) {
            Verdict::Accept if packet.protocol == TCP => Verdict::Reset,
            Verdict::Accept if packet.protocol == UDP => Verdict::Reject([3, 4]),
            verdict => verdict,
        };
        if verdict != Verdict::Accept {
            return is_unicast.then(|| self.refuse(port, packet, frame, verdict))?;
        }
        let (kind, message) = (packet.icmp()?, &ip[packet.start..]);
        let pseudo = pseudo_sum(packet.source, packet.destination, packet.protocol.into(), message.len());
        if checksum::combine(&[if packet.is_v4() { 0 } else { pseudo }, checksum::data(message)]) != !0 {
            return None;
        }
        let interface = &mut self.ports[port].interface;
        if is_unicast && kind == [if packet.is_v4() { 8 } else { 128 }, 0] {
            let reply = replies::echo(packet.destination, packet, ip);
            let (output, hop) = self.route_back(port, packet.source)?;
            self.may_leave(output, &reply).then(|| self.send(output, hop, reply, Offload::default()));
        } else if !packet.is_v4()
            && interface.receive_discovery(packet.source, packet.hop_limit, message, self.now)
        {
            self.unpark();
        }
        Some(())
    }

    /// Asks the output rules about a frame of our own.
    pub(super) fn may_leave(&mut self, port: usize, frame: &[u8]) -> bool {
        Packet::from_frame(frame).is_none_or(|packet| {
            let (ip, ports) = (&frame[ETHERNET_LEN..], [NO_PORT, port as u8]);
            self.filter.judge(Hook::Output, &packet, ip, ports, self.now) == Verdict::Accept
        })
    }

    #[cold]
    pub(super) fn report(
        &mut self,
        port: usize,
        packet: &Packet,
        frame: &[u8],
        problem: Problem,
    ) -> Option<()> {
        let source = self.source_for(port, packet)?;
        let reply = self.filter.error(source, packet, &frame[ETHERNET_LEN..], problem, self.now)?;
        self.send_related(port, reply)
    }

    #[inline(never)]
    pub(super) fn refuse(
        &mut self,
        port: usize,
        packet: &Packet,
        frame: &[u8],
        verdict: Verdict,
    ) -> Option<()> {
        let source = (verdict != Verdict::Drop).then(|| self.source_for(port, packet))??;
        let reply = self.filter.refusal(verdict, source, packet, &frame[ETHERNET_LEN..], self.now)?;
        self.send_related(port, reply)
    }

    fn source_for(&self, port: usize, packet: &Packet) -> Option<Ip> {
        let own = self.owns(packet.destination).then_some(packet.destination);
        own.or_else(|| self.ports[port].interface.source_for(packet.source))
    }

    /// As on Linux, the output rules see an error or a reset as related to what caused it.
    fn send_related(&mut self, port: usize, frame: Vec<u8>) -> Option<()> {
        let packet = Packet::from_frame(&frame)?;
        let (output, hop) = self.route_back(port, packet.destination)?;
        let key = packet.key([NO_PORT, output as u8], State::Related);
        let verdict = self.filter.program.decide(Hook::Output, &key, packet.len);
        (verdict == Verdict::Accept).then(|| self.send(output, hop, frame, Offload::default()))
    }

    fn route_back(&self, port: usize, to: Ip) -> Option<(usize, Ip)> {
        if to.is_link_local() { Some((port, to)) } else { self.route(to).filter(|_| !to.is_any()) }
    }
}
