//! Pages that another domain may reach, by version 1 of the grant table. None is ever taken back.

use super::hypercall::{self, Space};
use crate::PAGE_BYTES;
use crate::metal::memory::mmio::Mmio;

const ENTRY_BYTES: usize = 8;
/// The entries before this one are the tools'.
const FIRST_FREE: u32 = 8;
const PERMIT_ACCESS: u64 = 1;

pub struct Grants {
    table: Mmio,
    peer: u16,
    next: u32,
}

#[derive(Clone, Copy)]
pub struct Granted {
    pub page: Mmio,
    pub reference: u32,
}

impl Grants {
    /// There is one table, so there must be only one of these.
    pub fn new(peer: u16) -> Self {
        let (table, physical) = Mmio::shared(PAGE_BYTES);
        // SAFETY: the page is Xen's for ever.
        unsafe { hypercall::place(Space::GrantTable, physical) };
        Self { table, peer, next: FIRST_FREE }
    }

    pub fn new_page(&mut self) -> Granted {
        let (page, physical) = Mmio::shared(PAGE_BYTES);
        let entry = PERMIT_ACCESS | u64::from(self.peer) << 16 | ((physical / PAGE_BYTES) as u64) << 32;
        self.table.write(self.next as usize * ENTRY_BYTES, entry);
        self.next += 1;
        Granted { page, reference: self.next - 1 }
    }
}
