//! Starting the other processors, one after another.

use super::{APIC_IDS, COUNT, ThisCpu, cpu_count, send, shootdown};
use crate::metal::cpu::instructions::flush_tlb;
use crate::metal::memory::{frame, kernel_map, pointer, scattered};
use crate::metal::platform::{acpi::Tables, apic};
use crate::metal::{cpu, out_of_memory, time};
use crate::sync::Once;
use crate::{MAX_CPUS, PAGE_BYTES};
use core::arch::x86_64::__cpuid;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

const INIT: u32 = 5 << 8;
const START_UP: u32 = 6 << 8;
const WAIT_NANOSECONDS: u64 = 10_000_000_000;

core::arch::global_asm!(
    include_str!("start.s"),
    page = const frame::TRAMPOLINE,
    stack = sym STACK,
    entry = sym enter,
    options(att_syntax),
);

unsafe extern "C" {
    static trampoline_start: u8;
    static trampoline_end: u8;
}

/// For the processor that is starting. It clears `STARTING` once it needs none of these, nor the trampoline.
static STARTING: AtomicUsize = AtomicUsize::new(0);
static STACK: AtomicUsize = AtomicUsize::new(0);
static HAVE_ALL_STARTED: AtomicBool = AtomicBool::new(false);
static MAIN: Once<fn(usize) -> !> = Once::new();

pub(in crate::metal) fn find_cpus(tables: &Tables) {
    let own = __cpuid(1).ebx >> 24;
    let ids = [own].into_iter().chain(tables.processors().filter(|&id| id != own)).take(MAX_CPUS);
    COUNT.store(APIC_IDS.iter().zip(ids).map(|(slot, id)| slot.store(id, Relaxed)).count(), Relaxed);
    shootdown::wake(&ThisCpu);
}

/// Runs `main` on every CPU, this one included, with that CPU's number.
pub fn start_cpus(main: fn(usize) -> !) -> ! {
    MAIN.set(main);
    if cpu_count() > 1 {
        let start = &raw const trampoline_start;
        let bytes = (&raw const trampoline_end) as usize - start as usize;
        // SAFETY: the allocator keeps this page for the trampoline.
        unsafe { start.copy_to(pointer(frame::TRAMPOLINE), bytes) };
        kernel_map::with_identity_map(|| (1..cpu_count()).for_each(wake));
        flush_tlb();
    }
    #[cfg(feature = "volumes")]
    crate::park::set_main(main);
    HAVE_ALL_STARTED.store(true, Release);
    (1..cpu_count()).for_each(super::poke);
    main(0)
}

fn wake(number: usize) {
    STACK.store(scattered::allocate_stack().unwrap_or_else(|_| out_of_memory()), Relaxed);
    STARTING.store(number, Release);
    // Virtual processors need none of the pauses that real ones do.
    send(number, INIT);
    send(number, START_UP | (frame::TRAMPOLINE / PAGE_BYTES) as u32);
    let limit = time::now() + WAIT_NANOSECONDS;
    time::wait_until(|| {
        assert!(time::now() < limit, "a processor did not start");
        STARTING.load(Acquire) == 0
    });
}

extern "C" fn enter() -> ! {
    let number = STARTING.load(Acquire);
    // SAFETY: each number is handed out once.
    unsafe { cpu::init(number) };
    apic::enable_local();
    shootdown::wake(&ThisCpu);
    STARTING.store(0, Release);
    // Until then the kernel's table has the identity map where a program's memory would be.
    while !HAVE_ALL_STARTED.load(Acquire) {
        cpu::trap::idle();
    }
    flush_tlb();
    MAIN(number)
}
