//! Unix sockets. Each has a queue of what it has been sent, and a sender waits while that queue is over its own limit.
//! A socket that is only reachable from inside such a queue, its own included, is never freed.

mod connect;
mod transfer;

use crate::Kernel;
use crate::file::watch::{Events, IN, OUT};
use crate::file::{FileId, Object};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use linux_raw_sys::general::{O_RDWR, POLLERR, POLLHUP, POLLRDHUP};
use linux_raw_sys::net::{SOCK_DGRAM, SOCK_STREAM};
use unikiln_fs::Inode;

/// Linux's default size of a socket's buffer.
const DEFAULT_CAPACITY: usize = 212_992;

/// A process, a user and a group, as in `struct ucred`.
pub type Identity = [u32; 3];

/// What travels beside the data.
#[derive(Clone, Default)]
pub struct Envelope {
    /// The destination's `sun_path` on the way in, and the sender's on the way out.
    pub name: Vec<u8>,
    /// A queue, or the reader that is given them, holds each. A sender only names them.
    pub files: Vec<FileId>,
    pub sender: Option<Identity>,
}

struct Packet {
    bytes: Vec<u8>,
    envelope: Envelope,
}

#[derive(Default)]
pub struct Socket {
    /// `SOCK_*`.
    pub kind: u32,
    /// Its `sun_path`, which is empty until it is bound. An abstract one starts with a NUL.
    pub name: Vec<u8>,
    /// That of the socket that it is, or once was, connected to.
    pub peer_name: Option<Vec<u8>>,
    pub peer_identity: Option<Identity>,
    /// For sending, and for receiving. As on Linux, the second has no effect.
    pub capacities: [usize; 2],
    pub passes_identity: bool,
    /// Its peer was closed with data unread.
    pub was_reset: bool,
    /// The most connections that may wait to be accepted, once it listens.
    pub backlog: Option<usize>,
    waiting: VecDeque<FileId>,
    /// Held in the filesystem, while it is bound there.
    inode: Option<Inode>,
    peer: Option<FileId>,
    /// The sockets that are connected to it, or that have found it full.
    senders: Vec<FileId>,
    queue: VecDeque<Packet>,
    /// What the queue counts for, and how much of its first packet has been read.
    load: usize,
    consumed: usize,
    has_stopped_reading: bool,
    has_stopped_writing: bool,
}

impl Socket {
    pub fn unread_bytes(&self) -> usize {
        let packets = self.queue.iter().take(if self.kind == SOCK_DGRAM { 1 } else { usize::MAX });
        packets.map(|packet| packet.bytes.len()).sum::<usize>() - self.consumed
    }

    fn is_stream(&self) -> bool {
        self.kind == SOCK_STREAM
    }
}

impl Kernel {
    pub fn create_unix(&mut self, kind: u32, flags: u32) -> FileId {
        let socket = Socket { kind, capacities: [DEFAULT_CAPACITY; 2], ..Socket::default() };
        self.create_file(Object::Unix(Box::new(socket)), O_RDWR | flags, None)
    }

    /// The file must be one.
    pub fn unix(&mut self, file: FileId) -> &mut Socket {
        self.try_unix(file).expect("not a Unix socket")
    }

    fn try_unix(&mut self, file: FileId) -> Option<&mut Socket> {
        if let Object::Unix(socket) = &mut self.files.get_mut(file)?.object { Some(socket) } else { None }
    }

    fn identity(&mut self) -> Identity {
        let user = self.process().credentials.effective();
        [self.process().pid, user.uid, user.gid]
    }

    #[inline(never)]
    pub fn unix_readiness(&mut self, file: FileId) -> Events {
        let peer_load = self.unix(file).peer.map_or(0, |peer| self.unix(peer).load);
        let (socket, when) =
            (self.unix(file), |condition: bool, events: Events| u32::from(condition) * events);
        let is_unconnected =
            socket.kind != SOCK_DGRAM && socket.peer_name.is_none() && socket.backlog.is_none();
        when(!socket.queue.is_empty() || !socket.waiting.is_empty(), IN)
            | when(socket.has_stopped_reading, IN | POLLRDHUP)
            | when(socket.has_stopped_reading && socket.has_stopped_writing || is_unconnected, POLLHUP)
            | when(socket.was_reset, POLLERR)
            | when(socket.backlog.is_none() && peer_load * 4 <= socket.capacities[0], OUT)
    }

    pub fn shut_down_unix(&mut self, file: FileId, reading: bool, writing: bool) {
        let socket = self.unix(file);
        let peer = socket.peer.filter(|_| socket.kind != SOCK_DGRAM);
        for (file, reading, writing) in [(Some(file), reading, writing), (peer, writing, reading)] {
            let Some(file) = file else { continue };
            self.unix(file).has_stopped_reading |= reading;
            self.unix(file).has_stopped_writing |= writing;
            self.notify(file, POLLHUP);
        }
    }

    #[inline(never)]
    pub fn close_unix(&mut self, file: FileId) {
        self.shut_down_unix(file, true, true);
        let socket = core::mem::take(self.unix(file));
        if let Some(peer) = socket.peer.filter(|&peer| peer != file).map(|peer| self.unix(peer)) {
            peer.senders.retain(|&sender| sender != file);
            peer.was_reset = socket.kind != SOCK_DGRAM && !socket.queue.is_empty();
        }
        for sender in socket.senders {
            if self.try_unix(sender).and_then(|sender| sender.peer.take_if(|peer| *peer == file)).is_some() {
                self.notify(sender, OUT);
            }
        }
        self.bound_sockets.retain(|&other| other != file);
        socket.inode.into_iter().for_each(|inode| self.fs.release(inode));
        // Releasing these here could recurse as deep as a program cares to nest them.
        self.unreleased
            .extend(socket.queue.into_iter().flat_map(|packet| packet.envelope.files).chain(socket.waiting));
        self.needs_attention = true;
        self.wake_sleepers();
    }
}
