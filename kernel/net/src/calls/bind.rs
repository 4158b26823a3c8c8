//! Making a socket, giving it an address, listening and accepting.

use alloc::boxed::Box;
use core::net::SocketAddr;

use crate::{
    Device, Error, Family, Protocol, Result, Socket, SocketOption, Stack,
    address::{Endpoint, Flow},
    options::Options,
    ports,
    table::{Entry, Kind, Owner},
    tcp::Listener,
    udp::Udp,
};

impl<D: Device> Stack<D> {
    pub fn open(&mut self, family: Family, protocol: Protocol) -> Result<Socket> {
        self.reserve_socket().ok_or(Error::NoBuffers)?;
        let kind = if protocol == Protocol::Tcp { Kind::Idle } else { Kind::Udp(Udp::new(protocol)) };
        let index =
            self.add_socket(Box::new(Entry::new(family, Options::new(protocol), Owner::Program, kind)));
        let entry = &mut self.table[index];
        if !protocol.has_ports() && family == Family::Ipv6 {
            entry.options.set(SocketOption::V6Only, 1)?;
        }
        if protocol == Protocol::RawIcmp {
            // As on Linux, its port is its protocol's number.
            entry.binding.port = u8::from(protocol.number(entry.binding.ip)).into();
            self.ports
                .insert(protocol, entry.binding.port, index)
                .inspect_err(|_| self.free_socket(index))?;
        } else if protocol == Protocol::Netlink {
            self.ensure_port(index).inspect_err(|_| self.free_socket(index))?;
        }
        Ok(self.table.handle(index))
    }

    pub fn protocol(&self, socket: Socket) -> Result<Protocol> {
        self.table.get(socket).map(Entry::protocol)
    }

    pub fn bind(&mut self, socket: Socket, address: SocketAddr) -> Result<()> {
        let defers = self.defers_port(socket, address);
        self.bind_address(socket, address, !defers)
    }

    /// Whether `bind` would leave the choice of a port to `connect` or `listen`.
    pub fn defers_port(&self, socket: Socket, address: SocketAddr) -> bool {
        let is_asked = |entry: &Entry| {
            entry.options.is_on(SocketOption::BindWithoutPort) && entry.protocol() == Protocol::Tcp
        };
        address.port() == 0 && self.table.get(socket).is_ok_and(is_asked)
    }

    /// As `bind`, but it always takes a port.
    pub fn bind_with_port(&mut self, socket: Socket, address: SocketAddr) -> Result<()> {
        self.bind_address(socket, address, true)
    }

    fn bind_address(&mut self, socket: Socket, address: SocketAddr, takes_port: bool) -> Result<()> {
        let entry = self.table.get_mut(socket)?;
        let Endpoint { ip, port } = address.into();
        if address.is_ipv4() != (entry.family == Family::Ipv4) {
            return Err(Error::WrongFamily);
        }
        let is_free = entry.options.is_on(SocketOption::FreeBind);
        if !(ip.is_any() || self.link.is_local(ip) || self.link.is_group(ip) || is_free) {
            return Err(Error::AddressNotAvailable);
        }
        if entry.protocol() == Protocol::RawIcmp {
            entry.binding.ip = ip;
            return Ok(());
        }
        let is_bound = entry.binding.port != 0 || matches!(entry.kind, Kind::Connection(_));
        if is_bound || ip.is_v4() && entry.options.is_on(SocketOption::V6Only) {
            return Err(Error::Invalid);
        }
        let unbound = core::mem::replace(&mut entry.binding.ip, ip);
        if !takes_port {
            return Ok(());
        }
        self.take_port(socket.index, port).inspect_err(|_| self.table[socket.index].binding.ip = unbound)
    }

    /// Calling it again changes the backlog.
    pub fn listen(&mut self, socket: Socket, backlog: i32) -> Result<()> {
        let entry = self.table.get(socket)?;
        match entry.kind {
            Kind::Udp(_) => return Err(Error::NotSupported),
            Kind::Connection(_) => return Err(Error::Invalid),
            Kind::Listener(_) => {}
            // Sockets that share a port by SO_REUSEADDR cannot both listen.
            Kind::Idle if self.ports.conflicts(&self.table, socket.index, entry.binding.port) => {
                return Err(Error::AddressInUse);
            }
            Kind::Idle => {
                self.ensure_port(socket.index)?;
                self.table[socket.index].kind = Kind::Listener(Listener::default());
            }
        }
        if let Kind::Listener(listener) = &mut self.table[socket.index].kind {
            listener.set_backlog(backlog);
        }
        Ok(())
    }

    /// The new socket and its peer's address.
    pub fn accept(&mut self, socket: Socket) -> Result<(Socket, SocketAddr)> {
        let listener = match &mut self.table.get_mut(socket)?.kind {
            Kind::Listener(listener) => listener,
            Kind::Udp(_) => return Err(Error::NotSupported),
            _ => return Err(Error::Invalid),
        };
        let index = listener.pop::<D>().ok_or(Error::WouldBlock)?;
        let entry = &mut self.table[index];
        entry.owner = Owner::Program;
        let Kind::Connection(connection) = &entry.kind else { return Err(Error::ConnectionAborted) };
        let peer = connection.flow.remote.to_socket_address(entry.family);
        Ok((self.table.handle(index), peer))
    }

    /// Binds an unbound socket to an ephemeral port.
    pub(crate) fn ensure_port(&mut self, index: u32) -> Result<()> {
        if self.table[index].binding.port == 0 { self.take_port(index, 0) } else { Ok(()) }
    }

    fn take_port(&mut self, index: u32, mut port: u16) -> Result<()> {
        let protocol = self.table[index].protocol();
        if port == 0 {
            let mut candidates = ports::ephemeral(self.random.next());
            port = candidates.find(|&port| self.ports.is_free(protocol, port)).ok_or(Error::AddressInUse)?;
        } else if self.ports.conflicts(&self.table, index, port) || self.has_connections_on(index, port) {
            return Err(Error::AddressInUse);
        }
        self.ports.insert(protocol, port, index)?;
        self.table[index].binding.port = port;
        Ok(())
    }

    /// Whether connections, even in TIME_WAIT, keep the socket from `port`. This looks at all of them, which
    /// spares every connection the cost of a place in the port table.
    pub(crate) fn has_connections_on(&self, index: u32, port: u16) -> bool {
        let entry = &self.table[index];
        let may_share =
            entry.options.is_on(SocketOption::ReuseAddress) || entry.options.is_on(SocketOption::ReusePort);
        if may_share || entry.protocol() != Protocol::Tcp {
            return false;
        }
        let is_in_the_way = |flow: &Flow| flow.local.port == port && entry.covers(flow.local.ip);
        let mut others = (0..self.table.slot_count()).filter_map(|other| self.table.at(other));
        others.any(|other| matches!(&other.kind, Kind::Connection(it) if it.listing.is_some() && is_in_the_way(&it.flow)))
            || self.flows.waiting_flows().any(is_in_the_way)
    }
}
