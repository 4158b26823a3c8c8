//! The spin lock admits one CPU at a time, and each sees what the last one wrote.

#[path = "../../../hal/src/sync/ticket.rs"]
mod ticket;

use crate::sync::{Guarded, atomic, spin_until};
use loom::thread;
use std::rc::Rc;
use ticket::TicketLock;

/// Each CPU takes the lock in its own way, which returns whether it got it. Loom allows only one to spin at a time.
fn contend<const CPUS: usize>(ways: [fn(&TicketLock) -> bool; CPUS]) {
    crate::bounded_model(4, move || {
        let shared = Rc::new((TicketLock::new(), Guarded::default()));
        let take_turn = move |way: fn(&TicketLock) -> bool| {
            way(&shared.0).then(|| shared.1.add()).inspect(|_| shared.0.unlock())
        };
        take_turn(wait);
        let cpus = ways.map(|way| {
            let take_turn = take_turn.clone();
            thread::spawn(move || take_turn(way))
        });
        let turns = cpus.into_iter().filter_map(|cpu| cpu.join().unwrap()).count() as u32;
        assert_eq!(take_turn(TicketLock::try_lock), Some(turns + 2));
    });
}

fn wait(lock: &TicketLock) -> bool {
    lock.lock();
    true
}

#[test]
fn two_that_wait_take_turns() {
    contend([wait, wait]);
}

#[test]
fn one_that_waits_and_two_that_try_take_turns() {
    contend([wait, TicketLock::try_lock, TicketLock::try_lock]);
}
