//! The hardware, as far as parking needs it. A CPU is a thread, and its registers are that thread's variables.

#[path = "../../src/metal/cpu_local.rs"]
pub mod cpu_local;
#[path = "../../src/metal/park/mod.rs"]
pub mod park;

use std::cell::Cell;

/// What a thread of a program has in a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Registers {
    pub vectors: usize,
    pub segment_bases: [usize; 2],
    pub table: usize,
}

thread_local!(pub static REGISTERS: Cell<Registers> = Cell::default());

pub fn set_main(main: fn(usize) -> !) {
    park::set_main(main);
}

pub mod cpu {
    use super::{REGISTERS, Registers};

    pub fn segment_bases() -> [usize; 2] {
        REGISTERS.get().segment_bases
    }

    pub fn set_segment_bases(_: [usize; 2], segment_bases: [usize; 2]) {
        REGISTERS.set(Registers { segment_bases, ..REGISTERS.get() });
    }

    pub mod vectors {
        use super::{REGISTERS, Registers};

        #[derive(Default)]
        pub struct VectorState(usize);

        impl VectorState {
            pub fn save(&mut self) {
                self.0 = REGISTERS.get().vectors;
            }

            pub fn load(&self) {
                REGISTERS.set(Registers { vectors: self.0, ..REGISTERS.get() });
            }
        }
    }
}

pub mod memory {
    pub mod frame {
        pub use unikiln_hal::{has_room, memory_use};
    }

    pub mod root {
        use crate::metal::{REGISTERS, Registers};

        pub struct TableHandle(usize);

        impl TableHandle {
            pub fn activate(&self) {
                REGISTERS.set(Registers { table: self.0, ..REGISTERS.get() });
            }
        }

        pub fn loaded() -> Option<TableHandle> {
            Some(TableHandle(REGISTERS.get().table))
        }
    }

    pub mod scattered {
        pub fn allocate_stack() -> Result<usize, unikiln_hal::OutOfMemory> {
            crate::STACKS_MADE.fetch_add(1);
            Ok(vec![0_u128; 1 << 14].leak().as_mut_ptr_range().end.expose_provenance())
        }
    }
}

pub mod smp {
    pub use unikiln_hal::smp::{cpu_count, current_cpu};

    pub fn poke(cpu: usize) {
        crate::NEEDS_ATTENTION.of(cpu).store(true);
    }

    pub fn relax(_: u32) {
        std::thread::yield_now();
    }
}

pub mod time {
    pub fn wait_until(mut is_done: impl FnMut() -> bool) {
        crate::WAITS_IN_PLACE.fetch_add(1);
        while !is_done() {
            crate::idle();
        }
    }
}
