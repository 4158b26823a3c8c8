//! A process's descriptor table. Each entry holds its file once.

use super::FileId;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{O_CLOEXEC, RLIMIT_NOFILE};

#[derive(Clone, Copy)]
pub struct Descriptor {
    file: u32,
    pub closes_on_exec: bool,
}

impl Descriptor {
    pub fn file(self) -> FileId {
        self.file as FileId
    }
}

#[derive(Clone, Default)]
pub struct Descriptors {
    entries: Vec<Option<Descriptor>>,
    /// Every number below this is in use.
    used_below: usize,
}

impl Descriptors {
    pub fn end(&self) -> usize {
        self.entries.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, Descriptor)> + use<'_> {
        self.entries.iter().enumerate().filter_map(|(number, entry)| Some((number, (*entry)?)))
    }

    pub fn file(&self, number: usize) -> Option<FileId> {
        self.entries.get(number)?.map(Descriptor::file)
    }

    #[inline]
    pub fn get(&mut self, number: i32) -> Result<&mut Descriptor> {
        self.entries.get_mut(number as usize).and_then(Option::as_mut).ok_or(Errno::EBADF)
    }

    /// Returns the file that had the number. `flags` may have `O_CLOEXEC`.
    pub fn replace(&mut self, number: usize, file: FileId, flags: u32) -> Option<FileId> {
        if self.entries.len() <= number {
            self.entries.resize(number + 1, None);
        }
        let entry = Descriptor { file: file as u32, closes_on_exec: flags & O_CLOEXEC != 0 };
        self.entries[number].replace(entry).map(Descriptor::file)
    }

    fn lowest_free(&mut self, from: usize) -> usize {
        let mut number = from.max(self.used_below);
        while self.entries.get(number).is_some_and(Option::is_some) {
            number += 1;
        }
        if from <= self.used_below {
            self.used_below = number;
        }
        number
    }
}

impl Kernel {
    /// The number that the next file will get, for calls that must fail before they change anything.
    pub fn free_descriptor(&mut self, from: usize) -> Result {
        ensure(crate::memory::has_headroom(), Errno::ENOMEM)?;
        let process = self.process();
        Some(process.descriptors.lowest_free(from))
            .filter(|&number| number < process.limit(RLIMIT_NOFILE))
            .ok_or(Errno::EMFILE)
    }

    /// Moves the caller's hold on `file` to a new descriptor, or else releases it.
    pub fn install(&mut self, file: FileId, flags: u32, from: usize) -> Result {
        let number = self.free_descriptor(from).inspect_err(|_| self.release_file(file))?;
        self.process().descriptors.replace(number, file, flags);
        Ok(number)
    }

    /// Installs both files and writes their numbers to `address`, or else releases both.
    pub fn install_pair(&mut self, files: [FileId; 2], flags: u32, address: usize) -> Result {
        let [first, second] = files.map(|file| self.install(file, flags, 0));
        let result = first.and_then(|first| self.write(address, [first as u32, second? as u32]));
        if result.is_err() {
            [first, second].into_iter().flatten().for_each(|number| _ = self.close(number as i32));
        }
        result.map(|()| 0)
    }

    pub fn close(&mut self, number: i32) -> Result {
        let descriptors = &mut self.process().descriptors;
        let entry =
            descriptors.entries.get_mut(number as usize).and_then(Option::take).ok_or(Errno::EBADF)?;
        descriptors.used_below = descriptors.used_below.min(number as usize);
        self.close_file(entry.file());
        Ok(0)
    }

    /// For a file that has lost a descriptor, with which go the process's locks on it.
    pub fn close_file(&mut self, file: FileId) {
        if let Some(inode) = self.files[file].inode {
            self.release_record_locks(super::lock::Owner::Process(self.current_process), Some(inode));
        }
        self.release_file(file);
    }
}
