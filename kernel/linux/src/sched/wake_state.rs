//! The two handshakes that keep a wake-up from being lost. Each is one word, and is model-checked on the host.
//!
//! A thread decides to block and another CPU wakes it, in either order: [`WakeState`].
//! A CPU decides to halt and another gives it work, in either order: [`IdleCpus`].

use super::{AtomicU32, fence};

const RUNNABLE: u32 = 0;
/// Runnable, and woken since it last looked at what it waits for.
const WOKEN: u32 = 1;
/// On no CPU and in no run queue.
const BLOCKED: u32 = 2;

#[derive(Default)]
pub struct WakeState(AtomicU32);

impl WakeState {
    /// Call this after the change that the thread waits for. If it returns true, the caller must queue the thread.
    #[inline(always)]
    pub fn wake(&self) -> bool {
        self.0.swap(WOKEN) == BLOCKED
    }

    /// The thread calls this before it looks at what it waits for.
    #[inline(always)]
    pub fn acknowledge(&self) {
        self.0.swap(RUNNABLE);
    }

    /// Fails if the thread was woken after it looked. After a success, another CPU may run the thread at once.
    #[inline(always)]
    pub fn try_block(&self) -> bool {
        self.0.compare_exchange(RUNNABLE, BLOCKED).is_ok()
    }

    #[inline(always)]
    pub fn is_woken(&self) -> bool {
        self.0.load() == WOKEN
    }
}

/// A bit for each CPU that is halted, or is about to be.
pub struct IdleCpus(pub AtomicU32);

impl IdleCpus {
    /// Returns whether `cpu` may halt. Either `has_work` sees new work, or its giver sees that `cpu` is idle.
    #[inline]
    pub fn enter(&self, cpu: usize, has_work: impl FnOnce() -> bool) -> bool {
        self.0.fetch_or(1 << cpu);
        fence();
        !has_work()
    }

    #[inline]
    pub fn leave(&self, cpu: usize) {
        self.0.fetch_and(!(1 << cpu));
    }

    /// Call this after queueing work that the `allowed` CPUs may take. Returns an idle one, which the caller must poke.
    #[inline]
    pub fn claim(&self, allowed: u32, preferred: usize) -> Option<usize> {
        fence();
        loop {
            let idle = self.0.load() & allowed;
            let cpu = if idle >> preferred & 1 != 0 { preferred } else { idle.checked_ilog2()? as usize };
            if self.0.fetch_and(!(1 << cpu)) >> cpu & 1 != 0 {
                return Some(cpu);
            }
        }
    }
}
