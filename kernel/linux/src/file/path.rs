//! The filesystem as the kernel mounts it, and the paths that programs pass.

use crate::time::{SECOND, realtime};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW};
use unikiln_fs::{At, Follow, Inode, PATH_MAX, Page, Time, User};
use unikiln_hal::{Frame, PAGE_BYTES, memory_use};

pub type FileSystem = unikiln_fs::FileSystem<FileFrame>;

#[derive(Clone)]
pub struct FileFrame(pub Frame);

impl Page for FileFrame {
    /// Files leave a little memory free, so that a full filesystem is `ENOSPC` and the program lives to see it.
    fn zeroed() -> Option<Self> {
        let memory = memory_use();
        (memory.free_pages > memory.total_pages / 32).then(Frame::zeroed)?.ok().map(Self)
    }

    fn with<R>(&self, action: impl FnOnce(&[u8; PAGE_BYTES]) -> R) -> R {
        self.0.with(|bytes| action(bytes))
    }

    fn with_mut<R>(&self, action: impl FnOnce(&mut [u8; PAGE_BYTES]) -> R) -> R {
        self.0.with(action)
    }
}

pub fn mount(image: &'static [u8]) -> Result<FileSystem> {
    let now = || {
        let now = realtime();
        Time { seconds: (now / SECOND) as i64, nanoseconds: (now % SECOND) as u32 }
    };
    Ok(FileSystem::mount(image, memory_use().total_pages as u64 * 7 / 8, now)?)
}

/// A path, with whose it is and where it starts.
pub struct Path {
    pub user: User,
    folder: Inode,
    text: Vec<u8>,
}

impl Path {
    pub fn at(&self) -> At<'_> {
        At { user: self.user, folder: self.folder, path: &self.text }
    }

    pub fn lookup(&self, fs: &FileSystem, flags: u32) -> Result<Inode> {
        if self.text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            return Ok(self.folder);
        }
        Ok(fs.lookup(self.at(), if flags & AT_SYMLINK_NOFOLLOW == 0 { Follow::Yes } else { Follow::No })?)
    }
}

impl Kernel {
    pub fn read_path_text(&mut self, address: usize) -> Result<Vec<u8>> {
        let text = self.read_string(address, PATH_MAX)?;
        ensure(text.len() < PATH_MAX, Errno::ENAMETOOLONG)?;
        Ok(text)
    }

    pub fn path(&mut self, folder: i32, address: usize) -> Result<Path> {
        let text = self.read_path_text(address)?;
        if !self.has_special_files {
            self.create_special_files();
        }
        let folder = match folder == AT_FDCWD || text.starts_with(b"/") {
            true => self.process().workdir,
            false => {
                self.file_or_path(folder).and_then(|file| self.files[file].inode.ok_or(Errno::ENOTDIR))?
            }
        };
        Ok(Path { user: self.process().credentials.effective(), folder, text })
    }

    /// The inode that a call's folder, path and `AT_*` flags name.
    pub fn lookup(&mut self, folder: i32, address: usize, flags: u32) -> Result<Inode> {
        self.path(folder, address)?.lookup(&self.fs, flags)
    }
}
