//! Replicas of a bound TCP socket. The caller holds the locks of all shards.

use alloc::{boxed::Box, sync::Arc};
use core::net::SocketAddr;

use crate::{
    AcceptOrder, Device, Error, Protocol, Result, Socket, Stack,
    address::{Endpoint, Ip},
    table::{Entry, Kind, Owner},
};

impl<D: Device> Stack<D> {
    /// The address that `listen` gives a socket with no port, or `None` if it is bound, connected or not TCP.
    pub fn address_to_listen(&self, socket: Socket) -> Option<SocketAddr> {
        let entry = self.table.get(socket).ok()?;
        let address = entry.binding.to_socket_address(entry.family);
        (matches!(entry.kind, Kind::Idle) && entry.binding.port == 0).then_some(address)
    }

    /// Makes a socket like `original` of `home`, which has just been bound to `asked`.
    pub fn replicate(&mut self, home: &Self, original: Socket, asked: SocketAddr) -> Result<Socket> {
        let &Entry { family, options, binding, .. } = home.table.get(original)?;
        self.reserve_socket().ok_or(Error::NoBuffers)?;
        let index = self.add_socket(Box::new(Entry {
            binding,
            ..Entry::new(family, options, Owner::Program, Kind::Idle)
        }));
        let taken = if asked.port() != 0 && self.has_connections_on(index, binding.port) {
            Err(Error::AddressInUse)
        } else {
            self.ports.insert(Protocol::Tcp, binding.port, index)
        };
        taken.inspect_err(|_| self.free_socket(index)).map(|()| self.table.handle(index))
    }

    /// Undoes a `bind` that another shard has refused.
    pub fn unbind(&mut self, socket: Socket) {
        if let Ok(entry) = self.table.get_mut(socket) {
            self.ports.remove(entry.binding.port, socket.index);
            entry.binding = Endpoint { ip: Ip::any(entry.family), port: 0 };
        }
    }

    /// Joins a listener's accept queue to those of its replicas.
    pub fn share_queue(&mut self, listener: Socket, order: &Arc<AcceptOrder>) {
        if let Ok(Entry { kind: Kind::Listener(listener), .. }) = self.table.get_mut(listener) {
            listener.order = Some((order.clone(), self.share.index));
        }
    }

    /// The shard whose replica must serve a `connect` to `address`.
    pub fn shard_to_connect(&mut self, socket: Socket, address: SocketAddr) -> Result<usize> {
        if !matches!(self.table.get(socket)?.kind, Kind::Idle) {
            return Ok(self.share.index);
        }
        let flow = self.flow_to(socket.index, address)?;
        Ok(self.share.steering.shard_of(&flow))
    }
}
