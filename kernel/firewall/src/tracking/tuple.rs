//! What tells one direction of a flow from all others.

use unikiln_net::Ip;

use crate::packet::{DCCP, Packet, SCTP, TCP, UDP, UDP_LITE};

/// ICMP's requests, each with the type of its reply.
const V4_QUERIES: [[u8; 2]; 4] = [[8, 0], [13, 14], [15, 16], [17, 18]];
const V6_QUERIES: [[u8; 2]; 2] = [[128, 129], [139, 140]];

/// The source comes first in each pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuple {
    pub ips: [Ip; 2],
    /// For ICMP, both are the query's identifier.
    pub ports: [u16; 2],
    pub protocol: u8,
    /// For ICMP, this direction's type and the other's.
    pub types: [u8; 2],
}

impl Tuple {
    /// `None` for a fragment but the first, and for ICMP that is no query or reply.
    #[inline]
    pub fn of(packet: &Packet) -> Option<Self> {
        let [a, b, c, d, e, f, ..] = packet.transport?;
        let (ports, types) = match packet.protocol {
            TCP | UDP | DCCP | SCTP | UDP_LITE => {
                ([u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])], [0; 2])
            }
            _ if packet.icmp().is_none() => ([0; 2], [0; 2]),
            _ => {
                let [request, reply] = *queries(packet.source).iter().find(|pair| pair.contains(&a))?;
                ([u16::from_be_bytes([e, f]); 2], [a, request ^ reply ^ a])
            }
        };
        Some(Self { ips: [packet.source, packet.destination], ports, protocol: packet.protocol, types })
    }

    /// That of a packet that goes the other way.
    #[inline]
    pub fn inverse(&self) -> Self {
        let Self { ips: [from, to], ports: [a, b], protocol, types: [this, other] } = *self;
        Self { ips: [to, from], ports: [b, a], protocol, types: [other, this] }
    }

    pub fn is_query(&self) -> bool {
        self.types != [0; 2]
    }

    /// A reply of ICMP cannot begin a flow.
    pub fn may_begin(&self) -> bool {
        !self.is_query() || queries(self.ips[0]).contains(&self.types)
    }
}

fn queries(family: Ip) -> &'static [[u8; 2]] {
    if family.is_v4() { &V4_QUERIES } else { &V6_QUERIES }
}
