//! Inside the stack every address is IPv6, and IPv4 is its mapped form. So sockets, ports and TCP are written
//! once for both families, and only the link layer knows the difference.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use smoltcp::wire::{IpProtocol, checksum};

use crate::{
    Family,
    inventory::{ETHERNET_INDEX, LOOPBACK_INDEX},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ip {
    /// In halves, which fit registers.
    high: u64,
    low: u64,
}

impl Ip {
    pub const ANY_V4: Self = Self::from_v4(Ipv4Addr::UNSPECIFIED);
    pub const ANY_V6: Self = Self { high: 0, low: 0 };
    pub const LOOPBACK_V4: Self = Self::from_v4(Ipv4Addr::LOCALHOST);
    pub const LOOPBACK_V6: Self = Self { high: 0, low: 1 };
    pub const ALL_NODES: Self = Self { high: 0xff02 << 48, low: 1 };
    pub const ALL_ROUTERS: Self = Self { high: 0xff02 << 48, low: 2 };

    pub fn from_octets(octets: [u8; 16]) -> Self {
        let bits = u128::from_be_bytes(octets);
        Self { high: (bits >> 64) as u64, low: bits as u64 }
    }

    pub const fn from_v4(address: Ipv4Addr) -> Self {
        Self { high: 0, low: 0xffff << 32 | address.to_bits() as u64 }
    }

    pub fn any(family: Family) -> Self {
        if family == Family::Ipv4 { Self::ANY_V4 } else { Self::ANY_V6 }
    }

    #[inline(always)]
    pub fn is_v4(self) -> bool {
        self.high == 0 && self.low >> 32 == 0xffff
    }

    /// Meaningful only if [`Self::is_v4`].
    pub fn v4(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.low as u32)
    }

    pub fn v6(self) -> Ipv6Addr {
        Ipv6Addr::from_bits(self.to_bits())
    }

    pub fn to_bits(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    #[inline(always)]
    pub fn is_multicast(self) -> bool {
        if self.is_v4() { self.v4().is_multicast() } else { self.high >> 56 == 0xff }
    }

    /// An IPv6 address or group that has a meaning only on one link.
    pub fn is_link_local(self) -> bool {
        self.high >> 54 == 0xfe80 >> 6 || self.high >> 48 & 0xff0f == 0xff02
    }

    /// The length of the prefix that both have, in their IPv6 forms.
    pub fn common_bits(self, other: Self) -> u8 {
        (self.to_bits() ^ other.to_bits()).leading_zeros() as u8
    }

    /// The group in which neighbours ask for this address (RFC 4291, 2.7.1).
    pub(crate) fn solicited_node(self) -> Self {
        Self { high: 0xff02 << 48, low: 0x1_ff00_0000 | self.low & 0xff_ffff }
    }

    pub(crate) fn device_index(self) -> u32 {
        if self.is_loopback() { LOOPBACK_INDEX } else { ETHERNET_INDEX }
    }

    pub fn is_any(self) -> bool {
        self == Self::ANY_V4 || self == Self::ANY_V6
    }

    #[inline(always)]
    pub fn is_loopback(self) -> bool {
        if self.is_v4() { self.v4().is_loopback() } else { self == Self::LOOPBACK_V6 }
    }
}

impl From<IpAddr> for Ip {
    fn from(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(ip) => Self::from_v4(ip),
            IpAddr::V6(ip) => Self::from_octets(ip.octets()),
        }
    }
}

/// The sum of the pseudo-header for a payload of `len` bytes.
#[inline(always)]
pub fn pseudo_sum(source: Ip, destination: Ip, protocol: IpProtocol, len: usize) -> u16 {
    if destination.is_v4() {
        sum_of_words([source.low as u32, destination.low as u32, u8::from(protocol).into(), len as u32])
    } else {
        pseudo_sum_v6(source, destination, protocol, len)
    }
}

/// The ones' complement sum of the words' halves (RFC 1071).
#[inline(always)]
pub fn sum_of_words<const N: usize>(words: [u32; N]) -> u16 {
    let (mut sum, mut at) = (0, 0);
    while at < N {
        (sum, at) = (sum + u64::from(words[at]), at + 1);
    }
    // Adding a number to its own rotation leaves the sum of its halves, with the carry, in the upper half.
    let sum = (sum.wrapping_add(sum.rotate_left(32)) >> 32) as u32;
    (sum.wrapping_add(sum.rotate_left(16)) >> 16) as u16
}

#[inline(never)]
fn pseudo_sum_v6(source: Ip, destination: Ip, protocol: IpProtocol, len: usize) -> u16 {
    checksum::pseudo_header_v6(&source.v6(), &destination.v6(), protocol, len as u32)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub ip: Ip,
    pub port: u16,
}

impl Endpoint {
    /// As a socket of `family` reports it.
    pub fn to_socket_address(self, family: Family) -> SocketAddr {
        if family == Family::Ipv4 {
            return (self.ip.v4(), self.port).into();
        }
        let scope = if self.ip.is_link_local() { ETHERNET_INDEX } else { 0 };
        SocketAddrV6::new(self.ip.v6(), self.port, 0, scope).into()
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { ip: address.ip().into(), port: address.port() }
    }
}

/// Both ends of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flow {
    pub local: Endpoint,
    pub remote: Endpoint,
}

impl Flow {
    pub fn new(local: Ip, local_port: u16, remote: Ip, remote_port: u16) -> Self {
        Self {
            local: Endpoint { ip: local, port: local_port },
            remote: Endpoint { ip: remote, port: remote_port },
        }
    }

    /// What is hashed: all that a peer can choose, and enough of our own address to tell ours apart.
    #[inline(always)]
    pub fn words(&self) -> [u32; 6] {
        let Ip { high, low } = self.remote.ip;
        let ports = u32::from(self.local.port) << 16 | u32::from(self.remote.port);
        [(high >> 32) as u32, high as u32, (low >> 32) as u32, low as u32, self.local.ip.low as u32, ports]
    }

    /// The same, as bytes.
    pub fn key(&self) -> [u8; 24] {
        let mut key = [0; 24];
        for (bytes, word) in key.as_chunks_mut().0.iter_mut().zip(self.words()) {
            *bytes = word.to_le_bytes();
        }
        key
    }
}
