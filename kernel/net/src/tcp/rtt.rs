//! The retransmission timeout (RFC 6298), from timing one segment at a time. As on Linux, the floor is 200 ms
//! above the round trip rather than one second.

use super::Seq;
use crate::time::{MILLISECOND, SECOND};

const INITIAL: u64 = SECOND;
const MIN_MARGIN: u64 = 200 * MILLISECOND;
const MAX: u64 = 120 * SECOND;

#[derive(Default)]
pub struct Rtt {
    /// Zero until the first sample.
    pub smoothed: u64,
    pub variation: u64,
    /// The end of the segment being timed, and when it left.
    timed: Option<(Seq, u64)>,
    /// How often the timeout has doubled.
    pub backoff: u8,
}

impl Rtt {
    pub fn timeout(&self) -> u64 {
        let base =
            if self.smoothed == 0 { INITIAL } else { self.smoothed + (4 * self.variation).max(MIN_MARGIN) };
        (base.min(MAX) << self.backoff.min(10)).min(MAX)
    }

    pub fn on_first_send(&mut self, end: Seq, now: u64) {
        self.timed.get_or_insert((end, now));
    }

    /// An acknowledgement could now be for either copy (Karn's rule).
    pub fn on_resend(&mut self) {
        self.timed = None;
    }

    /// Takes an acknowledgement of new data. `echoed` is the round trip that its timestamp shows (RFC 7323, 4.1).
    ///
    /// Only a measurement ends the back-off (Karn's rule). Otherwise a path that has become slower than the
    /// timeout would have every segment sent twice, and would never be measured again.
    #[inline(always)]
    pub fn on_ack(&mut self, ack: Seq, now: u64, echoed: impl FnOnce() -> Option<u64>) {
        let sample = match self.timed.take_if(|(end, _)| *end <= ack) {
            Some((_, sent_at)) => Some(now - sent_at),
            None if self.backoff > 0 || self.smoothed == 0 => echoed(),
            None => None,
        };
        let Some(sample) = sample.map(|sample| sample.clamp(1, MAX)) else { return };
        self.backoff = 0;
        if self.smoothed == 0 {
            (self.smoothed, self.variation) = (sample, sample / 2);
        } else {
            self.variation = (3 * self.variation + self.smoothed.abs_diff(sample)) / 4;
            self.smoothed = (7 * self.smoothed + sample) / 8;
        }
    }
}
