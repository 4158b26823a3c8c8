//! A program's page table. Each entry that holds a frame owns one reference to it.
//! An entry may hold a page without being present: that is how a page with no access keeps its contents.
//!
//! When a method returns, no CPU can use a page or a right that it took away. A right that it added may still meet one
//! page fault, after which the access works.

use super::copy::move_shared;
use super::counted::Frame;
use super::entry::{
    self, ADDRESS, COUNTED, ENTRIES, LARGE, NO_EXECUTE, PRESENT, Slot, TOUCHED, USER, WRITABLE,
};
use super::root::{self, TableHandle};
use super::update::{self, Change, Covered, Update};
use super::{DIRECT_MAP, SCATTERED_BASE, frame, large, pointer};
use crate::metal::cpu::instructions::invalidate_page;
use crate::metal::smp::Stale;
use crate::{Access, Backing, LARGE_PAGE_BYTES, OutOfMemory, PAGE_BYTES, Protection, USER_END};
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

pub struct PageTable {
    root: TableHandle,
    /// Counted as they come and go, since some servers ask many times a second.
    pages: usize,
}

impl PageTable {
    pub fn new() -> Result<Self, OutOfMemory> {
        Ok(Self { root: TableHandle::new()?, pages: 0 })
    }

    #[inline]
    pub fn handle(&self) -> TableHandle {
        self.root.clone()
    }

    #[inline]
    pub fn resident_pages(&self) -> usize {
        self.pages
    }

    /// How many pages of `range` it holds, and how many of those can be written.
    pub fn count(&mut self, range: Range<usize>) -> [usize; 2] {
        let mut counts = [0; 2];
        self.update(range, Covered::Whole, &mut |_, value| {
            let pages = if value & LARGE == 0 { 1 } else { ENTRIES };
            counts = [counts[0] + pages, counts[1] + if value & WRITABLE == 0 { 0 } else { pages }];
            value
        });
        counts
    }

    pub fn get(&mut self, address: usize) -> Option<Backing> {
        let mut value = self.entry(address);
        if value & LARGE != 0 {
            value = self.make(address, 0).ok()?.get();
        }
        // SAFETY: the entry keeps its own reference.
        (value != 0).then(|| unsafe { (*ManuallyDrop::new(backing(value))).clone() })
    }

    #[inline]
    pub fn holds(&self, address: usize) -> bool {
        self.entry(address) != 0
    }

    /// Whether the access would now succeed. After a fault, that means that somebody has resolved it.
    #[inline]
    pub fn allows(&self, address: usize, access: Access) -> bool {
        let needed = match access {
            Access::Read => PRESENT,
            Access::Write => PRESENT | WRITABLE,
            Access::Execute => PRESENT | NO_EXECUTE,
        };
        (self.entry(address) ^ NO_EXECUTE) & needed == needed
    }

    /// Shows `visit` the frames of a range of whole pages, and returns whether it took them all. It stops at a page that
    /// does not allow the access or is the image's. A large page is split only for a range that is costly to copy.
    #[cfg(feature = "volumes")]
    #[inline]
    pub fn each_frame(
        &mut self,
        range: Range<usize>,
        access: Access,
        visit: &mut impl FnMut(&Frame) -> bool,
    ) -> bool {
        const LEAST_BYTES_TO_SPLIT_FOR: usize = 32 * PAGE_BYTES;
        let needed = PRESENT | COUNTED | if access == Access::Write { WRITABLE } else { 0 };
        let (may_split, mut table) = (range.len() >= LEAST_BYTES_TO_SPLIT_FOR, 0);
        assert!(range.end <= USER_END);
        range.step_by(PAGE_BYTES).all(|address| {
            if table == 0 || address.is_multiple_of(entry::span(1)) {
                let value = self.entry(address);
                let is_usable = value != 0 && (value & LARGE == 0 || may_split);
                let Some(Ok(slot)) = is_usable.then(|| self.make(address, 0)) else { return false };
                table = table_of(slot);
            }
            // SAFETY: the address lies in that table, and the entry keeps its own reference.
            unsafe {
                let value = entry::slot(table, address, 0).get();
                value & needed == needed && visit(&ManuallyDrop::new(Frame::from_raw(value & ADDRESS)))
            }
        })
    }

    /// Replaces whatever was at `address`.
    pub fn map(&mut self, address: usize, page: Backing, protection: Protection) -> Result<(), OutOfMemory> {
        let slot = self.make(address, 0)?;
        let new = match page {
            Backing::Frame(frame) => frame.into_raw() | COUNTED | flags(protection),
            Backing::Image(bytes) => {
                let start = bytes.as_ptr() as usize;
                let is_direct = (DIRECT_MAP..SCATTERED_BASE).contains(&start);
                assert!(bytes.len() == PAGE_BYTES && start.is_multiple_of(PAGE_BYTES) && is_direct);
                (start - DIRECT_MAP) | flags(protection.without_write())
            }
        };
        let old = slot.get();
        // The old page goes everywhere before the new one comes. Otherwise a thread could write to the new one while
        // another still read the old.
        if old & PRESENT != 0 && old != new && old | WRITABLE != new {
            slot.set(0);
            self.root.flush_others(Stale::Pages);
            invalidate_page(address);
        }
        slot.set(new);
        self.pages += usize::from(old == 0);
        // SAFETY: no CPU can use the old entry, unless the new one holds the same page.
        unsafe { update::release(old) };
        Ok(())
    }

    /// Maps the page at `address` with `protection`, after copying it if anything else refers to it.
    /// Returns false if there is none.
    pub fn copy_on_write(&mut self, address: usize, protection: Protection) -> Result<bool, OutOfMemory> {
        if !self.holds(address) {
            return Ok(false);
        }
        let slot = self.make(address, 0)?;
        let old = slot.get();
        // SAFETY: the entry keeps its own reference.
        let mut page = ManuallyDrop::new(unsafe { backing(old) });
        let frame = match &mut *page {
            Backing::Frame(frame) if frame.references() != 1 => frame.duplicate()?,
            Backing::Frame(_) if (old | WRITABLE) & !ADDRESS == COUNTED | flags(protection) => {
                slot.set(old | WRITABLE);
                return Ok(true);
            }
            Backing::Frame(frame) => frame.clone_exclusive(),
            Backing::Image(bytes) => Frame::from_bytes(bytes)?,
        };
        self.map(address, Backing::Frame(frame), protection).map(|()| true)
    }

    /// Maps new pages from the start of `range`, up to its end, a page that is there or the end of that part of the table.
    /// Returns where it stopped. It fails only if it has mapped nothing for want of memory.
    pub fn map_zeroed(&mut self, range: Range<usize>, protection: Protection) -> Result<usize, OutOfMemory> {
        let end = range.end.min((range.start + 1).next_multiple_of(entry::span(1))).min(USER_END);
        let table = table_of(self.make(range.start, 0)?);
        let (mut address, flags) = (range.start, COUNTED | flags(protection));
        while address < end {
            // SAFETY: the addresses lie in one table, and an unused entry is cached nowhere.
            let slot = unsafe { entry::slot(table, address, 0) };
            if slot.get() != 0 {
                break;
            }
            match Frame::zeroed() {
                Ok(frame) => slot.set(frame.into_raw() | flags),
                Err(error) if address == range.start => return Err(error),
                Err(_) => break,
            }
            address += PAGE_BYTES;
        }
        self.pages += (address - range.start) / PAGE_BYTES;
        Ok(address)
    }

    /// Maps a large page of data at an aligned address, if there is one and nothing has been mapped in its span.
    pub fn map_large(&mut self, address: usize) -> bool {
        assert!(address.is_multiple_of(LARGE_PAGE_BYTES) && address <= USER_END - LARGE_PAGE_BYTES);
        let Ok(slot) = self.make(address, 1) else { return false };
        let Some(page) = (slot.get() == 0).then(large::zeroed).flatten() else { return false };
        slot.set(page | LARGE | COUNTED | flags(Protection::READ_WRITE));
        self.pages += ENTRIES;
        true
    }

    /// Adds one to a count for the span of a large page around `address`, and returns it. The count starts again when
    /// any of the span is unmapped, restricted or shared. A span with no table of small pages has none.
    pub fn tally(&mut self, address: usize) -> u32 {
        // SAFETY: as in `entry`.
        let slot = unsafe { entry::find(self.root.table(), user_page(address)) };
        slot.filter(|slot| slot.get() & LARGE == 0).map_or(0, |slot| {
            // SAFETY: the slot lies in a table of small pages, whose word is this count.
            let count = unsafe { frame::word(table_of(slot)) };
            count.store(count.load(Relaxed).saturating_add(1), Relaxed);
            count.load(Relaxed)
        })
    }

    /// Replaces the span at an aligned address with a large page of data that reads the same, if there is one.
    /// Where nothing was mapped it holds zeros.
    pub fn collapse(&mut self, address: usize) -> bool {
        assert!(address.is_multiple_of(LARGE_PAGE_BYTES) && address <= USER_END - LARGE_PAGE_BYTES);
        let Ok(slot) = self.make(address, 1) else { return false };
        let Some(page) = large::zeroed() else { return false };
        // No thread may write to a page once it has been copied.
        let span = address..address + LARGE_PAGE_BYTES;
        self.update(span.clone(), Covered::Split, &mut |_, value| value & !PRESENT);
        self.update(span, Covered::Split, &mut |at, value| {
            // SAFETY: the entry still holds its page, and the large page is ours.
            unsafe { move_shared(pointer(page + (at - address)), pointer(value & ADDRESS), PAGE_BYTES) };
            0
        });
        // The updates covered only this slot, so its table is still there.
        slot.set(page | LARGE | COUNTED | flags(Protection::READ_WRITE));
        self.pages += ENTRIES;
        true
    }

    pub fn unmap(&mut self, range: Range<usize>) {
        // Making all of it absent first costs other CPUs one flush, and not one for each batch.
        if cfg!(feature = "smp") && range.len() > update::BATCH * PAGE_BYTES && self.root.other_users() != 0 {
            self.update(range.clone(), Covered::Whole, &mut |_, value| value & !PRESENT);
        }
        self.update(range, Covered::Whole, &mut |_, _| 0);
    }

    /// Never makes a page writable, since it may be shared: the next write faults, and decides.
    pub fn restrict(&mut self, range: Range<usize>, protection: Protection) {
        let allowed = flags(protection);
        self.update(range, Covered::Split, &mut |_, value| {
            value & (ADDRESS | COUNTED) | allowed & (value | !WRITABLE)
        });
    }

    /// Gives `child`, which must have nothing there, the pages of `ranges` too. They become read-only in both tables.
    pub fn share(
        &mut self,
        ranges: impl IntoIterator<Item = Range<usize>>,
        child: &mut Self,
    ) -> Result<(), OutOfMemory> {
        let mut copier = Copier::new(child.root.table(), 0, !WRITABLE);
        let mut update = Update::new(&self.root, &mut self.pages);
        ranges.into_iter().for_each(|range| copier.copy(&mut update, range));
        child.pages += copier.pages;
        copier.result
    }

    /// Moves the pages of `from` to `to`, in place of what was there. If it fails, `from` is as it was.
    pub fn relocate(&mut self, from: Range<usize>, to: usize) -> Result<(), OutOfMemory> {
        let target = to..user_page(to) + from.len().min(USER_END);
        assert!(target.end <= USER_END && (target.end <= from.start || from.end <= to));
        self.unmap(target.clone());
        let mut copier = Copier::new(self.root.table(), to.wrapping_sub(from.start), usize::MAX);
        copier.copy(&mut Update::new(&self.root, &mut self.pages), from.clone());
        self.pages += copier.pages;
        self.unmap(if copier.result.is_ok() { from } else { target });
        copier.result
    }

    fn entry(&self, address: usize) -> usize {
        // SAFETY: the address is in the lower half, whose tables change only through `&mut self`.
        unsafe { entry::find(self.root.table(), user_page(address)).map_or(0, Slot::get) }
    }

    /// The slot is good until tables are next freed, which only `update` does.
    fn make(&mut self, address: usize, level: usize) -> Result<&'static Slot, OutOfMemory> {
        let (root, address) = (self.root.table(), user_page(address));
        // SAFETY: as in `entry`.
        unsafe {
            // The variant that keeps no counts is the one built for size.
            match if cfg!(feature = "counts") { entry::find(root, address) } else { None } {
                Some(slot) if level == 0 && slot.get() & LARGE == 0 => Ok(slot),
                _ => entry::make(root, address, level),
            }
        }
    }

    #[inline(never)]
    fn update(&mut self, range: Range<usize>, covered: Covered, change: &mut Change) {
        // SAFETY: `self` is borrowed, and each caller's change keeps the page or unmaps it.
        unsafe { Update::new(&self.root, &mut self.pages).apply(range, covered, change) };
    }
}

impl Drop for PageTable {
    fn drop(&mut self) {
        if self.root.is_active() {
            root::switch_to(None);
        }
        self.unmap(0..1 << 47);
    }
}

/// Maps pages a second time, in unused entries of a table that its maker has borrowed.
struct Copier {
    root: usize,
    /// What is added to each address.
    offset: usize,
    /// The bits that both entries keep.
    mask: usize,
    pages: usize,
    result: Result<(), OutOfMemory>,
}

impl Copier {
    fn new(root: usize, offset: usize, mask: usize) -> Self {
        Self { root, offset, mask, pages: 0, result: Ok(()) }
    }

    fn copy(&mut self, source: &mut Update, range: Range<usize>) {
        // The last table that was written to, and which 2 MiB it maps.
        let (mut table, mut part) = (0, usize::MAX);
        let mut change = |address: usize, value: usize| {
            let address = address.wrapping_add(self.offset);
            // SAFETY: the new entry was unused, and takes a reference of its own.
            unsafe {
                if address / entry::span(1) != part {
                    match self.result.and_then(|()| entry::make(self.root, user_page(address), 0)) {
                        Ok(slot) => table = table_of(slot),
                        Err(error) => {
                            self.result = Err(error);
                            return value;
                        }
                    }
                    part = address / entry::span(1);
                }
                let slot = entry::slot(table, address, 0);
                assert!(slot.get() == 0);
                if value & COUNTED != 0 {
                    ManuallyDrop::new(Frame::from_raw(value & ADDRESS)).clone_exclusive().into_raw();
                }
                slot.set(value & self.mask);
            }
            self.pages += 1;
            value & self.mask
        };
        // SAFETY: the change keeps each page.
        unsafe { source.apply(range, Covered::Split, &mut change) };
    }
}

#[inline(always)]
fn table_of(slot: &Slot) -> usize {
    (core::ptr::from_ref(slot).addr() - DIRECT_MAP) & ADDRESS
}

#[inline(always)]
fn user_page(address: usize) -> usize {
    assert!(address < USER_END);
    address
}

fn flags(protection: Protection) -> usize {
    let bit = |access, flag| usize::from(protection.allows(access)) * flag;
    USER | TOUCHED
        | bit(Access::Read, PRESENT)
        | bit(Access::Write, WRITABLE)
        | bit(Access::Execute, NO_EXECUTE) ^ NO_EXECUTE
}

/// # Safety
/// `value` must be a small page's entry, whose reference the result takes over.
unsafe fn backing(value: usize) -> Backing {
    let page = value & ADDRESS;
    // SAFETY: `map` made the entry from just such a value.
    unsafe {
        if value & COUNTED == 0 {
            Backing::Image(super::bytes(page..page + PAGE_BYTES))
        } else {
            Backing::Frame(Frame::from_raw(page))
        }
    }
}
