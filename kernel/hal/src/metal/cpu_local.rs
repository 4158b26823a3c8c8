//! A value for each CPU that no other CPU touches, and that therefore needs no lock.

use crate::sync::PerCpu;
use core::cell::UnsafeCell;

pub struct CpuLocal<T>(pub PerCpu<UnsafeCell<T>>);

// SAFETY: each value is reached by one CPU only, and no interrupt handler runs Rust code.
unsafe impl<T> Sync for CpuLocal<T> {}

macro_rules! cpu_local {
    ($value:expr) => {
        CpuLocal($crate::per_cpu!(core::cell::UnsafeCell::new($value)))
    };
}
pub(crate) use cpu_local;

impl<T> CpuLocal<T> {
    /// # Safety
    /// The reference must end before this CPU asks for another.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller keeps it unique")]
    pub unsafe fn get(&self) -> &mut T {
        // SAFETY: passed on to the caller.
        unsafe { &mut *self.0.get().get() }
    }
}
