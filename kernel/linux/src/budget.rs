//! Keeping programs from using up the kernel's memory.
//!
//! A small allocation of fixed size cannot fail, since it may draw on a reserve. To keep that true, an operation that
//! keeps memory calls `ensure_room` first, and an allocation whose size a program chooses uses the functions here.

use crate::{Errno, Result, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use unikiln_hal::{PAGE_BYTES, sync::AtomicUsize};
use zerocopy::FromZeros;

/// Kernel objects stop short of this much more, so that a program which is refused one can still touch new pages.
static HEADROOM_BYTES: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    HEADROOM_BYTES.store(unikiln_hal::memory_use().total_pages * PAGE_BYTES / 64);
}

#[inline]
pub fn ensure_room() -> Result<()> {
    ensure(unikiln_hal::has_room_for(HEADROOM_BYTES.load()), Errno::ENOMEM)
}

/// `count` items of all zeros.
pub fn zeroed<T: FromZeros + Clone>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count)?;
    items.resize(count, T::new_zeroed());
    Ok(items)
}

pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}

/// Grows or shrinks the room in `items` to `count` in all.
pub fn set_capacity<T>(items: &mut VecDeque<T>, count: usize) -> Result<()> {
    let mut moved = VecDeque::new();
    moved.try_reserve_exact(count.max(items.len()))?;
    while let Some(item) = items.pop_front() {
        moved.push_back(item);
    }
    *items = moved;
    Ok(())
}
