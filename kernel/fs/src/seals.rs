//! The seals of `memfd_create(2)`: changes that a file in memory refuses for good.
//! Adding one takes the inode's `Mutex`, as every write and every change of size does.

use crate::Inode;
use crate::types::{Result, ensure};
use linux_raw_sys::errno::{EBUSY, EINVAL, EPERM};
use linux_raw_sys::general::{
    F_SEAL_FUTURE_WRITE, F_SEAL_GROW, F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_WRITE, S_IFREG,
};

const ALL: u32 = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_FUTURE_WRITE;

impl Inode {
    /// For a new file. Any other has `F_SEAL_SEAL` from the start.
    pub fn allow_seals(&self) {
        self.seals.store(0);
    }

    /// `None` for what is not a regular file in memory.
    pub fn seals(&self) -> Option<u32> {
        (self.kind() == S_IFREG && !self.is_on_disk()).then(|| self.seals.load())
    }

    pub fn add_seals(&self, seals: u32, is_mapped_for_writing: &dyn Fn() -> bool) -> Result<()> {
        ensure(seals & !ALL == 0, EINVAL)?;
        let _changing = self.changing.lock();
        let old = self.seals.load();
        ensure(old & F_SEAL_SEAL == 0, EPERM)?;
        // A new mapping is made and then looks at the seals, so one of the two sees the other.
        self.seals.swap(old | seals);
        ensure(seals & !old & F_SEAL_WRITE == 0 || !is_mapped_for_writing(), EBUSY)
            .inspect_err(|_| self.seals.store(old))
    }

    #[inline]
    pub fn is_sealed_against_writes(&self) -> bool {
        self.seals.load() & (F_SEAL_WRITE | F_SEAL_FUTURE_WRITE) != 0
    }

    /// Whether the seals allow a write that ends at `end`.
    #[inline]
    pub(crate) fn may_write_to(&self, end: u64) -> Result<()> {
        if self.seals.load() <= F_SEAL_SEAL {
            return Ok(());
        }
        ensure(!self.is_sealed_against_writes(), EPERM)?;
        self.may_resize(end.max(self.size()))
    }

    pub(crate) fn may_resize(&self, size: u64) -> Result<()> {
        let is_sealed = |seal| self.seals.load() & seal != 0;
        ensure(
            !(is_sealed(F_SEAL_SHRINK) && size < self.size() || is_sealed(F_SEAL_GROW) && size > self.size()),
            EPERM,
        )
    }
}
