//! Answering SYNs, and the SYN queue: the handshakes in progress.
//!
//! While that queue is full a SYN gets a cookie, so peers that never finish cannot shut out others. While the accept
//! queue is full a SYN is dropped, and its sender tries again. Unlike Linux, a handshake that has been answered
//! completes, so a burst can take the accept queue past the backlog. That spares the client a timeout on a connection
//! that it believes to be open.

use alloc::boxed::Box;

use super::{Connection, Context, Header, Seq, Target, cookie, segment::Flags};
use crate::{
    Device, Protocol, Ready, Stack,
    address::Flow,
    packet::Packet,
    table::{Entry, Kind, Owner},
};

const MAX_HALF_OPEN: usize = 4096;
const FEW_HALF_OPEN: usize = 16;
/// How far connections that come with a cookie may take the accept queue past the backlog.
const MAX_OVERSHOOT: usize = 2 * MAX_HALF_OPEN;

/// Of all listeners together. The connections themselves are in the socket table.
pub struct SynQueue {
    len: usize,
    limit: usize,
    /// After this, every cookie that we sent has expired, so a guess cannot succeed.
    takes_cookies_until: u64,
    pub cookies_sent: u64,
}

impl SynQueue {
    /// It may have an eighth of the `sockets` that the budget could hold.
    pub fn new(sockets: usize, shards: usize) -> Self {
        Self {
            len: 0,
            limit: (sockets / 8).min(MAX_HALF_OPEN) / shards,
            takes_cookies_until: 0,
            cookies_sent: 0,
        }
    }
}

impl<D: Device> Stack<D> {
    /// `first` continues the numbers of an earlier connection on the same flow.
    #[inline(never)]
    pub(super) fn receive_without_connection(
        &mut self,
        flow: &Flow,
        hash: u32,
        header: &mut Header,
        packet: &mut Packet,
        first: Option<Seq>,
    ) {
        if header.has(Flags::RST) {
            return;
        }
        let is_listener = |entry: &Entry| matches!(entry.kind, Kind::Listener(_)).then_some(false);
        match self.ports.choose(&self.table, Protocol::Tcp, flow.local, hash, is_listener) {
            Some(parent) if !header.has(Flags::ACK) => {
                if header.has(Flags::SYN) && !header.has(Flags::FIN) && self.has_backlog_room(parent, 0) {
                    self.answer_syn(parent, flow, hash, header, first);
                }
            }
            Some(parent) if self.receive_cookie(parent, flow, hash, header, packet) => {}
            _ => self.link.queue_segment(flow, &header.reset(flow, packet.len()), &mut self.memory),
        }
    }

    /// As on Linux, the queue holds one more than the backlog.
    fn has_backlog_room(&self, parent: u32, extra: usize) -> bool {
        matches!(&self.table[parent].kind, Kind::Listener(it) if it.len::<D>() <= it.backlog as usize + extra)
    }

    fn answer_syn(&mut self, parent: u32, flow: &Flow, hash: u32, syn: &Header, first: Option<Seq>) {
        // The machine's last memory is kept for peers that have proved their address.
        let SynQueue { len, limit, .. } = self.syn_queue;
        if len >= limit || len >= FEW_HALF_OPEN && !self.memory.is_machine_roomy() {
            return self.send_cookie(parent, flow, syn);
        }
        if let Some(index) = self.enter_syn_queue(parent, flow, hash, syn, first) {
            self.settle(index);
        }
    }

    #[cold]
    fn send_cookie(&mut self, parent: u32, flow: &Flow, syn: &Header) {
        let options = &self.table[parent].options;
        let first = cookie::make(&self.random, flow, syn, self.now);
        let mut connection = self.new_connection(*flow, Some(first), options);
        connection.accept_syn(syn);
        let answer = connection.syn_header(&Context { now: self.now, memory: &mut self.memory, options });
        self.link.queue_segment(flow, &answer, &mut self.memory);
        self.syn_queue.takes_cookies_until = self.now + cookie::MAX_AGE;
        self.syn_queue.cookies_sent += 1;
    }

    /// Returns whether `ack` has a good cookie. If there is no room for its connection, the peer's data will bring it again.
    #[cold]
    fn receive_cookie(
        &mut self,
        parent: u32,
        flow: &Flow,
        hash: u32,
        ack: &mut Header,
        packet: &mut Packet,
    ) -> bool {
        if ack.has(Flags::SYN) || self.now >= self.syn_queue.takes_cookies_until {
            return false;
        }
        let Some(syn) = cookie::open(&self.random, flow, ack, self.now) else { return false };
        if self.has_backlog_room(parent, MAX_OVERSHOOT)
            && let Some(index) = self.enter_syn_queue(parent, flow, hash, &syn, Some(ack.ack.previous()))
        {
            self.with_connection(index, |connection, _, cx| {
                connection.assume_syn_sent(cx);
                connection.receive(ack, packet, cx)
            });
        }
        true
    }

    /// The caller settles the new connection.
    #[inline(never)]
    fn enter_syn_queue(
        &mut self,
        parent: u32,
        flow: &Flow,
        hash: u32,
        syn: &Header,
        first: Option<Seq>,
    ) -> Option<u32> {
        self.reserve_socket()?;
        self.flows.reserve()?;
        let Entry { kind: Kind::Listener(listener), family, options, .. } = &mut self.table[parent] else {
            return None;
        };
        listener.reserve()?;
        listener.half_open += 1;
        self.syn_queue.len += 1;
        let (family, options) = (*family, *options);
        // Allocating first lets the connection be built where it stays.
        let mut entry =
            Box::write(Box::new_uninit(), Entry::new(family, options, Owner::HalfOpen(parent), Kind::Idle));
        entry.kind = Kind::Connection(self.new_connection(*flow, first, &options));
        if let Kind::Connection(connection) = &mut entry.kind {
            connection.accept_syn(syn);
            connection.listing = Some(hash);
        }
        let index = self.add_socket(entry);
        self.flows.insert(hash, Target::Socket(index));
        Some(index)
    }

    /// Takes a connection out of the SYN queue, and gives it to `owner`.
    pub(super) fn leave_syn_queue(&mut self, index: u32, parent: u32, owner: Owner) {
        self.table[index].owner = owner;
        self.syn_queue.len -= 1;
        let Kind::Listener(listener) = &mut self.table[parent].kind else { return };
        listener.half_open -= 1;
        if owner == Owner::AcceptQueue {
            listener.push::<D>(index);
            self.post(parent, Ready::IN);
        }
    }

    /// Resets every connection that was not accepted, and leaves the socket idle.
    #[cold]
    pub(crate) fn stop_listening(&mut self, parent: u32) {
        let Kind::Listener(mut listener) = core::mem::replace(&mut self.table[parent].kind, Kind::Idle)
        else {
            return;
        };
        self.syn_queue.len -= listener.half_open as usize;
        let candidates = if listener.half_open > 0 { self.table.slot_count() } else { 0 };
        for index in 0..candidates {
            if self.table.at(index).is_some_and(|entry| entry.owner == Owner::HalfOpen(parent)) {
                self.abandon(index);
            }
        }
        while let Some(index) = listener.pop::<D>() {
            self.abandon(index);
        }
    }

    fn abandon(&mut self, index: u32) {
        self.table[index].owner = Owner::Nobody;
        self.with_connection(index, |connection, _, cx| connection.abandon(cx));
    }
}

impl Connection {
    /// Takes the state that sending our SYN would have left, when a cookie went in its place.
    fn assume_syn_sent(&mut self, cx: &Context) {
        self.note_ack_sent(self.syn_header(cx).window.into());
        self.next += 1;
        (self.owes_syn, self.wants_output) = (false, false);
    }
}
