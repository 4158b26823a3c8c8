//! The memory budget. Whatever outlives the handling of one packet or call is charged here first.
//!
//! Each kind of claim may fill the budget only so far. So bulk transfers cannot shut out new connections, and
//! neither can keep an existing connection from moving one buffer at a time.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc, vec::Vec};
use core::{iter, mem};

use crate::{Chunk, packet::Packet};

/// Allows for the allocator's own overhead and for the buffer's place in a queue.
const OVERHEAD: usize = 128;
pub const SMALL_CHUNK: usize = 2 << 10;
pub const LARGE_CHUNK: usize = 16 << 10;
const MAX_CACHED: usize = 16 << 20;

/// The value is how many sixteenths of the budget the claim may fill.
#[derive(Clone, Copy)]
pub enum Claim {
    /// Another buffer for a queue that has one already.
    Bulk = 12,
    Socket = 14,
    FirstSend = 15,
    FirstReceive = 16,
}

pub struct Memory {
    sixteenth: usize,
    used: usize,
    /// The part of `used` that is sockets and their tables.
    structures: usize,
    /// Free chunks, small and large. The device may still hold some of them.
    cache: [VecDeque<Arc<[u8]>>; 2],
    cached: usize,
    cache_limit: usize,
    /// Buffers on their way back to the device.
    pub spent: Vec<Box<[u8]>>,
}

impl Memory {
    pub fn new(budget: usize) -> Self {
        let cache_limit = (budget / 8).min(MAX_CACHED);
        Self {
            sixteenth: (budget - cache_limit) / 16,
            used: 0,
            structures: 0,
            cache: Default::default(),
            cached: 0,
            cache_limit,
            spent: Vec::new(),
        }
    }

    pub fn buffer_bytes(&self) -> usize {
        self.used - self.structures
    }

    pub fn cached_bytes(&self) -> usize {
        self.cached
    }

    pub fn allows(&self, claim: Claim, bytes: usize) -> bool {
        self.used + cost(bytes) <= self.sixteenth * claim as usize
    }

    pub fn charge_structure(&mut self, bytes: usize) {
        self.used += bytes;
        self.structures += bytes;
    }

    pub fn refund_structure(&mut self, bytes: usize) {
        self.used -= bytes;
        self.structures -= bytes;
    }

    /// Takes over the packet's data, in a buffer of at least `capacity` bytes. [`Self::release`] undoes it.
    pub fn keep(&mut self, packet: &mut Packet, claim: Claim, capacity: usize) -> Option<Packet> {
        let is_wasteful = packet.capacity() > 2 * SMALL_CHUNK && packet.capacity() > 4 * packet.len();
        let must_copy = is_wasteful || packet.capacity() < capacity;
        let capacity = if must_copy { capacity.max(packet.len()) } else { packet.capacity() };
        if !self.allows(claim, capacity) {
            return None;
        }
        self.used += cost(capacity);
        if !must_copy {
            return Some(mem::take(packet));
        }
        let mut copy = Packet::with_capacity(capacity);
        copy.append(packet.bytes());
        Some(copy)
    }

    /// Counts a packet that the stack made itself.
    pub fn charge(&mut self, packet: &Packet) {
        self.used += cost(packet.capacity());
    }

    pub fn refund(&mut self, packet: &Packet) {
        self.used -= cost(packet.capacity());
    }

    pub fn release(&mut self, packet: Packet) {
        self.refund(&packet);
        self.spent.extend(packet.into_device_buffer());
    }

    /// A send buffer of `SMALL_CHUNK` or `LARGE_CHUNK` bytes that nothing else refers to.
    pub fn take_chunk(&mut self, size: usize, claim: Claim) -> Option<Arc<[u8]>> {
        if !self.allows(claim, size) {
            return None;
        }
        self.used += cost(size);
        // The newest is warmest; the oldest is likeliest to be back from the device.
        let cache = &mut self.cache[usize::from(size == LARGE_CHUNK)];
        let is_free = |chunk: &mut Arc<[u8]>| Arc::strong_count(chunk) == 1;
        match cache.pop_back_if(is_free).or_else(|| cache.pop_front_if(is_free)) {
            Some(chunk) => {
                self.cached -= cost(size);
                Some(chunk)
            }
            None => Some(iter::repeat_n(0, size).collect()),
        }
    }

    /// Such a chunk costs only its place in a queue.
    pub fn borrow_chunk(&mut self, bytes: &'static [u8], claim: Claim) -> Option<Chunk> {
        self.allows(claim, 0).then(|| {
            self.used += cost(0);
            Chunk::Lasting(bytes)
        })
    }

    pub fn release_chunk(&mut self, chunk: Chunk) {
        let Chunk::Buffer(chunk) = chunk else {
            self.used -= cost(0);
            return;
        };
        let cost = cost(chunk.len());
        self.used -= cost;
        if self.cached + cost <= self.cache_limit {
            self.cached += cost;
            self.cache[usize::from(chunk.len() == LARGE_CHUNK)].push_back(chunk);
        }
    }
}

/// What a buffer of `capacity` bytes counts for.
pub const fn cost(capacity: usize) -> usize {
    capacity + OVERHEAD
}

/// Frees the storage of a queue that a burst has stretched, once it is mostly unused.
pub fn trim<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() > 8 && queue.len() < queue.capacity() / 4 {
        queue.shrink_to(queue.len() * 2);
    }
}
