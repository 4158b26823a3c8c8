//! A value for each CPU, each on cache lines of its own.
//!
//! Any CPU can reach any of the values, so what changes is an atomic word or is behind a lock. The gain is that such a
//! lock is rarely contended, and its cache line stays with one CPU.

use crate::{MAX_CPUS, smp};

/// Keeps a value from sharing a cache line with another.
#[cfg_attr(feature = "smp", repr(align(64)))]
pub struct CacheLine<T>(pub T);

pub struct PerCpu<T>([CacheLine<T>; MAX_CPUS]);

/// Makes a `PerCpu` from a constant expression, for a static.
#[macro_export]
macro_rules! per_cpu {
    ($value:expr) => {
        $crate::sync::PerCpu::new([const { $crate::sync::CacheLine($value) }; $crate::MAX_CPUS])
    };
}

impl<T> PerCpu<T> {
    pub const fn new(values: [CacheLine<T>; MAX_CPUS]) -> Self {
        Self(values)
    }

    pub fn from_fn(mut value_for: impl FnMut(usize) -> T) -> Self {
        Self(core::array::from_fn(|cpu| CacheLine(value_for(cpu))))
    }

    /// The value of the CPU that asks.
    #[inline(always)]
    pub fn get(&self) -> &T {
        self.of(smp::current_cpu())
    }

    #[inline(always)]
    pub fn of(&self, cpu: usize) -> &T {
        &self.0[if MAX_CPUS == 1 { 0 } else { cpu }].0
    }

    /// The values of the CPUs that the machine has.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().take(smp::cpu_count()).map(|line| &line.0)
    }
}
