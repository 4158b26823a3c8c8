//! Internet sockets as files.

use crate::buffers::Buffers;
use crate::file::watch::Events;
use crate::file::{FileId, Object, io::Message};
use crate::{Errno, Kernel, Result};
use linux_raw_sys::general::{O_RDWR, POLLIN, POLLOUT};
use unikiln_net::{Fault, MessageFlags, Ready, Socket};

/// Adds `POLLRDNORM` and `POLLWRNORM`, which lie six bits above their plain kinds.
pub(super) fn events(ready: Ready) -> Events {
    ready.bits() | (ready.bits() & (POLLIN | POLLOUT)) << 6
}

impl Kernel {
    /// Returns a descriptor, or else closes the socket.
    pub fn open_socket(&mut self, socket: Socket, flags: u32) -> Result {
        let file = self.create_file(Object::Socket(socket), O_RDWR | flags, None);
        if self.network.files.len() <= socket.index() {
            self.network.files.resize(socket.index() + 1, 0);
        }
        self.network.files[socket.index()] = file;
        self.install(file, flags, 0)
    }

    pub fn close_socket(&mut self, socket: Socket) {
        self.network.stack().close(socket);
        self.note_socket_activity();
    }

    #[inline]
    pub fn socket_readiness(&mut self, socket: Socket) -> Events {
        events(self.network.stack().readiness(socket))
    }

    #[inline]
    pub fn receive(&mut self, socket: Socket, to: &mut Buffers, message: &mut Message) -> Result {
        let flags = MessageFlags::from_bits_truncate(message.flags);
        let received = self
            .network
            .stack()
            .recv(socket, to.len(), flags, |offset, piece| to.store(offset, piece).map_err(|_| Fault))?;
        if flags.contains(MessageFlags::PEEK) && to.has_faulted() {
            // Nothing was consumed, so the next try starts from the beginning.
            return Err(Errno::EFAULT);
        }
        (message.address, message.datagram_bytes) = (received.from, received.from.map(|_| received.full_len));
        self.note_socket_activity();
        Ok(received.len)
    }

    #[inline]
    pub fn send(&mut self, socket: Socket, from: &mut Buffers, message: &Message) -> Result {
        let flags = MessageFlags::from_bits_truncate(message.flags);
        let sent = self.network.stack().send(socket, from.len(), message.address, flags, |offset, piece| {
            from.fetch(offset, piece).map_err(|_| Fault)
        });
        self.note_socket_activity();
        Ok(sent?)
    }

    /// Sends the start of `bytes` with no copy, if the file is a connection that takes them now. Returns how many.
    #[inline]
    pub fn lend(&mut self, file: FileId, bytes: &'static [u8]) -> usize {
        let Object::Socket(socket) = self.files[file].object else { return 0 };
        let count = self.network.stack().lend(socket, bytes);
        self.note_socket_activity();
        count
    }
}
