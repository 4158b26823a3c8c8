//! The paravirtual clock of KVM and Xen, which gives the TSC's rate and the host's date. `microvm` has no RTC under KVM.
//!
//! Both use a `pvclock_vcpu_time_info`, for the time since the machine started, and a `pvclock_wall_clock`, for the date
//! at that start. Each begins with a version, which is odd while the hypervisor changes it.

use crate::metal::cpu::hypervisor_is;
use crate::metal::cpu::instructions::{read_tsc, write_msr};
use crate::metal::memory::mmio::Mmio;
use crate::metal::{smp, xen};
use crate::sync::Once;
use core::arch::x86_64::__cpuid;

const MSR_WALL_CLOCK: u32 = 0x4b56_4d00;
const MSR_SYSTEM_TIME: u32 = 0x4b56_4d01;
const KVM_FEATURE_CLOCKSOURCE2: u32 = 1 << 3;

/// Offsets in Xen's `shared_info`. KVM is told to use the same, so that one reader serves both.
const FIRST_TIME_INFO: usize = 32;
const TIME_INFO_STRIDE: usize = 64;
const WALL_CLOCK: usize = 3072;

/// The page, and under KVM its physical address.
static PAGE: Once<(Mmio, Option<usize>)> = Once::new();

#[derive(Clone, Copy)]
pub struct Reading {
    pub tsc_khz: u64,
    /// Nanoseconds since 1970.
    pub realtime: i64,
}

pub fn init() {
    if let Some(page) = xen::shared_info() {
        PAGE.set((page, None));
    } else if hypervisor_is(b"KVMKVMKVM\0\0\0") && __cpuid(0x4000_0001).eax & KVM_FEATURE_CLOCKSOURCE2 != 0 {
        let (page, physical) = Mmio::shared(crate::PAGE_BYTES);
        PAGE.set((page, Some(physical)));
    }
}

/// One CPU at a time may call this.
pub fn read() -> Option<Reading> {
    let &(page, kvm_address) = PAGE.get()?;
    let mut info = FIRST_TIME_INFO;
    if let Some(physical) = kvm_address {
        // KVM updates a vCPU's record only when that vCPU runs, so after a pause another's may be stale.
        info += smp::current_cpu() * TIME_INFO_STRIDE;
        // SAFETY: KVM has these registers, and writes only to the page, which is its for ever.
        unsafe {
            if page.read::<u32>(info) == 0 {
                write_msr(MSR_SYSTEM_TIME, (physical + info) as u64 | 1);
            }
            // KVM writes the date only when it is asked.
            write_msr(MSR_WALL_CLOCK, (physical + WALL_CLOCK) as u64);
        }
    }
    let word = |at: usize| u64::from(page.read::<u32>(at));
    let versions = || word(info) << 32 | word(WALL_CLOCK);
    loop {
        let first_versions = versions();
        let ticks = read_tsc().saturating_sub(page.read(info + 8));
        let (at_last_update, multiplier) = (page.read::<u64>(info + 16), word(info + 24));
        let at_start = word(WALL_CLOCK + 4) * 1_000_000_000 + word(WALL_CLOCK + 8);
        // Nanoseconds a tick, times 2⁴⁰. The shift is small: -1 for a TSC of 2 to 4 GHz, and -2 for 4 to 8.
        let scale = multiplier << (8 + word(info + 28) as i8);
        if versions() == first_versions & !(1 << 32 | 1) {
            let since_last_update = (u128::from(ticks) * u128::from(scale)) >> 40;
            return Some(Reading {
                tsc_khz: (1_000_000_u64 << 40).checked_div(scale)?,
                realtime: (at_start + at_last_update + since_last_update as u64) as i64,
            });
        }
    }
}
