//! A call that parks for a `Mutex` is woken when its turn comes. A lost wake-up shows as a deadlock.

#[path = "../../../hal/src/sync/park_queue.rs"]
mod park_queue;
#[path = "../../../hal/src/sync/parking_lock.rs"]
mod real;

use crate::sync::{AtomicU32, Guarded, fence};
use park_queue::ParkQueue;
use real::ParkingLock;
use std::rc::Rc;

mod order {
    pub mod parking {
        pub fn check_may_park() {}
    }
}

/// A waiter goes straight to parking.
fn spin_until(_: impl FnMut() -> bool) {}

pub mod smp {
    loom::thread_local!(pub static CPU: std::cell::Cell<usize> = std::cell::Cell::new(0));

    pub fn current_cpu() -> usize {
        CPU.with(|cpu| cpu.get())
    }
}

pub mod park {
    use crate::wake_up::Interrupt;

    loom::lazy_static! {
        pub static ref POKES: [Interrupt; crate::MAX_CPUS] = Default::default();
    }

    pub fn is_any_parked() -> bool {
        true
    }

    pub fn wake(cpus: u32) {
        POKES.iter().enumerate().filter(|(cpu, _)| cpus >> cpu & 1 != 0).for_each(|(_, poke)| poke.send());
    }

    pub fn wait(is_done: &mut dyn FnMut() -> bool) {
        while !is_done() {
            POKES[super::smp::current_cpu()].halt();
        }
    }
}

#[test]
fn three_cpus_each_get_their_turn() {
    crate::bounded_model(3, || {
        let (shared, _) = (Rc::new((ParkingLock::new(), Guarded::default())), &*park::POKES);
        let take_turn = move |cpu| {
            smp::CPU.with(|own| own.set(cpu));
            shared.0.lock();
            let turn = shared.1.add();
            shared.0.unlock();
            turn
        };
        take_turn(0);
        let others = [1, 2].map(|cpu| {
            let take_turn = take_turn.clone();
            loom::thread::spawn(move || take_turn(cpu))
        });
        take_turn(0);
        others.into_iter().for_each(|cpu| _ = cpu.join().unwrap());
        assert_eq!(take_turn(0), 5);
    });
}
