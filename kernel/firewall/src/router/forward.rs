//! The way of a frame through the router, in Linux's order: the prerouting hook, the route, TTL and MTU, and then the
//! forward and postrouting hooks.

use alloc::vec::Vec;

use smoltcp::wire::Ipv4Packet;
use unikiln_net::Ip;

use super::{Offload, Router, vlan};
use crate::{
    ETHERNET_LEN, fragments,
    packet::Packet,
    passage::{Checksum, Passage},
    replies::Problem,
    rules::{Hook, Verdict},
};

impl Router {
    /// The frame is the first `len` bytes of `buffer`. Returns the device to send it through, now that it has been
    /// changed for that, and its length.
    #[inline]
    pub fn receive(
        &mut self,
        device: usize,
        buffer: &mut [u8],
        mut len: usize,
        offload: &mut Offload,
    ) -> Option<(usize, usize)> {
        let vlan = vlan::untag(buffer, &mut len, offload);
        let input = self.network.ports.iter().position(|port| (port.device, port.vlan) == (device, vlan))?;
        let frame = &mut buffer[..len];
        if *frame.first_chunk()? != self.network.ports[input].interface.mac.0 && frame[0] & 1 == 0 {
            return None;
        }
        let Some(packet) = Packet::from_frame(frame) else {
            self.receive_arp(input, frame);
            return None;
        };
        let (frame, source) = (&mut frame[..ETHERNET_LEN + packet.len], packet.source);
        if self.network.is_group(source) || source.is_loopback() || self.network.owns(source) {
            return None;
        }
        if packet.fragment.is_some() && self.filter.tracks(source) {
            self.receive_fragment(input, &packet, frame);
            return None;
        }
        let mut passage =
            Passage::incoming(frame, packet, input as u8, offload.checksum(ETHERNET_LEN + packet.start));
        offload.prepare_to_send();
        let (output, hop) = self.admit(&mut passage, packet.len, *offload)?;
        self.pass_on(output, hop, &passage.packet, passage.frame, offload).then_some(())?;
        let port = &self.network.ports[output];
        Some((port.device, vlan::tag(buffer, ETHERNET_LEN + packet.len, port.vlan, offload)?))
    }

    /// The port and next hop, if the packet is to be forwarded. `len` is that of the largest of its fragments.
    #[inline(always)]
    fn admit(&mut self, passage: &mut Passage, len: usize, offload: Offload) -> Option<(usize, Ip)> {
        let verdict = self.filter.traverse(Hook::Prerouting, passage, &self.network, self.now);
        self.obey(verdict, passage)?;
        let Packet { source, destination, hop_limit, .. } = passage.packet;
        if self.network.is_group(destination) || self.network.owns(destination) {
            self.receive_local(passage);
            return None;
        }
        let is_confined = |ip: Ip| ip.is_any() || ip.is_loopback() || ip.is_link_local();
        if passage.frame[0] & 1 != 0 || is_confined(source) || is_confined(destination) {
            return None;
        }
        let may_fragment = source.is_v4() && passage.ip()[6] & 0x40 == 0;
        let mtu = |port: usize| self.network.ports[port].mtu;
        let problem = match self.network.route(destination) {
            None => Problem::Unreachable([0, 0]),
            Some(_) if hop_limit <= 1 => Problem::Expired,
            Some((output, _)) if wire_len(&passage.packet, len, offload) > mtu(output) && !may_fragment => {
                Problem::TooBig(mtu(output) as u16)
            }
            Some((output, hop)) => {
                passage.set_hop_limit(hop_limit - 1);
                passage.ports[1] = output as u8;
                let mut verdict = self.filter.traverse(Hook::Forward, passage, &self.network, self.now);
                if verdict == Verdict::Accept {
                    verdict = self.filter.finish(Hook::Postrouting, passage, &self.network, self.now);
                }
                return self.obey(verdict, passage).map(|()| (output, hop));
            }
        };
        self.report(passage, problem);
        None
    }

    /// `None` unless the packet was accepted.
    #[inline(always)]
    pub(super) fn obey(&mut self, verdict: Verdict, passage: &Passage) -> Option<()> {
        if !matches!(verdict, Verdict::Accept | Verdict::Drop) {
            self.refuse(passage, verdict);
        }
        (verdict == Verdict::Accept).then_some(())
    }

    /// Returns whether the frame is ready to leave as it lies.
    #[inline(always)]
    fn pass_on(
        &mut self,
        output: usize,
        hop: Ip,
        packet: &Packet,
        frame: &mut [u8],
        offload: &mut Offload,
    ) -> bool {
        let mtu = self.network.ports[output].mtu;
        let excess = wire_len(packet, frame.len() - ETHERNET_LEN, *offload).saturating_sub(mtu);
        match offload.segment_size() {
            _ if excess == 0 => {}
            Some(size) => offload.set_segment_size(size.saturating_sub(excess)),
            None => {
                self.fragment(output, hop, packet.start, frame, *offload);
                return false;
            }
        }
        self.address(output, hop, frame, *offload)
    }

    #[cold]
    fn receive_fragment(&mut self, input: usize, fragment: &Packet, frame: &[u8]) -> Option<()> {
        let (whole, mut pieces) = self.filter.fragments.add(fragment, frame, input as u8, self.now)?;
        let longest = pieces.iter().map(Vec::len).max()? - ETHERNET_LEN;
        let mut passage = Passage::incoming(&mut pieces[0], whole, input as u8, Checksum::Trusted);
        let (output, hop) = self.admit(&mut passage, longest, Offload::default())?;
        fragments::follow_first(&mut pieces);
        for mut piece in pieces {
            if self.pass_on(output, hop, &Packet::from_frame(&piece)?, &mut piece, &mut Offload::default()) {
                self.queue(output, piece, Offload::default());
            }
        }
        Some(())
    }

    /// Splits an IPv4 packet. Every piece gets all of its options.
    #[cold]
    fn fragment(
        &mut self,
        output: usize,
        hop: Ip,
        header_len: usize,
        frame: &mut [u8],
        offload: Offload,
    ) -> Option<()> {
        offload.complete_checksum(frame)?;
        let (headers, data) = frame.split_at(ETHERNET_LEN + header_len);
        let room = (self.network.ports[output].mtu - header_len) & !7;
        for (nth, part) in data.chunks(room).enumerate() {
            let mut piece = [headers, part].concat();
            let mut header = Ipv4Packet::new_unchecked(&mut piece[ETHERNET_LEN..]);
            header.set_total_len((header_len + part.len()) as u16);
            header.set_frag_offset(header.frag_offset().checked_add((nth * room) as u16)?);
            header.set_more_frags(header.more_frags() || (nth + 1) * room < data.len());
            header.fill_checksum();
            self.send(output, hop, piece, Offload::default());
        }
        Some(())
    }
}

/// The longest packet that will be on the wire for this one.
#[inline]
fn wire_len(packet: &Packet, len: usize, offload: Offload) -> usize {
    let tcp_header_len = packet.transport.map_or(0, |header| usize::from(header[12] >> 4) * 4);
    offload.segment_size().map_or(len, |size| len.min(packet.start + tcp_header_len + size))
}
