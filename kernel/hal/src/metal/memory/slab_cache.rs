//! Each CPU's free small blocks, which it takes from the slabs and gives back in batches. So most allocations take no
//! lock. A cached block keeps its slab's page, so the caches are short.

use super::slab::{Block, Class, SIZES};
use crate::metal::cpu_local::{CpuLocal, cpu_local};
use core::ptr::null_mut;

/// How many blocks move at once. A cache holds twice as many at most.
static BATCHES: [u8; SIZES.len()] = {
    let (mut batches, mut class) = ([0; _], 0);
    while class < SIZES.len() {
        batches[class] = if SIZES[class] <= 512 { 16 } else { (8192 / SIZES[class]) as u8 };
        class += 1;
    }
    batches
};

static CACHES: CpuLocal<[Cache; SIZES.len()]> =
    cpu_local!([const { Cache { first: null_mut(), len: 0 } }; SIZES.len()]);

struct Cache {
    first: *mut Block,
    len: usize,
}

impl Cache {
    /// # Safety
    /// The block must be free, and of this cache's class.
    #[inline(always)]
    unsafe fn push(&mut self, block: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { block.cast::<Block>().write(Block { next: self.first }) };
        (self.first, self.len) = (block.cast(), self.len + 1);
    }

    /// Returns null if it is empty.
    #[inline(always)]
    fn pop(&mut self) -> *mut u8 {
        let block = self.first;
        if !block.is_null() {
            // SAFETY: the cache owns its blocks.
            (self.first, self.len) = (unsafe { (*block).next }, self.len - 1);
        }
        block.cast()
    }

    #[inline(never)]
    fn refill(&mut self, class: Class) -> *mut u8 {
        let mut list = class.list().lock();
        // When memory is short, the reserve is not spent on blocks that nobody has asked for.
        for _ in 0..if super::frame::has_room() { BATCHES[class.index()] } else { 1 } {
            // SAFETY: the list and the cache are of one class.
            unsafe {
                let block = list.take(class);
                if block.is_null() {
                    break;
                }
                self.push(block);
            }
        }
        self.pop()
    }

    #[inline(never)]
    fn spill(&mut self, class: Class) {
        let mut list = class.list().lock();
        // All of it, since blocks that stayed at the bottom would keep their pages for ever.
        while !self.first.is_null() {
            // SAFETY: as in `refill`.
            unsafe { list.give(self.pop()) };
        }
    }
}

/// Returns null if there is no memory.
#[inline(always)]
pub fn take(class: Class) -> *mut u8 {
    // SAFETY: nothing below the heap allocates from it.
    let cache = unsafe { &mut CACHES.get()[class.index()] };
    if cache.first.is_null() { cache.refill(class) } else { cache.pop() }
}

/// # Safety
/// The block must come from [`take`] with that class, on any CPU, and have no further use.
#[inline(always)]
pub unsafe fn give(class: Class, block: *mut u8) {
    // SAFETY: as in `take`. The rest is passed on to the caller.
    unsafe {
        let cache = &mut CACHES.get()[class.index()];
        cache.push(block);
        if cache.len > 2 * usize::from(BATCHES[class.index()]) {
            cache.spill(class);
        }
    }
}
