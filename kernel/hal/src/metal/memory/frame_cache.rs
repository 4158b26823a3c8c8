//! Each CPU's stack of free pages, which it fills and empties in batches, so that it rarely takes the pool's lock.
//!
//! A cache is used only while the pool holds the whole reserve. Otherwise its pages go back, so that the reserve is
//! made good before a program gets another page.

use super::frame::{POOL, Reserve, total_pages};
use crate::PAGE_BYTES;
use crate::metal::cpu_local::{CpuLocal, cpu_local};
use crate::sync::PerCpu;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MAX_BATCH: usize = 64;

/// Page numbers.
static STACKS: CpuLocal<[u32; 2 * MAX_BATCH]> = cpu_local!([0; 2 * MAX_BATCH]);
/// Each is written by its own CPU only.
static LENGTHS: PerCpu<AtomicUsize> = crate::per_cpu!(AtomicUsize::new(0));

/// One CPU cannot reach another's cache, so a small machine has small ones.
#[inline(always)]
fn batch() -> usize {
    (total_pages() / 1024).clamp(1, MAX_BATCH)
}

pub fn pages() -> usize {
    LENGTHS.iter().map(|length| length.load(Relaxed)).sum()
}

/// `None` means that memory is short, and that the cache is empty.
#[inline]
pub fn take() -> Option<usize> {
    let length = LENGTHS.get();
    if length.load(Relaxed) == 0 || Reserve::Untouched.room() == 0 {
        refill()?;
    }
    let top = length.load(Relaxed) - 1;
    length.store(top, Relaxed);
    // SAFETY: the reference ends here.
    Some(unsafe { STACKS.get() }[top] as usize * PAGE_BYTES)
}

#[inline]
pub fn give(page: usize) {
    let length = LENGTHS.get();
    if length.load(Relaxed) >= 2 * batch() {
        spill(batch());
    }
    let top = length.load(Relaxed);
    // SAFETY: the reference ends here.
    unsafe { STACKS.get()[top] = (page / PAGE_BYTES) as u32 };
    length.store(top + 1, Relaxed);
}

#[cold]
pub fn empty() {
    spill(LENGTHS.get().load(Relaxed));
}

#[inline(never)]
fn refill() -> Option<()> {
    empty();
    // SAFETY: the pool does not call back into this file.
    let stack = unsafe { &mut STACKS.get()[..batch()] };
    let filled = POOL.0.take(batch(), Reserve::Untouched, |free| {
        stack.iter_mut().rev().try_fold(0, |_, slot| free.take().inspect(|&page| *slot = page as u32))
    });
    filled.ok().map(|_| LENGTHS.get().store(batch(), Relaxed))
}

/// Gives back the `count` pages that have been here longest.
#[inline(never)]
fn spill(count: usize) {
    if count == 0 {
        return;
    }
    let length = LENGTHS.get().load(Relaxed);
    // SAFETY: as in `refill`.
    let stack = unsafe { STACKS.get() };
    LENGTHS.get().store(length - count, Relaxed);
    POOL.0.give(count, |free| stack[..count].iter().for_each(|&page| free.give(page as usize)));
    stack.copy_within(count..length, 0);
}
