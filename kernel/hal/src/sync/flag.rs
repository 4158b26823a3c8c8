//! The lock for one CPU. Nobody else can hold it, so it only has to catch its holder taking it again.

use core::cell::Cell;

pub struct FlagLock(Cell<bool>);

impl FlagLock {
    pub const fn new() -> Self {
        Self(Cell::new(false))
    }

    #[inline]
    pub fn lock(&self) {
        if self.0.get() {
            deadlock();
        }
        self.0.set(true);
    }

    #[inline]
    pub fn try_lock(&self) -> bool {
        !self.0.replace(true)
    }

    #[inline(always)]
    pub fn unlock(&self) {
        self.0.set(false);
    }
}

/// One function for thousands of callers, which therefore pass no location.
#[cold]
#[inline(never)]
pub fn deadlock() -> ! {
    panic!("a lock was taken twice")
}
