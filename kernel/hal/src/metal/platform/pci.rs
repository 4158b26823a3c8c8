//! PCI configuration space, through the legacy ports. Firmware has already placed every BAR.
//!
//! An access takes two ports in turn, so devices are opened and configured by one CPU, before the others start.

use crate::metal::cpu::instructions::IoPort;
use crate::metal::memory::mmio::Mmio;
use alloc::vec::Vec;

// SAFETY: this module writes only the command register and the MSI-X switch.
const ADDRESS: IoPort = unsafe { IoPort::new(0xcf8) };
// SAFETY: as above.
const DATA: IoPort = unsafe { IoPort::new(0xcfc) };

const ENABLE: u32 = 1 << 31;
const COMMAND: u32 = 4;
const PORTS_MEMORY_AND_BUS_MASTER: u16 = 0b111;
const NO_LINE_INTERRUPTS: u16 = 1 << 10;

/// Bus, device and function, as they stand in a configuration address.
#[derive(Clone, Copy)]
pub struct Function(u32);

/// Whether a host bridge answers at the ports. ACPI's flag for reduced hardware does not tell: QEMU's `microvm` has it and
/// no bridge, while Firecracker and Cloud Hypervisor have both.
pub fn is_present() -> bool {
    ADDRESS.write_u32(ENABLE);
    ADDRESS.read_u32() == ENABLE
}

/// Adds every function on `bus`, and on the buses behind its bridges.
pub fn scan(bus: u32, found: &mut Vec<Function>) {
    for device in 0..32 {
        let first = Function(bus << 16 | device << 11);
        if first.read(0) == u32::MAX {
            continue;
        }
        let count = if first.read(12) & 1 << 23 == 0 { 1 } else { 8 };
        for function in (0..count).map(|number| Function(first.0 | number << 8)) {
            match (function.read(12) >> 16 & 0x7f, function.read(24) >> 8 & 0xff) {
                (0, _) => found.push(function),
                (1, behind) if behind > bus => scan(behind, found),
                _ => {}
            }
        }
    }
}

impl Function {
    pub fn read(self, offset: u32) -> u32 {
        ADDRESS.write_u32(ENABLE | self.0 | offset);
        DATA.read_u32()
    }

    pub fn enable(self) {
        self.read(COMMAND);
        DATA.write_u16(DATA.read_u16() | PORTS_MEMORY_AND_BUS_MASTER | NO_LINE_INTERRUPTS);
    }

    /// The offsets of the capabilities with this id.
    pub fn capabilities(self, id: u32) -> impl Iterator<Item = u32> {
        let all =
            core::iter::successors(Some(self.read(0x34) & 0xfc), move |&at| Some(self.read(at) >> 8 & 0xfc));
        all.take_while(|&at| at != 0).take(48).filter(move |&at| self.read(at) & 0xff == id)
    }

    /// Part of a memory BAR.
    ///
    /// # Safety
    /// As for [`Mmio::registers`].
    pub unsafe fn registers(self, bar: u32, offset: u32, bytes: usize) -> Mmio {
        let low = self.read(0x10 + 4 * bar) as usize;
        let high = if low & 4 == 0 { 0 } else { self.read(0x14 + 4 * bar) as usize };
        // SAFETY: passed on to the caller.
        unsafe { Mmio::registers((high << 32 | low & !0xf) + offset as usize, bytes) }
    }

    /// Sends the function's first MSI-X message to `vector`.
    #[cfg(feature = "network")]
    pub fn route_first_message(self, vector: u32) -> Option<()> {
        let capability = self.capabilities(0x11).next()?;
        let location = self.read(capability + 4);
        // SAFETY: this is the MSI-X table, and its one message goes to the local APIC.
        let table = unsafe { self.registers(location & 7, location & !7, 16) };
        table.write_halves(0, super::apic::LOCAL_ADDRESS);
        table.write_halves(8, vector as usize);
        DATA.write_u32(self.read(capability) & !(1 << 30) | 1 << 31);
        Some(())
    }
}
