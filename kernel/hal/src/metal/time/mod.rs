//! The clocks and the one timer. Monotonic time is the TSC, in nanoseconds since the vCPU's reset.
//!
//! Every vCPU's TSC is taken to read the same, which KVM, Xen and QEMU arrange for vCPUs that start together.

mod paravirtual;
mod rtc;
mod vdso;
mod wall;

use super::cpu::instructions::read_tsc;
use super::cpu::trap::idle;
use super::platform::apic;
use super::solo5::{self, SOLO5};
pub use crate::realtime::*;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
pub use vdso::vdso;
pub use wall::follow_host;
pub(crate) use wall::{now_and_offset, update_wall_clock};

pub(super) const LONGEST_WAIT_NANOSECONDS: u64 = 1_000_000_000;
const CALIBRATION_NANOSECONDS: u32 = 4_000_000;

static TSC_KHZ: AtomicU64 = AtomicU64::new(0);
/// Nanoseconds a tick, times 2³².
static SCALE: AtomicU64 = AtomicU64::new(0);

pub(super) fn init(given_khz: Option<u64>) {
    if !SOLO5 {
        paravirtual::init();
    }
    let khz = given_khz.filter(|&khz| khz >= 1000);
    let khz = khz.or_else(|| Some(paravirtual::read()?.tsc_khz)).unwrap_or_else(calibrate);
    let scale = (1_000_000 << 32) / khz;
    TSC_KHZ.store(khz, Relaxed);
    SCALE.store(scale, Relaxed);
    if !SOLO5 {
        apic::prefer_deadline_mode();
    }
    vdso::init(scale);
    wall::compare_with_host();
}

/// Times the TSC against the APIC's countdown. Each end is the tightest of several readings, as the host may pause any one.
fn calibrate() -> u64 {
    let reading = || {
        let samples = (0..16).map(|_| (read_tsc(), apic::nanoseconds_left(), read_tsc()));
        let (before, left, after) =
            samples.min_by_key(|(before, _, after)| after - before).unwrap_or_default();
        (before.midpoint(after), left)
    };
    loop {
        apic::start_timer(u64::MAX, 0);
        let first = reading();
        while apic::nanoseconds_left() > first.1.saturating_sub(CALIBRATION_NANOSECONDS) {}
        let last = reading();
        if last.1 != 0 {
            return (last.0 - first.0) * 1_000_000 / u64::from(first.1 - last.1);
        }
    }
}

#[inline(always)]
fn to_nanoseconds(ticks: u64) -> u64 {
    ((u128::from(ticks) * u128::from(SCALE.load(Relaxed))) >> 32) as u64
}

#[inline(always)]
pub fn now() -> u64 {
    to_nanoseconds(read_tsc())
}

pub fn tsc_khz() -> u64 {
    TSC_KHZ.load(Relaxed)
}

/// Replaces the timer's deadline. One that is over a second away interrupts early.
pub fn set_timer(deadline: u64) {
    if SOLO5 {
        return solo5::set_timer(deadline.min(now() + LONGEST_WAIT_NANOSECONDS));
    }
    let tsc = read_tsc();
    let wait = deadline.saturating_sub(to_nanoseconds(tsc)).min(LONGEST_WAIT_NANOSECONDS);
    apic::start_timer(wait, tsc + 1 + wait * TSC_KHZ.load(Relaxed) / 1_000_000);
}

/// Waits for a device without spinning, since the host may serve it from the same core.
/// If it has to wait, it leaves the timer firing at once, so the kernel sets its own deadline again.
pub(super) fn wait_until(mut done: impl FnMut() -> bool) {
    if done() {
        return;
    }
    while {
        set_timer(now() + 100_000);
        idle();
        !done()
    } {}
    set_timer(0);
}
