//! Runs chains. A chain's diagram finds the next rule that matches, whose steps and action are then carried out.

mod key;
mod log;
mod meters;
mod program;
mod steps;

use alloc::{vec, vec::Vec};
use core::fmt::Arguments;

use siphasher::sip::SipHasher13;

use crate::{bucket::Bucket, host::Host, passage::Passage, tracking::Tracker};
use key::Key;
use log::Log;
use meters::Meter;
pub use program::{Hook, Program, Stage, prefix, wide};
use steps::Halt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Accept,
    Drop,
    /// With the ICMP code for each family.
    Reject([u8; 2]),
    Reset,
}

/// How a base chain ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    Verdict(Verdict),
    /// With the position of the mapping.
    Translate(u32),
}

impl Outcome {
    #[inline]
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Verdict(verdict) => verdict,
            Self::Translate(_) => Verdict::Accept,
        }
    }
}

/// As `ACTIONS` in formats/firewall/writer.ts numbers them.
mod action {
    pub const CONTINUE: u32 = 0;
    pub const ACCEPT: u32 = 1;
    pub const RETURN: u32 = 3;
    pub const JUMP: u32 = 4;
    pub const GOTO: u32 = 5;
    pub const REJECT: u32 = 6;
    pub const RESET: u32 = 7;
    pub const SELECT: u32 = 8;
    pub const TRANSLATE: u32 = 9;
}

#[derive(Clone, Copy, Default)]
struct Counter {
    packets: u64,
    bytes: u64,
    has_changed: bool,
}

/// What rules change as they run.
pub struct Memory {
    pub log: Log,
    /// That of the packet in hand.
    key: Key,
    counters: Vec<Counter>,
    buckets: Vec<Bucket>,
    meters: Vec<Meter>,
}

impl Memory {
    pub fn new(program: &Program, secret: &[u8; 16], meter_bytes: usize, write: fn(Arguments)) -> Self {
        let (hasher, share) =
            (SipHasher13::new_with_key(secret), meter_bytes / program.meters().len().max(1));
        Self {
            log: Log::new(write),
            key: [0; _],
            counters: vec![Counter::default(); program.counters().len()],
            buckets: vec![Bucket::default(); program.bucket_count()],
            meters: program.meters().iter().map(|words| Meter::new(program, words, hasher, share)).collect(),
        }
    }

    pub fn log_counters(&mut self, program: &Program) {
        self.log.flush();
        for (counter, (line, file)) in self.counters.iter_mut().zip(program.counters()) {
            if core::mem::take(&mut counter.has_changed) {
                let (Counter { packets, bytes, .. }, of) =
                    (*counter, if file.is_empty() { "" } else { " of " });
                (self.log.write)(format_args!(
                    "Rule at line {line}{of}{file}: {packets} packets, {bytes} bytes."
                ));
            }
        }
    }
}

/// One packet at one stage.
pub struct Run<'a, 'frame> {
    pub program: &'a Program,
    pub memory: &'a mut Memory,
    pub tracker: &'a mut Tracker,
    pub passage: &'a mut Passage<'frame>,
    pub host: &'a dyn Host,
    pub now: u64,
}

impl Run<'_, '_> {
    #[inline(always)]
    pub fn base(&mut self, &[chain, _, policy]: &[u32; 3]) -> Outcome {
        self.fill_key();
        let verdict = if policy == action::ACCEPT { Verdict::Accept } else { Verdict::Drop };
        self.chain(chain).unwrap_or(Outcome::Verdict(verdict))
    }

    /// `None` if the chain returns. The builder bounds the depth of jumps.
    fn chain(&mut self, chain: u32) -> Option<Outcome> {
        let mut position = 0;
        loop {
            position = self.program.next_match(chain, &self.memory.key, position)?;
            let verdict = match self.rule(position) {
                Err(Halt::Rule) | Ok((action::CONTINUE, _)) => continue,
                Ok((action::RETURN, _)) => return None,
                Ok((action::GOTO, target)) => return self.chain(target),
                Ok((action::JUMP, target)) => match self.chain(target) {
                    None => continue,
                    outcome => return outcome,
                },
                Ok((action::TRANSLATE, mapping)) => return Some(Outcome::Translate(mapping)),
                Ok((action::ACCEPT, _)) => Verdict::Accept,
                Ok((action::REJECT, codes)) => Verdict::Reject([codes as u8, (codes >> 8) as u8]),
                Ok((action::RESET, _)) => Verdict::Reset,
                Ok(_) | Err(Halt::Packet) => Verdict::Drop,
            };
            return Some(Outcome::Verdict(verdict));
        }
    }

    /// Takes the steps of a rule that has matched, and of the cases that it selects. Gives the action and its argument.
    #[inline(always)]
    fn rule(&mut self, mut position: u32) -> Result<(u32, u32), Halt> {
        loop {
            let &[action, argument, counter, steps] = self.program.words(position);
            if steps != 0 {
                self.take_steps(steps)?;
            }
            self.count(counter);
            if action != action::SELECT {
                return Ok((action, argument));
            }
            position = self.select(argument).ok_or(Halt::Rule)?;
        }
    }

    #[inline(never)]
    fn select(&self, cases: u32) -> Option<u32> {
        self.program.next_match(cases, &self.memory.key, 0)
    }

    /// Counters are numbered from 1.
    #[inline]
    fn count(&mut self, number: u32) {
        if let Some(counter) = self.memory.counters.get_mut((number as usize).wrapping_sub(1)) {
            let bytes = counter.bytes + self.passage.packet.len as u64;
            *counter = Counter { packets: counter.packets + 1, bytes, has_changed: true };
        }
    }
}
