//! No wake-up is lost: neither a thread's as it blocks, nor a CPU's as it halts.

#[path = "../../../linux/src/sched/wait_queue.rs"]
mod wait_queue;
#[path = "../../../linux/src/sched/wake_state.rs"]
mod wake_state;

use crate::sync::{AtomicU32, Shared, fence};
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::sync::{Condvar, Mutex};
use loom::thread;
use wait_queue::{IN, WaitQueue};
use wake_state::{IdleCpus, WakeState};

/// It stays pending until its CPU halts. Loom fails a model in which a CPU halts for ever.
#[derive(Default)]
pub struct Interrupt(Mutex<bool>, Condvar);

impl Interrupt {
    pub fn send(&self) {
        *self.0.lock().unwrap() = true;
        self.1.notify_one();
    }

    pub fn halt(&self) {
        let mut is_pending = self.0.lock().unwrap();
        while !std::mem::take(&mut *is_pending) {
            is_pending = self.1.wait(is_pending).unwrap();
        }
    }
}

/// A thread, with a run queue of its own.
#[derive(Default)]
pub struct Waker {
    state: WakeState,
    is_queued: AtomicBool,
    run_queue: Interrupt,
}

impl Waker {
    fn new() -> Shared<Self> {
        let thread = Self::default();
        thread.state.acknowledge();
        Shared::new(thread)
    }

    fn wake(&self) {
        if self.state.wake() {
            assert!(!self.is_queued.swap(true, Relaxed), "a thread was queued twice");
            self.run_queue.send();
        }
    }

    fn block(&self) {
        if self.state.try_block() {
            self.run_queue.halt();
            self.is_queued.store(false, Relaxed);
        }
        self.state.acknowledge();
    }
}

#[test]
fn a_thread_that_two_cpus_wake_sees_both_changes() {
    crate::bounded_model(4, || {
        let thread = Waker::new();
        let changes = [(); 2].map(|()| {
            let (thread, change) = (thread.clone(), Shared::new(AtomicBool::new(false)));
            let seen = change.clone();
            thread::spawn(move || {
                change.store(true, Relaxed);
                thread.wake();
            });
            seen
        });
        while !changes.iter().all(|change| change.load(Relaxed)) {
            thread.block();
        }
    });
}

/// `givers` CPUs each queue one thread, and as many idle ones each take one.
fn give_work(givers: usize) {
    crate::bounded_model(if givers == 1 { 10 } else { 2 }, move || {
        let shared =
            Shared::new((IdleCpus(AtomicU32::new(0)), AtomicU32::new(0), <[Interrupt; 2]>::default()));
        _ = (shared.0.0.load(), shared.1.load());
        for cpu in 0..givers {
            let shared = shared.clone();
            thread::spawn(move || {
                let (idle, queued, pokes) = &*shared;
                while !take_one(queued) {
                    if idle.enter(cpu, || queued.load() > 0) {
                        pokes[cpu].halt();
                    }
                    idle.leave(cpu);
                }
            });
        }
        let (idle, queued, pokes) = &*shared;
        for _ in 0..givers {
            queued.fetch_add(1);
            idle.claim(0b11, 0).inspect(|&cpu| pokes[cpu].send());
        }
    });
}

fn take_one(count: &AtomicU32) -> bool {
    let mut seen = count.load();
    while seen > 0 {
        match count.compare_exchange(seen, seen - 1) {
            Ok(_) => return true,
            Err(now) => seen = now,
        }
    }
    false
}

#[test]
fn a_cpu_does_not_halt_with_a_thread_queued() {
    give_work(1);
}

#[test]
fn two_threads_wake_two_cpus() {
    give_work(2);
}

/// A writer adds two items to an object, and two readers each wait for one.
fn read_and_write(join: fn(&WaitQueue, &Shared<Waker>, u32, wait_queue::Ticket)) {
    crate::bounded_model(2, move || {
        let shared = Shared::new((WaitQueue::new(), AtomicU32::new(0)));
        _ = (shared.0.notify(IN), shared.1.load());
        for _ in 0..2 {
            let (shared, thread) = (shared.clone(), Waker::new());
            thread::spawn(move || {
                let (queue, items) = &*shared;
                loop {
                    let ticket = queue.ticket();
                    if take_one(items) {
                        return queue.pass_on(IN, || items.load() > 0);
                    }
                    join(queue, &thread, IN, ticket);
                    thread.block();
                    queue.remove(&*thread);
                }
            });
        }
        for _ in 0..2 {
            shared.1.fetch_add(1);
            shared.0.notify(IN);
        }
    });
}

#[test]
fn a_change_between_a_look_and_a_join_is_not_missed() {
    read_and_write(WaitQueue::join);
}

#[test]
fn exclusive_waiters_pass_on_what_they_leave() {
    read_and_write(WaitQueue::join_exclusively);
}
