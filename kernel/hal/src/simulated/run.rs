//! Pages that are filled once and then kept. They count against no machine's memory.

use crate::{OutOfMemory, PAGE_BYTES};

pub struct Run(Vec<[u8; PAGE_BYTES]>);

impl Run {
    pub fn new(count: usize) -> Result<Self, OutOfMemory> {
        Ok(Self(vec![[0xa5; PAGE_BYTES]; count]))
    }

    pub fn pages(&mut self) -> &mut [[u8; PAGE_BYTES]] {
        &mut self.0
    }

    pub fn keep(self) -> &'static [[u8; PAGE_BYTES]] {
        self.0.leak()
    }
}
