//! What the rules and the router need from an IP packet.

use smoltcp::wire::checksum;
use unikiln_net::Ip;

use crate::ETHERNET_LEN;

pub const ICMP: u8 = 1;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const DCCP: u8 = 33;
pub const GRE: u8 = 47;
pub const ICMPV6: u8 = 58;
pub const SCTP: u8 = 132;
pub const UDP_LITE: u8 = 136;
/// In a key, for a packet that has no such interface.
pub const NO_PORT: u8 = 255;

#[derive(Clone, Copy)]
pub struct Fragment {
    pub id: u32,
    pub offset: usize,
    pub is_last: bool,
    /// Where its share of the datagram starts in the packet.
    pub start: usize,
}

#[derive(Clone, Copy)]
pub struct Packet {
    pub source: Ip,
    pub destination: Ip,
    pub protocol: u8,
    pub next_header: u8,
    pub hop_limit: u8,
    /// What the IP header says.
    pub len: usize,
    /// Where the transport header starts.
    pub start: usize,
    /// From there to the end.
    pub transport_len: usize,
    /// The transport header's first bytes. A fragment but the first has none.
    pub transport: Option<[u8; 14]>,
    pub fragment: Option<Fragment>,
    /// That of its IPv6 routing header.
    pub routing_type: Option<u8>,
}

fn be16(high: u8, low: u8) -> usize {
    u16::from_be_bytes([high, low]).into()
}

impl Packet {
    /// `None` for what is malformed, or could slip past a rule by hiding part of its header (RFC 1858, RFC 7112).
    #[inline(never)]
    pub fn from_frame(frame: &[u8]) -> Option<Self> {
        let (ethernet, bytes) = frame.split_at_checked(ETHERNET_LEN)?;
        let packet = Self::from_start(bytes)?;
        let is_sound = match ethernet[12..] {
            [0x08, 0x00] => packet.is_v4() && checksum::data(&bytes[..packet.start]) == !0,
            [0x86, 0xdd] => bytes[0] >> 4 == 6,
            _ => false,
        };
        let least = match (packet.protocol, packet.fragment) {
            (TCP, Some(Fragment { offset: 1..20, .. })) => return None,
            _ if packet.transport.is_none() => 1,
            (TCP, _) => 20,
            (UDP | ICMP | ICMPV6 | DCCP | SCTP | UDP_LITE, _) => 8,
            _ => 0,
        };
        (is_sound && (packet.start + least..=bytes.len()).contains(&packet.len)).then_some(packet)
    }

    /// Reads a packet that may be cut short, as an ICMP error quotes one.
    #[inline(never)]
    pub fn from_start(bytes: &[u8]) -> Option<Self> {
        let mut packet = match bytes.first()? >> 4 {
            4 => Self::v4(bytes)?,
            6 => Self::v6(bytes)?,
            _ => return None,
        };
        let rest = bytes.get(packet.start..bytes.len().min(packet.len))?;
        packet.transport_len = packet.len - packet.start;
        if packet.fragment.is_none_or(|fragment| fragment.offset == 0) {
            packet.transport = Some(match rest.first_chunk() {
                Some(&whole) => whole,
                None => core::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)),
            });
        }
        Some(packet)
    }

    fn v4(bytes: &[u8]) -> Option<Self> {
        let h: &[u8; 20] = bytes.first_chunk()?;
        let start = usize::from(h[0] & 15) * 4;
        let mut options = bytes.get(20..start)?;
        while let [kind @ 1..=255, rest @ ..] = options {
            options = match kind {
                1 => rest,
                // A source route would make the destination that the rules see a false one.
                131 | 137 => return None,
                _ => options.get(usize::from(*rest.first().filter(|&&len| len >= 2)?)..)?,
            };
        }
        let (offset, is_last) = (be16(h[6] & 31, h[7]) * 8, h[6] & 32 == 0);
        Some(Self {
            source: Ip::from_v4([h[12], h[13], h[14], h[15]].into()),
            destination: Ip::from_v4([h[16], h[17], h[18], h[19]].into()),
            protocol: h[9],
            next_header: h[9],
            hop_limit: h[8],
            len: be16(h[2], h[3]),
            start,
            transport_len: 0,
            transport: None,
            routing_type: None,
            fragment: (offset != 0 || !is_last).then_some(Fragment {
                id: be16(h[4], h[5]) as u32,
                offset,
                is_last,
                start,
            }),
        })
    }

    fn v6(bytes: &[u8]) -> Option<Self> {
        let h: &[u8; 40] = bytes.first_chunk()?;
        let (source, destination) =
            (Ip::from_octets(*h[8..].first_chunk()?), Ip::from_octets(*h.last_chunk()?));
        let (mut protocol, mut start, mut fragment) = (h[6], 40, None::<Fragment>);
        let mut routing_type = None;
        while matches!(protocol, 0 | 43 | 44 | 60) && fragment.is_none_or(|it| it.offset == 0) {
            let &[next, units, high, low, a, b, c, d] = bytes.get(start..)?.first_chunk()?;
            start += 8 + if protocol == 44 { 0 } else { 8 * usize::from(units) };
            if protocol == 44 {
                let (id, offset) = (u32::from_be_bytes([a, b, c, d]), be16(high, low & !7));
                if fragment.replace(Fragment { id, offset, is_last: low & 1 == 0, start }).is_some() {
                    return None;
                }
            }
            routing_type = routing_type.or((protocol == 43).then_some(high));
            protocol = next;
        }
        let (next_header, hop_limit, len) = (h[6], h[7], 40 + be16(h[4], h[5]));
        let packet = Self {
            source,
            destination,
            protocol,
            next_header,
            hop_limit,
            len,
            start,
            transport_len: 0,
            transport: None,
            fragment,
            routing_type,
        };
        (!source.is_v4() && !destination.is_v4()).then_some(packet)
    }

    pub fn is_v4(&self) -> bool {
        self.source.is_v4()
    }

    /// The type and code, if this is ICMP of the packet's own family.
    pub fn icmp(&self) -> Option<[u8; 2]> {
        let [kind, code, ..] = self.transport?;
        (self.protocol == if self.is_v4() { ICMP } else { ICMPV6 }).then_some([kind, code])
    }

    pub fn is_icmp_error(&self) -> bool {
        self.icmp()
            .is_some_and(|[kind, _]| if self.is_v4() { matches!(kind, 3..=5 | 11 | 12) } else { kind < 128 })
    }

    /// The datagram that this is the first fragment of, when it has `bytes` after the fragments' own headers.
    pub fn reassembled(mut self, ip: &[u8], bytes: usize) -> Self {
        if let Some(Fragment { start, .. }) = self.fragment.take() {
            self.transport_len = bytes - (self.start - start);
            self.len = bytes + if self.is_v4() { start } else { start - 8 };
            if !self.is_v4() && start == 48 {
                self.next_header = ip[40];
            }
        }
        self
    }
}
