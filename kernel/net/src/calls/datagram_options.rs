//! The options that only a socket for datagrams has. They are kept apart from the others, which every connection
//! pays for.

use linux_raw_sys::net::*;

use crate::{Error, Family, Result, address::Ip};

pub const UDP_SEGMENT: u32 = 103;
pub const UDP_CORK: u32 = 1;
const UDP_GRO: u32 = 104;

#[derive(Clone, Copy)]
pub enum DatagramOption {
    Cork,
    /// The size of the datagrams into which a longer send is cut, or 0.
    SegmentBytes,
    /// Lets a read give several datagrams as one. None ever does, which Linux allows too.
    TakesBatches,
    ForbidsIpv6Fragments,
    /// Whether it hears the groups that only other sockets have joined.
    HearsAllIpv4Groups,
    HearsAllIpv6Groups,
}

impl DatagramOption {
    pub fn from_linux(level: u32, name: u32, family: Family) -> Option<Self> {
        Some(match (level, name, family) {
            (SOL_UDP, UDP_CORK, _) => Self::Cork,
            (SOL_UDP, UDP_SEGMENT, _) => Self::SegmentBytes,
            (SOL_UDP, UDP_GRO, _) => Self::TakesBatches,
            (SOL_IP, IP_MULTICAST_ALL, _) => Self::HearsAllIpv4Groups,
            (SOL_IPV6, IPV6_MULTICAST_ALL, Family::Ipv6) => Self::HearsAllIpv6Groups,
            (SOL_IPV6, IPV6_DONTFRAG, Family::Ipv6) => Self::ForbidsIpv6Fragments,
            _ => return None,
        })
    }
}

pub struct DatagramOptions([u16; DatagramOption::HearsAllIpv6Groups as usize + 1]);

impl Default for DatagramOptions {
    fn default() -> Self {
        let mut values = [0; _];
        values[DatagramOption::HearsAllIpv4Groups as usize..].fill(1);
        Self(values)
    }
}

impl DatagramOptions {
    pub fn get(&self, option: DatagramOption) -> u16 {
        self.0[option as usize]
    }

    pub fn is_on(&self, option: DatagramOption) -> bool {
        self.get(option) != 0
    }

    /// `value` is an `int`, as the program wrote it.
    pub fn set(&mut self, option: DatagramOption, value: &[u8]) -> Result<()> {
        let value = i32::from_le_bytes(*value.first_chunk().ok_or(Error::Invalid)?);
        self.0[option as usize] = match option {
            DatagramOption::SegmentBytes => value.try_into().or(Err(Error::Invalid))?,
            _ => (value != 0).into(),
        };
        Ok(())
    }

    /// Whether a datagram for `destination` is wanted even though the socket has not joined that group.
    pub fn hears_all_groups(&self, destination: Ip) -> bool {
        use DatagramOption::*;
        !destination.is_multicast()
            || self.is_on(if destination.is_v4() { HearsAllIpv4Groups } else { HearsAllIpv6Groups })
    }
}
