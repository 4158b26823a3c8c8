//! Socket options, with Linux's defaults, ranges and read-back values.

use linux_raw_sys::net::*;

use crate::{Error, Protocol, Result, address::Ip, inventory::LOOPBACK_INDEX};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketOption {
    ReuseAddress,
    ReusePort,
    KeepAlive,
    Broadcast,
    /// Seconds, or -1 for off.
    Linger,
    SendBuffer,
    ReceiveBuffer,
    TimeToLive,
    TypeOfService,
    /// ICMP errors reach an unconnected UDP socket too, and are kept in its error queue.
    ReceiveErrors,
    V6Only,
    FreeBind,
    /// A device's index, or 0.
    BoundDevice,
    /// TCP's `bind` to port 0 leaves the choice to `connect`.
    BindWithoutPort,
    /// `IP_PMTUDISC_*`, for datagrams. TCP always finds the path's MTU.
    MtuDiscovery,
    ReceiveLowWater,
    UrgentInline,
    // Which control messages come with a datagram.
    ReceiveInfo,
    ReceiveInfoV6,
    ReceiveTimeToLive,
    ReceiveHopLimit,
    ReceiveTypeOfService,
    ReceiveTrafficClass,
    ReceiveMicroseconds,
    ReceiveNanoseconds,
    MulticastLoop,
    MulticastTimeToLive,
    /// Where multicast leaves: an IPv4 address as it lies in memory, and for IPv6 a device's index.
    MulticastAddress,
    MulticastDevice,
    /// How many bytes UDP-Lite's checksum covers, or 0 for all.
    SendCoverage,
    ReceiveCoverage,
    // These two are only kept: there is one queue, and one table of routes.
    Priority,
    Mark,
    // The stack sets these: whether the program has set a buffer's size, and has chosen Reno by `TCP_CONGESTION`.
    HasFixedSendBuffer,
    HasFixedReceiveBuffer,
    UsesReno,
    NoDelay,
    Cork,
    QuickAck,
    MaxSegment,
    KeepIdleSeconds,
    KeepIntervalSeconds,
    KeepCount,
    DeferAcceptSeconds,
    UserTimeoutMilliseconds,
    SynRetries,
    /// The most unsent bytes that a program may queue, or 0 for no limit.
    UnsentLowWater,
    // These two are only kept: we give and ask for no cookie, so data always follows the handshake.
    FastOpenQueue,
    FastOpenConnect,
    // The rest can only be read.
    Error,
    Type,
    Domain,
    Protocol,
    IsListening,
}

const STORED: usize = SocketOption::Error as usize;
const UDPLITE_SEND_CSCOV: u32 = 10;
const UDPLITE_RECV_CSCOV: u32 = 11;
const MAX_BUFFER_REQUEST: u32 = 4 << 20;

impl SocketOption {
    /// The option that `setsockopt` and `getsockopt` mean by `level` and `name`.
    pub fn from_linux(level: u32, name: u32) -> Option<Self> {
        Some(match (level, name) {
            (SOL_SOCKET, SO_REUSEADDR) => Self::ReuseAddress,
            (SOL_SOCKET, SO_REUSEPORT) => Self::ReusePort,
            (SOL_SOCKET, SO_KEEPALIVE) => Self::KeepAlive,
            (SOL_SOCKET, SO_BROADCAST) => Self::Broadcast,
            (SOL_SOCKET, SO_LINGER) => Self::Linger,
            (SOL_SOCKET, SO_SNDBUF | SO_SNDBUFFORCE) => Self::SendBuffer,
            (SOL_SOCKET, SO_RCVBUF | SO_RCVBUFFORCE) => Self::ReceiveBuffer,
            (SOL_SOCKET, SO_ERROR) => Self::Error,
            (SOL_SOCKET, SO_TYPE) => Self::Type,
            (SOL_SOCKET, SO_DOMAIN) => Self::Domain,
            (SOL_SOCKET, SO_PROTOCOL) => Self::Protocol,
            (SOL_SOCKET, SO_ACCEPTCONN) => Self::IsListening,
            (SOL_IP, IP_TTL) | (SOL_IPV6, IPV6_UNICAST_HOPS) => Self::TimeToLive,
            (SOL_IP, IP_TOS) | (SOL_IPV6, IPV6_TCLASS) => Self::TypeOfService,
            (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) => Self::ReceiveErrors,
            (SOL_IPV6, IPV6_V6ONLY) => Self::V6Only,
            (SOL_IP, IP_FREEBIND) | (SOL_IPV6, IPV6_FREEBIND) => Self::FreeBind,
            (SOL_IP, IP_PKTINFO) => Self::ReceiveInfo,
            (SOL_IPV6, IPV6_RECVPKTINFO) => Self::ReceiveInfoV6,
            (SOL_IP, IP_RECVTTL) => Self::ReceiveTimeToLive,
            (SOL_IPV6, IPV6_RECVHOPLIMIT) => Self::ReceiveHopLimit,
            (SOL_IP, IP_RECVTOS) => Self::ReceiveTypeOfService,
            (SOL_IPV6, IPV6_RECVTCLASS) => Self::ReceiveTrafficClass,
            (SOL_IP, IP_MULTICAST_LOOP) | (SOL_IPV6, IPV6_MULTICAST_LOOP) => Self::MulticastLoop,
            (SOL_IP, IP_MULTICAST_TTL) | (SOL_IPV6, IPV6_MULTICAST_HOPS) => Self::MulticastTimeToLive,
            (SOL_IPV6, IPV6_MULTICAST_IF) => Self::MulticastDevice,
            (SOL_UDPLITE, UDPLITE_SEND_CSCOV) => Self::SendCoverage,
            (SOL_UDPLITE, UDPLITE_RECV_CSCOV) => Self::ReceiveCoverage,
            (SOL_SOCKET, SO_BINDTOIFINDEX) => Self::BoundDevice,
            (SOL_SOCKET, SO_RCVLOWAT) => Self::ReceiveLowWater,
            (SOL_SOCKET, SO_TIMESTAMP_OLD) => Self::ReceiveMicroseconds,
            (SOL_SOCKET, SO_TIMESTAMPNS_OLD) => Self::ReceiveNanoseconds,
            (SOL_SOCKET, SO_MARK) => Self::Mark,
            (SOL_TCP, TCP_SYNCNT) => Self::SynRetries,
            (SOL_TCP, TCP_NOTSENT_LOWAT) => Self::UnsentLowWater,
            (SOL_TCP, TCP_FASTOPEN_CONNECT) => Self::FastOpenConnect,
            (SOL_SOCKET, SO_PRIORITY) => Self::Priority,
            (SOL_SOCKET, SO_OOBINLINE) => Self::UrgentInline,
            (SOL_IP, IP_MTU_DISCOVER) | (SOL_IPV6, IPV6_MTU_DISCOVER) => Self::MtuDiscovery,
            (SOL_IP, IP_BIND_ADDRESS_NO_PORT) => Self::BindWithoutPort,
            (SOL_TCP, TCP_FASTOPEN) => Self::FastOpenQueue,
            (SOL_TCP, TCP_NODELAY) => Self::NoDelay,
            (SOL_TCP, TCP_CORK) => Self::Cork,
            (SOL_TCP, TCP_QUICKACK) => Self::QuickAck,
            (SOL_TCP, TCP_MAXSEG) => Self::MaxSegment,
            (SOL_TCP, TCP_KEEPIDLE) => Self::KeepIdleSeconds,
            (SOL_TCP, TCP_KEEPINTVL) => Self::KeepIntervalSeconds,
            (SOL_TCP, TCP_KEEPCNT) => Self::KeepCount,
            (SOL_TCP, TCP_DEFER_ACCEPT) => Self::DeferAcceptSeconds,
            (SOL_TCP, TCP_USER_TIMEOUT) => Self::UserTimeoutMilliseconds,
            _ => return None,
        })
    }

    pub(crate) fn is_for_tcp(self) -> bool {
        (Self::NoDelay as usize..STORED).contains(&(self as usize))
    }
}

/// The options that a socket stores. A connection starts with a copy of its listener's.
#[derive(Clone, Copy)]
pub struct Options([i32; STORED]);

impl Options {
    pub fn new(protocol: Protocol) -> Self {
        use SocketOption::*;
        let (send, receive) = match protocol {
            crate::Protocol::Tcp => (512 << 10, 256 << 10),
            _ => (212_992, 212_992),
        };
        let mut values = [0; STORED];
        values[Linger as usize] = -1;
        values[SendBuffer as usize] = send;
        values[ReceiveBuffer as usize] = receive;
        values[TimeToLive as usize] = 64;
        values[MulticastLoop as usize] = 1;
        values[MulticastTimeToLive as usize] = 1;
        values[MtuDiscovery as usize] = 1;
        values[ReceiveLowWater as usize] = 1;
        values[SynRetries as usize] = 6;
        values[QuickAck as usize] = 1;
        values[KeepIdleSeconds as usize] = 7200;
        values[KeepIntervalSeconds as usize] = 75;
        values[KeepCount as usize] = 9;
        Self(values)
    }

    pub fn get(&self, option: SocketOption) -> i32 {
        self.0[option as usize]
    }

    /// For the options that are never negative.
    pub fn amount(&self, option: SocketOption) -> u32 {
        self.get(option) as u32
    }

    pub fn is_on(&self, option: SocketOption) -> bool {
        self.get(option) != 0
    }

    /// Whether the socket is bound to no device, or to the one that has or leads to `ip`.
    pub fn allows_device_of(&self, ip: Ip) -> bool {
        !self.is_on(SocketOption::BoundDevice) || self.amount(SocketOption::BoundDevice) == ip.device_index()
    }

    /// Whether a datagram that exceeds the MTU is refused, and routers are told not to split the others.
    pub fn forbids_fragments(&self) -> bool {
        matches!(self.amount(SocketOption::MtuDiscovery), IP_PMTUDISC_DO | IP_PMTUDISC_PROBE)
    }

    /// The loopback address, if the program has chosen that device for the multicast `group`.
    pub fn multicast_source(&self, group: Ip) -> Option<Ip> {
        let (is_chosen, source) = if group.is_v4() {
            (self.get(SocketOption::MulticastAddress) as u8 == 127, Ip::LOOPBACK_V4)
        } else {
            (self.amount(SocketOption::MulticastDevice) == LOOPBACK_INDEX, Ip::LOOPBACK_V6)
        };
        (is_chosen && group.is_multicast()).then_some(source)
    }

    /// For an option that is only on or off. Returns whether it was on.
    pub fn switch(&mut self, option: SocketOption, is_on: bool) -> bool {
        core::mem::replace(&mut self.0[option as usize], is_on.into()) != 0
    }

    pub fn set(&mut self, option: SocketOption, value: i32) -> Result<()> {
        use SocketOption as O;
        let within = |low, high| if (low..=high).contains(&value) { Ok(value) } else { Err(Error::Invalid) };
        let doubled = (value as u32).min(MAX_BUFFER_REQUEST) as i32 * 2;
        let value = match option {
            O::ReuseAddress | O::ReusePort | O::KeepAlive | O::Broadcast | O::ReceiveErrors => {
                (value != 0).into()
            }
            O::V6Only | O::NoDelay | O::Cork | O::QuickAck => (value != 0).into(),
            O::FreeBind | O::MulticastLoop | O::UrgentInline | O::BindWithoutPort => (value != 0).into(),
            O::ReceiveInfo | O::ReceiveTimeToLive | O::ReceiveTypeOfService => (value != 0).into(),
            O::ReceiveInfoV6 | O::ReceiveHopLimit | O::ReceiveTrafficClass => (value != 0).into(),
            O::MulticastTimeToLive if value == -1 => 1,
            O::MulticastTimeToLive => within(0, 255)?,
            O::MulticastAddress | O::Priority | O::Mark | O::UnsentLowWater => value,
            O::ReceiveMicroseconds | O::ReceiveNanoseconds => {
                // Each replaces the other.
                self.0[O::ReceiveMicroseconds as usize..=O::ReceiveNanoseconds as usize].fill(0);
                (value != 0).into()
            }
            O::ReceiveLowWater => (value as u32).clamp(1, i32::MAX as u32) as i32,
            O::BoundDevice => within(0, i32::MAX)?,
            O::FastOpenConnect => within(0, 1)?,
            O::MulticastDevice => within(0, 2)?,
            O::SendCoverage | O::ReceiveCoverage if value == 0 => 0,
            O::SendCoverage | O::ReceiveCoverage => value.clamp(8, 0xffff),
            O::MtuDiscovery => within(0, 5)?,
            O::Linger => value.max(-1),
            O::HasFixedSendBuffer | O::HasFixedReceiveBuffer | O::UsesReno => value,
            O::SendBuffer => {
                self.0[O::HasFixedSendBuffer as usize] = 1;
                doubled.max(4608)
            }
            O::ReceiveBuffer => {
                self.0[O::HasFixedReceiveBuffer as usize] = 1;
                doubled.max(2304)
            }
            O::TimeToLive if value == -1 => 64,
            O::TimeToLive => within(1, 255)?,
            O::TypeOfService => value & 0xff,
            O::MaxSegment if value == 0 => 0,
            O::MaxSegment => within(88, 32767)?,
            O::KeepIdleSeconds | O::KeepIntervalSeconds => within(1, 32767)?,
            O::KeepCount | O::SynRetries => within(1, 127)?,
            O::DeferAcceptSeconds => value.max(0),
            O::UserTimeoutMilliseconds | O::FastOpenQueue => within(0, i32::MAX)?,
            O::Error | O::Type | O::Domain | O::Protocol | O::IsListening => return Err(Error::NoSuchOption),
        };
        self.0[option as usize] = value;
        Ok(())
    }
}
