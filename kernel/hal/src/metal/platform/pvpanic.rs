//! QEMU's pvpanic device. With `-action panic=pause`, it lets a guest pause its machine at an exact instruction.

use crate::metal::cpu::instructions::IoPort;

const PORT: u16 = 0x505;
const PANICKED: u8 = 1;

/// Returns once the host has resumed the machine. Call it only where the host has asked: others take it for a crash.
pub fn pause() {
    // SAFETY: the device only tells the host.
    unsafe { IoPort::new(PORT) }.write_u8(PANICKED);
}
