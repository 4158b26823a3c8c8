//! `open(2)`, as far as names and permissions go.

use crate::node::{FileSystem, Upper};
use crate::page::Page;
use crate::path::{Goal, Place};
use crate::permission::MODE_BITS;
use crate::types::{At, Errno, Follow, Inode, Result, User, copy_of, ensure};
use linux_raw_sys::errno::{EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, EPERM};
use linux_raw_sys::general::{
    __O_TMPFILE, O_ACCMODE, O_CREAT, O_DIRECTORY, O_EXCL, O_NOATIME, O_NOFOLLOW, O_PATH, O_RDONLY, O_TRUNC,
    O_WRONLY, R_OK, S_IFLNK, S_IFREG, W_OK,
};

impl<P: Page> FileSystem<P> {
    /// Finds or makes the inode, and holds it. Opening a device, FIFO or socket is left to the caller.
    pub fn open(&mut self, at: At<'_>, flags: u32, mode: u32) -> Result<Inode> {
        let flags = if flags & O_PATH == 0 { flags } else { flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW) };
        let has = |all: u32| flags & all == all;
        ensure(!has(O_CREAT | O_DIRECTORY), EINVAL)?;
        ensure(!has(__O_TMPFILE) || (has(O_DIRECTORY) && flags & O_ACCMODE != O_RDONLY), EINVAL)?;
        let mode = S_IFREG | mode & MODE_BITS;
        let follow = if has(O_NOFOLLOW) || has(O_CREAT | O_EXCL) { Follow::No } else { Follow::Yes };
        let goal = if has(O_CREAT) { Goal::CreateFile } else { Goal::Find };
        let inode = match self.walk(at, follow, goal)? {
            (_, Some(_)) if has(O_CREAT | O_EXCL) => return Err(Errno(EEXIST)),
            (_, Some(folder)) if has(__O_TMPFILE) => self.open_unnamed(at.user, folder, flags, mode)?,
            (_, Some(inode)) => self.open_existing(at.user, inode, flags)?,
            (Place { folder, name, .. }, None) if has(O_CREAT) => {
                self.may_add_to(at.user, folder)?;
                // The name may be part of a link's target, which borrows the filesystem.
                let name = &copy_of(name)?;
                self.create(at.user, &Place { folder, name, slash: false }, mode, Upper::Nothing)?
            }
            (_, None) => return Err(Errno(ENOENT)),
        };
        self.hold(inode)?;
        Ok(inode)
    }

    /// As [`Self::open`], for an inode that was found some other way.
    pub fn reopen(&mut self, user: User, inode: Inode, flags: u32) -> Result<Inode> {
        self.open_existing(user, inode, flags)?;
        self.hold(inode).map(|()| inode)
    }

    fn open_existing(&mut self, user: User, inode: Inode, flags: u32) -> Result<Inode> {
        let stat = self.stat(inode)?;
        ensure(stat.is_folder() || flags & O_DIRECTORY == 0, ENOTDIR)?;
        if flags & O_PATH != 0 {
            return Ok(inode);
        }
        let reads = flags & O_ACCMODE != O_WRONLY;
        let writes = flags & (O_ACCMODE | O_TRUNC) != O_RDONLY;
        ensure(stat.kind() != S_IFLNK, ELOOP)?;
        ensure(!(stat.is_folder() && (writes || flags & O_CREAT != 0)), EISDIR)?;
        user.may(if reads { R_OK } else { 0 } | if writes { W_OK } else { 0 }, &stat)?;
        ensure(flags & O_NOATIME == 0 || user.owns(&stat), EPERM)?;
        if flags & O_TRUNC != 0 && stat.kind() == S_IFREG {
            self.truncate(inode, 0)?;
        }
        Ok(inode)
    }

    fn open_unnamed(&mut self, user: User, folder: Inode, flags: u32, mode: u32) -> Result<Inode> {
        ensure(self.stat(folder)?.is_folder(), ENOTDIR)?;
        self.may_add_to(user, folder)?;
        let inode = self.add_in(user, folder, mode, Upper::Nothing)?;
        self.change(inode)?.awaits_link = flags & O_EXCL == 0;
        Ok(inode)
    }
}
