//! Who may do what. User 0 has every capability.

use crate::node::FileSystem;
use crate::page::Page;
use crate::types::{Inode, Result, Stat, User, ensure};
use linux_raw_sys::errno::{EACCES, ENOENT, EPERM};
use linux_raw_sys::general::{S_ISVTX, W_OK, X_OK};

/// All of a mode but the inode's kind.
pub const MODE_BITS: u32 = 0o7777;
pub const ACCESS_BITS: u32 = 0o777;
const EXECUTE_BITS: u32 = 0o111;

impl User {
    pub(crate) fn is_root(self) -> bool {
        self.uid == 0
    }

    pub(crate) fn owns(self, stat: &Stat) -> bool {
        self.is_root() || self.uid == stat.uid
    }

    pub(crate) fn acts_for_group(self, gid: u32) -> bool {
        self.is_root() || self.is_in(gid)
    }

    fn is_in(self, gid: u32) -> bool {
        self.gid == gid || self.groups.contains(&gid)
    }

    pub fn may(self, want: u32, stat: &Stat) -> Result<()> {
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

impl<P: Page> FileSystem<P> {
    /// `want` is any of `R_OK`, `W_OK` and `X_OK`.
    pub fn access(&self, user: User, inode: Inode, want: u32) -> Result<()> {
        user.may(want, &self.stat(inode)?)
    }

    pub(crate) fn may_add_to(&self, user: User, folder: Inode) -> Result<()> {
        ensure(!self.mount_points.contains(&Some(folder)), ENOENT)?;
        self.access(user, folder, W_OK | X_OK)
    }

    pub(crate) fn may_remove_from(&self, user: User, folder: Inode, victim: &Stat) -> Result<()> {
        let folder = self.stat(folder)?;
        user.may(W_OK | X_OK, &folder)?;
        ensure(folder.mode & S_ISVTX == 0 || user.owns(&folder) || user.owns(victim), EPERM)
    }
}
