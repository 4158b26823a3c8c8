//! The Linux personality: what a program sees of the kernel.
//!
//! All state is one [`Kernel`] value, passed down by `&mut`, so the compiler checks what locks would otherwise guard.
//! Threads have no kernel stacks: a call that must wait returns [`Errno::BLOCKED`], and runs again when woken.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod buffers;
mod errno;
mod file;
mod ipc;
mod kernel;
mod memory;
#[cfg_attr(not(feature = "network"), path = "network/absent.rs")]
mod network;
mod proc;
mod profile;
mod report;
mod run;
mod signal;
mod start;
mod syscall;
mod task;
#[cfg(test)]
mod tests;
mod time;
#[cfg(feature = "network")]
mod unix;
mod user;

use errno::{Errno, Result};
use kernel::Kernel;
pub use start::start;

/// Whether the variant has more than one static program needs: other processes, dynamic loading, `/proc` and tracing.
/// It is a constant and no `cfg`, so that all the code is checked in every variant.
const EXTENDED: bool = cfg!(feature = "network");
