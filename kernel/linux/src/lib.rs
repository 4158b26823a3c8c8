//! The Linux personality: what a program sees of the kernel.
//!
//! There is no kernel-wide lock, and no kernel-wide state. Each module keeps its own, in counted objects or a static,
//! with private fields and a lock of the rank that `hal::sync::Rank` gives it.
//!
//! The modules are declared in layers, with a blank line between two. Each imports only from earlier layers: a test checks that.
#![cfg_attr(not(test), no_std)]
#![cfg_attr(
    not(feature = "processes"),
    allow(dead_code, unused_imports, reason = "some is only for `/proc`")
)]

extern crate alloc;

// Plain values.
mod errno;

mod budget;
mod gated;
mod ids;

mod bpf;
mod signal;
mod time;
mod tunable;

// Who runs, and who waits.
mod sched;

mod kernel_log;

// What a process holds.
mod memory;

mod file;

mod futex;
mod keys;

// Processes, and what they share.
mod process;

mod report;

mod accounting;
mod dnotify;
mod inotify;
mod ipc;
mod leases;
mod locks;
mod namespace;
#[cfg_attr(not(feature = "network"), path = "network/absent.rs")]
mod network;
mod terminal;

#[cfg(feature = "network")]
mod unix;

#[cfg_attr(not(feature = "processes"), path = "proc/absent.rs")]
mod proc;

mod mounts;

#[cfg_attr(not(feature = "volumes"), path = "volumes/absent.rs")]
mod volumes;

mod path;

mod core_dump;

// A thread's own state, and the calls that it makes.
mod task;

mod agent;
mod profile;
mod syscall;

mod run;

mod start;

#[cfg(test)]
mod tests;

use errno::{Errno, Outcome, Result, Stop};
pub use start::start;

// The features are constants and no `cfg`, so that all the code is checked in every variant.

/// More than one static program needs: other processes, dynamic loading, mounts and `/proc`, terminals and System V IPC.
const PROCESSES: bool = cfg!(feature = "processes");
/// Tracing, profiling and the reports of missing paths. They come with `processes`, since `/proc`'s names serve both.
const DIAGNOSTICS: bool = PROCESSES;
const SMP: bool = cfg!(feature = "smp");
const VOLUMES: bool = cfg!(feature = "volumes");
