//! The hardware layer: every `unsafe` block of the kernel, behind an interface that safe code cannot misuse.
//!
//! Kernel code runs on every CPU at once, with interrupts off, so it is never preempted. On bare metal the interface
//! drives the machine. On a host it is simulated, so that the crates above can be tested there.
#![cfg_attr(target_os = "none", no_std)]

extern crate alloc;

mod breakpoints;
#[cfg(not(all(target_os = "none", feature = "channel")))]
#[path = "channel_absent.rs"]
pub mod channel;
pub mod counts;
#[cfg(target_os = "none")]
mod metal;
#[cfg(not(feature = "volumes"))]
#[path = "park_absent.rs"]
pub mod park;
mod realtime;
#[cfg(not(target_os = "none"))]
mod simulated;
pub mod sync;
mod types;
mod wall_clock;

pub use breakpoints::Breakpoints;
#[cfg(target_os = "none")]
pub use metal::*;
#[cfg(not(target_os = "none"))]
pub use simulated::*;
pub use types::*;
