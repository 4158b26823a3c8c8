//! A process's descriptor table. A call takes its own hold on a file, so another thread may close it meanwhile.

use super::OpenFile;
use crate::{Errno, Result, budget::ensure_room, errno::ensure, ids::Fd};
use alloc::vec::Vec;
use linux_raw_sys::general::{O_CLOEXEC, O_PATH};
use unikiln_hal::sync::{Rank, Shared, SpinLock};

#[derive(Clone)]
struct Entry {
    file: Shared<OpenFile>,
    closes_on_exec: bool,
}

#[derive(Default)]
struct Table {
    entries: Vec<Option<Entry>>,
    /// Every number below this is in use.
    used_below: usize,
}

impl Table {
    #[inline(always)]
    fn entry(&mut self, fd: Fd) -> Result<&mut Entry> {
        self.entries.get_mut(fd.index()).and_then(Option::as_mut).ok_or(Errno::EBADF)
    }

    fn lowest_free(&mut self, from: usize, limit: usize) -> Result {
        let mut number = from.max(self.used_below);
        while self.entries.get(number).is_some_and(Option::is_some) {
            number += 1;
        }
        if from <= self.used_below {
            self.used_below = number;
        }
        ensure(number < limit, Errno::EMFILE)?;
        ensure_room().map(|()| number)
    }

    fn replace(&mut self, number: usize, file: Shared<OpenFile>, flags: u32) -> Result<Option<Entry>> {
        self.entries.try_reserve((number + 1).saturating_sub(self.entries.len()))?;
        while self.entries.len() <= number {
            self.entries.push(None);
        }
        Ok(self.entries[number].replace(Entry { file, closes_on_exec: flags & O_CLOEXEC != 0 }))
    }
}

pub struct Descriptors(SpinLock<Table>);

impl Default for Descriptors {
    fn default() -> Self {
        Self(SpinLock::new(Rank::Descriptors, Table::default()))
    }
}

impl Descriptors {
    /// A child's copy.
    pub fn fork(&self) -> Result<Self> {
        let (own, mut entries) = (self.0.lock(), Vec::new());
        let used = own.entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        entries.try_reserve_exact(used)?;
        entries.extend_from_slice(&own.entries[..used]);
        Ok(Self(SpinLock::new(Rank::Descriptors, Table { entries, used_below: own.used_below })))
    }

    /// No descriptor is this high.
    pub fn end(&self) -> usize {
        self.0.lock().entries.len()
    }

    /// The file behind any descriptor.
    #[inline]
    pub fn file_or_path(&self, fd: Fd) -> Result<Shared<OpenFile>> {
        self.0.lock().entry(fd).map(|entry| entry.file.clone())
    }

    /// The file behind a descriptor that was not opened with `O_PATH`.
    #[inline]
    pub fn file(&self, fd: Fd) -> Result<Shared<OpenFile>> {
        let mut table = self.0.lock();
        let file = &table.entry(fd)?.file;
        ensure(!file.has_flag(O_PATH), Errno::EBADF).map(|()| file.clone())
    }

    pub fn closes_on_exec(&self, fd: Fd) -> Result<bool> {
        self.0.lock().entry(fd).map(|entry| entry.closes_on_exec)
    }

    pub fn set_closes_on_exec(&self, fd: Fd, closes: bool) -> Result<()> {
        self.0.lock().entry(fd).map(|entry| entry.closes_on_exec = closes)
    }

    /// For a call that must fail before it changes anything.
    pub fn ensure_free(&self, limit: usize) -> Result<()> {
        self.0.lock().lowest_free(0, limit).map(drop)
    }

    /// Gives `file` the lowest free number in `from..limit`. `flags` may have `O_CLOEXEC`.
    pub fn install(&self, file: Shared<OpenFile>, flags: u32, from: usize, limit: usize) -> Result {
        let mut table = self.0.lock();
        let number = table.lowest_free(from, limit)?;
        table.replace(number, file, flags).map(|_| number)
    }

    /// Returns the file that had the number. The caller has checked it against the limit.
    pub fn replace(&self, fd: Fd, file: Shared<OpenFile>, flags: u32) -> Result<Option<Shared<OpenFile>>> {
        Ok(self.0.lock().replace(fd.index(), file, flags)?.map(|entry| entry.file))
    }

    pub fn remove(&self, fd: Fd) -> Result<Shared<OpenFile>> {
        let mut table = self.0.lock();
        let entry = table.entries.get_mut(fd.index()).and_then(Option::take).ok_or(Errno::EBADF)?;
        table.used_below = table.used_below.min(fd.index());
        Ok(entry.file)
    }

    /// Lets go of every file, and of the table's own memory.
    pub fn clear(&self) {
        let table = core::mem::take(&mut *self.0.lock());
        table.entries.into_iter().flatten().for_each(|entry| OpenFile::close(entry.file));
    }
}
