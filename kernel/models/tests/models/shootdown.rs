//! No CPU uses a page after the CPU that unmapped it has freed it, and CPUs that flush each other both go on.
//!
//! A page is a cell that users read and that freeing writes, so loom fails the model unless every use comes first.

#[path = "../../../hal/src/metal/smp/shootdown.rs"]
mod real;

use crate::sync::spin_until;
use crate::wake_up::Interrupt;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use real::{Mailbox, Stale, Users};
use std::cell::Cell;
use std::rc::Rc;

mod atomic {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
}

#[derive(Default)]
struct Machine {
    mailboxes: [Mailbox; 3],
    interrupts: [Interrupt; 3],
    users: Users,
    /// One for each page. The hardware's walk has no ordering of its own.
    is_unmapped: [AtomicBool; 2],
    is_freed: [loom::cell::Cell<bool>; 2],
}

struct Cpu {
    machine: Rc<Machine>,
    number: usize,
    is_cached: Cell<[bool; 2]>,
}

impl real::Cpu for Cpu {
    fn number(&self) -> usize {
        self.number
    }

    fn mailbox(&self, cpu: usize) -> &Mailbox {
        &self.machine.mailboxes[cpu]
    }

    fn interrupt(&self, cpu: usize) {
        self.machine.interrupts[cpu].send();
    }

    fn flush_tlb(&self) {
        self.is_cached.take();
    }

    fn spin_until(&self, mut is_done: impl FnMut() -> bool) {
        spin_until(|| {
            real::answer(self);
            is_done()
        });
    }
}

impl Cpu {
    fn all<const COUNT: usize>() -> [Self; COUNT] {
        let machine = Rc::new(Machine::default());
        std::array::from_fn(|number| {
            let cpu = Self { machine: machine.clone(), number, is_cached: Cell::default() };
            real::wake(&cpu);
            cpu
        })
    }

    fn load_table(&self) {
        self.machine.users.join(self.number);
    }

    /// Uses the page, unless that faults.
    fn touch(&self, page: usize) {
        let mut is_cached = self.is_cached.get();
        if is_cached[page] || !self.machine.is_unmapped[page].load(Relaxed) {
            is_cached[page] = true;
            self.is_cached.set(is_cached);
            assert!(!self.machine.is_freed[page].get());
        }
    }

    fn unmap_and_free(&self, page: usize, stale: Stale) {
        self.machine.is_unmapped[page].store(true, Relaxed);
        real::send(self, self.machine.users.others(self.number), stale);
        self.machine.is_freed[page].set(true);
    }

    /// Sleeps, and answers each interrupt, until `is_over`.
    fn idle_until(&self, is_over: &AtomicBool) {
        while !is_over.load(Relaxed) {
            real::sleep(self);
            self.machine.interrupts[self.number].halt();
            real::wake(self);
        }
    }
}

/// CPU 0 frees page 0 while CPU 1 does `work` and then idles.
fn free_during(stale: Stale, work: fn(&Cpu)) {
    crate::bounded_model(4, move || {
        let ([sender, user], is_over) = (Cpu::all(), Rc::new(AtomicBool::new(false)));
        let seen_over = is_over.clone();
        let user = loom::thread::spawn(move || {
            work(&user);
            user.idle_until(&seen_over);
            user.touch(0);
        });
        sender.unmap_and_free(0, stale);
        is_over.store(true, Relaxed);
        sender.machine.interrupts[1].send();
        user.join().unwrap();
    });
}

#[test]
fn a_cpu_that_loads_the_table_meanwhile() {
    free_during(Stale::Pages, |cpu| {
        cpu.load_table();
        cpu.touch(0);
        real::answer(cpu);
        cpu.touch(0);
    });
}

#[test]
fn a_cpu_that_sleeps_and_wakes_meanwhile() {
    let work = |cpu: &Cpu| {
        cpu.load_table();
        cpu.touch(0);
        real::sleep(cpu);
        real::wake(cpu);
        cpu.touch(0);
    };
    free_during(Stale::Pages, work);
}

#[test]
fn a_cpu_that_leaves_the_table_and_comes_back() {
    free_during(Stale::Pages, |cpu| {
        cpu.load_table();
        cpu.touch(0);
        cpu.is_cached.take();
        cpu.machine.users.leave(cpu.number);
        cpu.load_table();
    });
}

#[test]
fn a_table_is_kept_even_for_a_cpu_that_walks_it_while_asleep() {
    free_during(Stale::Tables, |cpu| {
        cpu.load_table();
        real::sleep(cpu);
        cpu.touch(0);
        real::wake(cpu);
    });
}

#[test]
fn two_cpus_flush_each_other() {
    crate::bounded_model(3, || {
        let cpus = Cpu::all::<2>();
        cpus.iter().for_each(Cpu::load_table);
        let threads = cpus.map(|cpu| {
            loom::thread::spawn(move || {
                cpu.touch(1 - cpu.number);
                cpu.unmap_and_free(cpu.number, Stale::Pages);
                cpu.touch(1 - cpu.number);
                // It sleeps for good, after answering what was asked while it was awake.
                real::sleep(&cpu);
                real::answer(&cpu);
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}
