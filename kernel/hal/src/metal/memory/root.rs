//! The root of a program's page table, and which CPUs have it loaded.
//!
//! A CPU keeps a table loaded until it needs another, even while it idles. It holds a reference to the root meanwhile,
//! and is among the root's users from before it loads it until after it has loaded the next.

use super::frame::{self, Reserve};
use super::{entry, kernel_map};
use crate::OutOfMemory;
use crate::metal::cpu::instructions::load_root;
use crate::metal::cpu_local::{CpuLocal, cpu_local};
use crate::metal::smp::{self, Stale, Users};
use crate::sync::Shared;

/// `None` stands for the kernel's own table, which maps no program.
static LOADED: CpuLocal<Option<TableHandle>> = cpu_local!(None);

struct Root {
    table: usize,
    users: Users,
}

/// What it takes to switch to a page table, with no lock. Once the table has been dropped, this maps nothing.
#[derive(Clone)]
pub struct TableHandle(Shared<Root>);

impl TableHandle {
    pub(super) fn new() -> Result<Self, OutOfMemory> {
        let table = frame::allocate_zeroed(Reserve::Untouched)?;
        for index in kernel_map::ROOT_ENTRIES {
            // SAFETY: both are root tables.
            unsafe { entry::slots(table)[index].set(entry::slots(kernel_map::root())[index].get()) };
        }
        Ok(Self(Shared::new(Root { table, users: Users::default() })))
    }

    /// Makes this the table that programs run in on this CPU, and that its copies go through.
    #[inline]
    pub fn activate(&self) {
        if !self.is_active() {
            switch_to(Some(self.clone()));
        }
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        // SAFETY: the reference ends here.
        unsafe { LOADED.get() }.as_ref().is_some_and(|loaded| Shared::ptr_eq(&loaded.0, &self.0))
    }

    #[inline(always)]
    pub(super) fn table(&self) -> usize {
        self.0.table
    }

    /// The other CPUs that may have cached an entry as it was before this call, one bit each.
    #[inline(always)]
    pub(super) fn other_users(&self) -> u32 {
        self.0.users.others(smp::current_cpu())
    }

    /// Returns once no other CPU can use an entry as it was before this call.
    #[inline(always)]
    pub(super) fn flush_others(&self, stale: Stale) {
        smp::flush(self.other_users(), stale);
    }
}

#[cfg(feature = "volumes")]
pub fn loaded() -> Option<TableHandle> {
    // SAFETY: the reference ends here.
    unsafe { LOADED.get() }.clone()
}

/// Loads another table than the one that is loaded, and returns that one.
#[inline(never)]
pub fn switch_to(next: Option<TableHandle>) -> Option<TableHandle> {
    let cpu = smp::current_cpu();
    let table = next.as_ref().map_or_else(kernel_map::root, |next| {
        next.0.users.join(cpu);
        next.table()
    });
    // SAFETY: each root has the kernel's upper half, and `LOADED` keeps it alive. The reference to that ends here.
    let previous = unsafe {
        load_root(table);
        core::mem::replace(LOADED.get(), next)
    };
    previous.inspect(|previous| previous.0.users.leave(cpu))
}

impl Drop for Root {
    fn drop(&mut self) {
        // SAFETY: no CPU has it loaded, and the `PageTable` freed all below it.
        unsafe { frame::free(self.table) };
    }
}
