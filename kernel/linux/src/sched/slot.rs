//! Room in the run queues and among the alarms. It is set aside when a thread or a timer is made,
//! since waking a thread or setting an alarm has no way to fail.

use super::{alarms, run_queue};
use crate::Result;
use unikiln_hal::sync::AtomicUsize;

/// A list this short is small enough to grow from the allocator's reserve.
const FREE_SLOTS: usize = 64;

static TAKEN: AtomicUsize = AtomicUsize::new(0);
static RESERVED: AtomicUsize = AtomicUsize::new(FREE_SLOTS);

/// Held by each thread and each timer.
pub struct Slot(());

impl Slot {
    pub fn take() -> Result<Self> {
        let (count, slot) = (TAKEN.fetch_add(1) + 1, Self(()));
        if count > RESERVED.load() {
            run_queue::reserve(2 * count)?;
            alarms::reserve(2 * count)?;
            RESERVED.fetch_max(2 * count);
        }
        Ok(slot)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1);
    }
}
