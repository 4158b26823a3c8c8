//! The interface of `unikiln_hal::sync`, on loom.
//!
//! The kernel makes its words in `const` functions, and loom cannot. So these are made at their first use, which must
//! come before a model starts its threads.

use loom::sync::atomic::Ordering::{Acquire, Release, SeqCst};
pub use std::sync::Arc as Shared;
use std::sync::OnceLock;

/// As core's.
pub mod atomic {
    pub use loom::sync::atomic::{Ordering, fence};
    use std::sync::OnceLock;

    #[derive(Default)]
    pub struct AtomicU32(u32, OnceLock<loom::sync::atomic::AtomicU32>);

    impl AtomicU32 {
        pub const fn new(value: u32) -> Self {
            Self(value, OnceLock::new())
        }
    }

    impl std::ops::Deref for AtomicU32 {
        type Target = loom::sync::atomic::AtomicU32;

        fn deref(&self) -> &Self::Target {
            self.1.get_or_init(|| self.0.into())
        }
    }
}

/// With the orderings of `hal/src/sync/words.rs`.
#[derive(Default)]
pub struct AtomicU32(atomic::AtomicU32);

impl AtomicU32 {
    pub const fn new(value: u32) -> Self {
        Self(atomic::AtomicU32::new(value))
    }

    pub fn load(&self) -> u32 {
        self.0.load(Acquire)
    }

    pub fn store(&self, value: u32) {
        self.0.store(value, Release);
    }

    pub fn swap(&self, value: u32) -> u32 {
        self.0.swap(value, SeqCst)
    }

    pub fn fetch_add(&self, value: u32) -> u32 {
        self.0.fetch_add(value, SeqCst)
    }

    pub fn fetch_or(&self, bits: u32) -> u32 {
        self.0.fetch_or(bits, SeqCst)
    }

    pub fn fetch_and(&self, bits: u32) -> u32 {
        self.0.fetch_and(bits, SeqCst)
    }

    pub fn compare_exchange(&self, expected: u32, new: u32) -> Result<u32, u32> {
        self.0.compare_exchange(expected, new, SeqCst, SeqCst)
    }
}

pub fn fence() {
    atomic::fence(SeqCst);
}

pub fn spin_until(mut is_done: impl FnMut() -> bool) {
    while !is_done() {
        loom::thread::yield_now();
    }
}

pub trait Shareable: Send + Sync {}
impl<T: Send + Sync> Shareable for T {}

#[path = "../../../hal/src/sync/rank.rs"]
mod rank;
pub use rank::Rank;

pub struct SpinLock<T>(std::sync::Mutex<Option<T>>, OnceLock<loom::sync::Mutex<T>>);

impl<T> SpinLock<T> {
    pub const fn new(_: Rank, value: T) -> Self {
        Self(std::sync::Mutex::new(Some(value)), OnceLock::new())
    }

    pub fn lock(&self) -> loom::sync::MutexGuard<'_, T> {
        self.1.get_or_init(|| self.0.lock().unwrap().take().unwrap().into()).lock().unwrap()
    }

    pub fn lock_nested(&self) -> loom::sync::MutexGuard<'_, T> {
        self.lock()
    }
}

/// A count that only a lock protects. Loom fails a model in which two additions are not ordered.
#[derive(Default)]
pub struct Guarded(loom::cell::Cell<u32>);

impl Guarded {
    pub fn add(&self) -> u32 {
        self.0.replace(self.0.get() + 1) + 1
    }
}
