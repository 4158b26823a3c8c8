//! Powering off. Without a switch the kernel resets the machine, which ends Firecracker, and QEMU under `-no-reboot`.

use super::acpi::{PowerSwitch, Tables};
use crate::metal::cpu::instructions::IoPort;
use crate::metal::lock::Lock;
use crate::metal::memory::mmio::Mmio;
use core::arch::asm;

const KEYBOARD_COMMAND: u16 = 0x64;
const RESET: u8 = 0xfe;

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
    crate::metal::xen::power_off();
    // SAFETY: each of these only stops the machine.
    unsafe {
        match SWITCH.with(|switch| *switch) {
            Some((PowerSwitch::Memory { value, .. }, register)) => register.write(0, value),
            Some((PowerSwitch::Port { number, value }, _)) => IoPort::new(number).write_u16(value),
            None => {
                IoPort::new(KEYBOARD_COMMAND).write_u8(RESET);
                asm!("lidt [{}]", "int3", in(reg) &[0_u16; 5]);
            }
        }
        asm!("2: hlt", "jmp 2b", options(noreturn))
    }
}
