//! Sequence numbers, which wrap. Two are ordered by the shorter way round.

use core::{
    cmp::Ordering,
    ops::{Add, AddAssign, Sub},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seq(pub u32);

impl Seq {
    /// How far this is after `origin`; negative if before.
    pub fn offset_from(self, origin: Self) -> i64 {
        ((self - origin) as i32).into()
    }

    pub fn previous(self) -> Self {
        Self(self.0.wrapping_sub(1))
    }

    pub fn max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    pub fn min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }
}

impl PartialOrd for Seq {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.offset_from(*other).cmp(&0))
    }
}

impl Add<u32> for Seq {
    type Output = Self;

    fn add(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count))
    }
}

impl AddAssign<u32> for Seq {
    fn add_assign(&mut self, count: u32) {
        *self = *self + count;
    }
}

/// The distance forwards from `earlier`.
impl Sub for Seq {
    type Output = u32;

    fn sub(self, earlier: Self) -> u32 {
        self.0.wrapping_sub(earlier.0)
    }
}
