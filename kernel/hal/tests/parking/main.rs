//! Parking and the `Mutex`, compiled for the host from their own source files, with real switches of stack.
//!
//! Many calls take one of a few locks and wait for a disk under it. They outnumber the spare stacks.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]
#![allow(dead_code, unused_imports, reason = "the kernel uses more of those files than the test does")]

extern crate alloc;

mod metal;
#[path = "../../src/sync/mod.rs"]
mod sync;

use metal::{REGISTERS, Registers, park, smp};
use std::cell::Cell;
use std::time::{Duration, Instant};
use sync::{AtomicBool, AtomicUsize, Mutex, PerCpu, Rank};
use unikiln_hal::{MAX_CPUS, ParkHooks};

const CALLS: usize = 600;
const CPUS: usize = if MAX_CPUS == 1 { 1 } else { 2 };
/// The simulated machine's memory allows this many on each CPU.
const SPARES: usize = 64 / CPUS;

static LOCKS: [Mutex<usize>; 3] = [const { Mutex::new(Rank::Volume, 0) }; _];
static STARTED: AtomicUsize = AtomicUsize::new(0);
static FINISHED: AtomicUsize = AtomicUsize::new(0);
/// The disk's requests, and how many of them it has done.
static REQUESTED: AtomicUsize = AtomicUsize::new(0);
static COMPLETED: AtomicUsize = AtomicUsize::new(0);
static STACKS_MADE: AtomicUsize = AtomicUsize::new(0);
static WAITS_IN_PLACE: AtomicUsize = AtomicUsize::new(0);
static NEEDS_ATTENTION: PerCpu<AtomicBool> = per_cpu!(AtomicBool::new(false));

thread_local!(static CURRENT_CALL: Cell<Option<usize>> = const { Cell::new(None) });

fn call(number: usize) {
    let registers = Registers { vectors: number, segment_bases: [number + 1, number + 2], table: number + 3 };
    REGISTERS.set(registers);
    CURRENT_CALL.set(Some(number));
    let mut total = LOCKS[number % LOCKS.len()].lock();
    let (before, request) = (*total, REQUESTED.fetch_add(1));
    park::DISK.wait_until(|| COMPLETED.load() > request);
    assert!(COMPLETED.load() > request);
    *total = before + 1;
    drop(total);
    assert_eq!((REGISTERS.get(), CURRENT_CALL.take()), (registers, Some(number)));
    FINISHED.fetch_add(1);
}

/// The disk finishes its requests only when a CPU has nothing else to do.
fn idle() {
    let requested = REQUESTED.load();
    if COMPLETED.fetch_max(requested) < requested {
        park::DISK.wake_all();
    } else {
        std::thread::yield_now();
    }
}

/// As the kernel's loop does, it looks for ready calls only when it has been told to.
fn run(_: usize) -> ! {
    NEEDS_ATTENTION.get().store(true);
    loop {
        assert_eq!(CURRENT_CALL.get(), None);
        if NEEDS_ATTENTION.get().swap(false) {
            while park::has_ready() {
                park::resume_ready();
            }
        } else if let number @ ..CALLS = STARTED.fetch_add(1) {
            call(number);
        } else {
            idle();
        }
    }
}

#[test]
fn calls_park_under_locks_and_all_finish_as_they_began() {
    park::set_hooks(ParkHooks {
        on_ready: || NEEDS_ATTENTION.get().store(true),
        around_switch: |switch| {
            let call = CURRENT_CALL.take();
            switch();
            CURRENT_CALL.set(call);
        },
    });
    metal::set_main(run);
    for cpu in 0..CPUS {
        std::thread::spawn(move || {
            unikiln_hal::smp::become_cpu(cpu, CPUS);
            run(cpu)
        });
    }
    let deadline = Instant::now() + Duration::from_secs(120);
    while FINISHED.load() < CALLS {
        assert!(Instant::now() < deadline, "only {} calls finished", FINISHED.load());
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(LOCKS.iter().map(|total| *total.lock()).sum::<usize>(), CALLS);
    assert!((SPARES..=CPUS * SPARES).contains(&STACKS_MADE.load()));
    assert!(WAITS_IN_PLACE.load() > 0 && !park::is_any_parked());
}
