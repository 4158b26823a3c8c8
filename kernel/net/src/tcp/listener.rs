//! Listening sockets: the SYN queue and the accept queue.
//!
//! A SYN is dropped while either queue is full, and its sender tries again. Unlike Linux, a handshake that has
//! been answered always completes, so a burst can take the accept queue past the backlog, by at most the length of
//! the SYN queue. That spares the client a timeout on a connection that it believes to be open.

use alloc::{boxed::Box, collections::VecDeque};

use super::{Header, Seq, Target, segment::Flags};
use crate::{
    Device, Protocol, Ready, Stack,
    address::Flow,
    table::{Entry, Kind, Owner},
};

/// Linux's `somaxconn`.
const MAX_BACKLOG: u32 = 4096;
const MAX_HALF_OPEN: u32 = 4096;

#[derive(Default)]
pub struct Listener {
    pub(super) backlog: u32,
    half_open: u32,
    pub queue: VecDeque<u32>,
}

impl Listener {
    pub fn set_backlog(&mut self, backlog: i32) {
        self.backlog = (backlog as u32).min(MAX_BACKLOG);
    }

    /// As on Linux, the queue holds one more than the backlog.
    fn is_full(&self) -> bool {
        self.queue.len() > self.backlog as usize || self.half_open == MAX_HALF_OPEN
    }
}

impl<D: Device> Stack<D> {
    #[inline(never)]
    pub(super) fn receive_without_connection(
        &mut self,
        flow: &Flow,
        hash: u32,
        header: &Header,
        payload_len: usize,
        first: Option<Seq>,
    ) {
        if header.has(Flags::RST) {
            return;
        }
        let is_listener = |entry: &Entry| matches!(entry.kind, Kind::Listener(_)).then_some(false);
        match self.ports.choose(&self.table, Protocol::Tcp, flow.local, hash, is_listener) {
            Some(listener) if !header.has(Flags::ACK) => {
                if header.has(Flags::SYN) && !header.has(Flags::FIN) && self.has_room_for_socket() {
                    self.answer_syn(listener, flow, hash, header, first);
                }
            }
            _ => self.link.queue_segment(flow, &header.reset(flow, payload_len), &mut self.memory),
        }
    }

    fn answer_syn(&mut self, parent: u32, flow: &Flow, hash: u32, syn: &Header, first: Option<Seq>) {
        let Entry { kind: Kind::Listener(listener), family, options, .. } = &mut self.table[parent] else {
            return;
        };
        if listener.is_full() {
            return;
        }
        listener.half_open += 1;
        let (family, options) = (*family, *options);
        let mut connection = self.new_connection(*flow, first, &options);
        connection.accept_syn(syn);
        connection.listing = Some(hash);
        let entry = Entry::new(family, options, Owner::HalfOpen(parent), Kind::Connection(connection));
        let index = self.add_socket(Box::new(entry));
        self.flows.insert(hash, Target::Socket(index));
        self.settle(index);
    }

    /// Takes a connection out of its listener's SYN queue, and gives it to `owner`.
    pub(super) fn leave_syn_queue(&mut self, index: u32, parent: u32, owner: Owner) {
        self.table[index].owner = owner;
        let Kind::Listener(listener) = &mut self.table[parent].kind else { return };
        listener.half_open -= 1;
        if owner == Owner::AcceptQueue {
            listener.queue.push_back(index);
            self.post(parent, Ready::IN);
        }
    }

    /// Resets every connection that was not accepted, and leaves the socket idle.
    #[cold]
    pub(crate) fn stop_listening(&mut self, parent: u32) {
        let Kind::Listener(listener) = core::mem::replace(&mut self.table[parent].kind, Kind::Idle) else {
            return;
        };
        let candidates = if listener.half_open > 0 { self.table.slot_count() } else { 0 };
        for index in 0..candidates {
            if self.table.at(index).is_some_and(|entry| entry.owner == Owner::HalfOpen(parent)) {
                self.abandon(index);
            }
        }
        listener.queue.into_iter().for_each(|index| self.abandon(index));
    }

    fn abandon(&mut self, index: u32) {
        self.table[index].owner = Owner::Nobody;
        self.with_connection(index, |connection, _, cx| connection.abandon(cx));
    }
}
