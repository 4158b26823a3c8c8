//! Virtio over PCI before version 1 (section 4.1.4.10), as on Google Compute Engine: registers behind I/O ports,
//! and queues whose size the device fixes.

use super::{Doorbell, Rings, Transport};
use crate::PAGE_BYTES;
use crate::metal::cpu::instructions::IoPort;
use crate::metal::platform::pci::Function;

const OFFERED_FEATURES: u16 = 0;
const ACCEPTED_FEATURES: u16 = 4;
const QUEUE_PAGE: u16 = 8;
const QUEUE_SIZE: u16 = 12;
const QUEUE_SELECT: u16 = 14;
const QUEUE_NOTIFY: u16 = 16;
const STATUS: u16 = 18;
const QUEUE_VECTOR: u16 = 22;
/// With MSI-X on, which `route_interrupts` sees to.
const CONFIG: u16 = 24;

pub struct LegacyPciTransport {
    function: Function,
    base: u16,
}

impl LegacyPciTransport {
    pub fn open(function: Function) -> Option<Self> {
        let bar = function.read(0x10);
        (bar & 1 != 0).then_some(Self { function, base: bar as u16 & !3 })
    }

    fn port(&self, register: u16) -> IoPort {
        // SAFETY: only `Queue` gives the device addresses, and those are of memory that the device may use.
        unsafe { IoPort::new(self.base + register) }
    }
}

impl Transport for LegacyPciTransport {
    fn set_status(&self, status: u8) {
        self.port(STATUS).write_u8(status & !super::FEATURES_OK);
    }

    fn offered_features(&self, half: u32) -> u32 {
        if half == 0 { self.port(OFFERED_FEATURES).read_u32() } else { 0 }
    }

    fn accept_features(&self, half: u32, features: u32) {
        if half == 0 {
            self.port(ACCEPTED_FEATURES).write_u32(features);
        }
    }

    fn select_queue(&self, index: u16) -> u16 {
        self.port(QUEUE_SELECT).write_u16(index);
        self.port(QUEUE_SIZE).read_u16()
    }

    fn has_fixed_layout(&self) -> bool {
        true
    }

    fn start_selected_queue(&self, _: u16, rings: &Rings) -> Doorbell {
        self.port(QUEUE_PAGE).write_u32((rings.descriptors / PAGE_BYTES) as u32);
        Doorbell::Port(self.port(QUEUE_NOTIFY))
    }

    fn config(&self, offset: usize) -> u8 {
        self.port(CONFIG + offset as u16).read_u8()
    }

    fn config_u16(&self, offset: usize) -> u16 {
        self.port(CONFIG + offset as u16).read_u16()
    }

    #[cfg(feature = "volumes")]
    fn config_u32(&self, offset: usize) -> u32 {
        self.port(CONFIG + offset as u16).read_u32()
    }

    fn route_interrupts(&self, queue: u16, vector: u32) -> Option<()> {
        self.function.route_first_message(vector)?;
        self.select_queue(queue);
        self.port(QUEUE_VECTOR).write_u16(0);
        Some(())
    }

    fn acknowledge_interrupt(&self) {}
}
