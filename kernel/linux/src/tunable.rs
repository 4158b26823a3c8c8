//! A number that the kernel obeys, and that root can change through a file of `/proc/sys`.

use crate::{Errno, Result, errno::ensure};
use core::ops::RangeInclusive;
use unikiln_hal::sync::AtomicU64;

pub struct Tunable {
    /// In two's complement, if the range has negative numbers.
    bits: AtomicU64,
    range: RangeInclusive<i128>,
}

impl Tunable {
    pub const fn new(default: i128, range: RangeInclusive<i128>) -> Self {
        Self { bits: AtomicU64::new(default as u64), range }
    }

    /// One that takes any `int` from 0 up.
    pub const fn count(default: i128) -> Self {
        Self::new(default, 0..=i32::MAX as i128)
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.bits.load() as usize
    }

    pub fn value(&self) -> i128 {
        if *self.range.start() < 0 { self.bits.load().cast_signed().into() } else { self.bits.load().into() }
    }

    pub fn set(&self, value: i128) -> Result<()> {
        ensure(self.range.contains(&value), Errno::EINVAL).map(|()| self.bits.store(value as u64))
    }
}
