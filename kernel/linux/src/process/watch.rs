//! What watches a thread: a tracer, seccomp filters, and `PR_SET_TSC`.
//!
//! One word says whether there is any, so that a thread with none pays for one test each time that it is switched in.

use super::{Thread, ptrace::Tracing, seccomp::Seccomp};
use crate::sched::cpu;
use unikiln_hal::sync::{AtomicU32, Rank, SpinLock};

/// Set from an attachment until the thread itself has seen that it has no tracer any more.
pub(super) const TRACING: u32 = 1;
pub(super) const FILTERED: u32 = 2;
const TSC_FAULTS: u32 = 4;

pub struct Watch {
    pub(super) flags: AtomicU32,
    pub(super) tracing: SpinLock<Tracing>,
    /// It changes only while the process's `signals` lock is held too, so no new thread misses a filter.
    pub(super) seccomp: SpinLock<Seccomp>,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            flags: AtomicU32::new(0),
            tracing: SpinLock::new(Rank::Thread, Tracing::default()),
            seccomp: SpinLock::new(Rank::Thread, Seccomp::Off),
        }
    }
}

impl Thread {
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.watch.get().is_some_and(|watch| watch.flags.load() != 0)
    }

    /// For a new thread, under its process's `signals` lock.
    #[inline]
    pub(super) fn inherit_watch(&self, parent: &Self) {
        if parent.is_watched() {
            let seccomp = parent.seccomp();
            *self.watch.seccomp.lock() = seccomp;
            self.watch.flags.store(parent.watch.flags.load() & (FILTERED | TSC_FAULTS));
        }
    }

    /// Whether `rdtsc` raises `SIGSEGV` in it.
    pub fn has_tsc_faulting(&self) -> bool {
        self.watch.get().is_some_and(|watch| watch.flags.load() & TSC_FAULTS != 0)
    }

    pub fn set_tsc_faulting(&self, faults: bool) {
        if faults {
            self.watch.flags.fetch_or(TSC_FAULTS)
        } else {
            self.watch.flags.fetch_and(!TSC_FAULTS)
        };
        cpu::need_attention();
    }

    /// Whether it has a tracer, or has yet to tidy up after one.
    #[inline(always)]
    pub fn has_tracing(&self) -> bool {
        self.watch.get().is_some_and(|watch| watch.flags.load() & TRACING != 0)
    }
}
