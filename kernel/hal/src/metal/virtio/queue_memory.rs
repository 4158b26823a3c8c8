//! The three parts of a split virtqueue (section 2.7), in the memory that it shares with its device.
//!
//! Every id and count is reduced to the queue's size before use. So no access leaves that memory, whatever the device
//! writes, and none needs a further check.

use super::Rings;
use crate::PAGE_BYTES;
use crate::metal::memory::mmio::Mmio;

pub const USED_ALIGNMENT: usize = 64;

#[repr(C)]
struct Descriptor {
    address: u64,
    bytes: u32,
    flags: u16,
    next: u16,
}

/// What both rings start with. Their entries follow, and then the count at which the other side wants to be told.
#[repr(C)]
struct RingHeader {
    flags: u16,
    count: u16,
}

pub struct QueueMemory {
    descriptors: usize,
    available: usize,
    used: usize,
    /// The number of entries, less one.
    mask: usize,
}

/// Reads or writes one field, which the device may be using too.
macro_rules! shared {
    ($place:expr => $value:expr) => {{
        let value = $value;
        // SAFETY: the place is an aligned integer within the queue's memory, which is never freed.
        unsafe { (&raw mut $place).write_volatile(value) }
    }};
    ($place:expr) => {
        // SAFETY: as above.
        unsafe { (&raw const $place).read_volatile() }
    };
}

impl QueueMemory {
    /// `size` is a power of two. A legacy PCI device wants the used ring on a page of its own.
    pub fn new(size: u16, has_fixed_layout: bool) -> (Self, Rings) {
        let mask = usize::from(size.saturating_sub(1));
        let available_at = (mask + 1) * size_of::<Descriptor>();
        let alignment = if has_fixed_layout { PAGE_BYTES } else { USED_ALIGNMENT };
        let used_at = (available_at + 8 + 2 * mask).next_multiple_of(alignment);
        let (memory, physical) = Mmio::shared(used_at + 14 + 8 * mask);
        let base = memory.address();
        (
            Self { descriptors: base, available: base + available_at, used: base + used_at, mask },
            Rings { descriptors: physical, available: physical + available_at, used: physical + used_at },
        )
    }

    #[inline(always)]
    fn descriptor(&self, id: u16) -> *mut Descriptor {
        (self.descriptors as *mut Descriptor).wrapping_add(usize::from(id) & self.mask)
    }

    #[inline(always)]
    fn entry<T>(ring: usize, index: usize) -> *mut T {
        ((ring + size_of::<RingHeader>()) as *mut T).wrapping_add(index)
    }

    /// Leaves `next` as it is, and returns it.
    #[inline(always)]
    pub fn describe(&self, id: u16, address: usize, bytes: usize, flags: u16) -> u16 {
        let descriptor = self.descriptor(id);
        shared!((*descriptor).address => address as u64);
        shared!((*descriptor).bytes => bytes as u32);
        shared!((*descriptor).flags => flags);
        shared!((*descriptor).next)
    }

    #[inline(always)]
    pub fn flags(&self, id: u16) -> u16 {
        shared!((*self.descriptor(id)).flags)
    }

    #[inline(always)]
    pub fn set_flags(&self, id: u16, flags: u16) {
        shared!((*self.descriptor(id)).flags => flags);
    }

    #[inline(always)]
    pub fn next(&self, id: u16) -> u16 {
        shared!((*self.descriptor(id)).next)
    }

    #[inline(always)]
    pub fn set_next(&self, id: u16, next: u16) {
        shared!((*self.descriptor(id)).next => next);
    }

    /// Fills the entry for the chain that follows `count` others.
    #[inline(always)]
    pub fn set_available(&self, count: u16, head: u16) {
        shared!(*Self::entry::<u16>(self.available, usize::from(count) & self.mask) => head);
    }

    #[inline(always)]
    pub fn set_available_count(&self, count: u16) {
        shared!((*(self.available as *mut RingHeader)).count => count);
    }

    #[inline(always)]
    pub fn set_available_flags(&self, flags: u16) {
        shared!((*(self.available as *mut RingHeader)).flags => flags);
    }

    #[cfg(feature = "network")]
    #[inline(always)]
    pub fn set_used_event(&self, count: u16) {
        shared!(*Self::entry::<u16>(self.available, self.mask + 1) => count);
    }

    /// The head of the chain that came back after `count` others, and the bytes that the device wrote to it.
    #[inline(always)]
    pub fn used(&self, count: u16) -> (u16, usize) {
        let entry = Self::entry::<[u32; 2]>(self.used, usize::from(count) & self.mask);
        (shared!((*entry)[0]) as u16, shared!((*entry)[1]) as usize)
    }

    #[inline(always)]
    pub fn used_count(&self) -> u16 {
        shared!((*(self.used as *mut RingHeader)).count)
    }

    #[inline(always)]
    pub fn used_flags(&self) -> u16 {
        shared!((*(self.used as *mut RingHeader)).flags)
    }

    #[inline(always)]
    pub fn available_event(&self) -> u16 {
        shared!(*Self::entry::<[u32; 2]>(self.used, self.mask + 1).cast::<u16>())
    }
}
