//! The stand-in for paging in a kernel whose image is all in memory, and is never compressed.

use crate::types::Result;
use unikiln_hal::{Frame, PAGE_BYTES};

#[derive(Clone, Copy)]
pub enum Paged {}

impl Paged {
    pub fn bytes(self) -> u64 {
        match self {}
    }

    pub fn load(self, _index: u64, _count: u64) -> Result<()> {
        match self {}
    }

    pub fn copy_absent(self, _index: u64) -> Option<Frame> {
        match self {}
    }

    pub fn whole_blocks(self, _index: u64) -> &'static [[u8; PAGE_BYTES]] {
        match self {}
    }

    pub fn block(self, _index: u64) -> &'static [u8] {
        match self {}
    }

    pub fn truncate(&mut self, _bytes: u64) {
        match *self {}
    }
}
