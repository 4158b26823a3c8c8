//! What rules may ask of the machine that runs them: its addresses and routes.

use unikiln_net::Ip;

/// As Linux numbers its kinds of route.
#[derive(Clone, Copy)]
pub enum AddressType {
    Unicast = 1,
    Local = 2,
    Broadcast = 3,
    Multicast = 5,
    Unreachable = 7,
}

/// The route back to a packet's source, as `reversePath` in formats/firewall/rules.ts numbers it.
#[derive(Clone, Copy)]
pub enum ReversePath {
    Missing,
    ThroughInput,
    Elsewhere,
}

pub trait Host {
    /// With a port, only its own addresses are local.
    fn address_type(&self, ip: Ip, port: Option<u8>) -> AddressType;

    fn reverse_path(&self, source: Ip, input: u8) -> ReversePath;

    /// `None` if there is no route.
    fn mtu_to(&self, ip: Ip) -> Option<usize>;

    /// The port's address for talking to `peer`.
    fn address_on(&self, port: u8, peer: Ip) -> Option<Ip>;
}
