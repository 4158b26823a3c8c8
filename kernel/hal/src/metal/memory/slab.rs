//! The heap's small blocks. A slab is one page of blocks of one size class, with its header at the end.
//!
//! A slab is on its class's list exactly while it has a free block. An empty one is freed, unless it is the only one
//! on the list: so a block that comes and goes does not take a page with it each time.

use super::heap;
use crate::PAGE_BYTES;
use crate::sync::{CacheLine, Rank, SpinLock};
use core::alloc::Layout;
use core::ptr::null_mut;

/// A size that is rounded up to an alignment of 32 or 64 falls into a class that is a multiple of it too.
pub const SIZES: [u16; 21] =
    [16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 576, 640, 768, 960, 1344, 1984];
const MAX_BYTES: usize = SIZES[SIZES.len() - 1] as usize;
const MAX_ALIGN: usize = 64;
const STEP: usize = 16;
const HEADER_AT: usize = PAGE_BYTES - size_of::<Slab>();

/// The class for each size, in steps.
static CLASSES: [u8; MAX_BYTES / STEP] = {
    let (mut classes, mut index, mut class) = ([0; _], 0, 0);
    while index < MAX_BYTES / STEP {
        class += (index * STEP == SIZES[class] as usize) as usize;
        classes[index] = class as u8;
        index += 1;
    }
    classes
};

static LISTS: [CacheLine<SpinLock<List>>; SIZES.len()] =
    [const { CacheLine(SpinLock::new(Rank::Heap, List { first: null_mut() })) }; _];

/// An index into `SIZES`.
#[derive(Clone, Copy)]
pub struct Class(u8);

impl Class {
    #[inline(always)]
    pub fn index(self) -> usize {
        // SAFETY: each class comes from `CLASSES`.
        unsafe { core::hint::assert_unchecked(usize::from(self.0) < SIZES.len()) };
        self.0.into()
    }

    #[inline(always)]
    pub fn list(self) -> &'static SpinLock<List> {
        &LISTS[self.index()].0
    }
}

/// `None` if the layout needs whole pages.
#[inline(always)]
pub fn class(layout: Layout) -> Option<Class> {
    let last_byte = layout.size().wrapping_sub(1) | (layout.align() - 1);
    (last_byte < MAX_BYTES && layout.align() <= MAX_ALIGN).then(|| Class(CLASSES[last_byte / STEP]))
}

/// A free block.
pub struct Block {
    pub next: *mut Block,
}

struct Slab {
    free: *mut Block,
    previous: *mut Slab,
    next: *mut Slab,
    used: u32,
    /// The offset of the first block that has never been on the free list.
    fresh: u32,
}

/// The slabs of one class that have a free block.
pub struct List {
    first: *mut Slab,
}

// SAFETY: the list owns its slabs' headers and free blocks.
unsafe impl Send for List {}

impl List {
    /// Returns null if there is no memory.
    ///
    /// # Safety
    /// This must be the list of `class`.
    #[inline(always)]
    pub unsafe fn take(&mut self, class: Class) -> *mut u8 {
        let size = SIZES[class.index()].into();
        if self.first.is_null() && !self.grow(size) {
            return null_mut();
        }
        // SAFETY: a slab on the list has a free block, and a fresh block lies within its page.
        unsafe {
            let slab = self.first;
            let block = (*slab).free;
            (*slab).free = (*block).next;
            (*slab).used += 1;
            if (*slab).free.is_null() {
                if (*slab).fresh + size <= HEADER_AT as u32 {
                    (*slab).free = slab.byte_sub(HEADER_AT - (*slab).fresh as usize).cast();
                    (*(*slab).free).next = null_mut();
                    (*slab).fresh += size;
                } else {
                    self.remove(slab);
                }
            }
            block.cast()
        }
    }

    /// # Safety
    /// The block must come from this list, and have no further use.
    #[inline(always)]
    pub unsafe fn give(&mut self, block: *mut u8) {
        let slab = block.map_addr(|address| address & !(PAGE_BYTES - 1) | HEADER_AT).cast::<Slab>();
        // SAFETY: the block's page is a slab. It holds at least two, so one that was full is not empty now.
        unsafe {
            let next = core::mem::replace(&mut (*slab).free, block.cast());
            block.cast::<Block>().write(Block { next });
            (*slab).used -= 1;
            if next.is_null() {
                self.insert(slab);
            } else if (*slab).used == 0 && (*slab).previous != (*slab).next {
                self.release(slab);
            }
        }
    }

    #[cold]
    fn grow(&mut self, size: u32) -> bool {
        let page = heap::allocate_pages(1);
        if page.is_null() {
            return false;
        }
        // SAFETY: the page is ours.
        unsafe {
            let slab = page.add(HEADER_AT).cast::<Slab>();
            page.cast::<Block>().write(Block { next: null_mut() });
            slab.write(Slab {
                free: page.cast(),
                previous: null_mut(),
                next: null_mut(),
                used: 0,
                fresh: size,
            });
            self.insert(slab);
        }
        true
    }

    /// # Safety
    /// The slab must be on this list, and empty.
    #[cold]
    unsafe fn release(&mut self, slab: *mut Slab) {
        // SAFETY: passed on to the caller.
        unsafe {
            self.remove(slab);
            heap::free_pages(slab.byte_sub(HEADER_AT).cast(), 1);
        }
    }

    /// # Safety
    /// The slab must be of this class, and on no list.
    #[inline]
    unsafe fn insert(&mut self, slab: *mut Slab) {
        // SAFETY: passed on to the caller.
        unsafe {
            ((*slab).previous, (*slab).next) = (null_mut(), self.first);
            if !self.first.is_null() {
                (*self.first).previous = slab;
            }
        }
        self.first = slab;
    }

    /// # Safety
    /// The slab must be on this list.
    #[inline]
    unsafe fn remove(&mut self, slab: *mut Slab) {
        // SAFETY: passed on to the caller.
        unsafe {
            let (previous, next) = ((*slab).previous, (*slab).next);
            *if previous.is_null() { &mut self.first } else { &mut (*previous).next } = next;
            if !next.is_null() {
                (*next).previous = previous;
            }
        }
    }
}

/// Returns null if there is no memory.
#[cfg(not(feature = "smp"))]
#[inline(always)]
pub fn take(class: Class) -> *mut u8 {
    // SAFETY: it is that class's list.
    unsafe { class.list().lock().take(class) }
}

/// # Safety
/// The block must come from [`take`] with that class, and have no further use.
#[cfg(not(feature = "smp"))]
#[inline(always)]
pub unsafe fn give(class: Class, block: *mut u8) {
    // SAFETY: passed on to the caller.
    unsafe { class.list().lock().give(block) };
}
