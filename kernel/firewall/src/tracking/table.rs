//! The table of flows. Each is found by either of its tuples, under a keyed hash.
//!
//! Nothing sweeps it. A hand goes round the slots as new flows come, and takes those that have expired. In a full
//! table it takes one that was never answered or is closing. If it finds none nearby, the new flow is refused.

use alloc::{vec, vec::Vec};

use hashbrown::HashTable;
use siphasher::sip::SipHasher13;

use super::{Flow, Link, Tuple};

/// The slot of the flow that the packet in hand would begin.
pub const PENDING: u32 = 0;
/// Slots are allocated this many at a time.
const CHUNK_LEN: usize = 128;
/// With two entries of the index, and its spare room.
const SLOT_BYTES: usize = size_of::<Flow>() + 24;
const MIN_FLOWS: usize = 16;
const MAX_FLOWS: usize = 1 << 19;
const EVICTION_REACH: usize = 64;

struct Slots {
    chunks: Vec<Vec<Flow>>,
    hasher: SipHasher13,
}

pub struct Table {
    slots: Slots,
    /// Each entry is twice a slot's number, plus one for its reply's tuple. No two have the same tuple.
    index: HashTable<u32>,
    /// The last slot in use, the most that there may be, and the one last looked at.
    last: u32,
    capacity: u32,
    hand: u32,
}

impl Slots {
    #[inline]
    fn get(&self, slot: u32) -> &Flow {
        &self.chunks[slot as usize / CHUNK_LEN][slot as usize % CHUNK_LEN]
    }

    #[inline]
    fn tuple(&self, entry: u32) -> &Tuple {
        &self.get(entry / 2).tuples[entry as usize % 2]
    }

    #[inline]
    fn hash(&self, tuple: &Tuple) -> u64 {
        let [from, to] = tuple.ips.map(|ip| ip.to_bits());
        let rest =
            u64::from(tuple.ports[0]) << 32 | u64::from(tuple.ports[1]) << 16 | u64::from(tuple.protocol);
        let mut bytes = [0; 40];
        bytes[..8].copy_from_slice(&rest.to_le_bytes());
        if tuple.ips[0].is_v4() {
            bytes[8..16].copy_from_slice(&((from as u64) << 32 | u64::from(to as u32)).to_le_bytes());
            return self.hasher.hash(&bytes[..16]);
        }
        bytes[8..24].copy_from_slice(&from.to_le_bytes());
        bytes[24..].copy_from_slice(&to.to_le_bytes());
        self.hasher.hash(&bytes)
    }
}

impl Table {
    pub fn new(key: &[u8; 16], memory_bytes: usize, blank: Flow) -> Self {
        let slots = Slots { chunks: vec![vec![blank]], hasher: SipHasher13::new_with_key(key) };
        let capacity = (memory_bytes / SLOT_BYTES).clamp(MIN_FLOWS, MAX_FLOWS) as u32;
        Self { slots, index: HashTable::new(), last: PENDING, capacity, hand: PENDING }
    }

    #[inline]
    pub fn get(&self, slot: u32) -> &Flow {
        self.slots.get(slot)
    }

    #[inline]
    pub fn get_mut(&mut self, slot: u32) -> &mut Flow {
        &mut self.slots.chunks[slot as usize / CHUNK_LEN][slot as usize % CHUNK_LEN]
    }

    /// A number that only we can work out.
    pub fn hash(&self, tuple: &Tuple) -> u64 {
        self.slots.hash(tuple)
    }

    #[inline(never)]
    pub fn find(&mut self, tuple: &Tuple, now: u64) -> Option<Link> {
        let entry = *self.index.find(self.slots.hash(tuple), |&it| self.slots.tuple(it) == tuple)?;
        if self.get(entry / 2).expires_at <= now {
            self.unlink(entry / 2);
            return None;
        }
        Some(Link { slot: entry / 2, is_reply: entry % 2 == 1 })
    }

    /// Copies the pending flow into the table. Fails if there is no room, or if another flow has one of its tuples.
    pub fn insert_pending(&mut self, now: u64) -> Option<()> {
        let flow = *self.get(PENDING);
        if flow.tuples.iter().any(|tuple| self.find(tuple, now).is_some()) {
            return None;
        }
        self.index.try_reserve(2, |&it| self.slots.hash(self.slots.tuple(it))).ok()?;
        let has_expired = |flow: &Flow| flow.expires_at <= now;
        let slot = self
            .reclaim(2, has_expired)
            .or_else(|| self.grow())
            .or_else(|| self.reclaim(EVICTION_REACH, |flow| has_expired(flow) || flow.is_expendable()))?;
        *self.get_mut(slot) = flow;
        let hash = |&entry: &u32| self.slots.hash(self.slots.tuple(entry));
        for entry in [2 * slot, 2 * slot + 1] {
            self.index.insert_unique(hash(&entry), entry, hash);
        }
        Some(())
    }

    fn reclaim(&mut self, reach: usize, may_go: impl Fn(&Flow) -> bool) -> Option<u32> {
        for _ in 0..reach.min(self.last as usize) {
            self.hand = self.hand % self.last + 1;
            if may_go(self.get(self.hand)) {
                self.unlink(self.hand);
                return Some(self.hand);
            }
        }
        None
    }

    fn grow(&mut self) -> Option<u32> {
        let (slot, blank) = (Some(self.last + 1).filter(|&it| it <= self.capacity)?, *self.get(PENDING));
        let chunks = &mut self.slots.chunks;
        if slot as usize / CHUNK_LEN == chunks.len() {
            chunks.try_reserve(1).ok()?;
            chunks.push(Vec::new());
        }
        let chunk = chunks.last_mut()?;
        chunk.try_reserve_exact(CHUNK_LEN - chunk.len()).ok()?;
        chunk.push(blank);
        self.last = slot;
        Some(slot)
    }

    #[cold]
    fn unlink(&mut self, slot: u32) {
        for entry in [2 * slot, 2 * slot + 1] {
            if let Ok(found) =
                self.index.find_entry(self.slots.hash(self.slots.tuple(entry)), |&it| it == entry)
            {
                found.remove();
            }
        }
    }
}
