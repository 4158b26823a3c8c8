//! The hardware, as far as the memory code needs it. TLB flushes do nothing, but a test can watch them.

#[path = "../../../src/metal/cpu_local.rs"]
pub mod cpu_local;
pub mod memory;

pub mod cpu {
    pub mod instructions {
        use std::cell::RefCell;

        thread_local! {
            /// The pages that this CPU has been told to forget. `None` stands for all.
            pub static FORGOTTEN: RefCell<Vec<Option<usize>>> = const { RefCell::new(Vec::new()) };
        }

        pub fn invalidate_page(address: usize) {
            FORGOTTEN.with_borrow_mut(|pages| pages.push(Some(address)));
        }

        pub fn flush_tlb() {
            FORGOTTEN.with_borrow_mut(|pages| pages.push(None));
        }

        /// # Safety
        /// As on metal.
        pub unsafe fn load_root(_: usize) {
            flush_tlb();
        }
    }
}

pub mod smp;
