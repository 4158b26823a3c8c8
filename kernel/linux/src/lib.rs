//! The Linux personality: what a program sees of the kernel.
//!
//! All state is one [`Kernel`] value, passed down by `&mut`, so the compiler checks what locks would otherwise guard.
//! Threads have no kernel stacks: a call that must wait returns [`Errno::BLOCKED`], and runs again when woken.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod buffers;
mod errno;
mod file;
mod kernel;
mod memory;
#[cfg_attr(not(feature = "network"), path = "network/absent.rs")]
mod network;
mod signal;
mod start;
mod syscall;
mod task;
#[cfg(test)]
mod tests;
mod time;
mod user;

use errno::{Errno, Result};
use kernel::Kernel;
pub use start::run;
