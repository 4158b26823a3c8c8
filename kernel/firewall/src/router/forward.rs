//! The way of a frame through the router. The checks come in Linux's order: route, TTL, MTU, rules.

use alloc::vec::Vec;

use smoltcp::wire::Ipv4Packet;
use unikiln_net::Ip;

use super::{Offload, Router};
use crate::{
    ETHERNET_LEN,
    packet::Packet,
    program::{Hook, Verdict},
    replies::Problem,
};

const TTL_AT: usize = ETHERNET_LEN + 8;

impl Router {
    /// Returns the device to send the frame through, now that it has been changed for that, and its length.
    #[inline]
    pub fn receive(
        &mut self,
        device: usize,
        frame: &mut [u8],
        offload: &mut Offload,
    ) -> Option<(usize, usize)> {
        let input = self.ports.iter().position(|port| port.device == device)?;
        let is_to_us = *frame.first_chunk()? == self.ports[input].interface.mac.0;
        if !is_to_us && frame[0] & 1 == 0 {
            return None;
        }
        let Some(packet) = Packet::from_frame(frame) else {
            self.receive_arp(input, frame);
            return None;
        };
        let frame = &mut frame[..ETHERNET_LEN + packet.len];
        let Packet { source, destination, .. } = packet;
        if self.is_group(source) || source.is_loopback() || self.owns(source) {
            return None;
        }
        if self.is_group(destination) || self.owns(destination) {
            self.receive_local(input, &packet, frame);
            return None;
        }
        let is_confined = |ip: Ip| ip.is_any() || ip.is_loopback() || ip.is_link_local();
        if !is_to_us || is_confined(source) || is_confined(destination) {
            return None;
        }
        offload.prepare_to_send();
        if packet.fragment.is_some() && self.filter.is_tracking() {
            self.forward_fragment(input, &packet, frame);
            return None;
        }
        let (output, hop) = self.admit(input, &packet, frame, packet.len, *offload)?;
        self.pass_on(output, hop, &packet, frame, offload).then(|| (self.ports[output].device, frame.len()))
    }

    #[inline]
    fn is_group(&self, ip: Ip) -> bool {
        ip.is_multicast() || self.ports.iter().any(|port| port.interface.is_broadcast(ip))
    }

    /// The port and next hop, if the packet may go on. `len` is that of the largest of its fragments.
    #[inline(always)]
    fn admit(
        &mut self,
        input: usize,
        packet: &Packet,
        frame: &[u8],
        len: usize,
        offload: Offload,
    ) -> Option<(usize, Ip)> {
        let may_fragment = packet.is_v4() && frame[ETHERNET_LEN + 6] & 0x40 == 0;
        let problem = match self.route(packet.destination) {
            None => Problem::Unreachable([0, 0]),
            Some(_) if packet.hop_limit <= 1 => Problem::Expired,
            Some((output, _)) if wire_len(packet, len, offload) > self.ports[output].mtu && !may_fragment => {
                Problem::TooBig(self.ports[output].mtu as u16)
            }
            Some((output, hop)) => {
                let (ip, ports) = (&frame[ETHERNET_LEN..], [input as u8, output as u8]);
                let verdict = self.filter.judge(Hook::Forward, packet, ip, ports, self.now);
                if verdict == Verdict::Accept {
                    return Some((output, hop));
                }
                self.refuse(input, packet, frame, verdict);
                return None;
            }
        };
        self.report(input, packet, frame, problem);
        None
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
        if packet.is_v4() {
            // RFC 1624.
            let sum = u32::from(u16::from_be_bytes([frame[TTL_AT + 2], frame[TTL_AT + 3]])) + 0x100;
            frame[TTL_AT + 2..][..2]
                .copy_from_slice(&((sum + u32::from(sum >= 0xffff)) as u16).to_be_bytes());
        }
        frame[if packet.is_v4() { TTL_AT } else { TTL_AT - 1 }] = packet.hop_limit - 1;
        let excess =
            wire_len(packet, frame.len() - ETHERNET_LEN, *offload).saturating_sub(self.ports[output].mtu);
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
    fn forward_fragment(&mut self, input: usize, fragment: &Packet, frame: &[u8]) -> Option<()> {
        let (whole, pieces) = self.filter.fragments.add(fragment, frame, input as u8, self.now)?;
        let longest = pieces.iter().map(Vec::len).max()? - ETHERNET_LEN;
        let (output, hop) = self.admit(input, &whole, &pieces[0], longest, Offload::default())?;
        for mut piece in pieces {
            let packet = Packet { hop_limit: whole.hop_limit, ..Packet::from_frame(&piece)? };
            if whole.is_v4() {
                let mut header = Ipv4Packet::new_unchecked(&mut piece[ETHERNET_LEN..]);
                header.set_hop_limit(whole.hop_limit);
                header.fill_checksum();
            }
            if self.pass_on(output, hop, &packet, &mut piece, &mut Offload::default()) {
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
        let room = (self.ports[output].mtu - header_len) & !7;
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
