//! `memcpy` and its kin. The compiler's own always use string instructions, which an emulator runs a byte at a time.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FAST_STRINGS_FROM: AtomicUsize = AtomicUsize::new(usize::MAX);

core::arch::global_asm!(include_str!("copy.s"), fast_strings_from = sym FAST_STRINGS_FROM);

unsafe extern "C" {
    pub(super) fn user_copy(to: *mut u8, from: *const u8, bytes: usize) -> usize;
}

/// For a processor that claims fast string instructions. An emulator's claim is not believed.
pub fn use_fast_strings() {
    if !crate::metal::time::is_emulated() {
        FAST_STRINGS_FROM.store(512, Relaxed);
    }
}
