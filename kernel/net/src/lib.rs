//! TCP/IP for the kernel: Ethernet, ARP, IPv4, ICMP, UDP, TCP, DHCP and loopback, with Linux's socket semantics.
//!
//! Socket calls never block, do no I/O and need no clock: they queue their output. Packets move and time passes
//! only in [`Stack::poll`] and [`Stack::flush`]. docs/network.md has the design and its limits.

#![no_std]

extern crate alloc;

mod address;
mod calls;
mod device;
mod dhcp;
mod error;
mod icmp;
mod input;
mod link;
mod lists;
mod memory;
mod options;
mod packet;
mod ports;
mod random;
mod reassembly;
mod stack;
mod table;
mod tcp;
mod time;
mod types;
mod udp;
mod wheel;

pub use device::*;
pub use error::{Error, Fault, Result};
pub use options::SocketOption;
pub use stack::Stack;
pub use types::*;
