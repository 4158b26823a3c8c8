//! Several CPUs, all of which run programs and kernel code at once.
//!
//! A CPU in the kernel has its interrupts off. One that is sent meanwhile stays pending, and ends that CPU's next
//! `run_user` or `idle` at once: so a poke is never lost.

mod shootdown;
mod start;

use super::cpu::descriptors;
use super::cpu::instructions::flush_tlb;
use super::cpu::trap::{self, FLUSH_VECTOR, POKE_VECTOR};
use super::memory::root;
use super::platform::apic;
use crate::MAX_CPUS;
use crate::sync::PerCpu;
use core::sync::atomic::{self, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};
use shootdown::Mailbox;
pub(super) use shootdown::{Stale, Users};
pub(super) use start::find_cpus;
pub use start::start_cpus;

/// An emulator leaves its translation loop for `pause`, so a short wait goes without. In a long one, `pause` lets the
/// hypervisor run the vCPU that is being waited for.
const SPINS_BEFORE_PAUSE: u32 = 1024;

static APIC_IDS: [AtomicU32; MAX_CPUS] = [const { AtomicU32::new(0) }; _];
static COUNT: AtomicUsize = AtomicUsize::new(1);
static MAILBOXES: PerCpu<Mailbox> =
    crate::per_cpu!(Mailbox { requests: AtomicU64::new(0), answered: AtomicU64::new(0) });

#[inline(always)]
pub fn current_cpu() -> usize {
    descriptors::cpu_number()
}

#[inline(always)]
pub fn cpu_count() -> usize {
    COUNT.load(Relaxed)
}

/// Ends the current or next `run_user` or `idle` of `cpu`, which then sees all that was written before this call.
pub fn poke(cpu: usize) {
    send(cpu, POKE_VECTOR);
}

/// Returns once every other CPU that is awake has passed a memory barrier and flushed its TLB.
pub fn synchronize() {
    flush(((1 << cpu_count()) - 1) & !(1 << current_cpu()), Stale::Pages);
}

/// Returns once none of `cpus`, one bit each, can use a translation that it cached before this call.
#[inline(always)]
pub(super) fn flush(cpus: u32, stale: Stale) {
    if cpus != 0 {
        shootdown::send(&ThisCpu, cpus, stale);
    }
}

#[inline]
pub(super) fn answer_flushes() {
    shootdown::answer(&ThisCpu);
}

/// One turn of a wait for another CPU.
#[inline]
pub(crate) fn relax(spins: u32) {
    answer_flushes();
    if spins >= SPINS_BEFORE_PAUSE {
        core::hint::spin_loop();
    }
}

/// Sleeps until an interrupt other than a flush arrives, and returns its vector.
pub(super) fn halt() -> u32 {
    let mut unloaded = None;
    loop {
        shootdown::sleep(&ThisCpu);
        let vector = trap::halt();
        shootdown::wake(&ThisCpu);
        if vector != FLUSH_VECTOR {
            unloaded.inspect(root::TableHandle::activate);
            return vector;
        }
        apic::end_of_interrupt();
        // The table is in use elsewhere. Without it, this CPU is not woken for its sake again.
        unloaded = unloaded.or_else(|| root::switch_to(None));
    }
}

fn send(cpu: usize, command: u32) {
    // A write to the APIC's registers does not wait for earlier stores in every mode.
    atomic::fence(atomic::Ordering::SeqCst);
    apic::send(APIC_IDS[cpu].load(Relaxed), command);
}

struct ThisCpu;

impl shootdown::Cpu for ThisCpu {
    #[inline(always)]
    fn number(&self) -> usize {
        current_cpu()
    }

    #[inline(always)]
    fn mailbox(&self, cpu: usize) -> &Mailbox {
        MAILBOXES.of(cpu)
    }

    fn interrupt(&self, cpu: usize) {
        send(cpu, FLUSH_VECTOR);
    }

    #[inline(always)]
    fn flush_tlb(&self) {
        flush_tlb();
    }

    #[inline(always)]
    fn spin_until(&self, is_done: impl FnMut() -> bool) {
        crate::sync::spin_until(is_done);
    }
}
