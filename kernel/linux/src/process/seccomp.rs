//! A thread's seccomp mode and filters, as `seccomp(2)` describes them. They can only ever be tightened.

use super::{Thread, watch::FILTERED};
use crate::bpf::{Input, Program};
use crate::{Errno, Result, errno::ensure, ids::Pid};
use alloc::vec::Vec;
use linux_raw_sys::ptrace::{SECCOMP_RET_ACTION_FULL, SECCOMP_RET_ALLOW};
use unikiln_hal::sync::Shared;

/// Linux's limit on all of a thread's filters, and what it adds for each.
const MAX_INSTRUCTIONS: usize = 32768;
const INSTRUCTIONS_PER_FILTER: usize = 4;

#[derive(Clone)]
pub enum Seccomp {
    Off,
    Strict,
    /// Oldest first.
    Filters(Shared<Vec<Shared<Program>>>),
}

/// Which threads get a new filter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Caller,
    WholeProcess,
}

impl Seccomp {
    /// As `PR_GET_SECCOMP` gives it.
    pub fn mode(&self) -> usize {
        match self {
            Self::Off => 0,
            Self::Strict => 1,
            Self::Filters(_) => 2,
        }
    }

    pub fn filters(&self) -> &[Shared<Program>] {
        if let Self::Filters(filters) = self { filters } else { &[] }
    }

    /// The strictest of the filters' results. Of two that are as strict, it is the newer's.
    pub fn verdict(&self, input: &Input) -> u32 {
        let results = self.filters().iter().rev().map(|filter| filter.run(input));
        results
            .min_by_key(|result| (result & SECCOMP_RET_ACTION_FULL).cast_signed())
            .unwrap_or(SECCOMP_RET_ALLOW)
    }

    /// Whether `other` has all that this has.
    fn leads_to(&self, other: &Self) -> bool {
        let (own, theirs) = (self.filters(), other.filters());
        !matches!(self, Self::Strict)
            && own.len() <= theirs.len()
            && own.iter().zip(theirs).all(|(own, theirs)| Shared::ptr_eq(own, theirs))
    }

    fn with(&self, filter: Program) -> Result<Self> {
        ensure(!matches!(self, Self::Strict), Errno::EINVAL)?;
        let used: usize = self.filters().iter().map(|old| old.len() + INSTRUCTIONS_PER_FILTER).sum();
        ensure(used + filter.len() <= MAX_INSTRUCTIONS, Errno::ENOMEM)?;
        let mut filters = Vec::new();
        filters.try_reserve_exact(self.filters().len() + 1)?;
        filters.extend_from_slice(self.filters());
        filters.push(Shared::new(filter));
        Ok(Self::Filters(Shared::new(filters)))
    }
}

impl Thread {
    pub fn seccomp(&self) -> Seccomp {
        self.watch.seccomp.lock().clone()
    }

    fn tighten(&self, seccomp: Seccomp) {
        *self.watch.seccomp.lock() = seccomp;
        self.watch.flags.fetch_or(FILTERED);
        // It leaves the fast path when it is next attended to.
        self.waker.interrupt();
    }

    pub fn enter_strict_mode(&self) -> Result<()> {
        let _state = self.process.signals.lock();
        ensure(self.seccomp().filters().is_empty(), Errno::EINVAL).map(|()| self.tighten(Seccomp::Strict))
    }

    /// Returns the id of a thread that cannot be given the filter, if there is one. Nothing has changed then.
    pub fn add_filter(&self, filter: Program, reach: Reach) -> Result<Option<Pid>> {
        let state = self.process.signals.lock();
        let old = self.seccomp();
        let new = old.with(filter)?;
        let is_reached = |thread: &&Shared<Self>| {
            thread.tid() == self.tid() || reach == Reach::WholeProcess && thread.is_alive()
        };
        let reached = || state.threads.iter().filter(is_reached);
        if let Some(diverged) = reached().find(|thread| !thread.seccomp().leads_to(&old)) {
            return Ok(Some(diverged.tid()));
        }
        reached().for_each(|thread| thread.tighten(new.clone()));
        drop(state);
        if reach == Reach::WholeProcess {
            // Threads on other CPUs must have left their program before the caller goes on.
            unikiln_hal::smp::synchronize();
        }
        Ok(None)
    }
}
