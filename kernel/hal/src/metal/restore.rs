//! Noticing that the machine has been restored from a snapshot.
//!
//! No hypervisor tells every guest so. The runner therefore writes a mark at physical address 0 of a guest that it has
//! saved, where only real-mode interrupt vectors were.

use super::memory::pointer;

/// `SNAPSHOT_MARK` of core/snapshot.ts.
const MARK: u64 = u64::from_le_bytes(*b"UNIKSNAP");

#[inline(always)]
pub fn is_marked() -> bool {
    // SAFETY: the first page is mapped, and is never handed out.
    unsafe { pointer::<u64>(0).read_volatile() == MARK }
}

/// Takes the mark away, if it is there, and has the next random number come from a new seed.
pub fn acknowledge() {
    if is_marked() {
        // SAFETY: as above.
        unsafe { pointer::<u64>(0).write_volatile(0) };
        super::random::expire_seed();
    }
}
