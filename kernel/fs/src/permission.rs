//! Who may do what. User 0 has every capability.

use crate::types::{Result, Stat, User, ensure};
use crate::{Inode, Location};
use linux_raw_sys::errno::{EACCES, ENOTDIR, EPERM, EROFS};
use linux_raw_sys::general::{MS_NOEXEC, MS_RDONLY, S_IFDIR, S_IFLNK, S_IFREG, S_ISVTX, S_IWUSR, W_OK, X_OK};

/// All of a mode but the inode's kind.
pub const MODE_BITS: u32 = 0o7777;
pub const ACCESS_BITS: u32 = 0o777;
const EXECUTE_BITS: u32 = 0o111;

impl User<'_> {
    pub(crate) fn is_root(&self) -> bool {
        self.uid == 0
    }

    pub(crate) fn owns(&self, stat: &Stat) -> bool {
        self.is_root() || self.uid == stat.uid
    }

    pub(crate) fn acts_for_group(&self, gid: u32) -> bool {
        self.is_root() || self.is_in(gid)
    }

    fn is_in(&self, gid: u32) -> bool {
        self.gid == gid || self.groups.contains(&gid)
    }

    /// `want` is any of `R_OK`, `W_OK` and `X_OK`.
    pub fn may(&self, want: u32, stat: &Stat) -> Result<()> {
        let granted = match self {
            _ if self.is_root() && (stat.is_folder() || stat.mode & EXECUTE_BITS != 0) => !0,
            _ if self.is_root() => !X_OK,
            _ if self.uid == stat.uid => stat.mode >> 6,
            _ if self.is_in(stat.gid) => stat.mode >> 3,
            _ => stat.mode,
        };
        ensure(want & !granted == 0, EACCES)
    }
}

impl Inode {
    pub(crate) fn permits(&self, user: &User<'_>, want: u32) -> Result<()> {
        user.may(want, &self.state().stat)
    }

    #[inline]
    pub(crate) fn may_search(&self, user: &User<'_>) -> Result<()> {
        ensure(self.is_folder(), ENOTDIR)?;
        if user.is_root() { Ok(()) } else { self.permits(user, X_OK) }
    }

    pub(crate) fn may_remove(&self, user: &User<'_>, victim: &Self) -> Result<()> {
        let state = self.state();
        user.may(W_OK | X_OK, &state.stat)?;
        let is_protected = state.stat.mode & S_ISVTX != 0 && !user.owns(&state.stat);
        drop(state);
        ensure(!is_protected || user.owns(&victim.state().stat), EPERM)
    }
}

impl Location {
    /// As `access(2)`. A read-only mount still lets its devices, FIFOs and sockets be written.
    pub fn access(&self, user: User<'_>, want: u32) -> Result<()> {
        ensure(want & X_OK == 0 || self.kind() != S_IFREG || self.mount.flags() & MS_NOEXEC == 0, EACCES)?;
        // Not even root can write to a generated file that takes no writes.
        ensure(want & W_OK == 0 || !self.is_generated() || self.stat().mode & S_IWUSR != 0, EACCES)?;
        self.permits(&user, want)?;
        let is_stored = matches!(self.kind(), S_IFREG | S_IFDIR | S_IFLNK);
        ensure(want & W_OK == 0 || !is_stored || self.mount.flags() & MS_RDONLY == 0, EROFS)
    }

    /// Whether the mount and its filesystem let anything be changed.
    #[inline]
    pub(crate) fn may_change(&self) -> Result<()> {
        ensure(self.mount.flags() & MS_RDONLY == 0, EROFS)?;
        ensure(!self.is_generated(), EPERM)
    }
}
