//! A hierarchical timer wheel with one timer per socket.
//!
//! A timer sits at the level of the highest base-64 digit in which its tick differs from the wheel's. So the
//! first occupied slot of the lowest occupied level is always the next to come due. A timer in an upper level
//! comes due early, at the start of its slot: its owner finds nothing to do and sets it again, one level down.

use crate::{lists::Lists, time::NEVER};

/// A tick is about 4 ms.
const TICK_BITS: u32 = 22;
const LEVELS: usize = 7;
const DUE: usize = LEVELS * 64;

pub struct Wheel {
    slots: Lists<{ DUE + 1 }>,
    occupied: [u64; LEVELS],
    tick: u64,
}

impl Wheel {
    pub const fn new() -> Self {
        Self { slots: Lists::new(), occupied: [0; LEVELS], tick: 0 }
    }

    pub fn resize(&mut self, count: u32) -> Option<()> {
        self.slots.resize(count)
    }

    /// Sets, moves or (with `NEVER`) stops the timer of `index`.
    pub fn set(&mut self, index: u32, deadline: u64) {
        let slot = (deadline != NEVER).then(|| self.slot_for(deadline));
        let old = self.slots.list_of(index);
        if old == slot {
            return;
        }
        if let Some(old) = old {
            self.slots.remove(index);
            if old != DUE && self.slots.is_empty(old) {
                self.occupied[old / 64] &= !(1 << (old % 64));
            }
        }
        if let Some(slot) = slot {
            self.slots.push(slot, index);
            self.occupied[slot / 64] |= 1 << (slot % 64);
        }
    }

    fn slot_for(&self, deadline: u64) -> usize {
        let tick = (deadline >> TICK_BITS).max(self.tick) + 1;
        let level = (tick ^ self.tick).ilog2() as usize / 6;
        level * 64 + (tick >> (6 * level)) as usize % 64
    }

    pub fn deadline(&self) -> u64 {
        self.first().map_or(NEVER, |(_, tick)| tick << TICK_BITS)
    }

    /// Takes out a timer that may have expired. Call it until it gives `None`.
    pub fn pop(&mut self, now: u64) -> Option<u32> {
        let target = now >> TICK_BITS;
        if self.slots.is_empty(DUE) && target > self.tick {
            match self.first() {
                Some((slot, tick)) if tick <= target => {
                    self.tick = tick;
                    self.occupied[slot / 64] &= !(1 << (slot % 64));
                    self.slots.move_all(slot, DUE);
                }
                _ => self.tick = target,
            }
        }
        self.slots.pop(DUE)
    }

    /// The next occupied slot, and the tick at which it starts.
    fn first(&self) -> Option<(usize, u64)> {
        let level = self.occupied.iter().position(|&slots| slots != 0)?;
        let digit = self.occupied[level].trailing_zeros();
        let tick = ((self.tick >> (6 * level)) & !63 | u64::from(digit)) << (6 * level);
        Some((level * 64 + digit as usize, tick))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_timer_fires_within_a_tick_of_its_deadline() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut wheel = Wheel::new();
        let mut deadlines = [NEVER; 200];
        wheel.resize(deadlines.len() as u32).unwrap();
        let (mut now, mut fired) = (0, 0);
        for _ in 0..50_000 {
            let index = random.usize(..deadlines.len());
            let scale = random.u32(10..50);
            deadlines[index] = if random.u8(..8) == 0 { NEVER } else { now + random.u64(..1 << scale) };
            wheel.set(index as u32, deadlines[index]);
            let earliest = *deadlines.iter().min().unwrap();
            assert!(wheel.deadline() > now && wheel.deadline() <= earliest.saturating_add(1 << TICK_BITS));
            now += random.u64(..1 << scale.min(40));
            while let Some(index) = wheel.pop(now) {
                let deadline = &mut deadlines[index as usize];
                if *deadline <= now {
                    *deadline = NEVER;
                    fired += 1;
                }
                wheel.set(index, *deadline);
            }
            assert!(deadlines.iter().all(|&deadline| deadline >> TICK_BITS >= now >> TICK_BITS));
        }
        assert!(fired > 10_000);
    }
}
