//! Times and durations are nanoseconds on the kernel's monotonic clock.

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000 * MILLISECOND;
/// The deadline of a timer that is not running.
pub const NEVER: u64 = u64::MAX;
