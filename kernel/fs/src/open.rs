//! `open(2)`, as far as names and permissions go. Opening a device, FIFO or socket is left to the caller.
//!
//! A regular file is never open for writing and run as a program at once: the later of the two gets `ETXTBSY`.

use crate::create::Plan;
use crate::path::{Goal, Walk};
use crate::permission::MODE_BITS;
use crate::types::{Errno, Result, User, ensure};
use crate::{At, Follow, Location, MOUNTS};
use core::ops::Deref;
use linux_raw_sys::errno::{EACCES, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, EPERM, ETXTBSY};
use linux_raw_sys::general::{
    __O_TMPFILE, MS_NODEV, O_ACCMODE, O_CREAT, O_DIRECTORY, O_EXCL, O_NOATIME, O_NOFOLLOW, O_PATH, O_RDONLY,
    O_TRUNC, O_WRONLY, R_OK, S_IFBLK, S_IFCHR, S_IFLNK, S_IFREG, W_OK, X_OK,
};

/// What each claim adds to an inode's `writers`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Run = -1,
    None = 0,
    Write = 1,
}

/// A location, and a claim to write the file or to run it. Open files and mappings hold one.
pub struct File {
    location: Location,
    #[cfg(feature = "mounts")]
    claim: Claim,
}

impl File {
    fn claim(location: Location, claim: Claim) -> Result<Self> {
        while MOUNTS && claim != Claim::None {
            let old = location.writers.load();
            ensure(old as i32 * claim as i32 >= 0, ETXTBSY)?;
            if location.writers.compare_exchange(old, old.wrapping_add_signed(claim as i32)).is_ok() {
                break;
            }
        }
        #[cfg(feature = "mounts")]
        let file = Self { location, claim };
        #[cfg(not(feature = "mounts"))]
        let file = Self { location };
        if claim == Claim::Write {
            file.mount.add_writer();
            // The mount may have been made read-only since it was checked.
            file.may_change()?;
        }
        Ok(file)
    }
}

impl From<Location> for File {
    #[inline]
    fn from(location: Location) -> Self {
        Self {
            location,
            #[cfg(feature = "mounts")]
            claim: Claim::None,
        }
    }
}

impl Deref for File {
    type Target = Location;

    #[inline]
    fn deref(&self) -> &Location {
        &self.location
    }
}

impl Clone for File {
    fn clone(&self) -> Self {
        #[allow(unused_mut)]
        let mut file = Self::from(self.location.clone());
        #[cfg(feature = "mounts")]
        if self.claim != Claim::None {
            file.claim = self.claim;
            self.writers.fetch_add(self.claim as u32);
            if self.claim == Claim::Write {
                self.mount.add_writer();
            }
        }
        file
    }
}

#[cfg(feature = "mounts")]
impl Drop for File {
    fn drop(&mut self) {
        if self.claim != Claim::None {
            self.writers.fetch_sub(self.claim as u32);
            if self.claim == Claim::Write {
                self.mount.remove_writer();
            }
        }
    }
}

impl At<'_> {
    /// Finds or makes the file.
    pub fn open(&self, flags: u32, mode: u32) -> Result<File> {
        let flags = if flags & O_PATH == 0 { flags } else { flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW) };
        let has = |all: u32| flags & all == all;
        ensure(!has(O_CREAT | O_DIRECTORY), EINVAL)?;
        ensure(!has(__O_TMPFILE) || (has(O_DIRECTORY) && flags & O_ACCMODE != O_RDONLY), EINVAL)?;
        let follow = if has(O_NOFOLLOW) || has(O_CREAT | O_EXCL) { Follow::No } else { Follow::Yes };
        let goal = if has(O_CREAT) { Goal::CreateFile } else { Goal::Find };
        let mut walk = Walk::new(self)?;
        loop {
            let name = if walk.finish(follow, goal)? {
                ensure(!has(O_CREAT | O_EXCL), EEXIST)?;
                ensure(walk.here.is_folder() || !has(O_DIRECTORY), ENOTDIR)?;
                if MOUNTS && walk.here.kind() == S_IFLNK && follow == Follow::Yes {
                    // It stands for something that has no inode.
                    return Ok(walk.here.into());
                }
                if !has(__O_TMPFILE) {
                    return walk.here.into_open(self.user, flags);
                }
                b""
            } else {
                ensure(has(O_CREAT), ENOENT)?;
                walk.name()
            };
            match walk.here.create(&self.user, name, &Plan::plain(S_IFREG | mode & MODE_BITS)) {
                Err(Errno(EEXIST)) if !has(O_EXCL) => walk.retry(),
                made => {
                    let made = made?;
                    if has(__O_TMPFILE) {
                        made.state().awaits_link = !has(O_EXCL);
                    }
                    return File::claim(
                        made,
                        if flags & O_ACCMODE == O_RDONLY { Claim::None } else { Claim::Write },
                    );
                }
            }
        }
    }
}

impl Location {
    /// As [`At::open`], for an inode that has been found.
    pub fn open(&self, user: User<'_>, flags: u32) -> Result<File> {
        ensure(self.is_folder() || flags & O_DIRECTORY == 0, ENOTDIR)?;
        self.clone().into_open(user, flags)
    }

    /// Opens a file for `execve`. Nothing can write to it while the result, or a clone of it, lives.
    pub fn open_program(&self, user: User<'_>) -> Result<File> {
        ensure(self.kind() == S_IFREG, EACCES)?;
        self.access(user, X_OK)?;
        File::claim(self.clone(), Claim::Run)
    }

    fn into_open(self, user: User<'_>, flags: u32) -> Result<File> {
        if flags & O_PATH != 0 {
            return Ok(self.into());
        }
        let reads = flags & O_ACCMODE != O_WRONLY;
        let writes = flags & (O_ACCMODE | O_TRUNC) != O_RDONLY;
        ensure(self.kind() != S_IFLNK, ELOOP)?;
        ensure(!(self.is_folder() && (writes || flags & O_CREAT != 0)), EISDIR)?;
        ensure(!matches!(self.kind(), S_IFCHR | S_IFBLK) || self.mount.flags() & MS_NODEV == 0, EACCES)?;
        self.access(user, if reads { R_OK } else { 0 } | if writes { W_OK } else { 0 })?;
        ensure(flags & O_NOATIME == 0 || user.owns(&self.state().stat), EPERM)?;
        if !writes || self.kind() != S_IFREG {
            return Ok(self.into());
        }
        let file = File::claim(self, Claim::Write)?;
        if flags & O_TRUNC != 0 {
            file.truncate(0)?;
        }
        Ok(file)
    }
}
