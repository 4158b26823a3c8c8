//! Runs the rules that the builder compiled: in a [`Router`] between devices, or in a [`Guard`] in front of a
//! program's stack. Both take a packet through Linux's five hooks, at each of which a [`Filter`] runs chains,
//! connection tracking and NAT in Linux's order. docs/firewall.md has the design and its limits.

#![no_std]

extern crate alloc;

mod bucket;
mod filter;
mod fragments;
mod guard;
mod host;
mod nat;
mod packet;
mod passage;
mod replies;
mod router;
mod rules;
mod tracking;

pub use filter::Filter;
pub use guard::Guard;
pub use router::{Offload, Router};
pub use rules::Program;

const SECOND: u64 = 1_000_000_000;
const ETHERNET_LEN: usize = 14;
