//! Parking, where each CPU is a thread with one stack: a call waits where it is.

use crate::ParkHooks;
use crate::sync::{ParkQueue, spin_until};

pub static DISK: ParkQueue = ParkQueue::new();

pub fn set_hooks(_: ParkHooks) {}

pub fn has_ready() -> bool {
    false
}

pub fn resume_ready() {}

pub(crate) fn is_any_parked() -> bool {
    false
}

pub(crate) fn wake(_: u32) {}

pub(crate) fn wait(is_done: &mut dyn FnMut() -> bool) {
    spin_until(is_done);
}
