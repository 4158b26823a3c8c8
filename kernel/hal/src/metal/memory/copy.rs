//! `memcpy` and its kin. The compiler's own always use string instructions, which are slow for short runs, and on some processors for all.

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static FAST_STRINGS_FROM: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The smallest kernel has no room for them.
const HAS_VALUE_COPIES: bool = cfg!(any(feature = "network", test));

core::arch::global_asm!(
    include_str!("copy.s"),
    fast_strings_from = sym FAST_STRINGS_FROM,
    has_value_copies = const HAS_VALUE_COPIES as u8,
);

/// What an access to a program's memory returns in place of the address of a page fault.
pub(super) const NO_FAULT: usize = usize::MAX;

unsafe extern "C" {
    /// Leaves the word's old value in `expected`.
    pub(super) fn user_compare_exchange(word: *mut u32, expected: &mut u32, new: u32) -> usize;
    /// `memmove` and `memset` under names that the compiler does not know, for bytes that others may be changing.
    pub(in crate::metal) fn move_shared(to: *mut u8, from: *const u8, bytes: usize);
    pub(super) fn fill_shared(to: *mut u8, byte: u32, bytes: usize);
}

/// Tells the compiler which registers survive, so that its callers need save none.
///
/// # Safety
/// The kernel's side must be valid for `bytes`, and the other must lie in the lower half.
#[inline(always)]
pub(super) unsafe fn user_copy(to: *mut u8, from: *const u8, bytes: usize) -> usize {
    let fault;
    // SAFETY: passed on to the caller.
    unsafe {
        core::arch::asm!(
            "call user_copy",
            inout("rdi") to => _, inout("rsi") from => _, inout("rdx") bytes => _, out("rax") fault, out("rcx") _,
        )
    };
    fault
}

/// As `user_copy`, with no test of the length at run time. False after a fault, and for a length that has no routine.
///
/// # Safety
/// As for `user_copy`.
#[inline(always)]
pub(super) unsafe fn user_copy_value(to: *mut u8, from: *const u8, bytes: usize) -> bool {
    let mut fault = NO_FAULT;
    macro_rules! call {
        ($routine:literal) => {
            // SAFETY: passed on to the caller.
            unsafe { core::arch::asm!(concat!("call ", $routine), in("rdi") to, in("rsi") from, inout("rax") fault, out("rcx") _) }
        };
    }
    match bytes {
        _ if !HAS_VALUE_COPIES => return false,
        4 => call!("user_copy_4"),
        8 => call!("user_copy_8"),
        12 => call!("user_copy_12"),
        16 => call!("user_copy_16"),
        _ => return false,
    }
    crate::counts::BYTES_COPIED.add(bytes);
    fault == NO_FAULT
}

/// For a processor that has fast string instructions.
pub fn use_fast_strings() {
    FAST_STRINGS_FROM.store(512, Relaxed);
}
