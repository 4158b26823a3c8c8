//! The lock on a device's state. It has no rank, and it knows its holder, because the paths that report a failure may
//! begin while it is held.

use crate::sync::{RawSpinLock, Sendable};
use core::cell::UnsafeCell;
#[cfg(feature = "smp")]
use {super::smp::current_cpu, crate::sync::AtomicUsize};

pub struct Lock<T> {
    raw: RawSpinLock,
    /// One more than the number of the CPU that holds it, or 0.
    #[cfg(feature = "smp")]
    holder: AtomicUsize,
    value: UnsafeCell<T>,
}

// SAFETY: the lock gives the value to one CPU at a time.
unsafe impl<T: Sendable> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self {
            raw: RawSpinLock::new(),
            #[cfg(feature = "smp")]
            holder: AtomicUsize::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        self.try_with(action).expect("a lock was taken twice")
    }

    /// Waits for another CPU, and gives `None` only if this one holds the lock.
    #[inline]
    pub fn try_with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        #[cfg(feature = "smp")]
        {
            (self.holder.load() != current_cpu() + 1).then(|| self.raw.lock())?;
            self.holder.store(current_cpu() + 1);
        }
        #[cfg(not(feature = "smp"))]
        self.raw.try_lock().then_some(())?;
        // SAFETY: the lock is held.
        let result = action(unsafe { &mut *self.value.get() });
        #[cfg(feature = "smp")]
        self.holder.store(0);
        self.raw.unlock();
        Some(result)
    }
}
