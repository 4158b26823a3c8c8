//! Virtio over PCI (section 4.1), with MSI-X.

use super::{Doorbell, Rings, Transport};
use crate::metal::memory::mmio::Mmio;
use crate::metal::platform::pci::Function;

const VENDOR: u32 = 0x1af4;
const VENDOR_CAPABILITY: u32 = 9;

pub struct PciTransport {
    #[cfg_attr(not(feature = "network"), expect(dead_code))]
    function: Function,
    common: Mmio,
    doorbells: Mmio,
    doorbell_stride: usize,
}

impl PciTransport {
    /// A transitional device keeps its virtio id in the subsystem id.
    pub fn kind(function: Function) -> Option<u32> {
        let ids = function.read(0);
        match (ids & 0xffff, ids >> 16) {
            (VENDOR, 0x1000..0x1040) => Some(function.read(0x2c) >> 16),
            (VENDOR, id @ 0x1040..0x1080) => Some(id - 0x1040),
            _ => None,
        }
    }

    pub fn open(function: Function) -> Option<Self> {
        function.enable();
        let (common, _) = structure(function, 1)?;
        let (doorbells, capability) = structure(function, 2)?;
        Some(Self { function, common, doorbells, doorbell_stride: function.read(capability + 16) as usize })
    }
}

/// The configuration structure of this type, and the offset of its capability.
fn structure(function: Function, kind: u32) -> Option<(Mmio, u32)> {
    let at = function.capabilities(VENDOR_CAPABILITY).find(|&at| function.read(at) >> 24 == kind)?;
    let [bar, offset, bytes] = [4, 8, 12].map(|field| function.read(at + field));
    // SAFETY: only `Queue` gives the device addresses, and those are of memory that the device may use.
    Some((unsafe { function.registers(bar & 0xff, offset, bytes as usize) }, at))
}

impl Transport for PciTransport {
    fn set_status(&self, status: u8) {
        self.common.write(20, status);
    }

    fn offered_features(&self, half: u32) -> u32 {
        self.common.write(0, half);
        self.common.read(4)
    }

    fn accept_features(&self, half: u32, features: u32) {
        self.common.write(8, half);
        self.common.write(12, features);
    }

    fn select_queue(&self, index: u16) -> u16 {
        self.common.write(22, index);
        self.common.read(24)
    }

    fn start_selected_queue(&self, size: u16, rings: &Rings) -> Doorbell {
        self.common.write(24, size);
        self.common.write_halves(32, rings.descriptors);
        self.common.write_halves(40, rings.available);
        self.common.write_halves(48, rings.used);
        self.common.write(28, 1_u16);
        Doorbell::Pci(self.doorbells, usize::from(self.common.read::<u16>(30)) * self.doorbell_stride)
    }

    #[cfg(feature = "network")]
    fn config(&self, offset: usize) -> u8 {
        structure(self.function, 4).map_or(0, |(config, _)| config.read(offset))
    }

    #[cfg(feature = "network")]
    fn config_u16(&self, offset: usize) -> u16 {
        structure(self.function, 4).map_or(0, |(config, _)| config.read(offset))
    }

    #[cfg(feature = "volumes")]
    fn config_u32(&self, offset: usize) -> u32 {
        structure(self.function, 4).map_or(0, |(config, _)| config.read(offset))
    }

    #[cfg(feature = "network")]
    fn route_interrupts(&self, queue: u16, vector: u32) -> Option<()> {
        self.function.route_first_message(vector)?;
        self.select_queue(queue);
        self.common.write(26, 0_u16);
        Some(())
    }

    #[cfg(feature = "network")]
    fn acknowledge_interrupt(&self) {}
}
