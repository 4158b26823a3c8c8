//! Virtio 1.2 over MMIO and PCI, modern and legacy, with split rings.

#[cfg(feature = "volumes")]
pub mod block;
pub mod console;
#[cfg(feature = "channel")]
pub mod console_input;
pub mod discovery;
#[cfg(feature = "network")]
pub mod entropy;
#[cfg(feature = "network")]
mod legacy_pci;
mod mmio;
#[cfg(feature = "network")]
pub mod net;
mod pci;
#[cfg(feature = "router")]
pub mod ports;
mod queue;
mod queue_memory;
#[cfg(feature = "paging")]
pub mod root_disk;

use super::memory::mmio::Mmio;
use alloc::boxed::Box;
use queue::Queue;

const F_EVENT_IDX: u64 = 1 << 29;
const F_VERSION_1: u64 = 1 << 32;

const ACKNOWLEDGE: u8 = 1;
const ACKNOWLEDGE_AND_DRIVER: u8 = ACKNOWLEDGE | 2;
const DRIVER_OK: u8 = 4;
const FEATURES_OK: u8 = 8;

/// Where a queue's three parts lie in physical memory.
struct Rings {
    descriptors: usize,
    available: usize,
    used: usize,
}

/// The register whose write tells the device that a queue has new buffers.
#[derive(Clone, Copy)]
enum Doorbell {
    Mmio(Mmio),
    Pci(Mmio, usize),
    #[cfg(feature = "network")]
    Port(super::cpu::instructions::IoPort),
}

trait Transport: Send {
    fn set_status(&self, status: u8);
    /// Half 0 holds the low 32 feature bits.
    fn offered_features(&self, half: u32) -> u32;
    fn accept_features(&self, half: u32, features: u32);
    /// Selects the queue, and returns the most entries that it can have.
    fn select_queue(&self, index: u16) -> u16;
    /// Whether a queue must have all those entries, and its used ring on a page of its own.
    fn has_fixed_layout(&self) -> bool {
        false
    }
    fn start_selected_queue(&self, size: u16, rings: &Rings) -> Doorbell;
    #[cfg(feature = "network")]
    fn config(&self, offset: usize) -> u8;
    /// A field must be read at its own width (sections 4.1.3.1 and 4.2.2.2).
    #[cfg(feature = "network")]
    fn config_u16(&self, offset: usize) -> u16;
    #[cfg(feature = "volumes")]
    fn config_u32(&self, offset: usize) -> u32;
    /// Call this before the queue is started.
    #[cfg(feature = "network")]
    fn route_interrupts(&self, queue: u16, vector: u32) -> Option<()>;
    #[cfg(feature = "network")]
    fn acknowledge_interrupt(&self);
}

/// A device between its reset and the end of its set-up (section 3.1.1), and after.
struct Device {
    transport: Box<dyn Transport>,
    features: u64,
}

impl Device {
    fn claim(kind: u32, wanted_features: u64) -> Option<Self> {
        Some(Self::start(discovery::take(kind)?, wanted_features))
    }

    fn start(transport: Box<dyn Transport>, wanted_features: u64) -> Self {
        // Firecracker takes only one new bit at a time.
        [0, ACKNOWLEDGE, ACKNOWLEDGE_AND_DRIVER].into_iter().for_each(|status| transport.set_status(status));
        let offered =
            u64::from(transport.offered_features(1)) << 32 | u64::from(transport.offered_features(0));
        let features = offered & (wanted_features | F_EVENT_IDX | F_VERSION_1);
        transport.accept_features(1, (features >> 32) as u32);
        transport.accept_features(0, features as u32);
        transport.set_status(ACKNOWLEDGE_AND_DRIVER | FEATURES_OK);
        Self { transport, features }
    }

    fn has(&self, feature: u64) -> bool {
        self.features & feature != 0
    }

    fn queue(&self, index: u16, wanted_size: u16) -> Option<Queue> {
        let most = self.transport.select_queue(index);
        let usable = most.min(wanted_size);
        let size = if self.transport.has_fixed_layout() { most } else { usable };
        size.is_power_of_two().then(|| Queue::start(self, index, size, usable))
    }

    fn finish(&self) {
        self.transport.set_status(ACKNOWLEDGE_AND_DRIVER | FEATURES_OK | DRIVER_OK);
    }
}
