//! The first serial port. Hypervisors need no line settings, and an absent port reads as always ready.

use crate::metal::cpu::instructions::IoPort;

// SAFETY: a UART cannot reach memory.
const DATA: IoPort = unsafe { IoPort::new(0x3f8) };
// SAFETY: as above.
const STATUS: IoPort = unsafe { IoPort::new(0x3fd) };
const READY: u8 = 1 << 5;

pub fn write(bytes: &[u8]) {
    for &byte in bytes {
        while STATUS.read_u8() & READY == 0 {
            core::hint::spin_loop();
        }
        DATA.write_u8(byte);
    }
}
