//! Accesses to the active program's memory. They never map a page: the caller resolves a `Fault`, and tries again.
//!
//! A copy stores each byte once, lowest first, and one of 1, 2, 4 or 8 bytes is a single access.

use super::copy::{NO_FAULT, user_compare_exchange, user_copy, user_copy_value};
use crate::{Fault, USER_END};

#[inline]
pub fn copy_from_user(address: usize, to: &mut [u8]) -> Result<(), Fault> {
    // SAFETY: the slice is writable.
    unsafe { read(address, to.as_mut_ptr(), to.len()) }
}

#[inline]
pub fn copy_to_user(address: usize, from: &[u8]) -> Result<(), Fault> {
    // SAFETY: the slice is readable.
    unsafe { write(address, from.as_ptr(), from.len()) }
}

/// A short cut for a few words whose length the compiler knows. If it gives false, use `copy_from_user`.
#[inline(always)]
pub fn try_value_from_user(address: usize, to: &mut [u8]) -> bool {
    // SAFETY: the slice is writable, and the other side lies in the lower half.
    address <= USER_END.saturating_sub(to.len())
        && unsafe { user_copy_value(to.as_mut_ptr(), address as *const u8, to.len()) }
}

/// The same for `copy_to_user`.
#[inline(always)]
pub fn try_value_to_user(address: usize, from: &[u8]) -> bool {
    // SAFETY: the slice is readable, and the other side lies in the lower half.
    address <= USER_END.saturating_sub(from.len())
        && unsafe { user_copy_value(address as *mut u8, from.as_ptr(), from.len()) }
}

#[inline]
pub fn load_user_u32(address: usize) -> Result<u32, Fault> {
    let mut bytes = [0; 4];
    if try_value_from_user(address, &mut bytes) {
        return Ok(u32::from_le_bytes(bytes));
    }
    copy_from_user(address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

/// Stores `new` if the word holds `expected`, and returns what it held. The page must be writable either way.
#[inline]
pub fn compare_exchange_user_u32(address: usize, expected: u32, new: u32) -> Result<u32, Fault> {
    let mut value = expected;
    // SAFETY: `checked` keeps the word in the lower half.
    checked(address, 4, || unsafe { user_compare_exchange(address as *mut u32, &mut value, new) })?;
    Ok(value)
}

/// # Safety
/// `to` must be writable for `len` bytes.
#[inline(always)]
pub(super) unsafe fn read(address: usize, to: *mut u8, len: usize) -> Result<(), Fault> {
    // SAFETY: passed on to the caller.
    checked(address, len, || unsafe { user_copy(to, address as *const u8, len) })
}

/// # Safety
/// `from` must be readable for `len` bytes.
#[inline(always)]
pub(super) unsafe fn write(address: usize, from: *const u8, len: usize) -> Result<(), Fault> {
    // SAFETY: passed on to the caller.
    checked(address, len, || unsafe { user_copy(address as *mut u8, from, len) })
}

/// Runs `access` only if the program's side lies in the lower half, where no Rust reference points.
#[inline(always)]
fn checked(address: usize, len: usize, access: impl FnOnce() -> usize) -> Result<(), Fault> {
    crate::counts::BYTES_COPIED.add(len);
    // No slice is long enough to wrap round from an address that is in the lower half.
    let end = address.wrapping_add(len);
    if address.max(end) > USER_END {
        return Err(Fault { address: USER_END, end: USER_END });
    }
    match access() {
        NO_FAULT => Ok(()),
        address => Err(Fault { address, end }),
    }
}
