//! The two locks that own their data: `SpinLock` and `Mutex`. Neither may be taken again by its holder.

#[cfg(not(parallel))]
use super::flag::FlagLock as RawSpinLock;
use super::order::Place;
#[cfg(parallel)]
use super::ticket::TicketLock as RawSpinLock;
use super::{Rank, Sendable};
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

type RawMutex = RawSpinLock;

macro_rules! lock {
    ($(#[$doc:meta])* $lock:ident, $guard:ident, $raw:ty, is_sleeping: $is_sleeping:literal) => {
        $(#[$doc])*
        pub struct $lock<T: ?Sized> {
            raw: $raw,
            place: Place,
            value: UnsafeCell<T>,
        }

        // SAFETY: the lock gives the value to one holder at a time. Where that can be another thread, `T` is `Send`.
        unsafe impl<T: ?Sized + Sendable> Sync for $lock<T> {}

        impl<T> $lock<T> {
            #[inline(always)]
            pub const fn new(rank: Rank, value: T) -> Self {
                assert!(!cfg!(lock_order) || rank.is_sleeping() == $is_sleeping, "the rank is of the other lock");
                Self { raw: <$raw>::new(), place: Place::new(rank), value: UnsafeCell::new(value) }
            }

            #[inline(always)]
            pub fn into_inner(self) -> T {
                self.value.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            #[inline(always)]
            #[cfg_attr(lock_order, track_caller)]
            pub fn lock(&self) -> $guard<'_, T> {
                self.place.check();
                self.raw.lock();
                self.guard()
            }

            /// Takes a second lock of one rank. The caller keeps an order among them, such as that of their addresses.
            #[inline(always)]
            #[cfg_attr(lock_order, track_caller)]
            pub fn lock_nested(&self) -> $guard<'_, T> {
                self.place.check_nested();
                self.raw.lock();
                self.guard()
            }

            /// Never waits, and so may go against the order.
            #[inline(always)]
            pub fn try_lock(&self) -> Option<$guard<'_, T>> {
                if self.raw.try_lock() { Some(self.guard()) } else { None }
            }

            #[inline(always)]
            pub fn get_mut(&mut self) -> &mut T {
                self.value.get_mut()
            }

            #[inline(always)]
            fn guard(&self) -> $guard<'_, T> {
                self.place.enter();
                $guard { lock: self, not_send: PhantomData }
            }
        }

        #[must_use = "the lock is released when its guard is dropped"]
        pub struct $guard<'a, T: ?Sized> {
            lock: &'a $lock<T>,
            not_send: PhantomData<*mut T>,
        }

        impl<T: ?Sized> Deref for $guard<'_, T> {
            type Target = T;

            #[inline(always)]
            fn deref(&self) -> &T {
                // SAFETY: there is one guard, and it holds the lock.
                unsafe { &*self.lock.value.get() }
            }
        }

        impl<T: ?Sized> DerefMut for $guard<'_, T> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: as in `deref`.
                unsafe { &mut *self.lock.value.get() }
            }
        }

        impl<T: ?Sized> Drop for $guard<'_, T> {
            #[inline(always)]
            fn drop(&mut self) {
                self.lock.place.leave();
                self.lock.raw.unlock();
            }
        }
    };
}

lock! {
    /// A fair lock for short work. Its holder may allocate and try a copy to or from a program, but must not resolve
    /// a fault, park or take a `Mutex`.
    SpinLock, SpinGuard, RawSpinLock, is_sleeping: false
}

lock! {
    /// The sleeping lock. Its holder may resolve faults, and park.
    Mutex, MutexGuard, RawMutex, is_sleeping: true
}
