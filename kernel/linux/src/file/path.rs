//! The filesystem as the kernel mounts it, and the paths that programs pass.

use crate::proc::is_generated;
use crate::time::{SECOND, realtime};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, O_NOFOLLOW};
use unikiln_fs::{At, Follow, Inode, PATH_MAX, Page, Time, User};
use unikiln_hal::{Frame, PAGE_BYTES, memory_use};

pub type FileSystem = unikiln_fs::FileSystem<FileFrame>;

#[derive(Clone)]
pub struct FileFrame(pub Frame);

impl Page for FileFrame {
    /// Files leave a little memory free, so that a full filesystem is `ENOSPC` and the program lives to see it.
    fn zeroed() -> Option<Self> {
        crate::memory::has_headroom().then(Frame::zeroed)?.ok().map(Self)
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
    root: Option<Inode>,
    folder: Inode,
    text: Vec<u8>,
}

/// What a file was opened as. It holds nothing, and is made whole only when a program asks.
#[derive(Clone)]
pub struct Name {
    root: Option<Inode>,
    folder: Inode,
    text: Vec<u8>,
}

impl Path {
    pub fn at(&self) -> At<'_> {
        At { user: self.user, root: self.root, folder: self.folder, path: &self.text }
    }

    pub fn name(&self) -> Name {
        Name { root: self.root, folder: self.folder, text: self.text.clone() }
    }

    pub fn into_name(self) -> Name {
        Name { root: self.root, folder: self.folder, text: self.text }
    }
}

impl Name {
    pub fn at(&self) -> At<'_> {
        At { user: User::ROOT, root: self.root, folder: self.folder, path: &self.text }
    }
}

impl Kernel {
    /// A path as the kernel itself sees it.
    pub fn as_kernel<'a>(&self, path: &'a [u8]) -> At<'a> {
        At { user: User::ROOT, root: None, folder: self.fs.root(), path }
    }

    pub fn read_path_text(&mut self, address: usize) -> Result<Vec<u8>> {
        let text = self.read_string(address, PATH_MAX)?;
        ensure(text.len() < PATH_MAX, Errno::ENAMETOOLONG)?;
        Ok(text)
    }

    pub fn path(&mut self, folder: i32, address: usize) -> Result<Path> {
        let mut path = self.read_path_text(address).map(|text| self.own_path(text))?;
        if !self.has_special_files {
            self.create_special_files();
        }
        if folder != AT_FDCWD && !path.text.starts_with(b"/") {
            path.folder =
                self.file_or_path(folder).and_then(|file| self.files[file].inode.ok_or(Errno::ENOTDIR))?;
        }
        Ok(path)
    }

    /// A path as the current process sees it.
    pub fn own_path(&mut self, text: Vec<u8>) -> Path {
        Path {
            user: self.process().credentials.effective(),
            root: self.process().settings.root,
            folder: self.process().workdir,
            text,
        }
    }

    /// The inode that a call's folder, path and `AT_*` flags name.
    pub fn lookup(&mut self, folder: i32, address: usize, flags: u32) -> Result<Inode> {
        let path = self.path(folder, address)?;
        self.resolve(&path, flags)
    }

    pub fn resolve(&mut self, path: &Path, flags: u32) -> Result<Inode> {
        if path.text.is_empty() && flags & AT_EMPTY_PATH != 0 {
            return Ok(path.folder);
        }
        let follow = if flags & AT_SYMLINK_NOFOLLOW == 0 { Follow::Yes } else { Follow::No };
        let result = self
            .fs
            .lookup(path.at(), follow)
            .or_else(|error| self.lookup_generated(path.at(), follow, error.into()));
        self.note_path(path, &result);
        result
    }

    /// Finds or makes the inode, and holds it.
    pub fn open_path(&mut self, path: &Path, flags: u32, mode: u32) -> Result<Inode> {
        let follow = if flags & O_NOFOLLOW == 0 { Follow::Yes } else { Follow::No };
        let result = self.fs.open(path.at(), flags, mode).or_else(|error| {
            let inode = self.lookup_generated(path.at(), follow, error.into())?;
            if is_generated(inode) {
                self.check_open(inode, flags)
            } else {
                Ok(self.fs.reopen(path.user, inode, flags)?)
            }
        });
        self.note_path(path, &result);
        result
    }

    pub fn access(&mut self, user: User, inode: Inode, wanted: u32) -> Result<()> {
        Ok(user.may(wanted, &self.stat(inode)?)?)
    }

    pub fn absolute_path(&self, name: &Name) -> Vec<u8> {
        match self.fs.path_of(name.folder) {
            Ok(folder) if !name.text.starts_with(b"/") => {
                [folder.strip_suffix(b"/").unwrap_or(&folder), b"/", &name.text].concat()
            }
            _ => name.text.clone(),
        }
    }

    /// The path of `inode` with no links in it, if `name` still leads there.
    pub fn real_path(&mut self, inode: Inode, name: &Name) -> Vec<u8> {
        let at = name.at();
        if self.fs.lookup(at, Follow::Yes) == Ok(inode)
            && let Ok(path) = self.fs.real_path(at)
        {
            return path;
        }
        // A program that runs `/proc/self/exe` gets the path that it has itself.
        let known = self.spaces.iter().map(|(_, space)| &space.description.program);
        let mut known = known.filter(|path| self.fs.lookup(At { path, ..at }, Follow::Yes) == Ok(inode));
        known.next().cloned().unwrap_or_else(|| {
            let is_deleted = self.fs.stat(inode).is_ok_and(|stat| stat.links == 0);
            // Only a file in memory has no path at all, and C libraries insist on an absolute one.
            let path = Some(self.absolute_path(name)).filter(|path| path.starts_with(b"/"));
            [path.as_deref().unwrap_or(b"/memfd:"), if is_deleted { b" (deleted)" } else { b"" }].concat()
        })
    }
}
