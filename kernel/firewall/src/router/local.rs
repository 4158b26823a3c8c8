//! The router as a host: it finds its neighbours, answers pings, reports errors, and has no open port.

use alloc::vec::Vec;

use unikiln_net::Ip;

use super::{Offload, Router};
use crate::{
    host::Host,
    packet::{NO_PORT, Packet, TCP, UDP},
    passage::{Checksum, Passage},
    replies::{self, Problem},
    rules::{Hook, Verdict},
    tracking::{Link, State},
};

const PORT_UNREACHABLE: Problem = Problem::Unreachable([3, 4]);

impl Router {
    #[cold]
    pub(super) fn receive_arp(&mut self, port: usize, frame: &[u8]) {
        if let Some([0x08, 0x06, message @ ..]) = frame.get(12..)
            && self.network.ports[port].interface.receive_arp(message, self.now)
        {
            self.unpark();
        }
    }

    #[cold]
    pub(super) fn receive_local(&mut self, passage: &mut Passage) -> Option<()> {
        let (port, destination) = (usize::from(passage.ports[0]), passage.packet.destination);
        let (interface, is_unicast) = (&self.network.ports[port].interface, self.network.owns(destination));
        let is_heard = is_unicast || interface.is_broadcast(destination) || interface.ipv6.is_in(destination);
        (is_heard && passage.packet.fragment.is_none()).then_some(())?;
        let verdict = self.filter.finish(Hook::Input, passage, &self.network, self.now);
        self.obey(verdict, passage)?;
        let (packet, kind) = (passage.packet, passage.packet.icmp());
        let is_known = matches!(packet.protocol, TCP | UDP) || kind.is_some();
        (is_known && passage.has_right_checksum()).then_some(())?;
        let interface = &mut self.network.ports[port].interface;
        match packet.protocol {
            TCP if is_unicast => {
                let reset =
                    self.filter.refusal(Verdict::Reset, destination, &packet, passage.ip(), self.now)?;
                self.originate(reset, port as u8, None)
            }
            UDP if is_unicast => self.report(passage, PORT_UNREACHABLE),
            // It came in fragments, and this is only the first.
            _ if passage.segment().len() < packet.transport_len => None,
            _ if is_unicast && kind == Some([if packet.is_v4() { 8 } else { 128 }, 0]) => {
                self.originate(replies::echo(destination, &packet, passage.ip()), port as u8, None)
            }
            _ => (kind.is_some()
                && !packet.is_v4()
                && interface.receive_discovery(packet.source, packet.hop_limit, passage.segment(), self.now))
            .then(|| self.unpark()),
        }
    }

    /// Asks the rules about a frame of ARP or neighbour discovery, which has its port and its addresses already.
    pub(super) fn may_discover(&mut self, port: usize, frame: &mut [u8]) -> bool {
        Packet::from_frame(frame).is_none_or(|packet| {
            let mut passage = Passage::outgoing(frame, packet, port as u8, Checksum::Trusted);
            self.filter.traverse(Hook::Output, &mut passage, &self.network, self.now) == Verdict::Accept
                && self.filter.finish(Hook::Postrouting, &mut passage, &self.network, self.now)
                    == Verdict::Accept
        })
    }

    #[cold]
    pub(super) fn report(&mut self, cause: &Passage, problem: Problem) -> Option<()> {
        let error =
            self.filter.error(self.source_for(cause)?, &cause.packet, cause.ip(), problem, self.now)?;
        self.originate(error, cause.ports[0], cause.link)
    }

    #[inline(never)]
    pub(super) fn refuse(&mut self, cause: &Passage, verdict: Verdict) -> Option<()> {
        (!self.network.is_group(cause.packet.destination)).then_some(())?;
        let reply =
            self.filter.refusal(verdict, self.source_for(cause)?, &cause.packet, cause.ip(), self.now)?;
        if let Some(link) = cause.link.filter(|_| verdict == Verdict::Reset) {
            self.filter.tracker.abort(link, self.now);
        }
        self.originate(reply, cause.ports[0], cause.link)
    }

    /// The address from which we answer the packet.
    fn source_for(&self, cause: &Passage) -> Option<Ip> {
        let Packet { source, destination, .. } = cause.packet;
        if self.network.owns(destination) {
            return Some(destination);
        }
        // As on Linux, that is of the interface that it came in at for IPv6, and of the way back for IPv4.
        let on_input = self.network.address_on(cause.ports[0], source).filter(|_| !source.is_v4());
        on_input.or_else(|| self.network.address_on(self.route_back(cause.ports[0], source)?.0 as u8, source))
    }

    /// Sends a packet of our own, in answer to one that came in at `port`. As on Linux, an error or a rejection is
    /// related to the flow that caused it, and so is translated as that flow's other packets are.
    fn originate(&mut self, mut frame: Vec<u8>, port: u8, cause: Option<Link>) -> Option<()> {
        let packet = Packet::from_frame(&frame)?;
        let (output, _) = self.route_back(port, packet.destination)?;
        let mut passage = Passage::outgoing(&mut frame, packet, output as u8, Checksum::Trusted);
        if let Some(link) = cause {
            (passage.state, passage.link) = (State::Related, Some(link.reversed()));
        }
        let verdict = self.filter.traverse(Hook::Output, &mut passage, &self.network, self.now);
        let destination = passage.packet.destination;
        (verdict == Verdict::Accept && !self.network.owns(destination)).then_some(())?;
        // NAT may have changed where it goes.
        let (output, hop) = self.route_back(port, destination)?;
        passage.ports[1] = output as u8;
        let verdict = self.filter.finish(Hook::Postrouting, &mut passage, &self.network, self.now);
        (verdict == Verdict::Accept).then(|| self.send(output, hop, frame, Offload::default()))
    }

    fn route_back(&self, port: u8, to: Ip) -> Option<(usize, Ip)> {
        if to.is_link_local() {
            return (port != NO_PORT).then_some((port.into(), to));
        }
        self.network.route(to).filter(|_| !to.is_any())
    }
}
