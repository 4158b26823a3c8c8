//! The socket calls. None blocks, touches the device's rings or reads the clock.

mod bind;
mod close;
mod connect;
mod datagram;
mod datagram_options;
mod framing;
mod status;
mod structured;
mod transfer;

pub use datagram::Overrides;
pub use transfer::Copied;
pub(crate) use {datagram_options::DatagramOptions, framing::Held};
