//! What is lost and what is still in the network: SACK recovery after RFC 6675, and NewReno (RFC 6582) for peers
//! without SACK. As a simplification, once recovery has begun every hole below the highest SACK counts as lost.
//!
//! The SACKed ranges are sorted, never touch, and lie strictly inside what is outstanding.

use alloc::vec::Vec;
use core::ops::Range;

use super::Seq;
use crate::memory;

const MAX_RANGES: usize = 256;
const DUPLICATE_THRESHOLD: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Duplicates,
    Timeout,
}

struct Episode {
    cause: Cause,
    /// It ends when this is acknowledged.
    until: Seq,
    /// All that is lost before this has been sent again.
    resent: Seq,
    /// All that was lost before the first had been sent again when SND.NXT was the second.
    watched: Option<(Seq, Seq)>,
}

#[derive(Default)]
pub struct Recovery {
    sacked: Vec<Range<Seq>>,
    duplicates: u32,
    episode: Option<Episode>,
}

impl Recovery {
    pub fn cause(&self) -> Option<Cause> {
        self.episode.as_ref().map(|episode| episode.cause)
    }

    /// Nothing is lost, or suspected to be.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.episode.is_none() && self.sacked.is_empty() && self.duplicates == 0
    }

    pub fn begin(&mut self, cause: Cause, outstanding: Range<Seq>) {
        if cause == Cause::Timeout {
            // The peer may have thrown away what it reported (RFC 2018, section 8).
            *self = Self::default();
        }
        self.episode =
            Some(Episode { cause, until: outstanding.end, resent: outstanding.start, watched: None });
    }

    pub fn on_resend(&mut self, end: Seq, next: Seq) {
        if let Some(episode) = &mut self.episode {
            episode.resent = end;
            episode.watched.get_or_insert((end, next));
        }
    }

    /// If data that left after a resent segment has arrived without it, that is lost again (after RFC 8985). Waiting
    /// for the timeout would cost the whole window.
    #[cold]
    pub fn detect_lost_resends(&mut self, unacked: Seq) {
        if let (Some(episode), Some(highest)) = (&mut self.episode, self.sacked.last())
            && episode.watched.take_if(|(_, next)| highest.end > *next).is_some()
        {
            episode.resent = unacked;
        }
    }

    #[inline(never)]
    pub fn on_advance(&mut self, outstanding: Range<Seq>, acked: u32, mss: u32) {
        let ack = outstanding.start;
        if !self.sacked.is_empty() {
            self.sacked.retain(|range| range.start > ack);
            memory::trim_vec(&mut self.sacked);
        }
        self.episode.take_if(|episode| episode.until <= ack);
        self.duplicates = match &mut self.episode {
            Some(episode) => {
                episode.resent = episode.resent.max(ack);
                if episode.watched.is_some_and(|(end, _)| end <= ack) {
                    episode.watched = (ack < episode.resent).then_some((episode.resent, outstanding.end));
                }
                self.duplicates.saturating_sub(acked / mss)
            }
            None => 0,
        };
    }

    pub fn on_duplicate(&mut self) {
        if self.cause() != Some(Cause::Timeout) {
            self.duplicates = self.duplicates.saturating_add(1);
        }
    }

    /// Returns whether the block says anything new.
    #[cold]
    pub fn on_sack(&mut self, mut block: Range<Seq>, outstanding: Range<Seq>) -> bool {
        let offset = |seq: Seq| seq - outstanding.start;
        let is_valid = 0 < offset(block.start)
            && offset(block.start) < offset(block.end)
            && offset(block.end) <= offset(outstanding.end);
        if !is_valid {
            return false;
        }
        let before = self.sacked_bytes();
        self.sacked.retain(|range| {
            let is_apart = range.end < block.start || block.end < range.start;
            if !is_apart {
                block = block.start.min(range.start)..block.end.max(range.end);
            }
            is_apart
        });
        if self.sacked.len() < MAX_RANGES && self.sacked.try_reserve(1).is_ok() {
            self.sacked.insert(self.sacked.partition_point(|range| range.start < block.start), block);
        }
        self.sacked_bytes() > before
    }

    /// Whether the acknowledgements so far call for a fast retransmit.
    pub fn suspects_loss(&self, mss: u32) -> bool {
        self.episode.is_none()
            && (self.duplicates >= DUPLICATE_THRESHOLD
                || self.sacked_bytes() > (DUPLICATE_THRESHOLD - 1) * mss)
    }

    /// The first range that is lost and has not been sent again.
    pub fn next_hole(&self, outstanding: Range<Seq>, mss: u32) -> Option<Range<Seq>> {
        let mut hole = self.suspect(outstanding, mss)?;
        for range in &self.sacked {
            if range.start > hole.start {
                hole.end = hole.end.min(range.start);
                break;
            }
            hole.start = hole.start.max(range.end);
        }
        (hole.start < hole.end).then_some(hole)
    }

    /// The bytes that are thought to be in the network.
    pub fn pipe(&self, outstanding: Range<Seq>, mss: u32) -> u32 {
        let flight = outstanding.end - outstanding.start;
        let arrived =
            if self.sacked.is_empty() { self.duplicates.saturating_mul(mss) } else { self.sacked_bytes() };
        let lost = self.suspect(outstanding, mss).map_or(0, |suspect| {
            let overlap =
                |range: &Range<Seq>| range.end.min(suspect.end).offset_from(range.start.max(suspect.start));
            (suspect.end - suspect.start)
                - self.sacked.iter().map(|range| overlap(range).max(0) as u32).sum::<u32>()
        });
        flight.saturating_sub(arrived).saturating_sub(lost)
    }

    /// The range in which all that is not SACKed needs sending again.
    fn suspect(&self, outstanding: Range<Seq>, mss: u32) -> Option<Range<Seq>> {
        let episode = self.episode.as_ref()?;
        let end = match (episode.cause, self.sacked.last()) {
            (Cause::Timeout, _) => episode.until,
            (Cause::Duplicates, Some(highest)) => highest.start,
            (Cause::Duplicates, None) => (outstanding.start + mss).min(outstanding.end),
        };
        (episode.resent < end).then_some(episode.resent..end)
    }

    fn sacked_bytes(&self) -> u32 {
        self.sacked.iter().map(|range| range.end - range.start).sum()
    }
}
