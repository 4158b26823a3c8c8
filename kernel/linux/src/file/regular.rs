//! Reading, writing and resizing the filesystem's files.

use super::FileId;
use crate::buffers::Buffers;
use crate::{Errno, Kernel, Result};
use linux_raw_sys::general::O_APPEND;
use unikiln_fs::Inode;

impl Kernel {
    #[inline(never)]
    pub(super) fn read_regular(&mut self, id: FileId, to: &mut Buffers, position: Option<u64>) -> Result {
        let file = &mut self.files[id];
        let mut done = 0;
        let read = self.fs.read_with(
            file.inode.ok_or(Errno::EBADF)?,
            position.unwrap_or(file.position),
            to.len(),
            &mut |piece| {
                to.store(done, piece)?;
                done += piece.len();
                Ok(())
            },
        )?;
        if position.is_none() {
            file.position += read as u64;
        }
        Ok(read)
    }

    #[inline(never)]
    pub(super) fn write_regular(&mut self, id: FileId, from: &mut Buffers, position: Option<u64>) -> Result {
        let file = &mut self.files[id];
        let inode = file.inode.ok_or(Errno::EBADF)?;
        let start = if file.flags & O_APPEND == 0 {
            position.unwrap_or(file.position)
        } else {
            self.fs.stat(inode)?.size
        };
        let mut done = 0;
        let written = self.fs.write_with(inode, start, from.len(), &mut |piece| {
            from.fetch(done, piece)?;
            done += piece.len();
            Ok(())
        })?;
        if position.is_none() && written > 0 {
            file.position = start + written as u64;
        }
        Ok(written)
    }

    pub fn resize_file(&mut self, inode: Inode, size: u64) -> Result {
        self.fs.truncate(inode, size)?;
        self.forget_file_pages(inode, size..u64::MAX);
        Ok(0)
    }

    /// Unmaps the pages that a file has lost.
    pub fn forget_file_pages(&mut self, inode: Inode, lost: core::ops::Range<u64>) {
        self.spaces.iter_mut().for_each(|(_, space)| space.discard_file(inode, lost.clone()));
    }
}
