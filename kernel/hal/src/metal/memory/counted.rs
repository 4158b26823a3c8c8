//! `Frame`: a counted reference to a page, which programs and files may share.
//!
//! A program or another CPU may write to a shared page at any time, so no Rust reference points into one. Its bytes are
//! only copied, by assembly code about which the compiler assumes nothing, or used as atomic words.

use super::copy::{fill_shared, move_shared};
use super::frame::{self, Reserve};
use super::{pointer, user};
use crate::{Fault, OutOfMemory, PAGE_BYTES};
use core::mem::ManuallyDrop;
use core::num::NonZeroUsize;
use core::ops::Range;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Far enough from overflow that every CPU can pass it once.
const MAX_REFERENCES: u32 = 1 << 31;

pub struct Frame(NonZeroUsize);

impl Frame {
    #[inline]
    pub fn zeroed() -> Result<Self, OutOfMemory> {
        // SAFETY: the page is new.
        Ok(unsafe { Self::first(frame::allocate_zeroed(Reserve::Untouched)?) })
    }

    /// A page that starts with `bytes`, and is zero after them.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        let new = Self::unwritten()?;
        new.write(0, bytes);
        new.fill(bytes.len()..PAGE_BYTES, 0);
        Ok(new)
    }

    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        Self::unwritten().inspect(|new| new.copy_from(0, self, 0..PAGE_BYTES))
    }

    /// The caller overwrites all of it, since it holds what its last owner left.
    pub fn unwritten() -> Result<Self, OutOfMemory> {
        // SAFETY: the page is new.
        Ok(unsafe { Self::first(frame::allocate(Reserve::Untouched)?) })
    }

    #[inline]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: `at` checks the bounds.
        unsafe { move_shared(into.as_mut_ptr(), self.at(offset, into.len()), into.len()) };
    }

    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { move_shared(self.at(offset, bytes.len()), bytes.as_ptr(), bytes.len()) };
    }

    /// One access, which acquires. `offset` is rounded down to a whole word.
    #[inline(always)]
    pub fn load_word(&self, offset: usize) -> u32 {
        self.word(offset).load(Acquire)
    }

    /// One access, which releases.
    #[inline(always)]
    pub fn store_word(&self, offset: usize, value: u32) {
        self.word(offset).store(value, Release);
    }

    #[inline(always)]
    fn word(&self, offset: usize) -> &AtomicU32 {
        // SAFETY: `at` checks the bounds, the word is aligned, and an atomic may be written by others at any time.
        unsafe { AtomicU32::from_ptr(self.at(offset & !3, 4).cast()) }
    }

    #[inline]
    pub fn fill(&self, range: Range<usize>, byte: u8) {
        // SAFETY: as in `read`.
        unsafe { fill_shared(self.at(range.start, range.len()), byte.into(), range.len()) };
    }

    /// Copies `range` of `source`, which may be this same page, to `offset`.
    #[inline]
    pub fn copy_from(&self, offset: usize, source: &Self, range: Range<usize>) {
        // SAFETY: as in `read`.
        unsafe {
            move_shared(self.at(offset, range.len()), source.at(range.start, range.len()), range.len())
        };
    }

    #[inline]
    pub fn copy_to_user(&self, range: Range<usize>, address: usize) -> Result<(), Fault> {
        // SAFETY: as in `read`.
        unsafe { user::write(address, self.at(range.start, range.len()), range.len()) }
    }

    #[inline]
    pub fn copy_from_user(&self, range: Range<usize>, address: usize) -> Result<(), Fault> {
        // SAFETY: as in `read`.
        unsafe { user::read(address, self.at(range.start, range.len()), range.len()) }
    }

    /// The bytes themselves, if there is no other reference to the page, and so no mapping of it.
    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8; PAGE_BYTES]> {
        // SAFETY: nothing else can reach the page, nor come to while `self` is borrowed.
        (self.references() == 1).then(|| unsafe { &mut *pointer(self.physical()) })
    }

    /// How many references to the page exist, mappings included.
    #[inline(always)]
    pub fn references(&self) -> u32 {
        self.count().load(Acquire)
    }

    /// No other page has this number while this one lives.
    #[inline(always)]
    pub fn id(&self) -> usize {
        self.physical() / PAGE_BYTES
    }

    /// A driver that gives this to a device keeps a clone until the device has finished.
    #[inline(always)]
    pub(crate) fn physical(&self) -> usize {
        self.0.get()
    }

    #[inline(always)]
    fn at(&self, offset: usize, len: usize) -> *mut u8 {
        if offset > PAGE_BYTES || len > PAGE_BYTES - offset {
            out_of_bounds();
        }
        pointer(self.physical() + offset)
    }

    #[inline(always)]
    fn count(&self) -> &AtomicU32 {
        // SAFETY: the page is allocated.
        unsafe { frame::word(self.physical()) }
    }

    /// As `clone`. Nobody can be cloning `self` meanwhile, so a lone reference needs no atomic addition.
    #[inline(always)]
    pub(super) fn clone_exclusive(&mut self) -> Self {
        if !cfg!(feature = "smp") || self.references() != 1 {
            return self.clone();
        }
        self.count().store(2, Relaxed);
        Self(self.0)
    }

    #[inline(always)]
    pub(super) fn into_raw(self) -> usize {
        ManuallyDrop::new(self).physical()
    }

    /// # Safety
    /// `page` must come from `into_raw`, and the result may be dropped only once for it.
    #[inline(always)]
    pub(super) unsafe fn from_raw(page: usize) -> Self {
        // SAFETY: page 0 is the firmware's.
        Self(unsafe { NonZeroUsize::new_unchecked(page) })
    }

    /// # Safety
    /// `page` must be allocated, and the caller's to give away.
    #[inline(always)]
    pub(super) unsafe fn first(page: usize) -> Self {
        // SAFETY: passed on to the caller.
        let first = unsafe { Self::from_raw(page) };
        first.count().store(1, Relaxed);
        first
    }
}

#[cold]
#[inline(never)]
fn out_of_bounds() -> ! {
    panic!("a copy passes the end of a frame")
}

impl Clone for Frame {
    #[inline]
    fn clone(&self) -> Self {
        let old = self.count().load(Relaxed);
        assert!(old < MAX_REFERENCES);
        if cfg!(feature = "smp") {
            self.count().fetch_add(1, Relaxed);
        } else {
            self.count().store(old + 1, Relaxed);
        }
        Self(self.0)
    }
}

impl Drop for Frame {
    #[inline]
    fn drop(&mut self) {
        let old = self.references();
        if old != 1 && !cfg!(feature = "smp") {
            self.count().store(old - 1, Relaxed);
        } else if old == 1 || self.count().fetch_sub(1, AcqRel) == 1 {
            // SAFETY: that was the last reference. A page table drops its own only after the TLB flush.
            unsafe { frame::free(self.physical()) };
        }
    }
}
