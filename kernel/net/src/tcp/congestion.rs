//! Congestion control: CUBIC (RFC 9438), or on request Reno (RFC 5681). Both count bytes (RFC 3465), and start from a
//! window of ten segments (RFC 6928).

use crate::time::MILLISECOND;

const MAX_WINDOW: u32 = 16 << 20;
/// The cubic's constant is 0.4 segments per second cubed: one segment for this many milliseconds cubed.
const CUBE_PER_SEGMENT: u64 = 2_500_000_000;
/// So far from its plateau, the cubic is beyond any window.
const MAX_DISTANCE_MILLISECONDS: u64 = 100_000;
/// Acknowledgements this close together are one train, as in Linux's HyStart.
const TRAIN_GAP: u64 = 2 * MILLISECOND;
/// Reno's window grows by a fraction of a byte for each byte acknowledged.
const FRACTION_BITS: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Cubic,
    Reno,
}

pub struct Congestion {
    pub window: u32,
    pub threshold: u32,
    /// The window at which the cubic levels off (W_max).
    plateau: u32,
    /// `None` until congestion avoidance begins.
    epoch: Option<Epoch>,
    /// In slow start: when the latest train of acknowledgements began, and ended.
    train: (u64, u64),
}

/// One stretch of congestion avoidance.
struct Epoch {
    /// How long the window has been in use (t). Idle time does not count.
    age: u64,
    last_ack_at: u64,
    /// The age at which the cubic reaches the plateau (K).
    plateau_milliseconds: u64,
    /// What Reno would have (W_est), with `FRACTION_BITS`.
    reno_window: u64,
}

/// An acknowledgement of new data.
pub struct Ack {
    pub bytes: u32,
    /// What was outstanding before it.
    pub flight: u32,
    pub mss: u32,
    pub round_trip: u64,
    pub now: u64,
}

impl Congestion {
    pub fn new(mss: u32) -> Self {
        Self { window: 10 * mss, threshold: MAX_WINDOW, plateau: 0, epoch: None, train: (0, 0) }
    }

    /// A window that is not being used has not been shown to be safe (RFC 7661), and must not grow.
    #[inline(always)]
    pub fn is_in_use(&self, flight: u32) -> bool {
        flight >= self.window / 2
    }

    pub fn on_ack(&mut self, ack: &Ack, algorithm: Algorithm) {
        if self.window < self.threshold {
            self.window = (self.window + ack.bytes).min(self.threshold);
            if algorithm == Algorithm::Cubic && self.has_filled_path(ack) {
                self.threshold = self.window;
            }
            return;
        }
        let [window, bytes, mss] = [self.window, ack.bytes.min(ack.flight), ack.mss].map(u64::from);
        let epoch = self.epoch.get_or_insert_with(|| {
            self.plateau = self.plateau.max(self.window);
            let plateau_milliseconds = cube_root((u64::from(self.plateau) - window) * CUBE_PER_SEGMENT / mss);
            Epoch { age: 0, last_ack_at: ack.now, plateau_milliseconds, reno_window: window << FRACTION_BITS }
        });
        epoch.age += (ack.now - epoch.last_ack_at).min(2 * ack.round_trip);
        epoch.last_ack_at = ack.now;

        // CUBIC cuts the window less than Reno does, so to be fair to Reno it regains it more slowly (section 4.3).
        let step = ((bytes * mss) << FRACTION_BITS) / window;
        let is_regaining = algorithm == Algorithm::Cubic && self.window < self.plateau;
        epoch.reno_window += if is_regaining { step * 9 / 17 } else { step };
        let mut next = window.max(epoch.reno_window >> FRACTION_BITS);
        if algorithm == Algorithm::Cubic {
            let target = epoch.cubic(self.plateau.into(), epoch.age + ack.round_trip, mss);
            next =
                next.max(window + target.saturating_sub(window).min(window / 2) * bytes.min(window) / window);
        }
        self.window = next.min(MAX_WINDOW.into()) as u32;
    }

    /// HyStart's test. Acknowledgements come back at the pace of the narrowest link. Once they have done so for half a
    /// round trip, the window has grown to what the path holds, and doubling it again would only overflow a queue.
    fn has_filled_path(&mut self, ack: &Ack) -> bool {
        let (start, last) = self.train;
        self.train = (if ack.now - last <= TRAIN_GAP { start } else { ack.now }, ack.now);
        // On a shorter path the gaps between trains cannot be seen.
        ack.round_trip > 4 * TRAIN_GAP && ack.now - self.train.0 > ack.round_trip / 2
    }

    pub fn on_loss(&mut self, flight: u32, mss: u32, algorithm: Algorithm) {
        let used = flight.min(self.window);
        // A loss below the last plateau means that another flow needs room (section 4.7).
        self.plateau = if used < self.plateau { used / 20 * 17 } else { used };
        self.threshold = (if algorithm == Algorithm::Cubic { used / 10 * 7 } else { used / 2 }).max(2 * mss);
        (self.window, self.epoch) = (self.threshold, None);
    }

    /// After a timeout (section 4.8).
    pub fn restart(&mut self, mss: u32) {
        (self.window, self.plateau, self.epoch) = (mss, 0, None);
    }
}

impl Epoch {
    /// W_cubic.
    fn cubic(&self, plateau: u64, age: u64, mss: u64) -> u64 {
        let milliseconds = age / MILLISECOND;
        let distance = milliseconds.abs_diff(self.plateau_milliseconds).min(MAX_DISTANCE_MILLISECONDS);
        let offset = distance.pow(3) / 1000 * mss / (CUBE_PER_SEGMENT / 1000);
        if milliseconds < self.plateau_milliseconds {
            plateau.saturating_sub(offset)
        } else {
            plateau + offset
        }
    }
}

/// Rounded down, and below 2^21.
fn cube_root(cube: u64) -> u64 {
    (0..21)
        .rev()
        .fold(0, |root: u64, bit| if (root | 1 << bit).pow(3) <= cube { root | 1 << bit } else { root })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MSS: u32 = 1000;

    /// The window in segments after each second, from a loss at 1,000 segments, with round trips of 100 ms.
    fn growth(algorithm: Algorithm) -> [u32; 15] {
        let mut congestion = Congestion { window: 1000 * MSS, ..Congestion::new(MSS) };
        congestion.on_loss(1000 * MSS, MSS, algorithm);
        let (mut now, round_trip) = (0, 100 * MILLISECOND);
        core::array::from_fn(|_| {
            for _ in 0..1000 {
                now += MILLISECOND;
                let flight = congestion.window;
                congestion.on_ack(&Ack { bytes: flight / 100, flight, mss: MSS, round_trip, now }, algorithm);
            }
            congestion.window / MSS
        })
    }

    #[test]
    fn cubic_follows_the_curve_of_its_specification() {
        let plateau_at = (300.0_f64 / 0.4).cbrt();
        for (window, second) in growth(Algorithm::Cubic).into_iter().zip(1..) {
            let expected = 0.4 * (f64::from(second) - plateau_at).powi(3) + 1000.0;
            assert!((f64::from(window) - expected).abs() < 3.0, "{window}, not {expected}, after {second} s");
        }
    }

    #[test]
    fn reno_gains_a_segment_in_each_round_trip() {
        assert!((648..=650).contains(&growth(Algorithm::Reno)[14]));
    }
}
