//! Frames made of host memory, with the real ones' rules. Each counts against the test thread that made it.

use super::page_table::{copy_from_user, copy_to_user};
use crate::{Fault, MemoryUse, OutOfMemory, PAGE_BYTES};
use core::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

const TOTAL_PAGES: usize = 16_384;
const RESERVE_PAGES: usize = TOTAL_PAGES / 64;

thread_local!(static USED_PAGES: Arc<AtomicUsize> = Arc::default());

pub fn memory_use() -> MemoryUse {
    MemoryUse {
        total_pages: TOTAL_PAGES,
        free_pages: TOTAL_PAGES - USED_PAGES.with(|used| used.load(Relaxed)),
    }
}

pub fn has_room() -> bool {
    has_room_for(1)
}

pub fn has_room_for(bytes: usize) -> bool {
    memory_use().free_pages - RESERVE_PAGES >= bytes.div_ceil(PAGE_BYTES)
}

struct Page {
    bytes: Mutex<[u8; PAGE_BYTES]>,
    used_pages: Arc<AtomicUsize>,
}

impl Drop for Page {
    fn drop(&mut self) {
        self.used_pages.fetch_sub(1, Relaxed);
    }
}

#[derive(Clone)]
pub struct Frame(Arc<Page>);

impl Frame {
    pub fn zeroed() -> Result<Self, OutOfMemory> {
        if !has_room() {
            return Err(OutOfMemory);
        }
        let used_pages = USED_PAGES.with(Arc::clone);
        used_pages.fetch_add(1, Relaxed);
        Ok(Self(Arc::new(Page { bytes: Mutex::new([0; PAGE_BYTES]), used_pages })))
    }

    /// Not zeros, so that a test sees what the caller fails to overwrite.
    pub fn unwritten() -> Result<Self, OutOfMemory> {
        Self::zeroed().inspect(|frame| frame.fill(0..PAGE_BYTES, 0xa5))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, OutOfMemory> {
        Self::zeroed().inspect(|frame| frame.write(0, bytes))
    }

    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        Self::from_bytes(&*self.bytes())
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        into.copy_from_slice(&self.bytes()[offset..][..into.len()]);
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.bytes()[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn load_word(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.bytes().as_chunks().0[offset / 4])
    }

    pub fn store_word(&self, offset: usize, value: u32) {
        self.write(offset & !3, &value.to_le_bytes());
    }

    pub fn fill(&self, range: Range<usize>, byte: u8) {
        self.bytes()[range].fill(byte);
    }

    pub fn copy_from(&self, offset: usize, source: &Self, range: Range<usize>) {
        let bytes = source.bytes()[range].to_vec();
        self.write(offset, &bytes);
    }

    pub fn copy_to_user(&self, range: Range<usize>, address: usize) -> Result<(), Fault> {
        let bytes = self.bytes()[range].to_vec();
        copy_to_user(address, &bytes)
    }

    /// As on metal, what came before a fault has been copied.
    pub fn copy_from_user(&self, range: Range<usize>, address: usize) -> Result<(), Fault> {
        let mut bytes = self.bytes()[range.clone()].to_vec();
        let result = copy_from_user(address, &mut bytes);
        self.write(range.start, &bytes);
        result
    }

    pub fn bytes_mut(&mut self) -> Option<&mut [u8; PAGE_BYTES]> {
        Arc::get_mut(&mut self.0).map(|page| page.bytes.get_mut().unwrap())
    }

    pub fn references(&self) -> u32 {
        Arc::strong_count(&self.0) as u32
    }

    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr() / PAGE_BYTES
    }

    pub(super) fn bytes(&self) -> MutexGuard<'_, [u8; PAGE_BYTES]> {
        self.0.bytes.lock().unwrap()
    }
}
