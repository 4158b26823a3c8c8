//! Reading, setting and slewing the wall clock. These are part of `time`, on a machine and on a host alike.
//!
//! Times are nanoseconds. Monotonic time is never set or slewed.

use crate::time::update_wall_clock;

/// The time since 1970.
#[inline]
pub fn realtime() -> u64 {
    let (now, offset) = crate::time::now_and_offset();
    now.saturating_add_signed(offset)
}

/// What to add to `now` for the time since 1970. It changes, so do not keep it.
#[inline]
pub fn epoch_offset() -> i64 {
    crate::time::now_and_offset().1
}

/// As on Linux, this ends any slew. `realtime` must be under 2⁶³.
pub fn set_realtime(realtime: u64) {
    update_wall_clock(|clock| {
        let course = clock.adjust();
        (course.offset_at_start, course.slew) = (realtime as i64 - course.start, 0);
    });
}

/// Moves the clock at once, and ends any slew.
pub fn step_realtime(step: i64) {
    update_wall_clock(|clock| {
        let course = clock.adjust();
        (course.offset_at_start, course.slew) = (course.offset_at_start.wrapping_add(step), 0);
    });
}

/// What is left of the last `set_slew`.
pub fn slew() -> i64 {
    update_wall_clock(|clock| clock.adjusted_slew())
}

/// Moves the clock gradually, in place of any earlier slew. Gives what was left of that.
pub fn set_slew(slew: i64) -> i64 {
    update_wall_clock(|clock| core::mem::replace(&mut clock.adjust().slew, slew))
}

/// Makes the clock gain this many parts in 10⁹, for good. The limit is 11% either way, which covers all that
/// Linux allows by the length of its tick and by its frequency together.
pub fn set_frequency(parts_per_billion: i64) {
    let gain = (parts_per_billion.clamp(-110_000_000, 110_000_000) << 32) / 1_000_000_000;
    update_wall_clock(|clock| clock.adjust().gain = gain);
}
