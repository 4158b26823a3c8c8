//! What a thread leaves in the CPU while the kernel handles its trap, and what a parked call must therefore take along.

use crate::metal::cpu::{segment_bases, set_segment_bases, vectors::VectorState};
use crate::metal::memory::root::{self, TableHandle};

pub struct Saved {
    segment_bases: [usize; 2],
    program: Option<(VectorState, Option<TableHandle>)>,
}

pub fn save_for_call() -> Saved {
    let mut vectors = VectorState::default();
    vectors.save();
    Saved { segment_bases: segment_bases(), program: Some((vectors, root::loaded())) }
}

/// A spare has no thread. Its run loop only remembers the segment bases, and loads the rest for the next thread.
pub fn save_for_spare() -> Saved {
    Saved { segment_bases: segment_bases(), program: None }
}

/// Makes the CPU as the run loop first finds it.
pub fn reset() {
    set_segment_bases(segment_bases(), [0; 2]);
}

impl Saved {
    pub fn restore(self) {
        set_segment_bases(segment_bases(), self.segment_bases);
        if let Some((vectors, table)) = self.program {
            vectors.load();
            table.inspect(TableHandle::activate);
        }
    }
}
