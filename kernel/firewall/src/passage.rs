//! A packet on its way through the hooks, with what they have found out about it. Whatever changes the frame keeps
//! its checksums right, and `packet` in step.

use smoltcp::wire::checksum;

use crate::{
    ETHERNET_LEN,
    packet::{ICMP, NO_PORT, Packet, TCP, UDP},
    tracking::{Link, State},
};

pub const MSS_OPTION: u8 = 2;

/// What is known of the transport checksum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checksum {
    Unverified,
    Trusted,
    /// It holds only the pseudo-header's sum, and a device will do the rest.
    Partial,
}

pub struct Passage<'a> {
    /// It may end before the packet does: it is the first of its fragments, or the headers of a segment.
    pub frame: &'a mut [u8],
    pub packet: Packet,
    /// Where it came in, and where it will go out.
    pub ports: [u8; 2],
    pub checksum: Checksum,
    /// `Invalid` until it has been tracked.
    pub state: State,
    pub link: Option<Link>,
    pub mark: u32,
}

/// Updates the checksum at the start of `field`, where data that summed to `old` now sums to `new` (RFC 1624).
#[inline]
pub fn adjust(field: &mut [u8], old: u16, new: u16) {
    if let Some(bytes) = field.first_chunk_mut() {
        *bytes = (!checksum::combine(&[!u16::from_be_bytes(*bytes), !old, new])).to_be_bytes();
    }
}

impl<'a> Passage<'a> {
    #[inline]
    pub fn incoming(frame: &'a mut [u8], packet: Packet, port: u8, checksum: Checksum) -> Self {
        Self { frame, packet, ports: [port, NO_PORT], checksum, state: State::Invalid, link: None, mark: 0 }
    }

    pub fn outgoing(frame: &'a mut [u8], packet: Packet, port: u8, checksum: Checksum) -> Self {
        Self { ports: [NO_PORT, port], ..Self::incoming(frame, packet, NO_PORT, checksum) }
    }

    #[inline]
    pub fn ip(&self) -> &[u8] {
        &self.frame[ETHERNET_LEN..]
    }

    /// From the transport header on.
    #[inline]
    pub fn segment(&self) -> &[u8] {
        let rest = &self.ip()[self.packet.start..];
        &rest[..rest.len().min(self.packet.transport_len)]
    }

    /// For TCP, UDP and ICMP.
    #[inline]
    pub fn has_right_checksum(&self) -> bool {
        self.checksum != Checksum::Unverified || self.verify_checksum()
    }

    #[inline(never)]
    fn verify_checksum(&self) -> bool {
        let (Packet { source, destination, protocol, .. }, segment) = (self.packet, self.segment());
        let pseudo = unikiln_net::pseudo_sum(source, destination, protocol.into(), segment.len());
        let is_absent = protocol == UDP && segment[6..8] == [0, 0];
        is_absent
            || checksum::combine(&[if protocol == ICMP { 0 } else { pseudo }, checksum::data(segment)]) == !0
    }

    /// Each option's kind, its position in the segment, and its data. It stops at one that is malformed.
    pub fn tcp_options(&self) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let header = self.packet.transport.filter(|_| self.packet.protocol == TCP);
        let segment = self.segment();
        let header = &segment[..header.map_or(0, |it| usize::from(it[12] >> 4) * 4).min(segment.len())];
        let mut at = 20;
        core::iter::from_fn(move || {
            at += header.get(at..)?.iter().take_while(|&&kind| kind == 1).count();
            let (start, &[kind @ 2..=255, len @ 2..=255]) = (at, header.get(at..)?.first_chunk()?) else {
                return None;
            };
            at += usize::from(len);
            Some((kind, start, header.get(start + 2..at)?))
        })
    }

    /// Its position in the segment, and its value.
    pub fn mss(&self) -> Option<(usize, u16)> {
        let (_, at, data) = self.tcp_options().find(|option| option.0 == MSS_OPTION)?;
        Some((at + 2, u16::from_be_bytes(data.try_into().ok()?)))
    }

    pub fn lower_mss(&mut self, most: u16) {
        let Some((at, old)) = self.mss().filter(|&(_, old)| old > most) else { return };
        let segment = &mut self.frame[ETHERNET_LEN + self.packet.start..];
        segment[at..at + 2].copy_from_slice(&most.to_be_bytes());
        if self.checksum != Checksum::Partial {
            let [old, new] = [old, most].map(|it| if at % 2 == 0 { it } else { it.swap_bytes() });
            adjust(&mut segment[16..], old, new);
        }
    }

    #[inline]
    pub fn set_hop_limit(&mut self, hops: u8) {
        let (ip, old) = (&mut self.frame[ETHERNET_LEN..], self.packet.hop_limit);
        self.packet.hop_limit = hops;
        if self.packet.is_v4() {
            ip[8] = hops;
            adjust(&mut ip[10..], u16::from(old) << 8, u16::from(hops) << 8);
        } else {
            ip[7] = hops;
        }
    }

    /// The header's first two bytes, and how far up in them the DSCP lies.
    fn class(&self) -> (u16, u32) {
        (u16::from_be_bytes([self.ip()[0], self.ip()[1]]), if self.packet.is_v4() { 2 } else { 6 })
    }

    pub fn dscp(&self) -> u8 {
        let (word, shift) = self.class();
        (word >> shift) as u8 & 63
    }

    pub fn set_dscp(&mut self, dscp: u8) {
        let (old, shift) = self.class();
        let new = old & !(63 << shift) | u16::from(dscp) << shift;
        let ip = &mut self.frame[ETHERNET_LEN..];
        ip[..2].copy_from_slice(&new.to_be_bytes());
        if self.packet.is_v4() {
            adjust(&mut ip[10..], old, new);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_datagram_shorter_than_its_fragment_header_keeps_its_bytes() {
        let header = [0x86, 0xdd, 0x60, 0, 0, 0, 0, 11, 44, 64];
        let fragment = [253, 0, 0, 0, 0, 0, 0, 1, 7, 8, 9];
        let mut frame = [&[0; 12], &header[..], &[0xfd; 32], &fragment].concat();
        let whole = Packet::from_frame(&frame).unwrap().reassembled(&frame[ETHERNET_LEN..], 3);
        assert_eq!(Passage::incoming(&mut frame, whole, 0, Checksum::Trusted).segment(), [7, 8, 9]);
    }
}
