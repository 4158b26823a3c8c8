//! The IP header, in both versions.

use smoltcp::wire::{IPV4_HEADER_LEN, IPV6_HEADER_LEN, IpProtocol, Ipv6Packet};

use crate::{
    SocketOption,
    address::{Flow, Ip, pseudo_sum, sum_of_words},
    options::Options,
    packet::set_word,
};

pub const FRAGMENT_HEADER_LEN: usize = 8;
// In the second word of IPv4's header. The offset counts units of 8 bytes.
const DONT_FRAGMENT: u32 = 0x4000;
pub const MORE_FRAGMENTS: u32 = 0x2000;
pub const FRAGMENT_OFFSET: u32 = 0x1fff;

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

    #[inline(always)]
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
    #[inline(always)]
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
        let header = bytes.first_chunk_mut::<IPV4_HEADER_LEN>().expect("there is room for the header");
        let flags = if self.must_stay_whole { DONT_FRAGMENT } else { 0 }
            | if extent.is_last { 0 } else { MORE_FRAGMENTS };
        let words = [
            0x45 << 24
                | u32::from(self.type_of_service) << 16
                | u32::from((IPV4_HEADER_LEN + extent.len) as u16),
            extent.id << 16 | flags | (extent.offset / 8) as u32,
            u32::from(self.time_to_live) << 24 | u32::from(u8::from(self.protocol)) << 16,
            self.source.v4().to_bits(),
            self.destination.v4().to_bits(),
        ];
        set_word(header, 0, words[0]);
        set_word(header, 1, words[1]);
        set_word(header, 2, words[2] | u32::from(!sum_of_words(words)));
        set_word(header, 3, words[3]);
        set_word(header, 4, words[4]);
    }
}
