//! Runs the kernel's protocols between CPUs in every order of their steps, and with every value that the memory model
//! lets a load see.
//!
//! Each model includes the kernel's own source file. This crate takes the place of `unikiln_hal` for those files, and
//! gives them loom's atomics and locks.
#![allow(dead_code, reason = "the kernel uses more of those files than the models do")]

extern crate alloc;
extern crate self as unikiln_hal;

mod parking_lock;
mod shootdown;
mod sync;
mod ticket_lock;
mod wake_up;

use parking_lock::{park, smp};

const MAX_CPUS: usize = 3;
const SMP: bool = true;

/// For a model with loops that wait, which has too many orders to try them all. It tries those in which CPUs are
/// interrupted at most `preemptions` times.
fn bounded_model(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}
