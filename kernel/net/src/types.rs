//! The plain values that pass between the kernel and the stack.

use core::net::{Ipv4Addr, SocketAddr};

use smoltcp::wire::IpProtocol;

use crate::{address::Ip, icmp, udp};

#[derive(Clone, Copy)]
pub struct Config {
    /// Bounds the memory of all sockets, buffers and tables together.
    pub memory_budget_bytes: usize,
    /// Secret random bytes: they key the hashes, sequence numbers and port choices.
    pub seed: [u8; 32],
    pub addressing: Addressing,
    /// Whether the machine can spare this many more bytes.
    pub machine_has_room: fn(usize) -> bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Addressing {
    Static(Ipv4Config),
    Dhcp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ipv4Config {
    pub address: Ipv4Addr,
    pub netmask: Ipv4Addr,
    pub gateway: Option<Ipv4Addr>,
    pub dns_servers: [Option<Ipv4Addr>; 3],
}

/// A socket, until it is closed. A handle that is used after that gives `BadSocket`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Socket {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl Socket {
    /// A small number that no other open socket has, to index a table with.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Ipv4,
    Ipv6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Tcp,
    Udp,
    UdpLite,
    /// ICMP echo requests and their replies: Linux's `SOCK_DGRAM` with `IPPROTO_ICMP`.
    Echo,
    RawIcmp,
    /// `NETLINK_ROUTE`. Its addresses are IPv4 ones, of which only the port counts.
    Netlink,
}

impl Protocol {
    pub(crate) fn has_ports(self) -> bool {
        matches!(self, Self::Tcp | Self::Udp | Self::UdpLite)
    }

    /// As the header of a packet to `ip` gives it.
    pub(crate) fn number(self, ip: Ip) -> IpProtocol {
        match self {
            Self::Tcp => IpProtocol::Tcp,
            Self::Udp => IpProtocol::Udp,
            Self::UdpLite => udp::UDP_LITE,
            Self::Echo | Self::RawIcmp => icmp::version(ip).protocol,
            Self::Netlink => 0.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shutdown {
    Read,
    Write,
    Both,
}

bitflags::bitflags! {
    /// The bits are those of Linux's `poll` and `epoll`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Ready: u32 {
        const IN = 0x1;
        const PRI = 0x2;
        const OUT = 0x4;
        const ERR = 0x8;
        const HUP = 0x10;
        const RDHUP = 0x2000;
    }

    /// The bits are those of Linux's `MSG_*`, so `from_bits_truncate` decodes a call's flags.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MessageFlags: u32 {
        const OOB = 0x1;
        const PEEK = 0x2;
        const DONTWAIT = 0x40;
        const ERRQUEUE = 0x2000;
        const MORE = 0x8000;
    }
}

/// Something happened that those who wait for any of `ready` on `socket` should look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub socket: Socket,
    pub ready: Ready,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Received {
    /// The bytes copied. On a stream, 0 is its end.
    pub len: usize,
    /// More than `len` when a datagram was cut short (`MSG_TRUNC`).
    pub full_len: usize,
    /// A datagram's sender.
    pub from: Option<SocketAddr>,
}

/// How soon the stack needs [`crate::Stack::flush`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FlushNeed {
    None,
    /// Before the CPU idles, and within a short time. Waiting lets writes and a close share one packet.
    Soon,
    /// Before the program runs again: the output is for loopback, or waiting gains nothing.
    Now,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Includes connections that are not yet accepted, or closed but still sending.
    pub sockets: usize,
    /// TCP connections from the first SYN until they close or enter TIME_WAIT.
    pub connections: usize,
    pub time_wait: usize,
    /// Memory that holds data on its way in or out.
    pub buffer_bytes: usize,
    /// Empty send buffers kept for reuse.
    pub cached_bytes: usize,
    pub received: Traffic,
    pub sent: Traffic,
    pub retransmissions: u64,
    pub syn_cookies_sent: u64,
}

/// What has passed through the device in one direction. The bytes include the Ethernet headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub frames: u64,
    pub bytes: u64,
}
