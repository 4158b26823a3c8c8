//! `open(2)`, as far as names and permissions go. Opening a device, FIFO or socket is left to the caller.
//!
//! A regular file is never open for writing and run as a program at once: the later of the two gets `ETXTBSY`.

use crate::create::Plan;
use crate::path::{Goal, Walk};
use crate::permission::MODE_BITS;
use crate::types::{Errno, Result, User, ensure};
use crate::{At, Follow, Location, MOUNTS};
use core::ops::Deref;
use linux_raw_sys::errno::{EACCES, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, EPERM};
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
    /// Which of the mount's counts of writers it is in.
    #[cfg(feature = "mounts")]
    cpu: u8,
}

#[cfg(feature = "mounts")]
impl File {
    fn claim(location: Location, claim: Claim) -> Result<Self> {
        if claim == Claim::None {
            return Ok(location.into());
        }
        loop {
            let old = location.writers.load();
            ensure(old.cast_signed() * claim as i32 >= 0, linux_raw_sys::errno::ETXTBSY)?;
            if location.writers.compare_exchange(old, old.wrapping_add_signed(claim as i32)).is_ok() {
                break;
            }
        }
        let file = Self { location, claim, cpu: unikiln_hal::smp::current_cpu() as u8 };
        if claim == Claim::Write {
            file.mount.writers(file.cpu).fetch_add(1);
            // The mount may have been made read-only since it was checked.
            file.may_change()?;
        }
        Ok(file)
    }

    /// Adds a holder of the claim, or with -1 removes one.
    #[inline]
    fn count_holder(&self, change: i32) {
        if self.claim != Claim::None {
            self.writers.fetch_add((self.claim as i32 * change).cast_unsigned());
        }
        if self.claim == Claim::Write {
            self.mount.writers(self.cpu).fetch_add(change.cast_unsigned());
        }
    }
}

#[cfg(not(feature = "mounts"))]
impl File {
    fn claim(location: Location, _: Claim) -> Result<Self> {
        Ok(location.into())
    }
}

impl From<Location> for File {
    #[inline]
    fn from(location: Location) -> Self {
        #[cfg(feature = "mounts")]
        return Self { location, claim: Claim::None, cpu: 0 };
        #[cfg(not(feature = "mounts"))]
        return Self { location };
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
    #[cfg(feature = "mounts")]
    fn clone(&self) -> Self {
        self.count_holder(1);
        Self { location: self.location.clone(), ..*self }
    }

    #[cfg(not(feature = "mounts"))]
    fn clone(&self) -> Self {
        self.location.clone().into()
    }
}

#[cfg(feature = "mounts")]
impl Drop for File {
    fn drop(&mut self) {
        self.count_holder(-1);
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
        if !writes || self.kind() != S_IFREG || self.is_generated() {
            return Ok(self.into());
        }
        let file = File::claim(self, Claim::Write)?;
        if flags & O_TRUNC != 0 {
            file.truncate(0)?;
        }
        Ok(file)
    }
}
