//! Times as programs write them. Inside the kernel a time is nanoseconds.

use crate::{Errno, Result, errno::ensure};

pub const SECOND: u64 = 1_000_000_000;
/// The unit of `clock_t`.
pub const TICK_NANOSECONDS: u64 = SECOND / 100;

/// The unit of the second field of a pair such as `timespec`, in nanoseconds.
#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds = 1,
    Microseconds = 1000,
}

impl Unit {
    pub fn decode(self, [seconds, fraction]: [i64; 2]) -> Result<u64> {
        ensure(seconds >= 0 && (fraction as u64) < SECOND / self as u64, Errno::EINVAL)?;
        Ok((seconds as u64)
            .saturating_mul(SECOND)
            .saturating_add(fraction as u64 * self as u64)
            .min(i64::MAX as u64))
    }

    pub fn encode(self, nanoseconds: u64) -> [u64; 2] {
        [nanoseconds / SECOND, nanoseconds % SECOND / self as u64]
    }
}
