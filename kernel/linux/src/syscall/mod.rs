//! System calls. `table` lists them all, and decodes their arguments. A handler checks those, and delegates.
//! Calls on one subject share a file.

mod arguments;
mod attributes;
mod capabilities;
mod clock;
mod clone;
mod control;
mod credentials;
mod descriptor;
mod epoll;
mod exec;
mod folder;
mod futex;
mod futex_vector;
#[cfg(feature = "processes")]
mod handle;
mod inotify;
mod io;
mod keys;
mod limits;
mod lock;
#[cfg(feature = "processes")]
mod machine;
mod message_queue;
mod mlock;
mod mmap;
#[cfg(feature = "processes")]
mod mount;
mod mremap;
mod names;
mod namespace;
mod notifier;
mod numa;
mod open;
mod pages;
mod poll;
mod posix_queue;
mod priority;
mod process_vm;
mod ptrace;
#[cfg(all(feature = "network", feature = "processes"))]
mod ring;
mod sched;
mod seccomp;
mod semaphore;
mod session;
mod shared_memory;
mod signal;
#[cfg(feature = "network")]
mod socket;
mod splice;
mod stat;
mod sync;
mod system;
mod table;
mod terminal;
mod timer;
mod trace;
mod usage;
mod wait;
mod wall_clock;
pub mod watched;
#[cfg(feature = "processes")]
mod xattr;

use crate::task::Task;
use crate::{DIAGNOSTICS, Outcome, Stop, report};
pub use names::name;

/// Runs the call that the task's registers describe. They stay as they are while it waits.
#[inline(always)]
pub fn run(task: &mut Task) {
    let outcome = table::dispatch(task);
    finish(task, outcome);
}

/// The same, off the fast path: for a call that has waited, or that may be traced.
#[inline(never)]
pub fn run_slowly(task: &mut Task) {
    let is_traced = DIAGNOSTICS && report::traces_calls() && !task.process.is_from_agent.load();
    let outcome = if is_traced { trace::run(task) } else { table::dispatch(task) };
    if outcome != Err(Stop::BLOCKED) {
        task.end_wait();
    }
    finish(task, outcome);
}

#[inline(always)]
fn finish(task: &mut Task, outcome: Outcome) {
    match outcome.map_err(|stop| (stop.errno(), stop)) {
        Ok(value) => task.registers.rax = value,
        Err((Some(error), _)) => task.registers.rax = error.0.wrapping_neg(),
        Err((None, Stop::RESTARTABLE)) => task.interrupt_call(),
        Err((None, _)) => {}
    }
}
