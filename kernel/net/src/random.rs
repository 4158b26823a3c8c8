//! Unpredictable numbers from the kernel's seed: a keyed hash of a counter.

use siphasher::sip::SipHasher13;

pub struct Random {
    key: SipHasher13,
    count: u64,
}

impl Random {
    pub fn new(key: SipHasher13, shard: usize) -> Self {
        Self { key, count: (shard as u64) << 48 }
    }

    pub fn next(&mut self) -> u32 {
        self.count += 1;
        self.of(&self.count.to_le_bytes()) as u32
    }

    /// A number that is always the same for these bytes.
    #[inline(never)]
    pub fn of(&self, bytes: &[u8]) -> u64 {
        self.key.hash(bytes)
    }
}
