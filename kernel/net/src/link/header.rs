//! The IP header, in both versions.

use smoltcp::wire::{IPV4_HEADER_LEN, IPV6_HEADER_LEN, IpProtocol, Ipv4Packet, Ipv6Packet};

use crate::{
    SocketOption,
    address::{Flow, Ip, pseudo_sum},
    options::Options,
};

pub const FRAGMENT_HEADER_LEN: usize = 8;

/// The fields of an IP header that a sender chooses.
#[derive(Clone, Copy)]
pub struct Route {
    pub source: Ip,
    pub destination: Ip,
    pub protocol: IpProtocol,
    pub time_to_live: u8,
    pub type_of_service: u8,
    /// IPv4's "don't fragment".
    pub must_stay_whole: bool,
}

/// The part of an IP payload that one frame carries.
pub struct Extent {
    pub id: u32,
    pub offset: usize,
    pub len: usize,
    pub is_last: bool,
}

impl Extent {
    pub fn whole(id: u32, len: usize) -> Self {
        Self { id, offset: 0, len, is_last: true }
    }
}

impl Route {
    pub fn new(source: Ip, destination: Ip, protocol: IpProtocol) -> Self {
        // TCP finds the path's MTU (RFC 1191).
        let must_stay_whole = protocol == IpProtocol::Tcp;
        Self { source, destination, protocol, time_to_live: 64, type_of_service: 0, must_stay_whole }
    }

    pub(crate) fn for_socket(flow: &Flow, protocol: IpProtocol, options: &Options) -> Self {
        Self {
            time_to_live: options.get(SocketOption::TimeToLive) as u8,
            // TCP does not take part in ECN, whatever the program sets.
            type_of_service: options.get(SocketOption::TypeOfService) as u8
                & if protocol == IpProtocol::Tcp { !3 } else { !0 },
            ..Self::new(flow.local.ip, flow.remote.ip, protocol)
        }
    }

    /// The sum of the pseudo-header for a payload of `len` bytes.
    pub fn pseudo_sum(&self, len: usize) -> u16 {
        pseudo_sum(self.source, self.destination, self.protocol, len)
    }

    pub fn header_len(&self) -> usize {
        if self.destination.is_v4() { IPV4_HEADER_LEN } else { IPV6_HEADER_LEN }
    }

    /// Writes into zero bytes, and returns the length. A fragment of IPv6 takes a further header.
    #[inline(never)]
    pub fn write_header(&self, bytes: &mut [u8], extent: &Extent) -> usize {
        if self.destination.is_v4() {
            self.write_v4(bytes, extent);
            return IPV4_HEADER_LEN;
        }
        let extra = if extent.offset == 0 && extent.is_last { 0 } else { FRAGMENT_HEADER_LEN };
        let mut header = Ipv6Packet::new_unchecked(&mut bytes[..IPV6_HEADER_LEN]);
        header.set_version(6);
        header.set_traffic_class(self.type_of_service);
        header.set_payload_len((extra + extent.len) as u16);
        header.set_next_header(if extra == 0 { self.protocol } else { IpProtocol::Ipv6Frag });
        header.set_hop_limit(self.time_to_live);
        header.set_src_addr(self.source.v6());
        header.set_dst_addr(self.destination.v6());
        let [high, low] = (extent.offset as u16 | u16::from(!extent.is_last)).to_be_bytes();
        let fragment = [[self.protocol.into(), 0, high, low], extent.id.to_be_bytes()];
        bytes[IPV6_HEADER_LEN..][..extra].copy_from_slice(&fragment.as_flattened()[..extra]);
        IPV6_HEADER_LEN + extra
    }

    #[inline(always)]
    pub(super) fn write_v4(&self, bytes: &mut [u8], extent: &Extent) {
        let mut header = Ipv4Packet::new_unchecked(&mut bytes[..IPV4_HEADER_LEN]);
        header.set_version(4);
        header.set_header_len(IPV4_HEADER_LEN as u8);
        header.set_dscp(self.type_of_service >> 2);
        header.set_ecn(self.type_of_service & 3);
        header.set_total_len((IPV4_HEADER_LEN + extent.len) as u16);
        header.set_ident(extent.id as u16);
        header.set_dont_frag(self.must_stay_whole);
        header.set_more_frags(!extent.is_last);
        header.set_frag_offset(extent.offset as u16);
        header.set_hop_limit(self.time_to_live);
        header.set_next_header(self.protocol);
        header.set_src_addr(self.source.v4());
        header.set_dst_addr(self.destination.v4());
        header.fill_checksum();
    }
}
