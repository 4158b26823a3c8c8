//! The spin lock admits one CPU at a time, and each sees what the last one wrote.

#[path = "../../../hal/src/sync/ticket.rs"]
mod ticket;

use crate::sync::{Guarded, atomic, spin_until};
use loom::thread;
use std::rc::Rc;
use ticket::TicketLock;

fn new_lock() -> Rc<(TicketLock, Guarded)> {
    let lock = TicketLock::new();
    lock.lock();
    lock.unlock();
    Rc::new((lock, Guarded::default()))
}

#[test]
fn two_that_wait_and_one_that_tries_take_turns() {
    crate::bounded_model(3, || {
        let shared = new_lock();
        let [waiter, trier] = [true, false].map(|waits| {
            let shared = shared.clone();
            thread::spawn(move || {
                let has_lock = if waits { (shared.0.lock(), true).1 } else { shared.0.try_lock() };
                if has_lock {
                    shared.1.add();
                    shared.0.unlock();
                }
                u32::from(has_lock)
            })
        });
        shared.0.lock();
        shared.1.add();
        shared.0.unlock();
        let others = waiter.join().unwrap() + trier.join().unwrap();
        assert!(shared.0.try_lock());
        assert_eq!(shared.1.add(), others + 2);
    });
}
