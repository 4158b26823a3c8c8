//! Locks, their order, and `Once`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use unikiln_hal::sync::{Mutex, Once, Rank, Shared, SpinLock};

/// The lock of the kernels for one CPU, which a host does not otherwise compile.
#[path = "../src/sync/flag.rs"]
mod flag;

fn panic_of<T>(action: impl FnOnce() -> T) -> String {
    let error = catch_unwind(AssertUnwindSafe(action)).err().expect("it should panic");
    error.downcast_ref::<&str>().map(|text| text.to_string()).unwrap_or_else(|| *error.downcast().unwrap())
}

#[test]
fn threads_take_turns() {
    let (spinning, sleeping) = (SpinLock::new(Rank::Object, 0), Mutex::new(Rank::Control, 0));
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                for _ in 0..200 {
                    *spinning.lock() += 1;
                    *sleeping.lock() += 1;
                }
            });
        }
    });
    assert_eq!((spinning.into_inner(), sleeping.into_inner()), (400, 400));
}

#[test]
fn locks_are_taken_outermost_first_and_released_in_any_order() {
    let (control, object) = (Mutex::new(Rank::Control, ()), SpinLock::new(Rank::Object, ()));
    let leaf = SpinLock::new(Rank::Leaf, ());
    let (first, second, third) = (control.lock(), object.lock(), leaf.lock());
    drop((first, third));
    drop(leaf.lock());
    drop(second);
    drop(control.lock());
}

#[test]
fn the_wrong_order_panics() {
    let [object, other] = [(); 2].map(|()| SpinLock::new(Rank::Object, ()));
    let (leaf, volume) = (SpinLock::new(Rank::Leaf, ()), Mutex::new(Rank::Volume, ()));
    assert!(panic_of(|| (leaf.lock(), object.lock())).contains("lock order: Object"));
    assert!(panic_of(|| (leaf.lock(), object.lock_nested())).contains("lock order: Object"));
    assert!(panic_of(|| (object.lock(), other.lock())).contains("lock order: Object"));
    assert!(panic_of(|| (object.lock(), volume.lock())).contains("lock order: Volume"));
    assert!(panic_of(|| (leaf.try_lock(), object.lock())).contains("lock order: Object"));
}

#[test]
fn inodes_nested_locks_and_tries_are_exempt() {
    let [parent, child] = [(); 2].map(|()| Mutex::new(Rank::Inode, ()));
    let [object, other] = [(); 2].map(|()| SpinLock::new(Rank::Object, ()));
    let control = Mutex::new(Rank::Control, ());
    let _held = (parent.lock(), child.lock(), object.lock(), other.lock_nested());
    assert!(control.try_lock().is_some() && object.try_lock().is_none() && parent.try_lock().is_none());
}

#[test]
fn a_rank_belongs_to_one_kind_of_lock() {
    assert!(panic_of(|| SpinLock::new(Rank::Inode, ())).contains("other lock"));
    assert!(panic_of(|| Mutex::new(Rank::Object, ())).contains("other lock"));
}

#[cfg(feature = "volumes")]
#[test]
fn nothing_parks_under_a_spin_lock() {
    let (queue, object) = (unikiln_hal::sync::ParkQueue::new(), SpinLock::new(Rank::Descriptors, ()));
    assert!(panic_of(|| (object.lock(), queue.wait_until(|| true))).contains("lock order"));
}

#[test]
fn the_lock_for_one_cpu_catches_its_holder() {
    let lock = flag::FlagLock::new();
    lock.lock();
    assert!(!lock.try_lock());
    assert_eq!(panic_of(|| lock.lock()), "a lock was taken twice");
    lock.unlock();
    assert!(lock.try_lock());
}

#[test]
fn once_is_set_once_and_drops_its_value() {
    let (once, value) = (Once::<Shared<u8>>::new(), Shared::new(5));
    assert!(once.get().is_none() && panic_of(|| Shared::clone(&once)).contains("before it was set"));
    once.set(value.clone());
    assert!(panic_of(|| once.set(Shared::new(6))).contains("set twice"));
    assert_eq!(**once, 5);
    drop(once);
    assert_eq!(Shared::strong_count(&value), 1);
}
