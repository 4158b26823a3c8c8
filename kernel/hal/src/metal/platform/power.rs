//! Powering off. Without ACPI the kernel resets the machine, which ends QEMU under `-no-reboot`.

use super::acpi::{PowerSwitch, Tables};
use crate::metal::cpu::instructions::IoPort;
use crate::metal::lock::Lock;
use crate::metal::memory::mmio::Mmio;
use core::arch::asm;

/// The register is mapped beforehand, since there may be no memory left by the end.
static SWITCH: Lock<Option<(PowerSwitch, Mmio)>> = Lock::new(None);

pub fn init(tables: &Tables) {
    let switch = tables.power_switch().map(|switch| match switch {
        // SAFETY: firmware names this as the sleep control register.
        PowerSwitch::Memory { address, .. } => (switch, unsafe { Mmio::registers(address, 1) }),
        PowerSwitch::Port { .. } => (switch, Mmio::EMPTY),
    });
    SWITCH.with(|slot| *slot = switch);
}

pub fn off() -> ! {
    // SAFETY: each of these only stops the machine.
    unsafe {
        match SWITCH.with(|switch| *switch) {
            Some((PowerSwitch::Memory { value, .. }, register)) => register.write(0, value),
            Some((PowerSwitch::Port { number, value }, _)) => IoPort::new(number).write_u16(value),
            None => asm!("lidt [{}]", "int3", in(reg) &[0_u16; 5]),
        }
        asm!("2: hlt", "jmp 2b", options(noreturn))
    }
}
