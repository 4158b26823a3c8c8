//! What stands for several CPUs in the variants that have one.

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
pub fn synchronize() {}

#[inline(always)]
pub fn start_cpus(main: fn(usize) -> !) -> ! {
    #[cfg(feature = "volumes")]
    super::park::set_main(main);
    main(0)
}

#[inline(always)]
pub(super) fn flush(_: u32, _: Stale) {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stale {
    Pages,
    Tables,
}

#[derive(Default)]
pub(super) struct Users {}

impl Users {
    #[inline(always)]
    pub fn join(&self, _: usize) {}

    #[inline(always)]
    pub fn leave(&self, _: usize) {}

    #[inline(always)]
    pub fn others(&self, _: usize) -> u32 {
        0
    }
}
