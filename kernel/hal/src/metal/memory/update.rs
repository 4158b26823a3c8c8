//! Rewriting a range of a program's page table, as Linux does with its `mmu_gather`.
//!
//! A CPU may cache an entry at any time, so the order is fixed: rewrite the entry, flush every TLB that may hold it,
//! and only then free the page or the table that it named. This CPU touches no program's memory during an update, so
//! its own flush of pages may come last.

use super::counted::Frame;
use super::entry::{self, ADDRESS, COUNTED, ENTRIES, LARGE, PRESENT, ROOT_LEVEL, Slot};
use super::root::TableHandle;
use super::{frame, large};
use crate::PAGE_BYTES;
use crate::metal::cpu::instructions::{flush_tlb, invalidate_page};
use crate::metal::smp::Stale;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

/// From this many changed pages on, one flush of everything is cheaper than one for each.
const FLUSH_ALL_FROM: usize = 32;
const SKIPPED_AT_ONCE: usize = 16;
/// How many unmapped pages can wait for other CPUs to flush.
pub const BATCH: usize = if cfg!(feature = "smp") { 128 } else { 0 };

/// What a walk does with a large page that its range covers. One that it only meets is split.
#[derive(Clone, Copy, PartialEq)]
pub enum Covered {
    Split,
    /// The change gets its entry.
    Whole,
}

/// Gets the address and value of a used entry. Returns the same page with other flags, or 0 to unmap it.
pub type Change<'a> = dyn FnMut(usize, usize) -> usize + 'a;

/// Changes to one table. They have taken effect everywhere once it is dropped.
pub struct Update<'a> {
    root: &'a TableHandle,
    /// The table's count of its pages.
    resident: &'a mut usize,
    /// How many present entries have changed, and the addresses of the first.
    changed: usize,
    addresses: [MaybeUninit<usize>; FLUSH_ALL_FROM],
    /// The value of `changed` when other CPUs last flushed.
    changed_at_flush: usize,
    /// The old entries whose pages wait for that flush.
    waiting: usize,
    entries: [MaybeUninit<usize>; BATCH],
    /// The last table that was taken out, whose word holds the number of the one before. Zero ends the list.
    tables: usize,
}

impl<'a> Update<'a> {
    #[inline(always)]
    pub fn new(root: &'a TableHandle, resident: &'a mut usize) -> Self {
        Self {
            root,
            resident,
            changed: 0,
            addresses: [const { MaybeUninit::uninit() }; _],
            changed_at_flush: 0,
            waiting: 0,
            entries: [const { MaybeUninit::uninit() }; _],
            tables: 0,
        }
    }

    /// Rewrites each used entry in `range`, and frees the tables that it covers and leaves empty.
    ///
    /// # Safety
    /// The caller must have the table to itself, and `change` must keep to what its type says.
    pub unsafe fn apply(&mut self, range: Range<usize>, covered: Covered, change: &mut Change) {
        assert!(range.end <= 1 << 47 && range.start.is_multiple_of(PAGE_BYTES));
        if !range.is_empty() {
            // SAFETY: the range is in the lower half.
            unsafe { self.visit(self.root.table(), ROOT_LEVEL, range, covered, change) };
        }
    }

    /// Returns whether an entry in the range is still used.
    ///
    /// # Safety
    /// As for `apply`. `table` must be the one at `level` that covers the range.
    unsafe fn visit(
        &mut self,
        table: usize,
        level: usize,
        range: Range<usize>,
        covered: Covered,
        change: &mut Change,
    ) -> bool {
        let (span, mut is_used) = (entry::span(level), false);
        let base = range.start & !(span * ENTRIES - 1);
        // SAFETY: passed on to the caller.
        let slots = unsafe {
            entry::reset_tally(table);
            entry::slots(table)
        };
        let mut rest = &slots[entry::index(range.start, level)..entry::index(range.end - 1, level) + 1];
        while let Some(slot) = take_next_used(&mut rest) {
            let start = base + core::ptr::from_ref(slot).addr() % PAGE_BYTES / size_of::<usize>() * span;
            let is_whole = || range.start <= start && start + span <= range.end;
            let old = slot.get();
            if level == 0 || old & LARGE != 0 && covered == Covered::Whole && is_whole() {
                let new = change(start, old);
                if new != old {
                    slot.set(new);
                    // SAFETY: the entry has been rewritten.
                    unsafe { self.note(start, old, new) };
                }
                is_used |= new != 0;
                continue;
            }
            // SAFETY: above level 0, a used entry names a table or a large page that only this one points to.
            unsafe {
                if old & LARGE != 0 {
                    large::split(slot);
                }
                let (below, part) =
                    (slot.get() & ADDRESS, start.max(range.start)..range.end.min(start + span));
                if self.visit(below, level - 1, part, covered, change) || !is_whole() {
                    is_used = true;
                } else {
                    slot.set(0);
                    frame::word(below).store((self.tables / PAGE_BYTES) as u32, Relaxed);
                    self.tables = below;
                }
            }
        }
        is_used
    }

    /// # Safety
    /// `new` must just have replaced `old` as the entry for `address`.
    #[inline(always)]
    unsafe fn note(&mut self, address: usize, old: usize, new: usize) {
        if old & PRESENT != 0 {
            self.addresses[self.changed % FLUSH_ALL_FROM].write(address);
            self.changed += 1;
        }
        if new != 0 {
            return;
        }
        *self.resident -= if old & LARGE == 0 { 1 } else { ENTRIES };
        if !cfg!(feature = "smp") {
            // SAFETY: there is no other CPU.
            return unsafe { release(old) };
        }
        if old & COUNTED != 0 {
            self.entries[self.waiting].write(old);
            self.waiting += 1;
            if self.waiting == BATCH {
                self.flush_others(Stale::Pages);
            }
        }
    }

    /// Also frees the pages that waited for it.
    #[inline(never)]
    fn flush_others(&mut self, stale: Stale) {
        if stale == Stale::Tables || self.changed != self.changed_at_flush {
            self.root.flush_others(stale);
            self.changed_at_flush = self.changed;
        }
        for old in &self.entries[..core::mem::take(&mut self.waiting)] {
            // SAFETY: `note` wrote these entries, and no other CPU can use them any more.
            unsafe { release(old.assume_init()) };
        }
    }
}

impl Drop for Update<'_> {
    fn drop(&mut self) {
        if cfg!(feature = "smp") {
            self.flush_others(if self.tables == 0 { Stale::Pages } else { Stale::Tables });
        }
        if self.root.is_active() {
            if self.tables != 0 || self.changed >= FLUSH_ALL_FROM {
                flush_tlb();
            } else {
                // SAFETY: `note` wrote that many.
                self.addresses[..self.changed]
                    .iter()
                    .for_each(|it| invalidate_page(unsafe { it.assume_init() }));
            }
        }
        while self.tables != 0 {
            let table = self.tables;
            // SAFETY: no CPU can reach the table any more.
            unsafe {
                self.tables = frame::word(table).load(Relaxed) as usize * PAGE_BYTES;
                frame::free(table);
            }
        }
    }
}

/// Most of a small program's tables are empty, so unused entries are passed over many at a time.
#[inline(always)]
fn take_next_used<'a>(slots: &mut &'a [Slot]) -> Option<&'a Slot> {
    loop {
        let slot = slots.split_off_first()?;
        if slot.get() != 0 {
            return Some(slot);
        }
        while slots.len().is_multiple_of(SKIPPED_AT_ONCE)
            && let Some((some, rest)) = slots.split_first_chunk::<SKIPPED_AT_ONCE>()
            && some.iter().fold(0, |used, slot| used | slot.get()) == 0
        {
            *slots = rest;
        }
    }
}

/// Drops what an entry held.
///
/// # Safety
/// `old` must have been replaced, and no CPU may use it afterwards.
#[inline]
pub unsafe fn release(old: usize) {
    // SAFETY: passed on to the caller.
    unsafe {
        if old & LARGE != 0 {
            large::free(old & ADDRESS);
        } else if old & COUNTED != 0 {
            drop(Frame::from_raw(old & ADDRESS));
        }
    }
}
