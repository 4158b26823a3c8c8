//! Pages that another domain may reach, by version 1 of the grant table. None is ever taken back.

use super::hypercall::{self, Space};
use crate::PAGE_BYTES;
use crate::metal::memory::mmio::Mmio;
use crate::sync::{AtomicU32, Once};

const ENTRY_BYTES: usize = 8;
/// The entries before this one are the tools'.
const FIRST_FREE: u32 = 8;
const PERMIT_ACCESS: u64 = 1;

static TABLE: Once<Mmio> = Once::new();
static NEXT: AtomicU32 = AtomicU32::new(FIRST_FREE);

#[derive(Clone, Copy)]
pub struct Granted {
    pub page: Mmio,
    pub reference: u32,
    #[cfg(feature = "volumes")]
    pub physical: usize,
}

/// Devices are opened before the other CPUs start.
pub fn new_page(peer: u16) -> Granted {
    let table = TABLE.get().unwrap_or_else(|| {
        let (table, physical) = Mmio::shared(PAGE_BYTES);
        // SAFETY: the page is Xen's for ever.
        unsafe { hypercall::place(Space::GrantTable, physical) };
        TABLE.set(table)
    });
    let ((page, physical), reference) = (Mmio::shared(PAGE_BYTES), NEXT.fetch_add(1));
    let entry = PERMIT_ACCESS | u64::from(peer) << 16 | ((physical / PAGE_BYTES) as u64) << 32;
    table.write(reference as usize * ENTRY_BYTES, entry);
    Granted {
        page,
        reference,
        #[cfg(feature = "volumes")]
        physical,
    }
}
