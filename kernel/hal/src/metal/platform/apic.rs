//! The interrupt controllers, and the local APIC's timer.
//!
//! Nothing here takes a lock. Each CPU reaches only its own local APIC, and lines are routed before other CPUs start.

use super::acpi::Tables;
use crate::metal::cpu::instructions::{IoPort, write_msr};
use crate::metal::cpu::trap::{SPURIOUS_VECTOR, TIMER_VECTOR};
use crate::metal::memory::mmio::Mmio;
use crate::sync::{AtomicBool, Once};
#[cfg(feature = "network")]
use alloc::vec::Vec;
use core::arch::x86_64::__cpuid;

pub const LOCAL_ADDRESS: usize = 0xfee0_0000;
#[cfg(feature = "network")]
const DEFAULT_IO_APIC: (usize, usize) = (0xfec0_0000, 0);
const MSR_TSC_DEADLINE: u32 = 0x6e0;

const END_OF_INTERRUPT: usize = 0xb0;
const SPURIOUS: usize = 0xf0;
const TIMER: usize = 0x320;
const LINT0: usize = 0x350;
const TIMER_START: usize = 0x380;
const TIMER_COUNT: usize = 0x390;
const TIMER_DIVIDER: usize = 0x3e0;
const MASKED: u32 = 1 << 16;

/// Each processor has a local APIC of its own, at the same address.
static LOCAL: Once<Mmio> = Once::new();
static HAS_DEADLINE_MODE: AtomicBool = AtomicBool::new(false);
/// Each I/O APIC's address and first interrupt line.
#[cfg(feature = "network")]
static IO_APICS: Once<Vec<(usize, usize)>> = Once::new();

pub fn init(_tables: &Tables) {
    // SAFETY: these are the local APIC and the mask registers of the legacy controllers.
    let (local, legacy) =
        unsafe { (Mmio::registers(LOCAL_ADDRESS, 0x400), [IoPort::new(0x21), IoPort::new(0xa1)]) };
    legacy.into_iter().for_each(|port| port.write_u8(0xff));
    LOCAL.set(local);
    #[cfg(feature = "network")]
    IO_APICS.set(_tables.io_apics().collect());
    enable_local();
}

#[inline]
fn write(register: usize, value: u32) {
    LOCAL.write(register, value);
}

pub fn enable_local() {
    write(SPURIOUS, 1 << 8 | SPURIOUS_VECTOR);
    write(LINT0, MASKED);
    write(TIMER_DIVIDER, 0b1011);
    write(TIMER, u32::from(HAS_DEADLINE_MODE.load()) << 18 | TIMER_VECTOR);
}

/// Sends an interrupt, or a start-up command, to another processor.
#[cfg(feature = "smp")]
pub fn send(apic_id: u32, command: u32) {
    write(0x310, apic_id << 24);
    write(0x300, 1 << 14 | command);
}

pub fn end_of_interrupt() {
    write(END_OF_INTERRUPT, 0);
}

/// Call this once the countdown is no longer needed for calibration.
pub fn prefer_deadline_mode() {
    if __cpuid(1).ecx & 1 << 24 != 0 {
        HAS_DEADLINE_MODE.store(true);
        enable_local();
    }
}

/// Interrupts once, after `nanoseconds`, which is when the TSC reads `tsc`. QEMU and KVM count down at 1 GHz, and Xen at 100 MHz.
pub fn start_timer(nanoseconds: u64, tsc: u64) {
    if HAS_DEADLINE_MODE.load() {
        // SAFETY: the processor has the register, and it only arms the timer.
        return unsafe { write_msr(MSR_TSC_DEADLINE, tsc) };
    }
    let ticks = if crate::metal::xen::is_present() { nanoseconds / 10 + 1 } else { nanoseconds };
    write(TIMER_START, ticks.clamp(1, u32::MAX.into()) as u32);
}

pub fn nanoseconds_left() -> u32 {
    LOCAL.read(TIMER_COUNT)
}

/// Sends the rising edges of an interrupt line to `vector`.
#[cfg(feature = "network")]
pub fn route(line: usize, vector: u32) {
    let owner = IO_APICS.iter().copied().filter(|io| io.1 <= line).max_by_key(|io| io.1);
    let (address, first_line) = owner.unwrap_or(DEFAULT_IO_APIC);
    // SAFETY: firmware lists this address as an I/O APIC.
    let io = unsafe { Mmio::registers(address, 0x20) };
    for (register, value) in [(0x11, 0), (0x10, vector)] {
        io.write(0, register + 2 * (line - first_line) as u32);
        io.write(0x10, value);
    }
}
