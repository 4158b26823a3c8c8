//! Runs the rules that the builder compiled: in a [`Router`] between devices, or in a [`Guard`] in front of a
//! program's stack. docs/firewall.md has the design and its limits.

#![no_std]

extern crate alloc;

mod filter;
mod fragments;
mod guard;
mod packet;
mod program;
mod replies;
mod router;
mod tracking;

pub use filter::Filter;
pub use guard::Guard;
pub use program::Program;
pub use router::{Offload, Router};

const SECOND: u64 = 1_000_000_000;
const ETHERNET_LEN: usize = 14;
