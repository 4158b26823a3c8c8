//! Sending and receiving. Data crosses through a closure, which is given consecutive pieces of the stack's own
//! buffers, each with its offset in the call's data. A piece for which it fails is neither sent nor consumed.

use core::net::SocketAddr;

use crate::table::{Entry, Kind};
use crate::{Device, Error, Fault, MessageFlags, Received, Result, Socket, Stack, tcp::Context};

pub type Copied = core::result::Result<(), Fault>;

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
        match self.table.get(socket)?.kind {
            Kind::Udp(_) if flags.contains(MessageFlags::OOB) => Err(Error::NotSupported),
            Kind::Udp(_) => self.send_datagrams(socket.index, len, to, flags, &mut copy),
            _ => self.send_stream(socket, len, flags, copy),
        }
    }

    /// [`Self::send`] for a TCP socket.
    #[inline(always)]
    pub fn send_stream(
        &mut self,
        socket: Socket,
        len: usize,
        flags: MessageFlags,
        copy: impl FnMut(usize, &mut [u8]) -> Copied,
    ) -> Result<usize> {
        let Entry { kind: Kind::Connection(connection), options, .. } = self.table.get_mut(socket)? else {
            return Err(Error::BrokenPipe);
        };
        let result = connection.send(
            len,
            flags,
            &mut Context { now: self.now, memory: &mut self.memory, options },
            copy,
        );
        if !connection.settle_output(socket.index, &mut self.need, &mut self.waiting) {
            self.settle(socket.index);
        }
        result
    }

    /// Queues the start of `bytes` on a TCP connection, to be sent from where they lie, and returns how many.
    /// When that is none, for whatever reason, the caller must turn to [`Self::send`]: only that gives errors and events.
    #[inline(always)]
    pub fn lend(&mut self, socket: Socket, bytes: &'static [u8]) -> usize {
        let Ok(Entry { kind: Kind::Connection(connection), options, .. }) = self.table.get_mut(socket) else {
            return 0;
        };
        let count = connection.lend(bytes, &mut Context { now: self.now, memory: &mut self.memory, options });
        if !connection.settle_output(socket.index, &mut self.need, &mut self.waiting) {
            self.settle(socket.index);
        }
        count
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
        let Kind::Udp(udp) = &mut entry.kind else {
            return self.recv_stream(socket, len, flags, copy).map(|len| Received {
                len,
                full_len: len,
                from: None,
            });
        };
        let received = udp.recv(len, flags, entry.family, &mut self.memory, copy)?;
        self.recycle();
        Ok(received)
    }

    /// [`Self::recv`] for a TCP socket, which has only a length to tell.
    #[inline(always)]
    pub fn recv_stream(
        &mut self,
        socket: Socket,
        len: usize,
        flags: MessageFlags,
        copy: impl FnMut(usize, &[u8]) -> Copied,
    ) -> Result<usize> {
        let entry = self.table.get_mut(socket)?;
        match &mut entry.kind {
            Kind::Connection(connection) => {
                let mut cx = Context { now: self.now, memory: &mut self.memory, options: &entry.options };
                let len = connection.recv(len, flags, &mut cx, copy)?;
                if connection.wants_output {
                    self.settle(socket.index);
                }
                self.recycle();
                Ok(len)
            }
            _ if flags.contains(MessageFlags::ERRQUEUE) => Err(Error::WouldBlock),
            Kind::Idle if flags.contains(MessageFlags::OOB) => Err(Error::Invalid),
            _ => Err(Error::NotConnected),
        }
    }
}
