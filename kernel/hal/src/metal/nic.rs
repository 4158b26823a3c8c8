//! The machine's network device, whichever kind it is.

use super::{virtio, vmxnet3, xen};
use alloc::{boxed::Box, vec::Vec};
use unikiln_net::{Capabilities, Device, Incoming, Outgoing, RingFull};

pub(super) const ETHERNET_MTU: u16 = 1500;
/// What every IPv4 host must accept.
pub(super) const LEAST_MTU: u16 = 576;

/// A buffer for a frame. Packets cause this allocation, so it may fail.
pub(super) fn new_buffer(bytes: usize) -> Option<Box<[u8]>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes).ok()?;
    buffer.resize(bytes, 0);
    Some(buffer.into())
}

pub struct Nic(Driver);

// A tag of its own is quicker to test than one that hides in a field.
#[repr(u8)]
enum Driver {
    Virtio(virtio::net::Nic),
    Xen(xen::net::Nic),
    Vmxnet3(vmxnet3::nic::Nic),
}

macro_rules! with_driver {
    ($driver:expr, $name:ident => $action:expr) => {
        match $driver {
            Driver::Virtio($name) => $action,
            Driver::Xen($name) => {
                core::hint::cold_path();
                $action
            }
            Driver::Vmxnet3($name) => {
                core::hint::cold_path();
                $action
            }
        }
    };
}

impl Nic {
    pub fn open() -> Option<Self> {
        let xen = || xen::net::Nic::open().map(Driver::Xen);
        let vmware = || vmxnet3::nic::Nic::open().map(Driver::Vmxnet3);
        virtio::net::Nic::open().map(Driver::Virtio).or_else(xen).or_else(vmware).map(Self)
    }

    /// Refills the receive queue, and tells the device of all that is new.
    #[inline]
    pub fn kick(&mut self) {
        with_driver!(&mut self.0, nic => nic.kick());
    }

    #[inline]
    pub fn has_frames(&self) -> bool {
        with_driver!(&self.0, nic => nic.has_frames())
    }

    /// Asks for one interrupt, on the next frame. Frames that came before it raise none: check `has_frames` after.
    pub fn request_interrupt(&mut self) {
        with_driver!(&mut self.0, nic => nic.request_interrupt());
    }

    pub fn acknowledge_interrupt(&mut self) {
        if let Driver::Virtio(nic) = &mut self.0 {
            nic.acknowledge_interrupt();
        }
    }
}

impl Device for Nic {
    fn capabilities(&self) -> Capabilities {
        with_driver!(&self.0, nic => nic.capabilities())
    }

    #[inline(always)]
    fn receive(&mut self) -> Option<Incoming> {
        with_driver!(&mut self.0, nic => nic.receive())
    }

    #[inline(always)]
    fn recycle(&mut self, buffer: Box<[u8]>) {
        with_driver!(&mut self.0, nic => nic.recycle(buffer));
    }

    #[inline(always)]
    fn transmit(&mut self, frame: Outgoing<'_>) -> Result<(), RingFull> {
        with_driver!(&mut self.0, nic => nic.transmit(frame))
    }
}
