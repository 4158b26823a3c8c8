//! The steps of a rule, between its match and its action. `Writer` in formats/firewall/writer.ts writes them.

use super::{Run, meters};
use crate::{bucket::Bucket, tracking::State};

/// What a step that fails puts an end to.
pub enum Halt {
    Rule,
    /// It is dropped.
    Packet,
}

pub fn ensure(holds: bool) -> Result<(), Halt> {
    if holds { Ok(()) } else { Err(Halt::Rule) }
}

/// As `STEPS` numbers them.
const COUNT: u32 = 0;
const BITS: u32 = 1;
const LIMIT: u32 = 2;
const LOG: u32 = 3;
const MARK: u32 = 4;
const CLAMP: u32 = 5;
const NOTRACK: u32 = 6;
const HOP_LIMIT: u32 = 7;
const DSCP: u32 = 8;
const METER: u32 = 9;

/// Whether a packet of `bytes` matches the rate. A byte's cost is in 65,536ths of a nanosecond.
pub fn matches_rate(rate: &[u32; 6], bucket: &mut Bucket, bytes: usize, now: u64) -> bool {
    let [cost, capacity] = [0, 2].map(|at| u64::from(rate[at]) << 32 | u64::from(rate[at + 1]));
    let [.., counts_bytes, is_over] = rate.map(|word| word != 0);
    let cost = if counts_bytes { ((u128::from(cost) * bytes as u128) >> 16) as u64 } else { cost };
    bucket.take(cost, capacity, now) != is_over
}

impl Run<'_, '_> {
    #[inline(never)]
    pub(super) fn take_steps(&mut self, list: u32) -> Result<(), Halt> {
        self.program.list(list).iter().try_for_each(|&[step]| self.take_step(step))
    }

    fn take_step(&mut self, step: u32) -> Result<(), Halt> {
        let (program, operands) = (self.program, step + 1);
        let first = || program.words::<1>(operands)[0];
        match program.words::<1>(step)[0] {
            COUNT => self.count(first()),
            BITS => {
                let &[offset, mask, value, is_negated] = program.words(operands);
                ensure((self.key_word(offset) & mask == value) != (is_negated != 0))?;
            }
            LIMIT => {
                let &[bucket, rate] = program.words(operands);
                let bucket = &mut self.memory.buckets[bucket as usize];
                ensure(matches_rate(program.words(rate), bucket, self.passage.packet.len, self.now))?;
            }
            LOG => self.memory.log.packet(program, program.text(first()), self.passage, self.now),
            kind @ MARK..=DSCP => {
                self.change(kind, operands);
                self.fill_key();
            }
            METER => meters::meter(self, operands)?,
            _ => meters::recent(self, program.words(operands))?,
        }
        Ok(())
    }

    fn key_word(&self, offset: u32) -> u32 {
        u32::from_be_bytes(core::array::from_fn(|at| self.memory.key[offset as usize + at]))
    }

    fn change(&mut self, kind: u32, operands: u32) {
        let program = self.program;
        match kind {
            MARK => self.set_mark(program.words(operands)),
            CLAMP => self.clamp(program.words::<1>(operands)[0] as u16),
            NOTRACK if self.passage.link.is_none() => self.passage.state = State::Untracked,
            HOP_LIMIT => {
                let (&[change, value], old) = (program.words(operands), self.passage.packet.hop_limit);
                let value = value as u8;
                self.passage.set_hop_limit(
                    [value, old.saturating_add(value), old.saturating_sub(value)][change as usize],
                );
            }
            DSCP => self.passage.set_dscp(program.words::<1>(operands)[0] as u8),
            _ => {}
        }
    }

    fn set_mark(&mut self, &[is_of_flow, from, keep, take, value]: &[u32; 5]) {
        let taken = self.key_word(from) & take;
        let mark = match self.passage.link {
            _ if is_of_flow == 0 => &mut self.passage.mark,
            Some(link) => &mut self.tracker.flow_mut(link).mark,
            None => return,
        };
        *mark = *mark & keep ^ taken ^ value;
    }

    /// With 0, to what fits the routes to both ends.
    fn clamp(&mut self, mss: u16) {
        let packet = &self.passage.packet;
        let mtu = [packet.source, packet.destination].into_iter().filter_map(|ip| self.host.mtu_to(ip)).min();
        let fitting = mtu.map_or(u16::MAX, |mtu| (mtu - if packet.is_v4() { 40 } else { 60 }) as u16);
        self.passage.lower_mss(if mss == 0 { fitting } else { mss });
    }
}
