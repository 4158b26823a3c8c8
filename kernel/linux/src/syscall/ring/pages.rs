//! Memory that the kernel shares with a program: a file with no name, whose frames the kernel holds too.
//!
//! The program may write anything there at any time, so no index that is read from it is trusted.

use crate::memory::regions::FileView;
use crate::{Errno, Result, mounts};
use alloc::vec::Vec;
use unikiln_fs::{FilePage, Purpose};
use unikiln_hal::{Frame, PAGE_BYTES};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub struct SharedPages {
    pub view: FileView,
    frames: Vec<Frame>,
}

impl SharedPages {
    /// `name` is for `/proc/PID/maps`.
    pub fn new(bytes: usize, name: &[u8]) -> Result<Self> {
        let (count, mut frames) = (bytes.div_ceil(PAGE_BYTES), Vec::new());
        let view = FileView::shared_memory(mounts::root(), count * PAGE_BYTES)?;
        view.file.label(name.into());
        frames.try_reserve_exact(count)?;
        for index in 0..count as u64 {
            unikiln_fs::balance();
            crate::budget::ensure_room()?;
            let Ok(FilePage::Writable(frame)) = view.file.page(index, Purpose::SharedWrite) else {
                return Err(Errno::ENOMEM);
            };
            frames.push(frame);
        }
        Ok(Self { view, frames })
    }

    pub fn len(&self) -> usize {
        self.frames.len() * PAGE_BYTES
    }

    /// The value must lie within one page.
    #[inline(always)]
    pub fn read<T: FromBytes + IntoBytes>(&self, at: usize) -> T {
        let mut value = T::new_zeroed();
        self.frames[at / PAGE_BYTES].read(at % PAGE_BYTES, value.as_mut_bytes());
        value
    }

    #[inline(always)]
    pub fn write<T: IntoBytes + Immutable>(&self, at: usize, value: &T) {
        self.frames[at / PAGE_BYTES].write(at % PAGE_BYTES, value.as_bytes());
    }

    /// An index or flags. What the program wrote before it stored the word can be read after this.
    #[inline(always)]
    pub fn load(&self, at: usize) -> u32 {
        self.frames[at / PAGE_BYTES].load_word(at % PAGE_BYTES)
    }

    /// A program that loads the word sees all that was written before it.
    #[inline(always)]
    pub fn store(&self, at: usize, value: u32) {
        self.frames[at / PAGE_BYTES].store_word(at % PAGE_BYTES, value);
    }
}
