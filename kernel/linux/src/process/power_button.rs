//! The power button asks the first process to end, as `docker stop` would.

use super::Process;
use crate::{PROCESSES, signal::Info};
use unikiln_hal::{Interrupts, sync::AtomicU32};

static STOP_SIGNAL: AtomicU32 = AtomicU32::new(0);

pub fn set_signal(signal: u32) {
    STOP_SIGNAL.store(signal);
}

/// Whoever takes interrupts passes them on to this.
#[inline]
pub fn handle(interrupts: Interrupts) {
    if PROCESSES && interrupts.power_button {
        Process::first().signal(Info::from_kernel(STOP_SIGNAL.load()));
    }
}
