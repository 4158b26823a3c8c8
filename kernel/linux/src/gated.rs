//! A field that the minimal kernel lacks. There it has no size, and no code to make, copy or drop it.

use crate::PROCESSES;
use core::ops::{Deref, DerefMut};

/// Dereference it only under `if PROCESSES`, or else use `get`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gated<T>([T; PROCESSES as usize]);

impl<T> Gated<T> {
    /// The minimal kernel never calls `make`.
    #[inline(always)]
    pub fn new(make: impl FnOnce() -> T) -> Self {
        let mut make = Some(make);
        Self(core::array::from_fn(|_| make.take().expect("there is one at most")()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        self.0.first()
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.first_mut()
    }
}

impl<T: Default> Default for Gated<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::new(T::default)
    }
}

impl<T> Deref for Gated<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.get().expect("the kernel has processes")
    }
}

impl<T> DerefMut for Gated<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.get_mut().expect("the kernel has processes")
    }
}
