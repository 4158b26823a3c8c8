//! Socket options, with Linux's defaults, ranges and read-back values.

use linux_raw_sys::net::*;

use crate::{Error, Protocol, Result};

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
    /// ICMP errors reach an unconnected UDP socket too. There is no error queue.
    ReceiveErrors,
    V6Only,
    NoDelay,
    Cork,
    QuickAck,
    MaxSegment,
    KeepIdleSeconds,
    KeepIntervalSeconds,
    KeepCount,
    DeferAcceptSeconds,
    UserTimeoutMilliseconds,
    // The rest can only be read.
    Error,
    Type,
    Domain,
    Protocol,
    IsListening,
}

const STORED: usize = SocketOption::Error as usize;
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
            (SOL_SOCKET, SO_SNDBUF) => Self::SendBuffer,
            (SOL_SOCKET, SO_RCVBUF) => Self::ReceiveBuffer,
            (SOL_SOCKET, SO_ERROR) => Self::Error,
            (SOL_SOCKET, SO_TYPE) => Self::Type,
            (SOL_SOCKET, SO_DOMAIN) => Self::Domain,
            (SOL_SOCKET, SO_PROTOCOL) => Self::Protocol,
            (SOL_SOCKET, SO_ACCEPTCONN) => Self::IsListening,
            (SOL_IP, IP_TTL) | (SOL_IPV6, IPV6_UNICAST_HOPS) => Self::TimeToLive,
            (SOL_IP, IP_TOS) | (SOL_IPV6, IPV6_TCLASS) => Self::TypeOfService,
            (SOL_IP, IP_RECVERR) | (SOL_IPV6, IPV6_RECVERR) => Self::ReceiveErrors,
            (SOL_IPV6, IPV6_V6ONLY) => Self::V6Only,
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
            crate::Protocol::Udp => (212_992, 212_992),
        };
        let mut values = [0; STORED];
        values[Linger as usize] = -1;
        values[SendBuffer as usize] = send;
        values[ReceiveBuffer as usize] = receive;
        values[TimeToLive as usize] = 64;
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

    pub fn set(&mut self, option: SocketOption, value: i32) -> Result<()> {
        use SocketOption as O;
        let within = |low, high| if (low..=high).contains(&value) { Ok(value) } else { Err(Error::Invalid) };
        let doubled = (value as u32).min(MAX_BUFFER_REQUEST) as i32 * 2;
        let value = match option {
            O::ReuseAddress | O::ReusePort | O::KeepAlive | O::Broadcast | O::ReceiveErrors => {
                (value != 0).into()
            }
            O::V6Only | O::NoDelay | O::Cork | O::QuickAck => (value != 0).into(),
            O::Linger => value.max(-1),
            O::SendBuffer => doubled.max(4608),
            O::ReceiveBuffer => doubled.max(2304),
            O::TimeToLive if value == -1 => 64,
            O::TimeToLive => within(1, 255)?,
            O::TypeOfService => value & 0xff,
            O::MaxSegment if value == 0 => 0,
            O::MaxSegment => within(88, 32767)?,
            O::KeepIdleSeconds | O::KeepIntervalSeconds => within(1, 32767)?,
            O::KeepCount => within(1, 127)?,
            O::DeferAcceptSeconds => value.max(0),
            O::UserTimeoutMilliseconds => within(0, i32::MAX)?,
            O::Error | O::Type | O::Domain | O::Protocol | O::IsListening => return Err(Error::NoSuchOption),
        };
        self.0[option as usize] = value;
        Ok(())
    }
}
