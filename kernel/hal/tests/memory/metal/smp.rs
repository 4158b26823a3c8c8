//! The other CPUs, which answer a flush at once.

#[path = "../../../src/metal/smp/shootdown.rs"]
mod shootdown;

pub use shootdown::{Stale, Users};
use std::cell::RefCell;
use std::sync::atomic;
pub use unikiln_hal::smp::{current_cpu, synchronize};

type Watcher = Box<dyn FnMut(u32, Stale)>;

thread_local! {
    /// Runs at the last moment at which the CPUs that are being flushed can use their old translations.
    pub static ON_FLUSH: RefCell<Option<Watcher>> = const { RefCell::new(None) };
}

pub fn flush(cpus: u32, stale: Stale) {
    if cpus != 0 {
        ON_FLUSH.with_borrow_mut(|watcher| watcher.as_mut().map(|watcher| watcher(cpus, stale)));
    }
}
