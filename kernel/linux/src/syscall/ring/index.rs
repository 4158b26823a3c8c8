//! Finding a ring's waiting requests by their user data: a hash table whose chains run through the requests' places.

use crate::{Result, budget};
use alloc::vec::Vec;

const BUCKET_BITS: u32 = 8;
const BUCKETS: usize = 1 << BUCKET_BITS;

/// The two neighbours of each node, in a circular list. The buckets are the first nodes, and the places follow.
#[derive(Default)]
pub struct Index(Vec<[u32; 2]>);

fn bucket_of(key: u64) -> usize {
    // Fibonacci hashing, since keys are mostly addresses or small numbers.
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - BUCKET_BITS)) as usize
}

impl Index {
    /// Makes room for the places below `count`.
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        (self.0.len()..BUCKETS + count).try_for_each(|node| budget::push(&mut self.0, [node as u32; 2]))
    }

    /// The place must be in no bucket.
    #[inline]
    pub fn insert(&mut self, place: usize, key: u64) {
        let (node, bucket) = (BUCKETS + place, bucket_of(key));
        let last = core::mem::replace(&mut self.0[bucket][0], node as u32);
        (self.0[node], self.0[last as usize][1]) = ([last, bucket as u32], node as u32);
    }

    #[inline]
    pub fn remove(&mut self, place: usize) {
        let node = BUCKETS + place;
        let [before, after] = core::mem::replace(&mut self.0[node], [node as u32; 2]);
        (self.0[before as usize][1], self.0[after as usize][0]) = (after, before);
    }

    /// The places that may have `key`, oldest first.
    pub fn candidates(&self, key: u64) -> impl Iterator<Item = usize> {
        let next = |node: usize| Some(self.0.get(node)?[1] as usize).filter(|&next| next >= BUCKETS);
        core::iter::successors(next(bucket_of(key)), move |&node| next(node)).map(|node| node - BUCKETS)
    }
}
