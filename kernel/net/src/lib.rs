//! TCP/IP for the kernel: Ethernet, IPv4, IPv6, ICMP, UDP, TCP, DHCP and loopback, with Linux's socket semantics.
//!
//! Socket calls never block, do no I/O and need no clock: they queue their output. Packets move and time passes
//! only in [`Stack::poll`] and [`Stack::flush`]. docs/network.md has the design and its limits.

#![no_std]

extern crate alloc;

mod address;
mod budget;
mod calls;
mod device;
mod dhcp;
mod error;
mod error_queue;
mod fifo;
mod groups;
mod icmp;
mod input;
mod interface;
mod inventory;
mod ipv6;
mod link;
mod lists;
mod memory;
mod netlink;
mod options;
mod packet;
mod ports;
mod random;
mod reassembly;
mod shard;
mod stack;
mod table;
mod tcp;
mod time;
mod types;
mod udp;
mod wheel;

pub use address::{Ip, pseudo_sum};
pub use calls::Overrides;
pub use device::*;
pub use error::{Error, Fault, Result};
pub use interface::{Interface, group_mac};
pub use inventory::DeviceInfo;
pub use link::{Extent, Route};
pub use memory::{trim, trim_vec};
pub use options::SocketOption;
pub use shard::{Share, Steering};
pub use stack::Stack;
pub use tcp::AcceptOrder;
pub use types::*;
