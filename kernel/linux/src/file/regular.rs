//! Reading, writing and resizing the filesystem's files.

use super::FileId;
use crate::buffers::Buffers;
use crate::signal::Target;
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{IN_ACCESS, IN_MODIFY, O_APPEND, RLIMIT_FSIZE, SI_USER, SIGXFSZ};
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
        if read > 0 {
            self.announce_use(id, IN_ACCESS);
        }
        Ok(read)
    }

    #[inline(never)]
    pub(super) fn write_regular(
        &mut self,
        id: FileId,
        from: &mut Buffers,
        position: Option<u64>,
        before: usize,
    ) -> Result {
        let position = position.map(|at| at + before as u64);
        let file = &self.files[id];
        let inode = file.inode.ok_or(Errno::EBADF)?;
        let start = if file.flags & O_APPEND == 0 {
            position.unwrap_or(file.position)
        } else {
            self.fs.stat(inode)?.size
        };
        if from.len() == 0 {
            return Ok(0);
        }
        // A write that the limit only cuts short raises no signal.
        ensure(before == 0 || (start as usize) < self.process().limit(RLIMIT_FSIZE), Errno::EFBIG)?;
        let (mut done, room) = (0, self.room_in_file(start)?);
        let written = self.fs.write_with(inode, start, from.len().min(room), &mut |piece| {
            from.fetch(done, piece)?;
            done += piece.len();
            Ok(())
        })?;
        if position.is_none() && written > 0 {
            self.files[id].position = start + written as u64;
        }
        self.announce_use(id, IN_MODIFY);
        Ok(written)
    }

    /// How many bytes the process's limit lets it write from `position` on. It fails if there are none.
    pub fn room_in_file(&mut self, position: u64) -> Result {
        let room = self.process().limit(RLIMIT_FSIZE).saturating_sub(position as usize);
        if room == 0 {
            let info = self.own_signal(SIGXFSZ, SI_USER as i32);
            self.send_signal(Target::Thread(self.current), info).and(Err(Errno::EFBIG))?;
        }
        Ok(room)
    }

    pub fn resize_file(&mut self, inode: Inode, size: u64) -> Result {
        if size > self.fs.stat(inode)?.size {
            self.room_in_file(size - 1)?;
        }
        self.fs.truncate(inode, size)?;
        self.forget_file_pages(inode, size..u64::MAX);
        Ok(0)
    }

    /// Unmaps the pages that a file has lost.
    pub fn forget_file_pages(&mut self, inode: Inode, lost: core::ops::Range<u64>) {
        self.spaces.iter_mut().for_each(|(_, space)| space.discard_file(inode, lost.clone()));
    }
}
