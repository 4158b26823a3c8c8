//! The lock on this crate's own state. One processor at a time runs kernel code, so it only has to catch re-entry.

use core::cell::RefCell;

pub struct Lock<T>(RefCell<T>);

// SAFETY: kernel code runs under the lock in `smp`, and interrupt handlers take no lock.
unsafe impl<T> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    #[inline]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        self.try_with(action).expect("a lock was taken twice")
    }

    /// For the paths that report a failure, which may begin while the lock is held.
    #[inline]
    pub fn try_with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(action(&mut *self.0.try_borrow_mut().ok()?))
    }
}
