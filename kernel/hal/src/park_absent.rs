//! What stands for parking in the variants that have no disk to wait for.

use crate::ParkHooks;

#[inline(always)]
pub fn set_hooks(_: ParkHooks) {}

#[inline(always)]
pub fn has_ready() -> bool {
    false
}

#[inline(always)]
pub fn resume_ready() {}
