//! The paravirtual clock of KVM and Xen, read once for the TSC's rate and the date. `microvm` has no RTC under KVM.

use crate::metal::cpu::{hypervisor_is, instructions::write_msr};
use crate::metal::memory::mmio::Mmio;
use core::arch::x86_64::__cpuid;

const MSR_WALL_CLOCK: u32 = 0x4b56_4d00;
const MSR_SYSTEM_TIME: u32 = 0x4b56_4d01;
const WALL_CLOCK_AT: usize = 64;

#[derive(Clone, Copy)]
pub struct Reading {
    pub tsc_khz: u64,
    /// Nanoseconds since 1970 when the TSC read `tsc`.
    pub epoch: i64,
    pub tsc: u64,
}

impl Reading {
    /// From a `pvclock_vcpu_time_info` and a `pvclock_wall_clock`. The first's version is odd while it changes.
    pub fn of(page: Mmio, time_at: usize, wall_clock_at: usize) -> Option<Self> {
        loop {
            let version = page.read::<u32>(time_at);
            let [tsc, since_boot] = [8, 16].map(|at| page.read::<u64>(time_at + at));
            let (scale, shift) = (page.read::<u32>(time_at + 24), page.read::<u8>(time_at + 28) as i8);
            let [seconds, nanoseconds] = [4, 8].map(|at| i64::from(page.read::<u32>(wall_clock_at + at)));
            if page.read::<u32>(time_at) == version & !1 {
                let khz = (1_000_000_u64 << 32).checked_div(scale.into())?;
                let tsc_khz = if shift < 0 { khz << -shift } else { khz >> shift };
                return Some(Self {
                    tsc_khz,
                    epoch: seconds * 1_000_000_000 + nanoseconds + since_boot as i64,
                    tsc,
                });
            }
        }
    }
}

pub fn read() -> Option<Reading> {
    if !hypervisor_is(b"KVMKVMKVM\0\0\0") || __cpuid(0x4000_0001).eax & 1 << 3 == 0 {
        return crate::metal::xen::clock();
    }
    let (page, physical) = Mmio::shared(128);
    // SAFETY: KVM has these registers, and writes only to the page, which is its for ever.
    unsafe {
        write_msr(MSR_SYSTEM_TIME, physical as u64 | 1);
        write_msr(MSR_WALL_CLOCK, (physical + WALL_CLOCK_AT) as u64);
        write_msr(MSR_SYSTEM_TIME, 0);
    }
    Reading::of(page, 0, WALL_CLOCK_AT)
}
