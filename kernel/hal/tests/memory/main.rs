//! The bare-metal allocators and page tables, compiled for the host from their own source files.
//!
//! `metal` stands in for the hardware below them. With feature `smp`, each thread of a test plays one CPU.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(dead_code, reason = "the kernel uses more of those files than the tests do")]

mod bitmap;
mod copies;
mod frames;
mod heap;
mod metal;
mod page_tables;

use metal::memory::counted::Frame;
use unikiln_hal::{Access, Fault, LARGE_PAGE_BYTES, MemoryUse, OutOfMemory, PAGE_BYTES, Protection};
use unikiln_hal::{MAX_CPUS, USER_END, counts, per_cpu, sync};

#[derive(Clone)]
enum Backing {
    Frame(Frame),
    Image(&'static [u8]),
}
