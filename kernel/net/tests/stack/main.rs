//! Tests of the whole stack through its public interface, on a simulated clock unless Linux is the peer.

mod cookies;
mod datagrams;
mod dhcp;
mod fuzz;
mod ip;
mod ipv6;
mod linux_peer;
mod long_paths;
mod resources;
mod segments;
mod semantics;
mod smoltcp_peer;
mod support;
mod timers;
mod transfers;
mod wakeups;
