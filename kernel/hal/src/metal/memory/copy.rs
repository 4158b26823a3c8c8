//! `memcpy` and its kin. The compiler's own always use string instructions, which are slow for short runs, and on some processors for all.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FAST_STRINGS_FROM: AtomicUsize = AtomicUsize::new(usize::MAX);

core::arch::global_asm!(include_str!("copy.s"), fast_strings_from = sym FAST_STRINGS_FROM);

unsafe extern "C" {
    pub(super) fn user_copy(to: *mut u8, from: *const u8, bytes: usize) -> usize;
}

/// For a processor that has fast string instructions.
pub fn use_fast_strings() {
    FAST_STRINGS_FROM.store(512, Relaxed);
}
