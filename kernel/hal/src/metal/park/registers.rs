//! What a thread leaves in the CPU while the kernel handles its trap, and what a parked call must therefore take along.

use crate::metal::cpu::{segment_bases, set_segment_bases, vectors::VectorState};
use crate::metal::memory::root::{self, TableHandle};

pub struct Saved {
    vectors: VectorState,
    segment_bases: [usize; 2],
    table: Option<TableHandle>,
}

pub fn save() -> Saved {
    let mut vectors = VectorState::default();
    vectors.save();
    Saved { vectors, segment_bases: segment_bases(), table: root::loaded() }
}

/// Makes the CPU as the run loop first finds it.
pub fn reset() {
    set_segment_bases(segment_bases(), [0; 2]);
}

impl Saved {
    pub fn restore(self) {
        self.vectors.load();
        set_segment_bases(segment_bases(), self.segment_bases);
        self.table.inspect(TableHandle::activate);
    }
}
