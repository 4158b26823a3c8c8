//! Copies to and from the active program. They never map a page: the caller resolves a `Fault`, and copies again.

use super::copy::user_copy;
use crate::{Fault, USER_END};

#[inline]
pub fn copy_from_user(address: usize, to: &mut [u8]) -> Result<(), Fault> {
    // SAFETY: the slice is writable.
    checked(address, to.len(), || unsafe { user_copy(to.as_mut_ptr(), address as *const u8, to.len()) })
}

#[inline]
pub fn copy_to_user(address: usize, from: &[u8]) -> Result<(), Fault> {
    // SAFETY: the slice is readable.
    checked(address, from.len(), || unsafe { user_copy(address as *mut u8, from.as_ptr(), from.len()) })
}

/// Runs `copy` only if the program's side lies in the lower half, where no Rust reference points.
#[inline(always)]
fn checked(address: usize, len: usize, copy: impl FnOnce() -> usize) -> Result<(), Fault> {
    crate::counts::BYTES_COPIED.add(len);
    match address.checked_add(len) {
        Some(end) if end <= USER_END => match copy() {
            usize::MAX => Ok(()),
            address => Err(Fault { address, end }),
        },
        _ => Err(Fault { address: USER_END, end: USER_END }),
    }
}
