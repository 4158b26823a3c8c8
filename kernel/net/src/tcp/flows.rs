//! Finds the connection or TIME_WAIT record of a flow, by a keyed hash.
//!
//! The hash is multilinear, and so strongly universal: without the key, a peer cannot choose
//! flows that collide more often than by chance. It never leaves the machine, so it need not be one-way.
//!
//! All records live equally long, so they are a queue with the oldest in front and need no timers of their own.
//! A record's serial number is its position plus the number that have left the queue.

use alloc::collections::VecDeque;

use hashbrown::HashTable;
use siphasher::sip::SipHasher13;

use super::time_wait::TimeWait;
use crate::{
    address::Flow,
    memory,
    table::{Kind, Table},
    time::{NEVER, SECOND},
};

/// A record in a queue that grows by doubling, with its share of the hash table.
const TIME_WAIT_BYTES: usize = 2 * size_of::<TimeWait>() + 48;
const MAX_TIME_WAIT: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Socket(u32),
    TimeWait(u32),
}

#[derive(Clone, Copy)]
struct Listing {
    hash: u32,
    target: Target,
}

pub struct Flows {
    key: [u64; 7],
    listings: HashTable<Listing>,
    records: VecDeque<TimeWait>,
    first_serial: u32,
    /// Records that are still listed. The others only wait for their turn to leave the queue.
    live_records: usize,
    max_records: usize,
}

/// The table takes its position from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

fn rehash(listing: &Listing) -> u64 {
    spread(listing.hash)
}

impl Flows {
    pub fn new(key: SipHasher13, time_wait_bytes: usize, shards: usize) -> Self {
        Self {
            key: core::array::from_fn(|at| key.hash(&[at as u8])),
            listings: HashTable::new(),
            records: VecDeque::new(),
            first_serial: 0,
            live_records: 0,
            max_records: ((time_wait_bytes / TIME_WAIT_BYTES).min(MAX_TIME_WAIT) / shards).max(1),
        }
    }

    pub fn connection_count(&self) -> usize {
        self.listings.len() - self.live_records
    }

    pub fn time_wait_count(&self) -> usize {
        self.live_records
    }

    #[inline(always)]
    pub fn hash(&self, flow: &Flow) -> u32 {
        let (words, key) = (flow.words(), &self.key);
        let term = |at: usize| key[at].wrapping_mul(words[at].into());
        let sum = (term(0).wrapping_add(term(1)).wrapping_add(term(2)))
            .wrapping_add(term(3).wrapping_add(term(4)).wrapping_add(term(5)))
            .wrapping_add(key[6]);
        // Consecutive ports give evenly spaced sums. This permutation keeps them from crowding the table's low bits.
        let hash = (sum >> 32) as u32;
        let hash = (hash ^ hash >> 16).wrapping_mul(0x9e37_79b1);
        hash ^ hash >> 16
    }

    #[inline(always)]
    pub fn find(&self, hash: u32, flow: &Flow, table: &Table) -> Option<Target> {
        for &Listing { hash: its_hash, target } in self.listings.iter_hash(spread(hash)) {
            let is_match = match target {
                Target::Socket(index) => {
                    matches!(&table[index].kind, Kind::Connection(it) if it.flow == *flow)
                }
                Target::TimeWait(serial) => its_hash == hash && self.record(serial).flow == *flow,
            };
            if is_match {
                return Some(target);
            }
        }
        None
    }

    /// Makes room for one [`Self::insert`].
    pub fn reserve(&mut self) -> Option<()> {
        self.listings.try_reserve(1, rehash).ok()
    }

    pub fn insert(&mut self, hash: u32, target: Target) {
        self.listings.insert_unique(spread(hash), Listing { hash, target }, rehash);
    }

    pub fn remove(&mut self, hash: u32, target: Target) {
        if let Ok(found) = self.listings.find_entry(spread(hash), |listing| listing.target == target) {
            found.remove();
            self.live_records -= usize::from(matches!(target, Target::TimeWait(_)));
        }
    }

    pub fn record(&self, serial: u32) -> &TimeWait {
        &self.records[serial.wrapping_sub(self.first_serial) as usize]
    }

    /// When the queue is full or cannot grow, the oldest record goes early.
    pub fn add_record(&mut self, record: TimeWait) {
        if self.records.len() == self.max_records || self.records.try_reserve(1).is_err() {
            self.drop_oldest();
        }
        if self.records.len() == self.records.capacity() || self.reserve().is_none() {
            return;
        }
        self.insert(record.hash, Target::TimeWait(self.first_serial.wrapping_add(self.records.len() as u32)));
        self.records.push_back(record);
        self.live_records += 1;
    }

    /// The flows in TIME_WAIT.
    pub fn waiting_flows(&self) -> impl Iterator<Item = &Flow> {
        self.listings.iter().filter_map(|listing| match listing.target {
            Target::TimeWait(serial) => Some(&self.record(serial).flow),
            Target::Socket(_) => None,
        })
    }

    /// A second late, so that records expire in batches.
    pub fn deadline(&self) -> u64 {
        self.records.front().map_or(NEVER, |oldest| oldest.expires_at() + SECOND)
    }

    pub fn expire(&mut self, now: u64) {
        while self.records.front().is_some_and(|oldest| oldest.expires_at() <= now) {
            self.drop_oldest();
        }
        memory::trim(&mut self.records);
        memory::trim_table(&mut self.listings, rehash);
    }

    fn drop_oldest(&mut self) {
        if let Some(oldest) = self.records.pop_front() {
            self.remove(oldest.hash, Target::TimeWait(self.first_serial));
            self.first_serial = self.first_serial.wrapping_add(1);
        }
    }
}
