//! How the wall clock relates to monotonic time, and how it follows the host's. This is arithmetic only.
//!
//! Times are nanoseconds. An offset is what to add to monotonic time for the time since 1970. The wall clock goes
//! backwards only when it is stepped: every other change starts from the offset that it had at that moment.

use core::ops::RangeInclusive;

/// A slew is applied at 1 part in 2048, which is 488 ppm to Linux's 500. The vDSO has the same number.
pub const SLEW_SHIFT: u32 = 11;
/// A larger error is stepped, and a smaller one slewed. This is NTP's threshold.
const STEP_THRESHOLD: i64 = 128_000_000;

/// The offset as a function of monotonic time. The vDSO does the same sum, on the same fields in this order.
#[derive(Clone, Copy)]
pub struct Course {
    pub start: i64,
    pub offset_at_start: i64,
    /// What the wall clock gains in each nanosecond, times 2³².
    pub gain: i64,
    /// What is to be slewed, from `start` on.
    pub slew: i64,
}

impl Course {
    #[inline]
    pub fn offset(&self, now: i64) -> i64 {
        let gained = (i128::from(now - self.start) * i128::from(self.gain)) >> 32;
        self.offset_at_start + gained as i64 + self.slewed(now)
    }

    fn slewed(&self, now: i64) -> i64 {
        let most = (now - self.start) >> SLEW_SHIFT;
        self.slew.min(most).max(-most)
    }
}

pub struct WallClock {
    pub course: Course,
    /// The best estimate of the host clock's offset.
    host_offset: i64,
    /// Whether a program has set or adjusted the clock. The host's drift is then no longer followed, as that would fight
    /// an NTP daemon. Its jumps still are, since they mean that the machine was paused.
    is_adjusted: bool,
}

impl WallClock {
    pub const EPOCH: Self = Self {
        course: Course { start: 0, offset_at_start: 0, gain: 0, slew: 0 },
        host_offset: 0,
        is_adjusted: false,
    };

    /// Starts the same course again from `now`. Each change below applies from the course's start.
    pub fn advance(&mut self, now: i64) {
        let old = self.course;
        self.course =
            Course { start: now, offset_at_start: old.offset(now), slew: old.slew - old.slewed(now), ..old };
    }

    /// Takes a reading, which shows that the host clock's offset is within `bounds`. Says whether the clock stepped.
    pub fn follow(&mut self, bounds: RangeInclusive<i64>) -> bool {
        let (low, high) = bounds.into_inner();
        let error = self.host_offset.max(low).min(high) - self.host_offset;
        let unslewed = if self.is_adjusted { 0 } else { self.course.slew };
        // An estimate in the middle of a coarse reading may be out by half of it, which is no reason to step.
        let half_width = (high - low) / 2;
        let must_step = (unslewed + error).abs() > STEP_THRESHOLD + half_width;
        if must_step {
            let estimate = low + half_width;
            self.course.offset_at_start += estimate - self.host_offset + unslewed;
            self.course.slew -= unslewed;
            self.host_offset = estimate;
        } else {
            self.course.slew += if self.is_adjusted { 0 } else { error };
            self.host_offset += error;
        }
        must_step
    }

    /// The course, for a program to change.
    pub fn adjust(&mut self) -> &mut Course {
        if !core::mem::replace(&mut self.is_adjusted, true) {
            self.course.slew = 0;
        }
        &mut self.course
    }

    /// What is left of the slew that a program asked for.
    pub fn adjusted_slew(&self) -> i64 {
        if self.is_adjusted { self.course.slew } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: i64 = 1_000_000;
    const SECOND: i64 = 1000 * MILLISECOND;
    const DATE: i64 = 1_800_000_000 * SECOND;

    /// Reads a host clock that has this offset and counts in steps of `resolution`. Says whether the clock stepped.
    fn read(clock: &mut WallClock, now: i64, host_offset: i64, resolution: i64) -> bool {
        let low = (now + host_offset) / resolution * resolution - now;
        clock.advance(now);
        clock.follow(low..=low + resolution - 1)
    }

    fn started(host_offset: i64, resolution: i64) -> WallClock {
        let mut clock = WallClock::EPOCH;
        assert!(read(&mut clock, 0, host_offset, resolution));
        clock
    }

    #[test]
    fn drift_is_slewed_away_and_time_never_goes_back() {
        for ppm in [-300, 300] {
            let (mut clock, mut last) = (started(DATE, 1), 0);
            for now in (1..36_000).map(|tenth| tenth * SECOND / 10) {
                let (host_offset, before) = (DATE + now / 1_000_000 * ppm, clock.course.offset(now));
                assert!(!read(&mut clock, now, host_offset, 1));
                assert_eq!(clock.course.offset(now), before);
                assert!((before - host_offset).abs() < MILLISECOND / 10 && now + before > last);
                last = now + before;
            }
        }
    }

    #[test]
    fn drift_too_quick_to_slew_is_stepped() {
        let mut clock = started(DATE, 1);
        for now in (1..3600).map(|second| second * SECOND) {
            read(&mut clock, now, DATE + now / 500, 1);
            assert!((clock.course.offset(now) - DATE - now / 500).abs() <= STEP_THRESHOLD);
        }
    }

    #[test]
    fn a_clock_of_whole_seconds_is_closed_in_on_without_a_step() {
        for host_offset in [DATE, DATE + SECOND - 1] {
            let mut clock = started(host_offset, SECOND);
            for now in (1..12_000).map(|count| count * 103 * MILLISECOND) {
                assert!(!read(&mut clock, now, host_offset, SECOND));
            }
            assert!((clock.course.offset(1236 * SECOND) - host_offset).abs() < 2 * MILLISECOND);
        }
    }

    #[test]
    fn a_slew_ends_however_long_nobody_looks() {
        let mut clock = started(DATE, 1);
        read(&mut clock, SECOND, DATE - MILLISECOND, 1);
        assert_eq!(clock.course.offset(86_400 * SECOND), DATE - MILLISECOND);
    }

    #[test]
    fn a_set_clock_ignores_drift_but_follows_a_pause() {
        let mut clock = started(DATE, 1);
        clock.adjust().offset_at_start = 5 * SECOND;
        assert!(!read(&mut clock, SECOND, DATE + MILLISECOND, 1));
        assert_eq!(clock.course.offset(100 * SECOND), 5 * SECOND);
        assert!(read(&mut clock, 100 * SECOND, DATE + MILLISECOND + 60 * SECOND, 1));
        assert_eq!(clock.course.offset(200 * SECOND), 65 * SECOND);
    }

    #[test]
    fn gain_and_slew_add_up() {
        let mut clock = started(DATE, 1);
        *clock.adjust() = Course { gain: 1 << 20, slew: -SECOND, ..clock.course };
        clock.advance(4096 * MILLISECOND);
        assert_eq!(clock.course.offset_at_start, DATE + MILLISECOND - 2 * MILLISECOND);
        assert_eq!(clock.adjusted_slew(), 2 * MILLISECOND - SECOND);
    }
}
