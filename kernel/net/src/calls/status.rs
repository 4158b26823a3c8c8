//! Asking about a socket, and its options.

use core::net::SocketAddr;

use linux_raw_sys::net::{AF_INET, AF_INET6, AF_NETLINK, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM};

use crate::{
    Device, Error, Family, Protocol, Ready, Result, Socket, SocketOption, Stack,
    stack::FOR_OUTBOX,
    table::{Entry, Kind},
    tcp::Context,
    udp::Udp,
};

const DEFAULT_MSS: i32 = 536;

impl<D: Device> Stack<D> {
    /// What `poll` reports. A socket that is found unwritable gets an event when that changes.
    #[inline(always)]
    pub fn readiness(&mut self, socket: Socket) -> Ready {
        let Ok(entry) = self.table.get_mut(socket) else { return Ready::ERR | Ready::HUP };
        let mut ready = Ready::empty();
        match &mut entry.kind {
            Kind::Idle => ready = Ready::OUT | Ready::HUP,
            Kind::Listener(listener) => ready.set(Ready::IN, listener.len::<D>() > 0),
            Kind::Connection(connection) => {
                ready = connection.readiness(&Context {
                    now: self.now,
                    memory: &mut self.memory,
                    options: &entry.options,
                });
                if !ready.contains(Ready::OUT) {
                    self.settle(socket.index);
                }
            }
            Kind::Udp(udp) => {
                ready.set(Ready::IN, udp.next_len().is_some() || udp.read_closed);
                ready.set(Ready::OUT, self.link.has_room());
                ready.set(Ready::ERR, udp.error.is_some() || !udp.reports.is_empty());
                ready.set(Ready::RDHUP, udp.read_closed);
                ready.set(Ready::HUP, udp.read_closed && udp.write_closed);
                if !ready.contains(Ready::OUT) {
                    self.waiting.push(FOR_OUTBOX, socket.index);
                }
            }
        }
        ready
    }

    pub fn local_address(&self, socket: Socket) -> Result<SocketAddr> {
        let entry = self.table.get(socket)?;
        let local = match &entry.kind {
            Kind::Connection(connection) => connection.flow.local,
            Kind::Udp(Udp { flow: Some(flow), .. }) => flow.local,
            _ => entry.binding,
        };
        Ok(local.to_socket_address(entry.family))
    }

    pub fn peer_address(&self, socket: Socket) -> Result<SocketAddr> {
        let entry = self.table.get(socket)?;
        let remote = match &entry.kind {
            Kind::Connection(connection) if !connection.is_opening() && !connection.is_over() => {
                connection.flow.remote
            }
            Kind::Udp(Udp { flow: Some(flow), .. }) => flow.remote,
            _ => return Err(Error::NotConnected),
        };
        Ok(remote.to_socket_address(entry.family))
    }

    /// `FIONREAD`: the bytes that a read would give, which for UDP is the next datagram's.
    pub fn unread_bytes(&self, socket: Socket) -> Result<usize> {
        let entry = self.table.get(socket)?;
        match &entry.kind {
            Kind::Idle => Ok(0),
            Kind::Listener(_) => Err(Error::Invalid),
            Kind::Connection(connection) => Ok(connection.readable_bytes(&entry.options)),
            Kind::Udp(udp) => Ok(udp.next_len().unwrap_or(0)),
        }
    }

    /// `SIOCATMARK`: whether the next byte of the stream is the urgent one.
    pub fn is_at_mark(&self, socket: Socket) -> Result<bool> {
        Ok(matches!(&self.table.get(socket)?.kind, Kind::Connection(it) if it.urgent_offset() == Some(0)))
    }

    /// `SIOCOUTQ`: the bytes written and not yet acknowledged, counting a FIN as one.
    pub fn unacknowledged_bytes(&self, socket: Socket) -> Result<usize> {
        match &self.table.get(socket)?.kind {
            Kind::Listener(_) => Err(Error::Invalid),
            Kind::Connection(connection) => Ok(connection.unacknowledged_bytes()),
            Kind::Idle | Kind::Udp(_) => Ok(0),
        }
    }

    #[inline(always)]
    pub fn set_option(&mut self, socket: Socket, option: SocketOption, value: i32) -> Result<()> {
        // Servers switch these two around each reply.
        let (
            SocketOption::NoDelay | SocketOption::Cork,
            Ok(Entry { kind: Kind::Connection(connection), options, .. }),
        ) = (option, self.table.get_mut(socket))
        else {
            return self.set_other_option(socket, option, value);
        };
        let was_on = options.switch(option, value != 0);
        // Corking must not hold back what was written before, and is only waiting for a flush.
        let was_queued = connection.wants_output;
        if (value != 0) != (option == SocketOption::Cork && was_on) && connection.push() && !was_queued {
            self.settle(socket.index);
        }
        Ok(())
    }

    #[inline(never)]
    fn set_other_option(&mut self, socket: Socket, option: SocketOption, value: i32) -> Result<()> {
        let entry = self.table.get_mut(socket)?;
        if !applies(option, entry) {
            return Err(Error::NoSuchOption);
        }
        if option == SocketOption::V6Only
            && (entry.binding.port != 0 || matches!(entry.kind, Kind::Connection(_)))
        {
            return Err(Error::Invalid);
        }
        entry.options.set(option, value)?;
        if let (SocketOption::ReceiveErrors, 0, Kind::Udp(udp)) = (option, value, &mut entry.kind) {
            udp.clear_reports(&mut self.memory);
        }
        self.with_connection(socket.index, |connection, _, _| match option {
            SocketOption::QuickAck if value != 0 => connection.stop_delaying_acks(),
            SocketOption::ReceiveLowWater => connection.announce(Ready::IN),
            SocketOption::SendBuffer => connection.tuning.send = 0,
            SocketOption::ReceiveBuffer => connection.tuning.receive = 0,
            _ => {}
        });
        Ok(())
    }

    /// Reading [`SocketOption::Error`] clears the error.
    pub fn option(&mut self, socket: Socket, option: SocketOption) -> Result<i32> {
        let entry = self.table.get_mut(socket)?;
        if !applies(option, entry) {
            return Err(Error::NotSupported);
        }
        let protocol = entry.protocol();
        Ok(match (option, &mut entry.kind) {
            (SocketOption::Error, Kind::Connection(connection)) => {
                connection.error.take().map_or(0, Error::errno)
            }
            (SocketOption::Error, Kind::Udp(udp)) => udp.error.take().map_or(0, Error::errno),
            (SocketOption::Error, _) => 0,
            (SocketOption::Type, _) => {
                (match protocol {
                    Protocol::Tcp => SOCK_STREAM,
                    Protocol::RawIcmp | Protocol::Netlink => SOCK_RAW,
                    _ => SOCK_DGRAM,
                }) as i32
            }
            (SocketOption::Protocol, _) => u8::from(protocol.number(entry.binding.ip)).into(),
            (SocketOption::Domain, _) if protocol == Protocol::Netlink => AF_NETLINK as i32,
            (SocketOption::Domain, _) => {
                (if entry.family == Family::Ipv4 { AF_INET } else { AF_INET6 }) as i32
            }
            (SocketOption::IsListening, kind) => matches!(kind, Kind::Listener(_)).into(),
            (SocketOption::SendBuffer, Kind::Connection(it)) => it.send_buffer(&entry.options) as i32,
            (SocketOption::ReceiveBuffer, Kind::Connection(it)) => it.receive_buffer(&entry.options) as i32,
            (SocketOption::MaxSegment, Kind::Connection(connection)) => connection.mss as i32,
            (SocketOption::MaxSegment, _) if !entry.options.is_on(option) => DEFAULT_MSS,
            _ => entry.options.get(option),
        })
    }
}

fn applies(option: SocketOption, entry: &Entry) -> bool {
    match option {
        SocketOption::V6Only
        | SocketOption::ReceiveInfoV6
        | SocketOption::ReceiveHopLimit
        | SocketOption::ReceiveTrafficClass
        | SocketOption::MulticastDevice => entry.family == Family::Ipv6,
        SocketOption::SendCoverage | SocketOption::ReceiveCoverage => entry.protocol() == Protocol::UdpLite,
        _ => !option.is_for_tcp() || entry.protocol() == Protocol::Tcp,
    }
}
