//! What stands for several processors in the variants that have one.

#[inline(always)]
pub fn current_cpu() -> usize {
    0
}

#[inline(always)]
pub fn cpu_count() -> usize {
    1
}

#[inline(always)]
pub fn poke(_: usize) {}

#[inline(always)]
pub(super) fn stop(_: usize) {}
