//! What the kernel shares state with: counted pointers, locks, atomic words and a value for each CPU.
//!
//! Each comes in two forms. Where kernel code can run in parallel (`cfg(parallel)`: with feature `smp`, and on a host,
//! whose tests run in threads) they are thread-safe. Otherwise there is one CPU, and no interrupt handler runs Rust
//! code, so nothing runs concurrently: the pointer is `Rc`, a lock is a flag, and no instruction has a `lock` prefix.

mod atomic;
#[cfg(any(test, not(parallel)))]
mod flag;
mod lock;
mod once;
pub(crate) mod order;
mod per_cpu;
mod rank;
#[cfg(parallel)]
pub(crate) mod ticket;

#[cfg(not(parallel))]
pub use alloc::rc::{Rc as Shared, Weak};
#[cfg(parallel)]
pub use alloc::sync::{Arc as Shared, Weak};
pub use atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use lock::{Mutex, MutexGuard, SpinGuard, SpinLock};
pub use once::Once;
pub use per_cpu::{CacheLine, PerCpu};
pub use rank::Rank;

/// The supertrait of a trait whose objects are shared: `Send + Sync` where code runs in parallel, otherwise nothing.
#[cfg(parallel)]
pub trait Shareable: Send + Sync {}
#[cfg(parallel)]
impl<T: ?Sized + Send + Sync> Shareable for T {}

/// The supertrait of a trait whose objects are shared: `Send + Sync` where code runs in parallel, otherwise nothing.
#[cfg(not(parallel))]
pub trait Shareable {}
#[cfg(not(parallel))]
impl<T: ?Sized> Shareable for T {}

/// As `Shareable`, for objects that are only reached through a lock: `Send`, or nothing.
#[cfg(parallel)]
pub trait Sendable: Send {}
#[cfg(parallel)]
impl<T: ?Sized + Send> Sendable for T {}

/// As `Shareable`, for objects that are only reached through a lock: `Send`, or nothing.
#[cfg(not(parallel))]
pub trait Sendable {}
#[cfg(not(parallel))]
impl<T: ?Sized> Sendable for T {}

/// Spins until `is_done`, which another CPU must bring about. TLB flushes are answered meanwhile.
#[cfg(parallel)]
pub fn spin_until(mut is_done: impl FnMut() -> bool) {
    let mut spins = 0u32;
    while !is_done() {
        crate::smp::relax(spins);
        spins = spins.saturating_add(1);
    }
}

/// With one CPU nothing can change during a wait, so `is_done` must hold already.
#[cfg(not(parallel))]
#[inline]
pub fn spin_until(mut is_done: impl FnMut() -> bool) {
    if !is_done() {
        flag::deadlock();
    }
}
