//! A counted pointer whose count can be split, for what every path call holds: a mount, and a filesystem.
//!
//! With one count, two CPUs that work on unrelated files would pass its cache line back and forth many times in each
//! call. So with several CPUs, clones share a count of their own, and only `split` touches the value's.

use core::ops::Deref;
#[cfg(feature = "smp")]
use unikiln_hal::sync::CacheLine;
use unikiln_hal::sync::Shared;

#[cfg(feature = "smp")]
pub struct Handle<T: ?Sized>(Shared<CacheLine<Shared<T>>>);
#[cfg(not(feature = "smp"))]
pub struct Handle<T: ?Sized>(Shared<T>);

impl<T: ?Sized> Handle<T> {
    #[inline]
    pub fn new(value: Shared<T>) -> Self {
        #[cfg(feature = "smp")]
        let value = Shared::new(CacheLine(value));
        Self(value)
    }

    /// Its count has one for each group of clones.
    #[inline(always)]
    pub fn shared(&self) -> &Shared<T> {
        #[cfg(feature = "smp")]
        return &self.0.0;
        #[cfg(not(feature = "smp"))]
        return &self.0;
    }

    /// A handle to the same value, which starts a group of its own.
    #[inline]
    pub fn split(&self) -> Self {
        Self::new(self.shared().clone())
    }
}

impl<T: ?Sized> Clone for Handle<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Deref for Handle<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.shared()
    }
}
