//! What a program has used. The minimal kernel keeps only CPU time, all of which it counts as user time.

use crate::process::usage::{Usage, keep_sampling};
use crate::task::Task;
use crate::time::{TICK_NANOSECONDS, Unit};
use crate::{Errno, PROCESSES, Result};
use linux_raw_sys::general::{RUSAGE_CHILDREN, RUSAGE_SELF, RUSAGE_THREAD};
use unikiln_hal::{PAGE_BYTES, time};

fn own_usage(task: &Task) -> Usage {
    if !PROCESSES {
        let peak_pages = task.memory.lock().resident_pages() as u64;
        return Usage { user_nanoseconds: task.process.cpu_nanoseconds(), peak_pages, ..Usage::NONE };
    }
    keep_sampling();
    task.process.usage()
}

pub fn times(task: &mut Task, address: usize) -> Result {
    task.write_optional(address, [own_usage(task).ticks(), task.process.children_usage().ticks()])?;
    Ok((time::now() / TICK_NANOSECONDS) as usize)
}

pub fn getrusage(task: &mut Task, whose: i32, address: usize) -> Result<()> {
    let own = own_usage(task);
    let usage = match whose.cast_unsigned() {
        RUSAGE_SELF => own,
        RUSAGE_THREAD if PROCESSES => Usage { peak_pages: own.peak_pages, ..task.thread.usage() },
        RUSAGE_THREAD => Usage { user_nanoseconds: task.thread.waker.cpu_nanoseconds(), ..own },
        _ if whose == RUSAGE_CHILDREN => task.process.children_usage(),
        _ => return Err(Errno::EINVAL),
    };
    task.write(address, encode(usage))
}

/// `struct rusage`.
#[inline]
pub fn encode(usage: Usage) -> [[u64; 2]; 9] {
    let mut pairs = [[0; 2]; 9];
    pairs[0] = Unit::Microseconds.encode(usage.user_nanoseconds);
    pairs[2][0] = usage.peak_pages * (PAGE_BYTES / 1024) as u64;
    if PROCESSES {
        pairs[1] = Unit::Microseconds.encode(usage.system_nanoseconds);
        pairs[4][0] = usage.faults;
        pairs[8] = [usage.waits, usage.preemptions];
    }
    pairs
}
