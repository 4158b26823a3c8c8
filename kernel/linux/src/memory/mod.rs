//! A program's memory: regions say what may be there, and pages arrive when they are first touched.

mod fault;
pub mod loader;
pub mod regions;
pub mod space;
mod stack;

use unikiln_hal::PAGE_BYTES;

pub const fn page_start(address: usize) -> usize {
    address & !(PAGE_BYTES - 1)
}
