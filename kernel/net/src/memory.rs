//! What the stack keeps in memory. Whatever outlives the handling of one packet or call is charged here first.
//!
//! No allocation may end the machine. One of a small, fixed size follows a check of the budget. Any other is fallible,
//! and its failure is an error for the program or a lost packet.

use alloc::{boxed::Box, collections::VecDeque, sync::Arc, vec::Vec};
use core::{iter, mem};

use hashbrown::HashTable;

pub use crate::budget::Claim;
use crate::{Chunk, budget::Budget, packet::Packet};

/// Allows for the allocator's own overhead and for the buffer's place in a queue.
const OVERHEAD: usize = 128;
// With the counts of its `Arc`, one fills the heap's largest size class and the other four pages.
pub const SMALL_CHUNK: usize = 1984 - 16;
pub const LARGE_CHUNK: usize = (16 << 10) - 16;

pub struct Memory {
    budget: Budget,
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
    pub fn new(budget: Budget, cache_limit: usize) -> Self {
        Self {
            budget,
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

    #[inline(always)]
    pub fn allows(&self, claim: Claim, bytes: usize) -> bool {
        self.budget.allows(claim, self.used, cost(bytes))
    }

    /// How far one socket's buffer may grow by itself.
    pub fn largest_buffer(&self) -> u32 {
        self.budget.eighth().try_into().unwrap_or(u32::MAX)
    }

    pub fn is_machine_roomy(&self) -> bool {
        self.budget.is_machine_roomy()
    }

    /// Whether much has been freed, in which case the other shards may now have it.
    #[inline(always)]
    pub fn has_ebbed(&mut self) -> bool {
        let has_ebbed = self.budget.is_ample(self.used);
        if has_ebbed {
            self.budget.give_back(self.used);
        }
        has_ebbed
    }

    /// Frees what is only kept for reuse.
    pub fn shrink(&mut self) {
        (self.cache, self.cached) = Default::default();
        trim_vec(&mut self.spent);
        self.budget.give_back(self.used);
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
    #[inline(always)]
    pub fn keep(&mut self, packet: &mut Packet, claim: Claim, capacity: usize) -> Option<Packet> {
        let is_wasteful = packet.capacity() > 2 * SMALL_CHUNK && packet.capacity() > 4 * packet.len();
        let must_copy = is_wasteful || packet.capacity() < capacity;
        let capacity = if must_copy { capacity.max(packet.len()) } else { packet.capacity() };
        if !self.allows(claim, capacity) {
            return None;
        }
        let kept =
            if must_copy { Packet::copy_with_capacity(packet.bytes(), capacity)? } else { mem::take(packet) };
        self.used += cost(capacity);
        Some(kept)
    }

    /// Counts a packet that the stack made itself.
    pub fn charge(&mut self, packet: &Packet) {
        self.used += cost(packet.capacity());
    }

    pub fn refund(&mut self, packet: &Packet) {
        self.used -= cost(packet.capacity());
    }

    #[inline(always)]
    pub fn release(&mut self, packet: Packet) {
        self.refund(&packet);
        if let Some(buffer) = packet.into_device_buffer()
            && (self.spent.len() < self.spent.capacity() || self.spent.try_reserve(1).is_ok())
        {
            self.spent.push(buffer);
        }
    }

    /// A send buffer of `SMALL_CHUNK` or `LARGE_CHUNK` bytes that nothing else refers to.
    #[inline(always)]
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
            None => Some(new_chunk(size)),
        }
    }

    /// Such a chunk costs only its place in a queue.
    #[inline(always)]
    pub fn borrow_chunk(&mut self, bytes: &'static [u8], claim: Claim) -> Option<Chunk> {
        self.allows(claim, 0).then(|| {
            self.used += cost(0);
            Chunk::Lasting(bytes)
        })
    }

    #[inline(always)]
    pub fn release_chunk(&mut self, chunk: Chunk) {
        let Chunk::Buffer(chunk) = chunk else {
            self.used -= cost(0);
            return;
        };
        let cost = cost(chunk.len());
        self.used -= cost;
        let cache = &mut self.cache[usize::from(chunk.len() == LARGE_CHUNK)];
        if self.cached + cost <= self.cache_limit
            && (cache.len() < cache.capacity() || cache.try_reserve(1).is_ok())
        {
            self.cached += cost;
            cache.push_back(chunk);
        }
    }
}

#[cold]
fn new_chunk(size: usize) -> Arc<[u8]> {
    iter::repeat_n(0, size).collect()
}

/// What a buffer of `capacity` bytes counts for.
pub const fn cost(capacity: usize) -> usize {
    capacity + OVERHEAD
}

/// Frees the storage of a queue that a burst has stretched, once it is mostly unused.
#[inline(always)]
pub fn trim<T>(queue: &mut VecDeque<T>) {
    if queue.capacity() > 8 && queue.len() < queue.capacity() / 4 {
        move_to_smaller(queue);
    }
}

/// A heap of size classes shrinks a block by moving it, which can fail.
#[cold]
fn move_to_smaller<T>(queue: &mut VecDeque<T>) {
    let mut smaller = Vec::new();
    if smaller.try_reserve_exact(queue.len() * 2).is_ok() {
        // One by one, since `append` is much more code, and this is compiled for every kind of queue.
        while let Some(item) = queue.pop_front() {
            smaller.push(item);
        }
        *queue = smaller.into();
    }
}

/// Frees the storage of a vector once it is mostly unused, if there is memory for a smaller one.
pub fn trim_vec<T>(items: &mut Vec<T>) {
    let mut smaller = Vec::new();
    if items.len() < items.capacity() / 4 && smaller.try_reserve_exact(items.len()).is_ok() {
        smaller.append(items);
        *items = smaller;
    }
}

/// As [`trim`].
pub fn trim_table<T>(table: &mut HashTable<T>, hash: impl Fn(&T) -> u64 + Copy) {
    let mut smaller = HashTable::new();
    if table.len() < table.num_buckets() / 8 && smaller.try_reserve(table.len(), hash).is_ok() {
        for item in mem::replace(table, smaller) {
            table.insert_unique(hash(&item), item, hash);
        }
    }
}

/// As many of `items` as there is memory for.
pub fn try_collect<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        if all.try_reserve(1).is_err() {
            break;
        }
        all.push(item);
    }
    all
}
