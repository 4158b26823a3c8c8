//! The simulated machine has no disk, so this has no values.

use crate::{DiskError, Frame};
use core::ops::Range;

pub enum Disk {}

pub type FramePart<'a> = (u64, &'a Frame, Range<usize>);

pub fn crc32c() -> Option<fn(u32, &[u8]) -> u32> {
    None
}

impl Disk {
    pub fn all() -> &'static [Self] {
        &[]
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn bytes(&self) -> u64 {
        match *self {}
    }

    pub fn is_read_only(&self) -> bool {
        match *self {}
    }

    pub fn read(&self, _: u64, _: &mut [u8]) -> Result<(), DiskError> {
        match *self {}
    }

    pub fn write(&self, _: &[(u64, &[u8])]) -> Result<(), DiskError> {
        match *self {}
    }

    pub fn read_frames(&self, _: &[FramePart]) -> Result<(), DiskError> {
        match *self {}
    }

    pub fn write_frames(&self, _: &[FramePart]) -> Result<(), DiskError> {
        match *self {}
    }

    pub fn flush(&self) -> Result<(), DiskError> {
        match *self {}
    }
}
