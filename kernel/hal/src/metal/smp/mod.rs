//! Several processors. Programs run on all of them at once, and kernel code on one at a time: the one that holds the
//! lock. Any other is in a program, asleep or waiting for the lock, and needs the lock before it can be in a program again.

mod start;

use super::cpu::trap::{POKE_VECTOR, halt, note_interrupt, run_user_between};
use super::memory::page_table;
use super::platform::apic;
use crate::{MAX_CPUS, Registers, Trap};
use core::hint::spin_loop;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
pub(super) use start::find_cpus;
pub use start::start_cpus;

#[repr(align(64))]
struct Status {
    apic_id: AtomicU32,
    is_in_program: AtomicBool,
    must_flush: AtomicBool,
}

static CPUS: [Status; MAX_CPUS] = [const {
    Status {
        apic_id: AtomicU32::new(0),
        is_in_program: AtomicBool::new(false),
        must_flush: AtomicBool::new(false),
    }
}; _];
static COUNT: AtomicUsize = AtomicUsize::new(1);
/// The first processor holds the lock from boot.
static IS_LOCKED: AtomicBool = AtomicBool::new(true);
static HOLDER: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
pub fn current_cpu() -> usize {
    HOLDER.load(Relaxed)
}

pub fn cpu_count() -> usize {
    COUNT.load(Relaxed)
}

/// Makes another processor enter the kernel soon.
pub fn poke(cpu: usize) {
    apic::send(CPUS[cpu].apic_id.load(Relaxed), POKE_VECTOR);
}

/// Returns once another processor has left its program. It drops its cached translations before it goes on.
pub(super) fn stop(cpu: usize) {
    CPUS[cpu].must_flush.store(true, Relaxed);
    if CPUS[cpu].is_in_program.load(Acquire) {
        poke(cpu);
        while CPUS[cpu].is_in_program.load(Acquire) {
            spin_loop();
        }
    }
}

pub(crate) fn relax(_: u32) {
    spin_loop();
}

fn lock(cpu: usize) {
    while IS_LOCKED.load(Relaxed) || IS_LOCKED.swap(true, Acquire) {
        spin_loop();
    }
    HOLDER.store(cpu, Relaxed);
    if CPUS[cpu].must_flush.swap(false, Relaxed) {
        page_table::flush();
    }
}

/// One processor's way to the kernel's state. The lock is held, except within the two methods that take `self` whole,
/// and so no reference to the state can outlive it.
pub struct Cpu<T> {
    state: *mut T,
    number: usize,
}

impl<T> Cpu<T> {
    #[inline(always)]
    pub fn state(&mut self) -> &mut T {
        // SAFETY: this processor holds the lock, and has only this one `Cpu`.
        unsafe { &mut *self.state }
    }

    #[inline(always)]
    pub fn run_user(&mut self, registers: &mut Registers) -> Trap {
        let status = &CPUS[self.number];
        let leave = || {
            status.is_in_program.store(true, Relaxed);
            IS_LOCKED.store(false, Release);
        };
        run_user_between(registers, leave, || {
            status.is_in_program.store(false, Release);
            lock(self.number);
        })
    }

    /// Sleeps until an interrupt arrives. No page table is active afterwards.
    pub fn idle(&mut self) {
        page_table::deactivate();
        IS_LOCKED.store(false, Release);
        let vector = halt();
        lock(self.number);
        note_interrupt(vector);
    }
}
