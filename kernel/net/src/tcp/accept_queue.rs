//! A listener's queue of connections that wait for `accept`.
//!
//! A listener has a queue in every shard, and the program must see them as one: the backlog bounds their sum, and the
//! oldest connection is accepted first. So each connection draws a ticket, and each shard shows its oldest one.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc};
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::{Device, memory};

/// Linux's `somaxconn`.
const MAX_BACKLOG: u32 = 4096;
const NO_TICKET: u64 = u64::MAX;

/// What the shards know of each other's queues, for one listener.
pub struct AcceptOrder {
    next_ticket: AtomicU64,
    len: AtomicU64,
    /// By shard. Each is written under that shard's lock.
    oldest: Box<[AtomicU64]>,
}

impl AcceptOrder {
    pub fn new(shards: usize) -> Self {
        let oldest = (0..shards).map(|_| NO_TICKET.into()).collect();
        Self { next_ticket: 0.into(), len: 0.into(), oldest }
    }

    /// The shard that has the oldest connection.
    pub fn next_shard(&self) -> Option<usize> {
        let tickets = self.oldest.iter().map(|ticket| ticket.load(SeqCst)).zip(0..);
        tickets.filter(|&(ticket, _)| ticket != NO_TICKET).min().map(|(_, shard)| shard)
    }
}

#[derive(Default)]
pub struct Listener {
    pub(super) backlog: u32,
    /// Its connections in the SYN queue. `queue` has room for them all.
    pub(super) half_open: u32,
    /// Each connection's index and ticket.
    queue: VecDeque<(u32, u64)>,
    /// With the number of this shard.
    pub order: Option<(Arc<AcceptOrder>, usize)>,
}

impl Listener {
    pub fn set_backlog(&mut self, backlog: i32) {
        self.backlog = (backlog as u32).min(MAX_BACKLOG);
    }

    /// In all shards.
    pub fn len<D: Device>(&self) -> usize {
        self.order::<D>().map_or(self.queue.len(), |(order, _)| order.len.load(SeqCst) as usize)
    }

    /// Makes room for one more connection in the SYN queue.
    pub(super) fn reserve(&mut self) -> Option<()> {
        self.queue.try_reserve(self.half_open as usize + 1).ok()
    }

    pub(super) fn push<D: Device>(&mut self, index: u32) {
        let ticket = self.order::<D>().map_or(0, |(order, _)| {
            order.len.fetch_add(1, SeqCst);
            order.next_ticket.fetch_add(1, SeqCst)
        });
        self.queue.push_back((index, ticket));
        self.show_oldest::<D>();
    }

    pub fn pop<D: Device>(&mut self) -> Option<u32> {
        let (index, _) = self.queue.pop_front()?;
        if let Some((order, _)) = self.order::<D>() {
            order.len.fetch_sub(1, SeqCst);
        }
        self.show_oldest::<D>();
        if self.queue.capacity() > 256 && self.half_open == 0 {
            memory::trim(&mut self.queue);
        }
        Some(index)
    }

    fn show_oldest<D: Device>(&self) {
        if let Some((order, shard)) = self.order::<D>() {
            order.oldest[*shard].store(self.queue.front().map_or(NO_TICKET, |&(_, ticket)| ticket), SeqCst);
        }
    }

    fn order<D: Device>(&self) -> Option<&(Arc<AcceptOrder>, usize)> {
        self.order.as_ref().filter(|_| D::IS_SHARED)
    }
}
