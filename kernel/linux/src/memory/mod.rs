//! A program's memory: regions say what may be there, and pages arrive when they are first touched.
//!
//! This module knows files only as the VFS's inodes, and knows nothing of threads or signals: a fault that it cannot
//! resolve comes back as a [`Refusal`], for the task to act on.

mod anonymous;
mod fault;
pub mod loader;
mod mappings;
pub mod regions;
mod remote;
mod space;
mod stack;

pub use fault::Refusal;
pub use mappings::{LOWEST_ADDRESS, Layout, Mappings};
pub use remote::bytes_in_page;
pub use space::AddressSpace;
use unikiln_hal::{PAGE_BYTES, memory_use};

pub const fn page_start(address: usize) -> usize {
    address & !(PAGE_BYTES - 1)
}

/// Like Linux, the kernel refuses only a request that could never be met. In a small guest it is more lenient.
pub fn may_commit(bytes: usize) -> bool {
    bytes <= (memory_use().total_pages * PAGE_BYTES).max(1 << 30)
}
