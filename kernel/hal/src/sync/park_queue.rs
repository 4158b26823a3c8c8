//! Where a call waits, parked, for something that ends soon: the disk, or a `Mutex`.
//!
//! The queue only knows which CPUs have calls waiting. A CPU that is woken looks at the conditions of all of its own.

use super::{AtomicU32, fence};
use crate::{park, smp};

#[derive(Default)]
pub struct ParkQueue {
    /// One bit each.
    cpus: AtomicU32,
}

impl ParkQueue {
    pub const fn new() -> Self {
        Self { cpus: AtomicU32::new(0) }
    }

    /// Parks until `is_done`. The caller may hold no spin lock.
    ///
    /// `is_done` also runs on other stacks of this CPU, and never again once it has returned true. It may take spin
    /// locks, but may not park or touch a program's memory.
    #[inline]
    pub fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        super::order::parking::check_may_park();
        if !is_done() {
            self.wait(&mut is_done);
        }
    }

    #[inline(never)]
    fn wait(&self, is_done: &mut dyn FnMut() -> bool) {
        // Either this sees the change, or the waker sees the bit.
        park::wait(&mut || {
            self.cpus.fetch_or(1 << smp::current_cpu());
            fence();
            is_done()
        });
    }

    /// Call it after the change that is waited for. It takes no lock.
    #[inline]
    pub fn wake_all(&self) {
        fence();
        if self.cpus.load() != 0 {
            park::wake(self.cpus.swap(0));
        }
    }
}
