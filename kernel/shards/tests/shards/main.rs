//! Tests of four shards together: on a simulated clock, against a plain stack as their peer, and under real threads.

mod device;
mod sockets;
mod support;
mod threads;
