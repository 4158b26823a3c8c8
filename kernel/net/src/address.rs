//! Inside the stack every address is IPv6, and IPv4 is its mapped form. So sockets, ports and TCP are written
//! once for both families, and only the link layer knows the difference.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use crate::Family;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ip([u32; 4]);

impl Ip {
    pub const ANY_V4: Self = Self::from_v4(Ipv4Addr::UNSPECIFIED);
    pub const ANY_V6: Self = Self([0; 4]);
    pub const LOOPBACK_V4: Self = Self::from_v4(Ipv4Addr::LOCALHOST);
    pub const LOOPBACK_V6: Self = Self([0, 0, 0, 1]);

    pub const fn from_v4(address: Ipv4Addr) -> Self {
        Self([0, 0, 0xffff, address.to_bits()])
    }

    pub fn any(family: Family) -> Self {
        if family == Family::Ipv4 { Self::ANY_V4 } else { Self::ANY_V6 }
    }

    pub fn is_v4(self) -> bool {
        matches!(self.0, [0, 0, 0xffff, _])
    }

    /// Meaningful only if [`Self::is_v4`].
    pub fn v4(self) -> Ipv4Addr {
        Ipv4Addr::from_bits(self.0[3])
    }

    pub fn is_any(self) -> bool {
        self == Self::ANY_V4 || self == Self::ANY_V6
    }

    pub fn is_loopback(self) -> bool {
        if self.is_v4() { self.v4().is_loopback() } else { self == Self::LOOPBACK_V6 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub ip: Ip,
    pub port: u16,
}

impl Endpoint {
    /// As a socket of `family` reports it.
    pub fn to_socket_address(self, family: Family) -> SocketAddr {
        let ip = match family {
            Family::Ipv4 => IpAddr::V4(self.ip.v4()),
            Family::Ipv6 => {
                let bits = self.ip.0.iter().fold(0, |bits, &word| bits << 32 | u128::from(word));
                IpAddr::V6(Ipv6Addr::from_bits(bits))
            }
        };
        SocketAddr::new(ip, self.port)
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => Ip::from_v4(ip),
            IpAddr::V6(ip) => Ip([96, 64, 32, 0].map(|shift| (ip.to_bits() >> shift) as u32)),
        };
        Self { ip, port: address.port() }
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
    pub fn key(&self) -> [u8; 24] {
        let [a, b, c, d] = self.remote.ip.0;
        let ports = u32::from(self.local.port) << 16 | u32::from(self.remote.port);
        let mut key = [0; 24];
        for (bytes, word) in key.as_chunks_mut().0.iter_mut().zip([a, b, c, d, self.local.ip.0[3], ports]) {
            *bytes = word.to_le_bytes();
        }
        key
    }
}
