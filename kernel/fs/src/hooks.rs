//! What the VFS needs from the kernel above it.

use crate::{Inode, Time};
use core::ops::Range;
use unikiln_hal::sync::Once;

pub struct Hooks {
    pub now: fn() -> Time,
    /// Drops a range of a file's bytes from every address space. It is called with no spin lock held, and only for
    /// a file whose pages were ever lent out.
    pub unmap: fn(&Inode, Range<u64>, Unmap),
    /// Reports an `IN_*` event on a watched inode, with its cookie and, for a folder's entry, its name.
    pub notify: fn(&Inode, u32, u32, &[u8]),
}

/// Which mappings lose their pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmap {
    /// The bytes are gone, so private copies go too.
    All,
    /// The pages are about to be written back, and the next write to each must fault.
    Shared,
    /// The pages are about to be evicted. Private mappings keep only their own copies.
    Uncopied,
}

pub(crate) static HOOKS: Once<Hooks> = Once::new();

/// Comes once, before anything else.
pub fn install(hooks: Hooks) {
    HOOKS.set(hooks);
    crate::quota::set_headroom();
}

#[inline(never)]
pub(crate) fn now() -> Time {
    (HOOKS.now)()
}
