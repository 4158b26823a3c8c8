//! An address space, which threads share and `vfork` lends. One spin lock guards all that changes in it.

use super::{Mappings, Refusal, page_start};
use crate::Result;
use core::ops::Range;
use unikiln_hal::sync::{Rank, Shared, SpinGuard, SpinLock};
use unikiln_hal::{Access, Backing, PAGE_BYTES, TableHandle};

pub struct AddressSpace {
    mappings: SpinLock<Mappings>,
    table: TableHandle,
}

impl AddressSpace {
    /// An empty one, whose mappings go below `mappings_end` unless they name an address.
    pub fn new(mappings_end: usize) -> Result<Shared<Self>> {
        Mappings::new(mappings_end).map(Self::of)
    }

    pub fn fork(&self) -> Result<Shared<Self>> {
        let copy = self.lock().fork();
        copy.map(Self::of)
    }

    fn of(mappings: Mappings) -> Shared<Self> {
        Shared::new(Self { table: mappings.table.handle(), mappings: SpinLock::new(Rank::Regions, mappings) })
    }

    /// The guard borrows whatever holds the space. So a task cannot copy to its program, which may fault, meanwhile.
    #[inline]
    pub fn lock(&self) -> SpinGuard<'_, Mappings> {
        self.mappings.lock()
    }

    /// Makes it the one that this CPU's programs run in, and that copies go through.
    #[inline]
    pub fn activate(&self) {
        self.table.activate();
    }

    /// Writes to it, whether or not it is active. Its stack does not grow.
    pub fn write(&self, address: usize, from: &[u8]) -> core::result::Result<(), Refusal> {
        self.each_page(address, from.len(), Access::Write, &mut |page, offset, part| {
            if let Backing::Frame(frame) = page {
                frame.write(offset, &from[part]);
            }
        })
    }

    /// As `write`.
    pub fn read(&self, address: usize, to: &mut [u8]) -> core::result::Result<(), Refusal> {
        self.each_page(address, to.len(), Access::Read, &mut |page, offset, part| match page {
            Backing::Frame(frame) => frame.read(offset, &mut to[part]),
            Backing::Image(bytes) => to[part.clone()].copy_from_slice(&bytes[offset..][..part.len()]),
        })
    }

    /// Shows `copy` each page, the offset in it, and the part of the `len` bytes that lies there.
    fn each_page(
        &self,
        address: usize,
        len: usize,
        access: Access,
        copy: &mut dyn FnMut(Backing, usize, Range<usize>),
    ) -> core::result::Result<(), Refusal> {
        let mut done = 0;
        while done < len {
            let at = address.saturating_add(done);
            self.resolve(at, access, 0)?;
            // The lock keeps a `fork` from sharing the page in the middle of a write.
            let table = &mut self.lock().table;
            if table.allows(page_start(at), access) {
                let bytes = (PAGE_BYTES - at % PAGE_BYTES).min(len - done);
                let page = table.get(page_start(at)).ok_or(Refusal::OutOfMemory)?;
                copy(page, at % PAGE_BYTES, done..done + bytes);
                done += bytes;
            }
        }
        Ok(())
    }
}
