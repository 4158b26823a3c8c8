//! A process's AIO contexts. They end with its program, and a child inherits none.

use crate::file::OpenFile;
use crate::tunable::Tunable;
use crate::{Errno, Result, budget, errno::ensure};
use alloc::vec::Vec;
use unikiln_hal::sync::{AtomicUsize, Rank, Shared, SpinLock};

/// `aio-max-nr`: the most events that all contexts together may ask for.
pub static MOST_EVENTS: Tunable = Tunable::count(65536);
/// `aio-nr`.
pub static EVENTS: AtomicUsize = AtomicUsize::new(0);

/// A share of [`MOST_EVENTS`].
pub struct Allowance(usize);

impl Allowance {
    pub fn take(events: usize) -> Result<Self> {
        let (total, allowance) = (EVENTS.fetch_add(events) + events, Self(events));
        ensure(total <= MOST_EVENTS.get(), Errno::EAGAIN).map(|()| allowance)
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        EVENTS.fetch_sub(self.0);
    }
}

struct Context {
    /// Of its ring, which is also its id.
    address: usize,
    /// It has no descriptor.
    file: Shared<OpenFile>,
    _allowance: Allowance,
}

pub struct Contexts(SpinLock<Vec<Context>>);

impl Default for Contexts {
    fn default() -> Self {
        Self(SpinLock::new(Rank::Descriptors, Vec::new()))
    }
}

impl Contexts {
    pub fn add(&self, address: usize, file: Shared<OpenFile>, allowance: Allowance) -> Result<()> {
        budget::push(&mut self.0.lock(), Context { address, file, _allowance: allowance })
    }

    /// The newest wins, should a program have unmapped an older one's ring.
    pub fn find(&self, address: usize) -> Result<Shared<OpenFile>> {
        self.0.lock().iter().rfind(|it| it.address == address).map(|it| it.file.clone()).ok_or(Errno::EINVAL)
    }

    pub fn remove(&self, address: usize) -> Result<Shared<OpenFile>> {
        let mut all = self.0.lock();
        let at = all.iter().rposition(|it| it.address == address).ok_or(Errno::EINVAL)?;
        Ok(all.remove(at).file)
    }

    pub(super) fn clear(&self) {
        *self.0.lock() = Vec::new();
    }
}
