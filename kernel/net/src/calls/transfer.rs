//! Sending and receiving. Data crosses through a closure, which is given consecutive pieces of the stack's own
//! buffers, each with its offset in the call's data. A piece for which it fails is neither sent nor consumed.

use core::net::SocketAddr;

use smoltcp::wire::{IpProtocol, UDP_HEADER_LEN};

use crate::{
    Device, Error, Fault, FlushNeed, MessageFlags, Received, Result, Socket, Stack, link::Route,
    memory::Claim, packet::Packet, stack::FOR_OUTBOX, table::Kind, tcp::Context, udp,
};

type Copied = core::result::Result<(), Fault>;

impl<D: Device> Stack<D> {
    /// Queues up to `len` bytes, or one whole datagram, and returns how many. TCP ignores `to`.
    pub fn send(
        &mut self,
        socket: Socket,
        len: usize,
        to: Option<SocketAddr>,
        flags: MessageFlags,
        mut copy: impl FnMut(usize, &mut [u8]) -> Copied,
    ) -> Result<usize> {
        let entry = self.table.get_mut(socket)?;
        match &mut entry.kind {
            Kind::Connection(connection) => {
                let mut cx = Context { now: self.now, memory: &mut self.memory, options: &entry.options };
                let result = connection.send(len, flags, &mut cx, copy);
                self.settle(socket.index);
                result
            }
            Kind::Udp(_) => self.send_datagram(socket.index, len, to, &mut copy),
            Kind::Idle | Kind::Listener(_) => Err(Error::BrokenPipe),
        }
    }

    /// Takes up to `len` bytes of the stream, or one datagram.
    pub fn recv(
        &mut self,
        socket: Socket,
        len: usize,
        flags: MessageFlags,
        copy: impl FnMut(usize, &[u8]) -> Copied,
    ) -> Result<Received> {
        let entry = self.table.get_mut(socket)?;
        let received = match &mut entry.kind {
            Kind::Connection(connection) => {
                let mut cx = Context { now: self.now, memory: &mut self.memory, options: &entry.options };
                let len = connection.recv(len, flags, &mut cx, copy)?;
                if connection.wants_output {
                    self.settle(socket.index);
                }
                Received { len, full_len: len, from: None }
            }
            Kind::Udp(udp) => udp.recv(len, flags, entry.family, &mut self.memory, copy)?,
            Kind::Idle | Kind::Listener(_) => return Err(Error::NotConnected),
        };
        self.recycle();
        Ok(received)
    }

    #[inline(never)]
    fn send_datagram(
        &mut self,
        index: u32,
        len: usize,
        to: Option<SocketAddr>,
        copy: &mut dyn FnMut(usize, &mut [u8]) -> Copied,
    ) -> Result<usize> {
        if len > udp::MAX_PAYLOAD {
            return Err(Error::MessageTooLong);
        }
        let explicit = match to {
            Some(address) if address.port() == 0 => return Err(Error::Invalid),
            Some(address) => Some(self.flow_to(index, address)?),
            None => None,
        };
        let entry = &mut self.table[index];
        let Kind::Udp(udp) = &mut entry.kind else { return Err(Error::NotSupported) };
        let flow = explicit.or(udp.flow).ok_or(Error::DestinationRequired)?;
        udp.error.take().or(udp.write_closed.then_some(Error::BrokenPipe)).map_or(Ok(()), Err)?;
        let is_local = self.link.is_local(flow.remote.ip);
        if !is_local && !self.link.has_room() {
            self.waiting.push(FOR_OUTBOX, index);
            return Err(Error::WouldBlock);
        }
        if !self.memory.allows(Claim::FirstSend, UDP_HEADER_LEN + len) {
            return Err(Error::NoBuffers);
        }
        let mut packet = Packet::zeroed(UDP_HEADER_LEN + len);
        if len > 0 {
            copy(0, &mut packet.bytes_mut()[UDP_HEADER_LEN..])?;
        }
        let route = Route::for_socket(&flow, IpProtocol::Udp, &entry.options);
        udp::seal(&mut packet, &route, flow.local.port, flow.remote.port);
        self.link.queue(route, packet, &mut self.memory);
        self.need_flush(if is_local || !self.link.has_room() { FlushNeed::Now } else { FlushNeed::Soon });
        Ok(len)
    }
}
