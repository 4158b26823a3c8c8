//! What a stack needs in order to be one of several, which `unikiln-shards` locks and drives.
//!
//! A TCP connection lives in the shard that its flow hashes to. A bound TCP socket has a replica in every shard, so
//! all port tables agree on TCP. Everything else is in shard 0, which also configures the addresses and answers the
//! neighbours. Each shard keeps its own table of those, so that sending needs no other shard.

mod handoff;
mod replica;
mod steering;

use alloc::sync::Arc;
use core::sync::atomic::AtomicUsize;

use siphasher::sip::SipHasher13;

use crate::{Config, Device, Stack, address::Flow};
pub use handoff::Handoff;
pub use steering::Steering;

/// One shard's place among all. The default is that of a stack on its own.
pub struct Share {
    pub(crate) index: usize,
    pub steering: Steering,
    /// How much of the budget all shards hold.
    pub(crate) memory: Option<Arc<AtomicUsize>>,
}

impl Default for Share {
    fn default() -> Self {
        Self { index: 0, steering: Steering::new([0; 3], 1), memory: None }
    }
}

impl Share {
    pub fn split(config: &Config, count: usize) -> impl Iterator<Item = Self> + use<> {
        let hasher = SipHasher13::new_with_key(&config.seed.as_chunks().0[0]);
        let steering = Steering::new([0, 1, 2].map(|word| hasher.hash(&[word])), count);
        let memory = Arc::new(AtomicUsize::new(0));
        (0..count).map(move |index| Self { index, steering, memory: Some(memory.clone()) })
    }
}

impl<D: Device> Stack<D> {
    #[inline(always)]
    pub(crate) fn is_home_of(&self, flow: &Flow) -> bool {
        !D::IS_SHARED || self.share.steering.shard_of(flow) == self.share.index
    }
}
