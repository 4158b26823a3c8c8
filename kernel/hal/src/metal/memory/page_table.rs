//! A program's page table. Each entry that holds a frame owns one reference to it.
//! An entry may hold a page without being present: that is how a page with no access keeps its contents.

use super::entry::{self, ADDRESS, ENTRIES, LARGE, NO_EXECUTE, PRESENT, ROOT_LEVEL, TOUCHED, USER, WRITABLE};
use super::frame::{self, Frame};
use super::{DIRECT_MAP, HEAP_BASE, kernel_map, large, pointer};
use crate::metal::{cpu::instructions::invalidate_page, smp};
use crate::{Access, Backing, LARGE_PAGE_BYTES, MAX_CPUS, OutOfMemory, PAGE_BYTES, Protection, USER_END};
use core::mem::ManuallyDrop;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Set, among the bits that the processor ignores, where the page is a `Frame` and not part of the image.
const COUNTED: usize = 1 << 9;
/// From this many changed pages on, one flush of everything is cheaper than one for each.
const FLUSH_ALL_FROM: usize = 32;

/// The root that each processor has loaded, or 0 for the kernel's own.
static ACTIVE: [AtomicUsize; MAX_CPUS] = [const { AtomicUsize::new(0) }; _];

#[inline(always)]
fn active() -> &'static AtomicUsize {
    &ACTIVE[smp::current_cpu()]
}

/// Drops this processor's cached translations of programs' pages.
pub fn flush() {
    let root = Some(active().load(Relaxed)).filter(|&root| root != 0).unwrap_or_else(kernel_map::root);
    // SAFETY: a table is unloaded before it is freed, and each has the kernel's upper half.
    unsafe { kernel_map::load_root(root) };
}

pub fn deactivate() {
    if active().swap(0, Relaxed) != 0 {
        flush();
    }
}

/// What a walk does with a large page that its range covers. One that it only meets is split.
#[derive(Clone, Copy, PartialEq)]
enum Covered {
    Split,
    /// `change` gets its entry.
    Whole,
}

pub struct PageTable {
    root: usize,
    /// Counted as they come and go, since some servers ask many times a second.
    pages: usize,
}

impl PageTable {
    pub fn new() -> Result<Self, OutOfMemory> {
        let root = frame::allocate_zeroed()?;
        for index in kernel_map::ROOT_ENTRIES {
            // SAFETY: both are root tables.
            unsafe { *pointer::<usize>(root).add(index) = *pointer::<usize>(kernel_map::root()).add(index) };
        }
        Ok(Self { root, pages: 0 })
    }

    /// Makes this the table that programs run in, and that copies go through.
    pub fn activate(&self) {
        if active().load(Relaxed) != self.root {
            active().store(self.root, Relaxed);
            flush();
        }
    }

    /// Holds the other processors that run in this table still, until the kernel is next left.
    #[inline]
    pub fn stop_users(&self) {
        self.other_users().for_each(smp::stop);
    }

    #[inline(always)]
    fn other_users(&self) -> impl Iterator<Item = usize> {
        (0..smp::cpu_count())
            .filter(|&cpu| cpu != smp::current_cpu() && ACTIVE[cpu].load(Relaxed) == self.root)
    }

    pub fn get(&mut self, address: usize) -> Option<Backing> {
        // SAFETY: the address is in the lower half, and the entry keeps its own reference.
        unsafe {
            let mut value = *entry::find(self.root, user_page(address))?;
            if value & LARGE != 0 {
                value = *entry::make(self.root, address, 0).ok()?;
            }
            (value != 0).then(|| (*ManuallyDrop::new(backing(value))).clone())
        }
    }

    pub fn holds(&self, address: usize) -> bool {
        // SAFETY: as in `get`.
        unsafe { entry::find(self.root, user_page(address)).is_some_and(|slot| *slot != 0) }
    }

    /// Replaces whatever was at `address`.
    pub fn map(&mut self, address: usize, page: Backing, protection: Protection) -> Result<(), OutOfMemory> {
        // SAFETY: as in `get`.
        let slot = unsafe { entry::make(self.root, user_page(address), 0)? };
        let value = match page {
            Backing::Frame(frame) => frame.into_raw() | COUNTED | flags(protection),
            Backing::Image(bytes) => {
                let start = bytes.as_ptr() as usize;
                assert!(bytes.len() == PAGE_BYTES && start.is_multiple_of(PAGE_BYTES) && start < HEAP_BASE);
                (start - DIRECT_MAP) | flags(protection.without_write())
            }
        };
        // SAFETY: the old entry's reference is dropped once, and no program runs before the flush.
        unsafe {
            let old = slot.replace(value);
            if old != 0 {
                self.stop_users();
                invalidate_page(address);
                drop(backing(old));
            } else {
                self.pages += 1;
            }
        }
        Ok(())
    }

    /// Maps new pages from the start of `range`, up to its end, a page that is there or the end of that part of the table.
    /// Returns where it stopped. It fails only if it has mapped nothing for want of memory.
    pub fn map_zeroed(&mut self, range: Range<usize>, protection: Protection) -> Result<usize, OutOfMemory> {
        let (end, flags) = (
            range.end.min((range.start + 1).next_multiple_of(entry::span(1))).min(USER_END),
            COUNTED | flags(protection),
        );
        // SAFETY: as in `get`. The slots lie side by side in one table, and an unused one is cached nowhere.
        unsafe {
            let (mut slot, mut address) = (entry::make(self.root, user_page(range.start), 0)?, range.start);
            while address < end && *slot == 0 {
                match Frame::zeroed() {
                    Ok(frame) => *slot = frame.into_raw() | flags,
                    Err(error) if address == range.start => return Err(error),
                    Err(_) => break,
                }
                (slot, address) = (slot.add(1), address + PAGE_BYTES);
            }
            self.pages += (address - range.start) / PAGE_BYTES;
            Ok(address)
        }
    }

    /// Maps a large page of data at an aligned address, if there is one and nothing has been mapped in its span.
    pub fn map_large(&mut self, address: usize) -> bool {
        assert!(address.is_multiple_of(LARGE_PAGE_BYTES) && address + LARGE_PAGE_BYTES <= USER_END);
        // SAFETY: as in `get`. An unused entry is cached nowhere.
        unsafe {
            let Ok(slot) = entry::make(self.root, address, 1) else { return false };
            let Some(page) = (*slot == 0).then(large::zeroed).flatten() else { return false };
            *slot = page | LARGE | COUNTED | flags(Protection::READ_WRITE);
        }
        self.pages += ENTRIES;
        true
    }

    pub fn unmap(&mut self, range: Range<usize>) {
        // SAFETY: the result replaces the entry.
        self.update(range, Covered::Whole, |_, value| unsafe { release(value) });
    }

    /// Unmaps the range, and hands over each page with its address.
    pub fn drain(&mut self, range: Range<usize>, take: &mut dyn FnMut(usize, Backing)) {
        self.update(range, Covered::Split, |address, value| {
            // SAFETY: the entry is cleared, so its reference moves out.
            take(address, unsafe { backing(value) });
            0
        });
    }

    /// Never makes a page writable, since it may be shared: the next write faults, and decides.
    pub fn restrict(&mut self, range: Range<usize>, protection: Protection) {
        let allowed = flags(protection);
        self.update(range, Covered::Split, |_, value| {
            value & (ADDRESS | COUNTED) | allowed & (value | !WRITABLE)
        });
    }

    /// Gives `child` the pages of `range` too, and makes them read-only in both tables.
    pub fn share(&mut self, range: Range<usize>, child: &mut Self) -> Result<(), OutOfMemory> {
        let mut result = Ok(());
        self.update(range, Covered::Split, |address, value| {
            // SAFETY: as in `get`. The child's entry was unused, and takes a reference of its own.
            result = result.and_then(|()| unsafe {
                let slot = entry::make(child.root, address, 0)?;
                assert!(*slot == 0);
                core::mem::forget((*ManuallyDrop::new(backing(value))).clone());
                *slot = value & !WRITABLE;
                child.pages += 1;
                Ok(())
            });
            value & !WRITABLE
        });
        result
    }

    pub fn resident_pages(&self) -> usize {
        self.pages
    }

    fn update(
        &mut self,
        range: Range<usize>,
        covered: Covered,
        mut change: impl FnMut(usize, usize) -> usize,
    ) {
        assert!(range.end <= USER_END && range.start.is_multiple_of(PAGE_BYTES));
        self.stop_users();
        // A processor may cache an entry at any time, so each is invalidated only once it has been rewritten.
        let (mut stale, mut changed) = ([0; FLUSH_ALL_FROM], 0);
        let mut apply = |address, value| {
            let new = change(address, value);
            if new == 0 {
                self.pages -= if value & LARGE == 0 { 1 } else { ENTRIES };
            }
            if new != value && value & PRESENT != 0 {
                stale[changed % FLUSH_ALL_FROM] = address;
                changed += 1;
            }
            new
        };
        // SAFETY: the range is in the lower half, and no program runs before the flush.
        let freed_tables = unsafe { visit(self.root, ROOT_LEVEL, range, covered, &mut apply) };
        if active().load(Relaxed) != self.root {
            return;
        }
        if freed_tables || changed >= FLUSH_ALL_FROM {
            flush();
        } else {
            stale[..changed].iter().copied().for_each(invalidate_page);
        }
    }
}

impl Drop for PageTable {
    fn drop(&mut self) {
        assert!(self.other_users().next().is_none());
        if active().load(Relaxed) == self.root {
            deactivate();
        }
        // SAFETY: no processor has the table loaded.
        unsafe {
            visit(self.root, ROOT_LEVEL, 0..1 << 47, Covered::Whole, &mut |_, value| release(value));
            frame::free(self.root);
        }
    }
}

/// Rewrites each used entry in `range`. Tables that the range covers and leaves empty are freed: returns whether any was.
///
/// # Safety
/// `table` must be a program's table of that level, and the caller must flush what changes.
unsafe fn visit(
    table: usize,
    level: usize,
    range: Range<usize>,
    covered: Covered,
    change: &mut dyn FnMut(usize, usize) -> usize,
) -> bool {
    let (mut address, mut freed) = (range.start, false);
    if level == 0 {
        // SAFETY: the range lies within this table.
        let entries = unsafe {
            core::slice::from_raw_parts_mut(entry::slot(table, address, 0), range.len().div_ceil(PAGE_BYTES))
        };
        for (index, value) in entries.iter_mut().enumerate().filter(|(_, value)| **value != 0) {
            *value = change(address + index * PAGE_BYTES, *value);
        }
        return false;
    }
    while address < range.end {
        let end = ((address | (entry::span(level) - 1)) + 1).min(range.end);
        // SAFETY: above level 0, a used entry names a table or a large page that only this one points to.
        unsafe {
            let (slot, is_whole) =
                (&mut *entry::slot(table, address, level), end - address == entry::span(level));
            if *slot & LARGE != 0 && is_whole && covered == Covered::Whole {
                *slot = change(address, *slot);
            } else if *slot & LARGE != 0 {
                large::split(slot);
            }
            let below = *slot & ADDRESS;
            if *slot != 0 && *slot & LARGE == 0 {
                freed |= visit(below, level - 1, address..end, covered, change);
                if is_whole && (*pointer::<[usize; ENTRIES]>(below)).iter().all(|&e| e == 0) {
                    *slot = 0;
                    frame::free(below);
                    freed = true;
                }
            }
        }
        address = end;
    }
    freed
}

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

/// Drops what an entry holds, and returns an unused one.
///
/// # Safety
/// `value` must be a used entry, which the result replaces.
#[inline]
unsafe fn release(value: usize) -> usize {
    // SAFETY: passed on to the caller.
    unsafe { if value & LARGE == 0 { drop(backing(value)) } else { large::free(value & ADDRESS) } }
    0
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
