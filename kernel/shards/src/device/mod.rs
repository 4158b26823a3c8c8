//! The one network device. Each shard's stack reaches it through a `Port`, and the rest of this crate through the `Hub`.

#[cfg(not(feature = "smp"))]
mod owned;
#[cfg(feature = "smp")]
mod shared;

#[cfg(not(feature = "smp"))]
pub use owned::{Hub, Port};
#[cfg(feature = "smp")]
pub use shared::{Hub, Port};
use unikiln_hal::sync::Sendable;

/// What is needed of a device besides moving frames.
pub trait Driver: unikiln_net::Device + Sendable {
    /// Refills the receive queue, and tells the hardware of all that is new.
    fn kick(&mut self);

    fn has_frames(&self) -> bool;

    /// Asks for one interrupt, on the next frame. Frames that came before it raise none.
    fn request_interrupt(&mut self);

    fn acknowledge_interrupt(&mut self);
}
