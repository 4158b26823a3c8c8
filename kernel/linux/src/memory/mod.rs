//! A program's memory: regions say what may be there, and pages arrive when they are first touched.

mod fault;
pub mod loader;
pub mod regions;
pub mod space;
mod stack;

use unikiln_hal::{PAGE_BYTES, memory_use};

pub const fn page_start(address: usize) -> usize {
    address & !(PAGE_BYTES - 1)
}

/// Whether a new thread, process or open file can be afforded. Refusing one is kinder than running out afterwards.
#[inline]
pub fn has_headroom() -> bool {
    let memory = memory_use();
    memory.free_pages > memory.total_pages / 32
}
