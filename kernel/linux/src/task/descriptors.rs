//! Finding, installing and closing the files behind a task's descriptors.

use super::Task;
use crate::file::{Object, OpenFile};
use crate::{Result, ids::Fd, locks};
use alloc::boxed::Box;
use unikiln_hal::sync::Shared;

impl Task {
    /// The file behind a descriptor that was not opened with `O_PATH`.
    #[inline]
    pub fn file(&self, fd: Fd) -> Result<Shared<OpenFile>> {
        self.process.descriptors.file(fd)
    }

    /// For a call that may wait on the file: it keeps to the one that it began with.
    #[inline]
    pub fn file_to_wait_on(&self, fd: Fd) -> Result<Shared<OpenFile>> {
        self.last_file_wait().map_or_else(|| self.file(fd), |wait| Ok(wait.file.clone()))
    }

    /// Returns a descriptor for a new file that is not in a filesystem. `flags` are those of `open`.
    pub fn open_object(&self, object: Box<dyn Object>, flags: u32) -> Result {
        self.process.install(OpenFile::new(object, flags, None), flags)
    }

    /// Installs both files and writes their numbers to `address`, or else neither.
    pub fn install_pair(
        &mut self,
        [first, second]: [Shared<OpenFile>; 2],
        flags: u32,
        address: usize,
    ) -> Result<()> {
        let first = Fd(self.process.install(first, flags)? as i32);
        let result = self.process.install(second, flags).and_then(|second| {
            let second = Fd(second as i32);
            self.write(address, [first, second]).inspect_err(|_| _ = self.close(second))
        });
        result.inspect_err(|_| _ = self.close(first))
    }

    pub fn close(&self, fd: Fd) -> Result<()> {
        self.process.descriptors.remove(fd).map(|file| self.release(file))
    }

    /// For a file that has lost a descriptor, with which go the process's record locks on it.
    pub fn release(&self, file: Shared<OpenFile>) {
        if let Some(node) = file.node() {
            locks::release_for_process(self.process.pid, Some(node));
        }
        OpenFile::close(file);
    }
}
