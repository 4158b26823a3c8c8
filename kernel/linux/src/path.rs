//! A path that a program passed, with whose it is and where it starts.
//!
//! It holds the credentials and folders that the call began with, so another thread may change those meanwhile.
//! Walking it takes sleeping locks, and in `/proc` that of `control`, so the caller holds none.

use crate::file::OpenFile;
use crate::process::{Folders, Thread, credentials::Credentials};
use crate::{Errno, Result, ids::Pid, report};
use alloc::vec::Vec;
use linux_raw_sys::general::{AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, S_IFLNK};
use unikiln_fs::{At, File, Follow, Location, Rules, User};
use unikiln_hal::sync::Shared;

pub struct Path {
    pub text: Vec<u8>,
    pub rules: Rules,
    credentials: Shared<Credentials>,
    folders: Shared<Folders>,
    /// The open folder that it starts in, if not the working folder.
    start: Option<Shared<OpenFile>>,
    tid: Pid,
}

impl Path {
    pub fn new(thread: &Thread, text: Vec<u8>) -> Self {
        let process = &thread.process;
        Self {
            text,
            rules: Rules::NONE,
            credentials: process.credentials(),
            folders: process.folders(),
            start: None,
            tid: thread.tid(),
        }
    }

    pub fn start_in(&mut self, folder: Shared<OpenFile>) -> Result<()> {
        self.start.insert(folder).node().map(drop).ok_or(Errno::ENOTDIR)
    }

    pub fn at(&self) -> At<'_> {
        let start = self.start.as_ref().and_then(|file| file.node());
        let folder = start.map_or(&self.folders.workdir, |node| node);
        let root = if self.rules.is_scoped() { folder } else { &self.folders.root };
        At { user: self.user(), thread: self.tid.0, root, folder, path: &self.text, rules: self.rules }
    }

    pub fn user(&self) -> User<'_> {
        self.credentials.effective()
    }

    /// Who asks in `access(2)`.
    pub fn real_user(&self) -> User<'_> {
        self.credentials.real()
    }

    /// The mode that a new file gets.
    pub fn masked(&self, mode: u32) -> u32 {
        mode & !self.folders.umask
    }

    /// `at_flags` may have `AT_EMPTY_PATH` and `AT_SYMLINK_NOFOLLOW`.
    pub fn lookup(&self, at_flags: u32) -> Result<Location> {
        lookup(&self.at(), at_flags)
    }

    /// Finds or makes the file, as `open(2)` does.
    pub fn open(&self, flags: u32, mode: u32) -> Result<File> {
        let at = self.at();
        let result = at.open(flags, self.masked(mode)).map_err(Errno::from);
        report::note_path(&at, &result);
        result
    }

    pub fn open_program(&self, at_flags: u32) -> Result<File> {
        let found = self.lookup(at_flags)?;
        crate::errno::ensure(found.kind() != S_IFLNK, Errno::ELOOP)?;
        Ok(found.open_program(self.user())?)
    }
}

/// As `Path::lookup`.
pub fn lookup(at: &At, at_flags: u32) -> Result<Location> {
    if at.path.is_empty() && at_flags & AT_EMPTY_PATH != 0 {
        return Ok(at.folder.clone());
    }
    let follow = if at_flags & AT_SYMLINK_NOFOLLOW == 0 { Follow::Yes } else { Follow::No };
    let result = at.lookup(follow).map_err(Errno::from);
    report::note_path(at, &result);
    result
}
