//! Frames and page tables made of host memory, with the real ones' rules.

use crate::{Access, Backing, Fault, MemoryUse, OutOfMemory, PAGE_BYTES, Protection, USER_END};
use core::ops::Range;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

const TOTAL_PAGES: usize = 16_384;

type Entries = RefCell<BTreeMap<usize, (Backing, Protection)>>;

thread_local! {
    static USED_PAGES: Cell<usize> = const { Cell::new(0) };
    static ACTIVE: RefCell<Weak<Entries>> = const { RefCell::new(Weak::new()) };
}

pub fn memory_use() -> MemoryUse {
    MemoryUse { total_pages: TOTAL_PAGES, free_pages: TOTAL_PAGES - USED_PAGES.get() }
}

struct Page(RefCell<[u8; PAGE_BYTES]>);

impl Drop for Page {
    fn drop(&mut self) {
        USED_PAGES.set(USED_PAGES.get() - 1);
    }
}

#[derive(Clone)]
pub struct Frame(Rc<Page>);

impl Frame {
    pub fn zeroed() -> Result<Self, OutOfMemory> {
        if USED_PAGES.get() == TOTAL_PAGES {
            return Err(OutOfMemory);
        }
        USED_PAGES.set(USED_PAGES.get() + 1);
        Ok(Self(Rc::new(Page(RefCell::new([0; PAGE_BYTES])))))
    }

    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        Self::zeroed().inspect(|frame| self.with(|bytes| frame.write(0, bytes)))
    }

    pub fn with<R>(&self, action: impl FnOnce(&mut [u8; PAGE_BYTES]) -> R) -> R {
        action(&mut self.0.0.borrow_mut())
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.with(|page| page[offset..][..bytes.len()].copy_from_slice(bytes));
    }

    pub fn references(&self) -> u32 {
        Rc::strong_count(&self.0) as u32
    }
}

pub struct PageTable(Rc<Entries>);

impl PageTable {
    pub fn new() -> Result<Self, OutOfMemory> {
        Ok(Self(Rc::default()))
    }

    pub fn activate(&self) {
        ACTIVE.set(Rc::downgrade(&self.0));
    }

    pub fn get(&mut self, address: usize) -> Option<Backing> {
        self.0.borrow().get(&address).map(|entry| entry.0.clone())
    }

    pub fn holds(&self, address: usize) -> bool {
        self.0.borrow().contains_key(&address)
    }

    pub fn map(&mut self, address: usize, page: Backing, protection: Protection) -> Result<(), OutOfMemory> {
        assert!(address < USER_END && address.is_multiple_of(PAGE_BYTES));
        let protection =
            if matches!(page, Backing::Image(_)) { protection.without_write() } else { protection };
        self.0.borrow_mut().insert(address, (page, protection));
        Ok(())
    }

    pub fn map_zeroed(&mut self, range: Range<usize>, protection: Protection) -> Result<usize, OutOfMemory> {
        let mut address = range.start;
        while address < range.end && !self.holds(address) {
            self.map(address, Backing::Frame(Frame::zeroed()?), protection)?;
            address += PAGE_BYTES;
        }
        Ok(address)
    }

    pub fn map_large(&mut self, _: usize) -> bool {
        false
    }

    pub fn unmap(&mut self, range: Range<usize>) {
        self.drain(range, &mut |_, _| {});
    }

    pub fn drain(&mut self, range: Range<usize>, take: &mut dyn FnMut(usize, Backing)) {
        assert!(range.end <= USER_END);
        self.0
            .borrow_mut()
            .extract_if(range, |_, _| true)
            .for_each(|(address, entry)| take(address, entry.0));
    }

    pub fn stop_users(&self) {}

    pub fn share(&mut self, range: Range<usize>, child: &mut Self) -> Result<(), OutOfMemory> {
        for (&address, (page, protection)) in self.0.borrow_mut().range_mut(range) {
            *protection = protection.without_write();
            child.map(address, page.clone(), *protection)?;
        }
        Ok(())
    }

    pub fn resident_pages(&self) -> usize {
        self.0.borrow().len()
    }

    pub fn restrict(&mut self, range: Range<usize>, protection: Protection) {
        assert!(range.end <= USER_END);
        for (_, (_, old)) in self.0.borrow_mut().range_mut(range) {
            *old = if old.allows(Access::Write) { protection } else { protection.without_write() };
        }
    }
}

pub fn copy_from_user(address: usize, to: &mut [u8]) -> Result<(), Fault> {
    each_page(address, to.len(), Access::Read, |page, offset, part| match page {
        Backing::Frame(frame) => {
            frame.with(|bytes| to[part.clone()].copy_from_slice(&bytes[offset..][..part.len()]))
        }
        Backing::Image(bytes) => to[part.clone()].copy_from_slice(&bytes[offset..][..part.len()]),
    })
}

pub fn copy_to_user(address: usize, from: &[u8]) -> Result<(), Fault> {
    each_page(address, from.len(), Access::Write, |page, offset, part| match page {
        Backing::Frame(frame) => frame.write(offset, &from[part]),
        Backing::Image(_) => unreachable!("the image is never writable"),
    })
}

fn each_page(
    start: usize,
    len: usize,
    access: Access,
    mut copy: impl FnMut(&Backing, usize, Range<usize>),
) -> Result<(), Fault> {
    let end = start
        .checked_add(len)
        .filter(|&end| end <= USER_END)
        .ok_or(Fault { address: USER_END, end: USER_END })?;
    let table = ACTIVE.with_borrow(Weak::upgrade).expect("no page table is active");
    let mut address = start;
    while address < end {
        let offset = address % PAGE_BYTES;
        let next = end.min(address - offset + PAGE_BYTES);
        match table.borrow().get(&(address - offset)) {
            Some((page, protection)) if protection.allows(access) => {
                copy(page, offset, address - start..next - start)
            }
            _ => return Err(Fault { address, end }),
        }
        address = next;
    }
    Ok(())
}
