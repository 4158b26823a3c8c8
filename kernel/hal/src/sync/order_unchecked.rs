//! What stands for `order.rs` in a kernel that does not check the order of its locks. It compiles to nothing.

use crate::sync::Rank;

#[derive(Clone, Copy)]
pub struct Place;

impl Place {
    pub const fn new(_: Rank) -> Self {
        Self
    }

    #[inline(always)]
    pub fn check(self) {}

    #[inline(always)]
    pub fn check_nested(self) {}

    #[inline(always)]
    pub fn enter(self) {}

    #[inline(always)]
    pub fn leave(self) {}
}

#[cfg(feature = "volumes")]
pub mod parking {
    pub struct Locks;

    #[inline(always)]
    pub fn check_may_park() {}

    #[inline(always)]
    pub fn check_none_held() {}

    #[inline(always)]
    pub fn take_held() -> Locks {
        Locks
    }

    #[inline(always)]
    pub fn restore_held(_: Locks) {}
}
