//! One direction of a link that loses, repeats, reorders and damages frames, by a seed.

use std::collections::BTreeMap;

use super::MS;

/// The chances are percentages.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub loss: u8,
    pub duplication: u8,
    pub reordering: u8,
    pub corruption: u8,
}

pub const ROUGH: Faults = Faults { loss: 5, duplication: 5, reordering: 10, corruption: 1 };

pub struct Wire {
    pub faults: Faults,
    pub delay: u64,
    /// Loses one frame in this many, at random, besides what `faults` loses.
    pub rare_loss: Option<u32>,
    /// The nanoseconds that a byte takes at the narrowest link, whose queue holds a round trip and drops the rest.
    pub byte_time: u64,
    free_at: u64,
    random: fastrand::Rng,
    frames: BTreeMap<(u64, u64), Vec<u8>>,
    pub count: u64,
}

impl Wire {
    pub fn new(seed: u64, faults: Faults) -> Self {
        Self {
            faults,
            delay: MS,
            rare_loss: None,
            byte_time: 0,
            free_at: 0,
            random: fastrand::Rng::with_seed(seed),
            frames: BTreeMap::new(),
            count: 0,
        }
    }

    pub fn put(&mut self, now: u64, frames: Vec<Vec<u8>>) {
        for mut frame in frames {
            if self.free_at > now + 2 * self.delay {
                continue;
            }
            self.free_at = self.free_at.max(now) + frame.len() as u64 * self.byte_time;
            // ARP has no checksum, so only what follows it in length is damaged.
            if self.chance(self.faults.corruption) && frame.len() > 42 {
                let position = self.random.usize(14..frame.len());
                frame[position] ^= 1 << self.random.u8(..8);
            }
            for _ in 0..1 + u8::from(self.chance(self.faults.duplication)) {
                self.count += 1;
                let detour =
                    if self.chance(self.faults.reordering) { self.random.u64(..10 * self.delay) } else { 0 };
                if !self.chance(self.faults.loss)
                    && self.rare_loss.is_none_or(|odds| self.random.u32(..odds) != 0)
                {
                    self.frames.insert((self.free_at + self.delay + detour, self.count), frame.clone());
                }
            }
        }
    }

    pub fn take(&mut self, now: u64) -> impl Iterator<Item = Vec<u8>> {
        std::iter::from_fn(move || {
            Some(self.frames.first_entry().filter(|entry| entry.key().0 <= now)?.remove())
        })
    }

    pub fn deadline(&self) -> Option<u64> {
        self.frames.keys().next().map(|&(at, _)| at)
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }
}
