//! Sending and receiving on Unix sockets.

use super::{Envelope, Packet};
use crate::buffers::Buffers;
use crate::file::watch::{IN, OUT};
use crate::file::{FileId, io::Message};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::net::{MSG_PEEK, SOCK_DGRAM};

/// What a packet counts for besides its bytes, so that small ones fill a queue too.
const PACKET_OVERHEAD: usize = 256;
const MAX_STREAM_PACKET_BYTES: usize = 32 << 10;

impl Kernel {
    /// `done` is how much of this call's data has gone already, and its files with it.
    #[inline(never)]
    pub fn write_unix(&mut self, file: FileId, from: &mut Buffers, message: &Message, done: usize) -> Result {
        let given = message.envelope.as_deref();
        let target = self.destination(file, given.map_or(&[], |envelope| &envelope.name))?;
        let (identity, is_first) = (self.identity(), done == 0 && self.thread().call.progress == 0);
        let socket = self.unix(file);
        let (capacity, is_stream, name) = (socket.capacities[0], socket.is_stream(), socket.name.clone());
        ensure(is_stream || from.len() <= capacity, Errno::EMSGSIZE)?;
        if is_stream && from.len() == 0 {
            return Ok(0);
        }
        let receiver = self.unix(target);
        ensure(!receiver.has_stopped_reading, Errno::EPIPE)?;
        if receiver.load >= capacity {
            receiver.senders.extend(Some(file).filter(|file| !receiver.senders.contains(file)));
            return Err(Errno::EAGAIN);
        }
        ensure(crate::memory::has_headroom(), Errno::ENOMEM)?;

        let len =
            if is_stream { from.len().min(MAX_STREAM_PACKET_BYTES).min(capacity / 2) } else { from.len() };
        let mut bytes = alloc::vec![0; len];
        from.fetch(0, &mut bytes)?;
        let files = given.filter(|_| is_first).map(|envelope| envelope.files.clone()).unwrap_or_default();
        files.iter().for_each(|&file| self.hold_file(file));
        let sender = given.and_then(|envelope| envelope.sender).or(Some(identity));
        let receiver = self.unix(target);
        receiver.load += len + PACKET_OVERHEAD;
        receiver.queue.push_back(Packet { bytes, envelope: Envelope { name, files, sender } });
        self.notify(target, IN);
        Ok(len)
    }

    fn destination(&mut self, file: FileId, name: &[u8]) -> Result<FileId> {
        let socket = self.unix(file);
        ensure(!socket.has_stopped_writing, Errno::EPIPE)?;
        if socket.kind == SOCK_DGRAM && !name.is_empty() {
            let target = self.find_bound(name)?;
            return ensure(self.unix(target).kind == SOCK_DGRAM, Errno::EPROTOTYPE).map(|()| target);
        }
        ensure(
            name.is_empty() || !socket.is_stream(),
            if socket.peer.is_some() { Errno::EISCONN } else { Errno::EOPNOTSUPP },
        )?;
        // A datagram socket learns once that its peer has gone.
        socket.peer.ok_or_else(|| socket.peer_name.take().map_or(Errno::ENOTCONN, |_| Errno::ECONNREFUSED))
    }

    #[inline(never)]
    pub fn read_unix(&mut self, file: FileId, to: &mut Buffers, message: &mut Message) -> Result {
        let socket = self.unix(file);
        let Some(first) = socket.queue.front() else {
            ensure(
                socket.kind == SOCK_DGRAM || socket.peer_name.is_some(),
                if socket.is_stream() { Errno::EINVAL } else { Errno::ENOTCONN },
            )?;
            ensure(!core::mem::take(&mut socket.was_reset), Errno::ECONNRESET)?;
            return ensure(socket.has_stopped_reading || socket.is_stream() && to.len() == 0, Errno::EAGAIN)
                .map(|()| 0);
        };
        message.datagram_bytes = (!socket.is_stream()).then_some(first.bytes.len());
        let (mut done, mut skip, mut touched) = (0, socket.consumed, 0);
        for packet in &socket.queue {
            let piece = &packet.bytes[core::mem::take(&mut skip)..];
            let piece = &piece[..piece.len().min(to.len() - done)];
            to.store(done, piece)?;
            (done, touched) = (done + piece.len(), touched + 1);
            if !socket.is_stream() || done == to.len() || !packet.envelope.files.is_empty() {
                break;
            }
        }
        if let Some(out) = &mut message.envelope {
            let envelope = socket.queue[touched - 1].envelope.clone();
            (out.name, out.sender) = (envelope.name, envelope.sender.filter(|_| socket.passes_identity));
            envelope.files.iter().for_each(|&file| self.hold_file(file));
            out.files.extend(envelope.files);
        }
        if message.flags & MSG_PEEK == 0 {
            self.consume_packets(file, touched, message.datagram_bytes.unwrap_or(done));
        }
        Ok(done)
    }

    /// Of the packets that were read from, only the last can have files, or be left in part.
    fn consume_packets(&mut self, file: FileId, touched: usize, bytes: usize) {
        let socket = self.unix(file);
        let files = core::mem::take(&mut socket.queue[touched - 1].envelope.files);
        socket.consumed += bytes;
        for _ in 0..touched {
            if let Some(packet) = socket.queue.pop_front_if(|packet| socket.consumed >= packet.bytes.len()) {
                socket.consumed -= packet.bytes.len();
                socket.load -= packet.bytes.len() + PACKET_OVERHEAD;
            }
        }
        for sender in socket.senders.clone() {
            if self.try_unix(sender).is_some() {
                self.notify(sender, OUT);
            }
        }
        files.into_iter().for_each(|file| self.release_file(file));
    }
}
