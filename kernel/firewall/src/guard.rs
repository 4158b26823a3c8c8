//! The rules of a program's image, as a layer over its stack's device. Loopback never passes here.

use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::ops::{Deref, DerefMut};

use unikiln_net::{Capabilities, Device, Incoming, Ip, Outgoing, Payload, RingFull};

use crate::{
    ETHERNET_LEN, Filter, fragments,
    host::{AddressType, Host, ReversePath},
    packet::{Packet, UDP},
    passage::{Checksum, Passage},
    rules::{Hook, Verdict},
    tracking::State,
};

const MAX_REFUSALS: usize = 64;

pub struct Guard<D> {
    device: D,
    pub rules: Option<Box<Rules>>,
}

pub struct Rules {
    pub filter: Filter,
    /// As on Linux, where a DHCP client's frames do not meet the rules.
    passes_dhcp: bool,
    clock: fn() -> u64,
    /// Frames for the stack: fragments that were accepted, and refusals of what it sent.
    released: VecDeque<Vec<u8>>,
    /// A copy of the headers that are being sent, which the rules may change.
    headers: Vec<u8>,
    /// The datagram whose first fragment was last sent, and its verdict.
    fragmented: (u32, Verdict),
}

/// The machine as one frame shows it. The stack has one link, and drops what is not addressed to it.
struct Link {
    own: Ip,
    /// The address that a broadcast frame is for.
    broadcast: Option<Ip>,
    mtu: usize,
}

impl Link {
    fn of(frame: &[u8], own: Ip, destination: Ip, capabilities: Capabilities) -> Self {
        Self {
            own,
            broadcast: (frame[..6] == [0xff; 6]).then_some(destination),
            mtu: capabilities.mtu.into(),
        }
    }
}

impl Host for Link {
    fn address_type(&self, ip: Ip, _: Option<u8>) -> AddressType {
        if ip.is_multicast() {
            AddressType::Multicast
        } else if Some(ip) == self.broadcast || ip == Ip::ANY_V4 {
            AddressType::Broadcast
        } else if ip == self.own {
            AddressType::Local
        } else {
            AddressType::Unicast
        }
    }

    fn reverse_path(&self, source: Ip, _: u8) -> ReversePath {
        if source == self.own || source.is_loopback() {
            ReversePath::Missing
        } else {
            ReversePath::ThroughInput
        }
    }

    fn mtu_to(&self, _: Ip) -> Option<usize> {
        Some(self.mtu)
    }

    fn address_on(&self, _: u8, _: Ip) -> Option<Ip> {
        Some(self.own)
    }
}

/// Gives a reply the Ethernet addresses of the frame that it answers, the other way round.
fn address_reply(reply: &mut [u8], frame: &[u8]) {
    reply[..6].copy_from_slice(&frame[6..12]);
    reply[6..12].copy_from_slice(&frame[..6]);
}

impl Rules {
    fn is_exempt(&self, packet: &Packet, ports: [u8; 4]) -> bool {
        let has_ports = packet.transport.is_some_and(|header| header[..4] == ports);
        self.passes_dhcp && packet.protocol == UDP && has_ports && packet.fragment.is_none()
    }

    /// `Some` if the frame may go to the stack as it now lies.
    fn admit(&mut self, frame: &mut [u8], is_checksum_valid: bool, device: &mut impl Device) -> Option<()> {
        if frame.get(12..ETHERNET_LEN)? == [0x08, 0x06] {
            return Some(());
        }
        let (packet, now) = (Packet::from_frame(frame)?, (self.clock)());
        if self.is_exempt(&packet, [0, 67, 0, 68]) {
            return Some(());
        }
        if packet.fragment.is_none() || !self.filter.tracks(packet.source) {
            // The stack does not read a checksum that the device vouches for, so that needs no update.
            let checksum = if is_checksum_valid { Checksum::Partial } else { Checksum::Unverified };
            return self.take_in(Passage::incoming(frame, packet, 0, checksum), device, now);
        }
        let (whole, mut pieces) = self.filter.fragments.add(&packet, frame, 0, now)?;
        self.take_in(Passage::incoming(&mut pieces[0], whole, 0, Checksum::Trusted), device, now)?;
        fragments::follow_first(&mut pieces);
        self.released.extend(pieces);
        None
    }

    fn take_in(&mut self, mut passage: Passage, device: &mut impl Device, now: u64) -> Option<()> {
        let (own, capabilities) = (passage.packet.destination, device.capabilities());
        let host = Link::of(passage.frame, own, own, capabilities);
        let mut verdict = self.filter.traverse(Hook::Prerouting, &mut passage, &host, now);
        if verdict == Verdict::Accept {
            verdict = self.filter.finish(Hook::Input, &mut passage, &host, now);
        }
        if verdict == Verdict::Accept {
            return Some(());
        }
        (passage.frame[..6] == capabilities.mac).then_some(())?;
        let mut reply = self.filter.refusal(verdict, own, &passage.packet, passage.ip(), now)?;
        address_reply(&mut reply, passage.frame);
        let packet = Packet::from_frame(&reply)?;
        let mut answer = Passage::outgoing(&mut reply, packet, 0, Checksum::Trusted);
        if let Some(link) = passage.link {
            (answer.state, answer.link) = (State::Related, Some(link.reversed()));
        }
        if send_out(&mut self.filter, &mut answer, &host, now) == Verdict::Accept {
            let payload = Payload::default();
            let _ = device.transmit(Outgoing { header: &reply, payload, checksum: None, segment_size: None });
        }
        None
    }

    /// The headers to send, unless the rules stop the frame.
    fn release(&mut self, frame: &Outgoing, packet: Packet, capabilities: Capabilities) -> Option<&[u8]> {
        self.headers.clear();
        self.headers.try_reserve(frame.header.len()).ok()?;
        self.headers.extend_from_slice(frame.header);
        // With tracking, a datagram is judged by its first fragment.
        let fragment = packet.fragment.filter(|_| self.filter.tracks(packet.source));
        if let Some(later) = fragment.filter(|it| it.offset > 0) {
            return (self.fragmented == (later.id, Verdict::Accept)).then_some(&self.headers);
        }
        let whole = match (fragment, packet.transport) {
            (Some(_), Some([_, _, _, _, high, low, ..])) => {
                let udp_len = if packet.protocol == UDP { u16::from_be_bytes([high, low]).into() } else { 0 };
                packet.reassembled(&frame.header[ETHERNET_LEN..], packet.transport_len.max(udp_len))
            }
            _ => packet,
        };
        let checksum = if frame.checksum.is_some() { Checksum::Partial } else { Checksum::Trusted };
        let (host, now) =
            (Link::of(frame.header, packet.source, packet.destination, capabilities), (self.clock)());
        let mut passage = Passage::outgoing(&mut self.headers, whole, 0, checksum);
        let verdict = send_out(&mut self.filter, &mut passage, &host, now);
        if let Some(first) = fragment {
            self.fragmented = (first.id, verdict);
        }
        if verdict == Verdict::Accept {
            return Some(&self.headers);
        }
        // The program hears of a rejection as if its peer had sent it.
        let mut reply =
            self.filter.refusal(verdict, packet.destination, &packet, &frame.header[ETHERNET_LEN..], now)?;
        if self.released.len() < MAX_REFUSALS && frame.header[0] & 1 == 0 {
            address_reply(&mut reply, frame.header);
            self.released.push_back(reply);
        }
        None
    }
}

fn send_out(filter: &mut Filter, passage: &mut Passage, host: &Link, now: u64) -> Verdict {
    match filter.traverse(Hook::Output, passage, host, now) {
        Verdict::Accept => filter.finish(Hook::Postrouting, passage, host, now),
        verdict => verdict,
    }
}

impl<D: Device> Guard<D> {
    pub fn new(device: D, filter: Option<Filter>, passes_dhcp: bool, clock: fn() -> u64) -> Self {
        let rules = filter.map(|filter| {
            let (released, headers) = (VecDeque::new(), Vec::new());
            Box::new(Rules { filter, passes_dhcp, clock, released, headers, fragmented: (0, Verdict::Drop) })
        });
        Self { device, rules }
    }

    /// Whether there are frames to receive that the device knows nothing of.
    #[inline]
    pub fn holds_frames(&self) -> bool {
        self.rules.as_ref().is_some_and(|rules| !rules.released.is_empty())
    }

    #[inline(never)]
    fn receive_filtered(&mut self) -> Option<Incoming> {
        let rules = self.rules.as_mut()?;
        loop {
            if let Some(frame) = rules.released.pop_front() {
                return Some(Incoming { frame: 0..frame.len(), buffer: frame.into(), checksum_valid: false });
            }
            let mut incoming = self.device.receive()?;
            let frame = &mut incoming.buffer[incoming.frame.clone()];
            if rules.admit(frame, incoming.checksum_valid, &mut self.device).is_some() {
                return Some(incoming);
            }
            self.device.recycle(incoming.buffer);
        }
    }

    /// A frame that the rules stop is lost on the way.
    #[inline(never)]
    fn transmit_filtered(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        let is_arp = frame.header[12..ETHERNET_LEN] == [0x08, 0x06];
        let Some(rules) = self.rules.as_mut().filter(|_| !is_arp) else { return self.device.transmit(frame) };
        let Some(packet) = Packet::from_start(&frame.header[ETHERNET_LEN..]) else { return Ok(()) };
        if rules.is_exempt(&packet, [0, 68, 0, 67]) {
            return self.device.transmit(frame);
        }
        match rules.release(&frame, packet, self.device.capabilities()) {
            Some(header) => self.device.transmit(Outgoing { header, ..frame }),
            None => Ok(()),
        }
    }
}

impl<D> Deref for Guard<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.device
    }
}

impl<D> DerefMut for Guard<D> {
    fn deref_mut(&mut self) -> &mut D {
        &mut self.device
    }
}

impl<D: Device> Device for Guard<D> {
    fn capabilities(&self) -> Capabilities {
        self.device.capabilities()
    }

    #[inline]
    fn receive(&mut self) -> Option<Incoming> {
        if self.rules.is_some() { self.receive_filtered() } else { self.device.receive() }
    }

    #[inline]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        self.device.recycle(buffer);
    }

    #[inline]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        if self.rules.is_some() { self.transmit_filtered(frame) } else { self.device.transmit(frame) }
    }
}
