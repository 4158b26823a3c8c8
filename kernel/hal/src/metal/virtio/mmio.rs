//! Virtio over MMIO (section 4.2). QEMU offers the legacy version 1 unless it is told otherwise.

use super::{Doorbell, Rings, Transport};
use crate::PAGE_BYTES;
use crate::metal::memory::mmio::Mmio;

const MAGIC: u32 = u32::from_le_bytes(*b"virt");
pub const QUEUE_NOTIFY: usize = 0x50;

pub struct MmioTransport {
    registers: Mmio,
    is_legacy: bool,
    #[cfg_attr(not(feature = "network"), expect(dead_code))]
    line: usize,
}

impl MmioTransport {
    /// # Safety
    /// `address` must be where the hypervisor put a virtio transport.
    pub unsafe fn probe(address: usize, line: usize) -> Option<(u32, Self)> {
        // SAFETY: only `Queue` gives the device addresses, and those are of memory that the device may use.
        let registers = unsafe { Mmio::registers(address, 0x200) };
        let is_legacy = registers.read::<u32>(4) == 1;
        (registers.read::<u32>(0) == MAGIC).then(|| (registers.read(8), Self { registers, is_legacy, line }))
    }
}

impl Transport for MmioTransport {
    fn set_status(&self, status: u8) {
        self.registers.write(0x70, u32::from(status));
    }

    fn offered_features(&self, half: u32) -> u32 {
        self.registers.write(0x14, half);
        self.registers.read(0x10)
    }

    fn accept_features(&self, half: u32, features: u32) {
        self.registers.write(0x24, half);
        self.registers.write(0x20, features);
    }

    fn select_queue(&self, index: u16) -> u16 {
        self.registers.write(0x30, u32::from(index));
        self.registers.read::<u32>(0x34).min(1 << 15) as u16
    }

    fn start_selected_queue(&self, size: u16, rings: &Rings) -> Doorbell {
        self.registers.write(0x38, u32::from(size));
        if self.is_legacy {
            self.registers.write(0x28, PAGE_BYTES as u32);
            self.registers.write(0x3c, super::queue_memory::USED_ALIGNMENT as u32);
            self.registers.write(0x40, (rings.descriptors / PAGE_BYTES) as u32);
        } else {
            self.registers.write_halves(0x80, rings.descriptors);
            self.registers.write_halves(0x90, rings.available);
            self.registers.write_halves(0xa0, rings.used);
            self.registers.write(0x44, 1_u32);
        }
        Doorbell::Mmio(self.registers)
    }

    #[cfg(feature = "network")]
    fn config(&self, offset: usize) -> u8 {
        self.registers.read(0x100 + offset)
    }

    #[cfg(feature = "network")]
    fn config_u16(&self, offset: usize) -> u16 {
        self.registers.read(0x100 + offset)
    }

    #[cfg(feature = "volumes")]
    fn config_u32(&self, offset: usize) -> u32 {
        self.registers.read(0x100 + offset)
    }

    #[cfg(feature = "network")]
    fn route_interrupts(&self, _: u16, vector: u32) -> Option<()> {
        crate::metal::platform::apic::route(self.line, vector);
        Some(())
    }

    #[cfg(feature = "network")]
    fn acknowledge_interrupt(&self) {
        self.registers.write(0x64, 3_u32);
    }
}
