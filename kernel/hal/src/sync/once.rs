//! A value that is set once, as a rule at boot, and is then read with no lock.

use super::{AtomicU32, Shareable};
use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ops::Deref;

const EMPTY: u32 = 0;
const BEING_SET: u32 = 1;
const SET: u32 = 2;

pub struct Once<T> {
    state: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: one caller writes the value, before any can read it. Where there are threads, `T` is `Send` and `Sync`.
unsafe impl<T: Shareable> Sync for Once<T> {}

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(EMPTY), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// Panics if it has been set before.
    #[inline]
    pub fn set(&self, value: T) -> &T {
        if self.state.compare_exchange(EMPTY, BEING_SET).is_err() {
            misused();
        }
        // SAFETY: only one caller gets here, and nobody reads the value until the state says so.
        unsafe { (*self.value.get()).write(value) };
        self.state.store(SET);
        self
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: the value has been written, and never changes again.
        (self.state.load() == SET).then(|| unsafe { (*self.value.get()).assume_init_ref() })
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for Once<T> {
    type Target = T;

    /// Panics if it has not been set.
    #[inline(always)]
    fn deref(&self) -> &T {
        self.get().unwrap_or_else(|| misused())
    }
}

impl<T> Drop for Once<T> {
    fn drop(&mut self) {
        if self.state.load() == SET {
            // SAFETY: the value has been written, and nothing borrows it.
            unsafe { self.value.get_mut().assume_init_drop() };
        }
    }
}

#[cold]
#[inline(never)]
fn misused() -> ! {
    panic!("a value was set twice, or read before it was set")
}
