//! Reading the paths that a program passes.

use super::Task;
use crate::{Errno, Result, errno::ensure, ids::Fd, mounts, path::Path};
use alloc::vec::Vec;
use linux_raw_sys::general::RESOLVE_IN_ROOT;
use unikiln_fs::{Location, PATH_MAX, Rules};

impl Task {
    pub fn read_path_text(&mut self, address: usize) -> Result<Vec<u8>> {
        let text = self.read_string(address, PATH_MAX)?;
        ensure(text.len() < PATH_MAX, Errno::ENAMETOOLONG).map(|()| text)
    }

    /// The path at `address`. If it is relative, it starts in `folder`.
    pub fn path(&mut self, folder: Fd, address: usize) -> Result<Path> {
        let text = self.read_path_text(address)?;
        mounts::add_special_files();
        let mut path = Path::new(&self.thread, text);
        if folder != Fd::CWD && !path.text.starts_with(b"/") {
            path.start_in(self.process.descriptors.file_or_path(folder)?)?;
        }
        Ok(path)
    }

    /// As `path`, for `openat2`.
    #[cold]
    pub fn path_by_rules(&mut self, folder: Fd, address: usize, rules: Rules) -> Result<Path> {
        let mut path = self.path(folder, address)?;
        path.rules = rules;
        if folder != Fd::CWD && rules.has(RESOLVE_IN_ROOT) {
            path.start_in(self.process.descriptors.file_or_path(folder)?)?;
        }
        Ok(path)
    }

    /// What a call's folder, path and `AT_*` flags name.
    pub fn lookup(&mut self, folder: Fd, address: usize, at_flags: u32) -> Result<Location> {
        self.path(folder, address)?.lookup(at_flags)
    }
}
