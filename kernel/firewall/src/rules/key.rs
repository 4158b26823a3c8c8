//! A packet as the bytes that decision diagrams read. They lie in the order of `FIELDS` in formats/firewall/rules.ts.

use unikiln_net::Ip;

use super::Run;
use crate::{host::ReversePath, packet::NO_PORT};

pub type Key = [u8; 115];

const FLOW_AT: usize = 46;
const ROUTES_AT: usize = 89;
const HEADERS_AT: usize = 93;

/// An IPv4 address takes the first four bytes.
#[inline]
fn address(ip: Ip) -> [u8; 16] {
    (ip.to_bits() << if ip.is_v4() { 96 } else { 0 }).to_be_bytes()
}

fn fill(mut bytes: &mut [u8], fields: &[&[u8]]) {
    for field in fields {
        bytes[..field.len()].copy_from_slice(field);
        bytes = &mut bytes[field.len()..];
    }
}

impl Run<'_, '_> {
    /// Call it again whenever the packet or its flow has changed.
    #[inline(always)]
    pub(super) fn fill_key(&mut self) {
        let (packet, key) = (&self.passage.packet, &mut self.memory.key);
        let ([a, b, c, d, .., flags], [input, output]) =
            (packet.transport.unwrap_or_default(), self.passage.ports);
        let (family, state) = (if packet.is_v4() { 4 } else { 6 }, self.passage.state as u8);
        let has_transport = packet.transport.is_some().into();
        key[..7].copy_from_slice(&[
            family,
            input,
            output,
            state,
            packet.protocol,
            packet.next_header,
            has_transport,
        ]);
        key[7..14].copy_from_slice(&[flags, a, b, c, d, a, b]);
        key[14..30].copy_from_slice(&address(packet.source));
        key[30..FLOW_AT].copy_from_slice(&address(packet.destination));
        if self.program.key_parts() != 0 {
            self.fill_optional_parts();
        }
    }

    #[inline(never)]
    fn fill_optional_parts(&mut self) {
        let parts = self.program.key_parts();
        if parts & 1 != 0 {
            self.fill_flow();
        }
        if parts & 2 != 0 {
            self.fill_routes();
        }
        if parts & 4 != 0 {
            self.fill_headers();
        }
    }

    fn fill_flow(&mut self) {
        let bytes = &mut self.memory.key[FLOW_AT..ROUTES_AT];
        let Some(link) = self.passage.link else { return bytes.fill(0) };
        let flow = self.tracker.flow(link);
        let [source, destination] = flow.tuples[0].ips.map(address);
        let [source_port, destination_port] = flow.tuples[0].ports.map(u16::to_be_bytes);
        let (summary, mark) = ([1, link.is_reply.into(), flow.status], flow.mark.to_be_bytes());
        fill(bytes, &[&summary, &mark, &destination_port, &source_port, &source, &destination]);
    }

    fn fill_routes(&mut self) {
        let (source, destination) = (self.passage.packet.source, self.passage.packet.destination);
        let (host, input) = (self.host, self.passage.ports[0]);
        // A host that has no address yet can only come from where it is.
        let is_on_link = source.is_link_local() || source.is_any() && host.mtu_to(destination).is_none();
        self.memory.key[ROUTES_AT..HEADERS_AT].copy_from_slice(&[
            host.address_type(source, None) as u8,
            host.address_type(destination, None) as u8,
            host.address_type(destination, Some(input)) as u8,
            if is_on_link { ReversePath::ThroughInput } else { host.reverse_path(source, input) } as u8,
        ]);
    }

    fn fill_headers(&mut self) {
        let (passage, packet) = (&*self.passage, &self.passage.packet);
        let ethernet = if passage.ports[0] == NO_PORT { &[0; 12] } else { &passage.frame[..12] };
        let packet_type = if ethernet[..6] == [0xff; 6] { 1 } else { 2 * (ethernet[0] & 1) };
        let is_whole = packet.fragment.is_none();
        // Of a datagram whose fragments were joined, only "don't fragment" is left.
        let fragment_field =
            u16::from_be_bytes([passage.ip()[6], passage.ip()[7]]) & if is_whole { 0xc000 } else { !0 };
        let mss = passage.mss().map(|(_, mss)| mss);
        fill(
            &mut self.memory.key[HEADERS_AT..],
            &[
                &passage.mark.to_be_bytes(),
                &[packet_type, packet.hop_limit, passage.dscp()],
                &(packet.len.min(0xffff) as u16).to_be_bytes(),
                &fragment_field.to_be_bytes(),
                &packet.routing_type.map_or(0, |it| u16::from(it) + 1).to_be_bytes(),
                &[mss.is_some().into()],
                &mss.unwrap_or(0).to_be_bytes(),
                &ethernet[6..],
            ],
        );
    }
}
