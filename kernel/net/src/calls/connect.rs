//! Choosing a peer.

use core::net::SocketAddr;

use crate::{
    Device, Error, Family, FlushNeed, Protocol, Ready, Result, Socket, SocketOption, Stack,
    address::{Endpoint, Flow, Ip},
    ports,
    table::Kind,
    tcp::Target,
    time::NEVER,
};

impl<D: Device> Stack<D> {
    /// For TCP, as on a non-blocking Linux socket: `InProgress`, then `Already` until the outcome is known, then
    /// that outcome once.
    pub fn connect(&mut self, socket: Socket, address: SocketAddr) -> Result<()> {
        let index = socket.index;
        match &mut self.table.get_mut(socket)?.kind {
            Kind::Idle => {
                self.open_connection(index, address)?;
                Err(Error::InProgress)
            }
            Kind::Udp(_) => {
                let flow = self.flow_to(index, address)?;
                if let Kind::Udp(udp) = &mut self.table[index].kind {
                    udp.flow = Some(flow);
                }
                Ok(())
            }
            Kind::Connection(connection) if connection.is_opening() => Err(Error::Already),
            Kind::Connection(connection) if connection.is_connect_pending => {
                connection.is_connect_pending = false;
                if connection.was_established {
                    return Ok(());
                }
                let error = connection.error.unwrap_or(Error::ConnectionAborted);
                self.disconnect(socket).and(Err(error))
            }
            Kind::Connection(_) | Kind::Listener(_) => Err(Error::AlreadyConnected),
        }
    }

    /// `connect` with `AF_UNSPEC`: forgets a UDP peer, resets a connection or stops a listener.
    #[cold]
    pub fn disconnect(&mut self, socket: Socket) -> Result<()> {
        let index = socket.index;
        match &mut self.table.get_mut(socket)?.kind {
            Kind::Idle => {}
            Kind::Udp(udp) => udp.flow = None,
            Kind::Listener(_) => {
                self.stop_listening(index);
                self.post(index, Ready::IN | Ready::OUT | Ready::HUP);
            }
            Kind::Connection(_) => {
                self.with_connection(index, |connection, link, cx| {
                    connection.abort(Error::ConnectionReset, link, cx);
                    connection.discard_unread(cx);
                });
                self.timers.set(index, NEVER);
                self.table[index].kind = Kind::Idle;
                self.need_flush(FlushNeed::Now);
            }
        }
        Ok(())
    }

    /// The flow from the socket to `address`. A UDP socket gets a port if it has none.
    pub(crate) fn flow_to(&mut self, index: u32, address: SocketAddr) -> Result<Flow> {
        let entry = &self.table[index];
        let is_udp = entry.protocol() != Protocol::Tcp;
        let is_right_family = match entry.family {
            Family::Ipv4 => address.is_ipv4(),
            Family::Ipv6 => address.is_ipv6() || is_udp,
        };
        if !is_right_family {
            return Err(Error::WrongFamily);
        }
        let mut remote = Endpoint::from(address);
        if remote.ip.is_any() {
            remote.ip = if remote.ip.is_v4() { Ip::LOOPBACK_V4 } else { Ip::LOOPBACK_V6 };
        }
        if remote.ip.is_v4() && entry.options.is_on(SocketOption::V6Only)
            || !is_udp && self.link.is_group(remote.ip)
            || !entry.options.allows_device_of(remote.ip)
        {
            return Err(Error::NetworkUnreachable);
        }
        let chosen = entry.options.multicast_source(remote.ip).filter(|_| !entry.binding.ip.is_loopback());
        let ip = self.link.source_for(chosen.unwrap_or(entry.binding.ip), remote.ip)?;
        if self.link.is_broadcast(remote.ip) && !entry.options.is_on(SocketOption::Broadcast) {
            return Err(Error::AccessDenied);
        }
        if is_udp {
            self.ensure_port(index).map_err(|_| Error::WouldBlock)?;
        }
        Ok(Flow { local: Endpoint { ip, port: self.table[index].binding.port }, remote })
    }

    fn open_connection(&mut self, index: u32, address: SocketAddr) -> Result<()> {
        let mut flow = self.flow_to(index, address)?;
        self.flows.reserve().ok_or(Error::NoBuffers)?;
        let claim = if flow.local.port == 0 {
            ports::ephemeral(self.random.next()).find_map(|port| {
                flow.local.port = port;
                let is_candidate = flow.local != flow.remote
                    && self.is_home_of(&flow)
                    && self.ports.is_free(Protocol::Tcp, port);
                is_candidate.then(|| self.vacancy(&flow))?
            })
        } else {
            self.vacancy(&flow)
        };
        let (hash, time_wait) = claim.ok_or(Error::AddressNotAvailable)?;
        let first = time_wait.map(|serial| self.supersede(serial));
        let mut connection = self.new_connection(flow, first, &self.table[index].options);
        (connection.listing, connection.is_connect_pending) = (Some(hash), true);
        self.table[index].kind = Kind::Connection(connection);
        self.flows.insert(hash, Target::Socket(index));
        self.settle(index);
        Ok(())
    }

    /// If `flow` can be opened: its hash, and the TIME_WAIT record that must make way.
    fn vacancy(&self, flow: &Flow) -> Option<(u32, Option<u32>)> {
        let hash = self.flows.hash(flow);
        match self.flows.find(hash, flow, &self.table) {
            None => Some((hash, None)),
            Some(Target::TimeWait(serial)) if self.flows.record(serial).is_reusable(self.now) => {
                Some((hash, Some(serial)))
            }
            Some(_) => None,
        }
    }
}
