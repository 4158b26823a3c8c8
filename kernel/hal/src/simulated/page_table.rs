//! Page tables as ordered maps, with the real ones' rules, and copies through the one that this thread has activated.

use crate::{Access, Backing, Fault, Frame, OutOfMemory, PAGE_BYTES, Protection, USER_END};
use core::ops::Range;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Entries = BTreeMap<usize, (Backing, Protection)>;

thread_local!(static ACTIVE: RefCell<TableHandle> = RefCell::new(TableHandle(Arc::default())));

#[derive(Clone)]
pub struct TableHandle(Arc<Mutex<Entries>>);

impl TableHandle {
    pub fn activate(&self) {
        ACTIVE.set(self.clone());
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct PageTable(TableHandle);

impl PageTable {
    pub fn new() -> Result<Self, OutOfMemory> {
        Ok(Self(TableHandle(Arc::default())))
    }

    pub fn handle(&self) -> TableHandle {
        self.0.clone()
    }

    pub fn resident_pages(&self) -> usize {
        self.0.entries().len()
    }

    pub fn get(&mut self, address: usize) -> Option<Backing> {
        self.0.entries().get(&page_of(address)).map(|entry| entry.0.clone())
    }

    pub fn count(&mut self, range: Range<usize>) -> [usize; 2] {
        let held = || range.clone().step_by(PAGE_BYTES).filter(|&page| self.holds(page));
        [held().count(), held().filter(|&page| self.allows(page, Access::Write)).count()]
    }

    pub fn holds(&self, address: usize) -> bool {
        self.0.entries().contains_key(&page_of(address))
    }

    pub fn allows(&self, address: usize, access: Access) -> bool {
        self.0.entries().get(&page_of(address)).is_some_and(|entry| entry.1.allows(access))
    }

    pub fn each_frame(
        &mut self,
        range: Range<usize>,
        access: Access,
        visit: &mut impl FnMut(&Frame) -> bool,
    ) -> bool {
        range.step_by(PAGE_BYTES).all(|address| {
            self.allows(address, access)
                && matches!(self.get(address), Some(Backing::Frame(frame)) if visit(&frame))
        })
    }

    pub fn map(&mut self, address: usize, page: Backing, protection: Protection) -> Result<(), OutOfMemory> {
        let protection =
            if matches!(page, Backing::Image(_)) { protection.without_write() } else { protection };
        self.0.entries().insert(page_of(address), (page, protection));
        Ok(())
    }

    pub fn copy_on_write(&mut self, address: usize, protection: Protection) -> Result<bool, OutOfMemory> {
        let frame = match self.get(address) {
            None => return Ok(false),
            Some(Backing::Frame(frame)) if frame.references() == 2 => frame,
            Some(Backing::Frame(frame)) => frame.duplicate()?,
            Some(Backing::Image(bytes)) => Frame::from_bytes(bytes)?,
        };
        self.map(address, Backing::Frame(frame), protection).map(|()| true)
    }

    pub fn map_zeroed(&mut self, range: Range<usize>, protection: Protection) -> Result<usize, OutOfMemory> {
        let mut address = range.start;
        while address < range.end && !self.holds(address) {
            match Frame::zeroed() {
                Ok(frame) => self.map(address, Backing::Frame(frame), protection)?,
                Err(error) if address == range.start => return Err(error),
                Err(_) => break,
            }
            address += PAGE_BYTES;
        }
        Ok(address)
    }

    pub fn map_large(&mut self, _: usize) -> bool {
        false
    }

    pub fn tally(&mut self, _: usize) -> u32 {
        0
    }

    pub fn collapse(&mut self, _: usize) -> bool {
        false
    }

    pub fn unmap(&mut self, range: Range<usize>) {
        self.0.entries().extract_if(range, |_, _| true).for_each(drop);
    }

    pub fn restrict(&mut self, range: Range<usize>, protection: Protection) {
        for (_, (_, old)) in self.0.entries().range_mut(range) {
            *old = if old.allows(Access::Write) { protection } else { protection.without_write() };
        }
    }

    pub fn share(
        &mut self,
        ranges: impl IntoIterator<Item = Range<usize>>,
        child: &mut Self,
    ) -> Result<(), OutOfMemory> {
        for range in ranges {
            for (&address, (page, protection)) in self.0.entries().range_mut(range) {
                *protection = protection.without_write();
                assert!(!child.holds(address));
                child.map(address, page.clone(), *protection)?;
            }
        }
        Ok(())
    }

    pub fn relocate(&mut self, from: Range<usize>, to: usize) -> Result<(), OutOfMemory> {
        assert!(to + from.len() <= from.start || from.end <= to);
        self.unmap(to..to + from.len());
        let mut entries = self.0.entries();
        let moved: Vec<_> = entries.extract_if(from.clone(), |_, _| true).collect();
        entries.extend(moved.into_iter().map(|(address, entry)| (page_of(address - from.start + to), entry)));
        Ok(())
    }
}

impl Drop for PageTable {
    fn drop(&mut self) {
        self.0.entries().clear();
    }
}

fn page_of(address: usize) -> usize {
    assert!(address < USER_END);
    address - address % PAGE_BYTES
}

pub fn copy_from_user(address: usize, to: &mut [u8]) -> Result<(), Fault> {
    each_page(address, to.len(), Access::Read, |page, offset, part| match page {
        Backing::Frame(frame) => frame.read(offset, &mut to[part]),
        Backing::Image(bytes) => to[part.clone()].copy_from_slice(&bytes[offset..][..part.len()]),
    })
}

pub fn copy_to_user(address: usize, from: &[u8]) -> Result<(), Fault> {
    each_page(address, from.len(), Access::Write, |page, offset, part| {
        writable(page).write(offset, &from[part])
    })
}

pub fn try_value_from_user(address: usize, to: &mut [u8]) -> bool {
    copy_from_user(address, to).is_ok()
}

pub fn try_value_to_user(address: usize, from: &[u8]) -> bool {
    copy_to_user(address, from).is_ok()
}

pub fn load_user_u32(address: usize) -> Result<u32, Fault> {
    let mut bytes = [0; 4];
    copy_from_user(address, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

pub fn compare_exchange_user_u32(address: usize, expected: u32, new: u32) -> Result<u32, Fault> {
    let mut old = 0;
    each_page(address, 4, Access::Write, |page, offset, _| {
        let mut bytes = writable(page).bytes();
        let word = bytes[offset..].first_chunk_mut().expect("the word is aligned");
        old = u32::from_le_bytes(*word);
        if old == expected {
            *word = new.to_le_bytes();
        }
    })?;
    Ok(old)
}

fn writable(page: &Backing) -> &Frame {
    let Backing::Frame(frame) = page else { unreachable!("the image is never writable") };
    frame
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
    let table = ACTIVE.with_borrow(TableHandle::clone);
    let mut address = start;
    while address < end {
        let offset = address % PAGE_BYTES;
        let next = end.min(address - offset + PAGE_BYTES);
        match table.entries().get(&(address - offset)) {
            Some((page, protection)) if protection.allows(access) => {
                copy(page, offset, address - start..next - start)
            }
            _ => return Err(Fault { address, end }),
        }
        address = next;
    }
    Ok(())
}
