//! The power button: ACPI's fixed one on a PC, an event of the generic event device on `microvm`, and
//! Ctrl-Alt-Delete on Firecracker. Xen asks through its store.

use super::{acpi::Tables, apic};
use crate::metal::cpu::{instructions::IoPort, trap::BUTTON_VECTOR};
use crate::metal::memory::mmio::Mmio;
use crate::sync::Once;

const FIXED_BUTTON: u16 = 1 << 8;
const POWER_DOWN_EVENT: u32 = 1 << 1;

// SAFETY: the keyboard controller cannot reach memory.
const KEYBOARD_DATA: IoPort = unsafe { IoPort::new(0x60) };
// SAFETY: as above.
const KEYBOARD_STATUS: IoPort = unsafe { IoPort::new(0x64) };
const KEYBOARD_LINE: usize = 1;
/// In scan code set 2.
const DELETE_KEY: u8 = 0x71;

#[derive(Clone, Copy)]
enum Button {
    Fixed { status: IoPort },
    Event { register: Mmio },
    Keyboard,
}

static BUTTON: Once<Button> = Once::new();

pub fn init(tables: &Tables) {
    let (button, line) = if let Some(fixed) = tables.fixed_events() {
        // SAFETY: firmware names these ports, and they only choose and show events.
        let [command, status, enable] = fixed.ports.map(|number| unsafe { IoPort::new(number) });
        if fixed.enter_acpi_mode != 0 {
            command.write_u8(fixed.enter_acpi_mode);
        }
        status.write_u16(FIXED_BUTTON);
        enable.write_u16(FIXED_BUTTON);
        (Button::Fixed { status }, fixed.line)
    } else if let Some((address, line)) = tables.event_device() {
        // SAFETY: firmware names this register, and it only shows events.
        (Button::Event { register: unsafe { Mmio::registers(address, 4) } }, line)
    } else if tables.is_firecracker() {
        (Button::Keyboard, KEYBOARD_LINE)
    } else {
        return;
    };
    BUTTON.set(button);
    apic::route(line, BUTTON_VECTOR);
}

/// Call this after its interrupt, which it clears.
pub fn was_pressed() -> bool {
    match BUTTON.get() {
        Some(Button::Fixed { status }) => {
            let events = status.read_u16();
            status.write_u16(events);
            events & FIXED_BUTTON != 0
        }
        Some(Button::Event { register }) => register.read::<u32>(0) & POWER_DOWN_EVENT != 0,
        Some(Button::Keyboard) => {
            let next = || (KEYBOARD_STATUS.read_u8() & 1 != 0).then(|| KEYBOARD_DATA.read_u8());
            core::iter::from_fn(next).take(16).filter(|&code| code == DELETE_KEY).count() > 0
        }
        None => false,
    }
}
