//! Starting the other processors, one after another.

use super::{COUNT, CPUS, Cpu, cpu_count, lock};
use crate::metal::memory::{frame, kernel_map, page_table, pointer};
use crate::metal::platform::{acpi::Tables, apic};
use crate::metal::{cpu, out_of_memory, time};
use crate::{MAX_CPUS, PAGE_BYTES};
use core::arch::x86_64::__cpuid;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const INIT: u32 = 5 << 8;
const START_UP: u32 = 6 << 8;
const STACK_PAGES: usize = 16;
const WAIT_NANOSECONDS: u64 = 10_000_000_000;

core::arch::global_asm!(
    include_str!("start.s"),
    page = const frame::TRAMPOLINE,
    stack = sym STACK,
    entry = sym ENTRY,
    options(att_syntax),
);

unsafe extern "C" {
    static trampoline_start: u8;
    static trampoline_end: u8;
}

/// For the processor that is starting. It clears `STARTING` once it needs none of these, nor the trampoline.
static STARTING: AtomicUsize = AtomicUsize::new(0);
static STACK: AtomicUsize = AtomicUsize::new(0);
static ENTRY: AtomicUsize = AtomicUsize::new(0);
static STATE: AtomicUsize = AtomicUsize::new(0);
static MAIN: AtomicUsize = AtomicUsize::new(0);

pub(in crate::metal) fn find_cpus(tables: &Tables) {
    let own = __cpuid(1).ebx >> 24;
    let ids = [own].into_iter().chain(tables.processors().filter(|&id| id != own)).take(MAX_CPUS);
    COUNT.store(CPUS.iter().zip(ids).map(|(cpu, id)| cpu.apic_id.store(id, Relaxed)).count(), Relaxed);
}

/// Runs `main` on every processor, this one included.
pub fn start_cpus<T: 'static>(state: &'static mut T, main: fn(Cpu<T>) -> !) -> ! {
    assert!(STATE.load(Relaxed) == 0, "the processors were started twice");
    let state = core::ptr::from_mut(state);
    STATE.store(state as usize, Relaxed);
    MAIN.store(main as usize, Relaxed);
    ENTRY.store(enter::<T> as *const () as usize, Relaxed);
    let start = &raw const trampoline_start;
    let bytes = (&raw const trampoline_end) as usize - start as usize;
    // SAFETY: the allocator keeps this page for the trampoline.
    unsafe { start.copy_to(pointer(frame::TRAMPOLINE), bytes) };
    kernel_map::with_identity_map(|| (1..cpu_count()).for_each(wake));
    main(Cpu { state, number: 0 })
}

fn wake(number: usize) {
    let stack = frame::allocate_run(STACK_PAGES).unwrap_or_else(|_| out_of_memory());
    STACK.store(pointer::<u8>(stack + STACK_PAGES * PAGE_BYTES) as usize, Relaxed);
    STARTING.store(number, Release);
    // Virtual processors need none of the pauses that real ones do.
    for command in [INIT, START_UP | (frame::TRAMPOLINE / PAGE_BYTES) as u32] {
        apic::send(CPUS[number].apic_id.load(Relaxed), command);
    }
    let limit = time::now() + WAIT_NANOSECONDS;
    time::wait_until(|| {
        assert!(time::now() < limit, "a processor did not start");
        STARTING.load(Acquire) == 0
    });
}

extern "C" fn enter<T>() -> ! {
    let number = STARTING.load(Acquire);
    // SAFETY: each number is handed out once.
    unsafe { cpu::init(number) };
    STARTING.store(0, Release);
    lock(number);
    page_table::flush();
    apic::enable_local();
    // SAFETY: `start_cpus` stored a function of this type.
    let main = unsafe { core::mem::transmute::<usize, fn(Cpu<T>) -> !>(MAIN.load(Relaxed)) };
    main(Cpu { state: STATE.load(Relaxed) as *mut T, number })
}
