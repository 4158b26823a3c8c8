//! Making inodes and names. The caller has applied the umask to every mode.

use crate::contents::PAGE;
use crate::erofs::Extent;
use crate::listing::Listing;
use crate::node::{FileSystem, Upper};
use crate::page::Page;
use crate::path::{Place, check_length};
use crate::permission::{ACCESS_BITS, MODE_BITS};
use crate::types::{At, Errno, Inode, Result, User, copy_of, ensure};
use linux_raw_sys::errno::{EEXIST, EINVAL, ENOENT, EPERM};
use linux_raw_sys::general::{
    S_IFBLK, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFMT, S_IFREG, S_IFSOCK, S_ISGID, S_ISVTX, S_IXGRP,
};

impl<P: Page> FileSystem<P> {
    pub fn mkdir(&mut self, at: At<'_>, mode: u32) -> Result<Inode> {
        let place = self.vacancy(at, S_IFDIR)?;
        let listing = Listing::new(place.folder, &Extent::default())?;
        self.create(at.user, &place, S_IFDIR | mode & (ACCESS_BITS | S_ISVTX), Upper::Listing(listing))
    }

    pub fn mknod(&mut self, at: At<'_>, mode: u32, rdev: u32) -> Result<Inode> {
        let (kind, is_device) = match mode & S_IFMT {
            0 => (S_IFREG, false),
            kind @ (S_IFREG | S_IFIFO | S_IFSOCK) => (kind, false),
            kind @ (S_IFCHR | S_IFBLK) => (kind, true),
            S_IFDIR => return Err(Errno(EPERM)),
            _ => return Err(Errno(EINVAL)),
        };
        let place = self.vacancy(at, kind)?;
        ensure(!is_device || at.user.is_root(), EPERM)?;
        let inode = self.create(at.user, &place, kind | mode & MODE_BITS, Upper::Nothing)?;
        self.change(inode)?.stat.rdev = if is_device { rdev } else { 0 };
        Ok(inode)
    }

    pub fn symlink(&mut self, at: At<'_>, target: &[u8]) -> Result<Inode> {
        check_length(target)?;
        let place = self.vacancy(at, S_IFLNK)?;
        self.create(at.user, &place, S_IFLNK | ACCESS_BITS, Upper::Target(copy_of(target)?))
    }

    pub fn link(&mut self, inode: Inode, to: At<'_>) -> Result<()> {
        let place = self.vacancy(to, S_IFREG)?;
        let node = self.change(inode)?;
        ensure(!node.stat.is_folder(), EPERM)?;
        ensure(node.stat.links > 0 || node.awaits_link, ENOENT)?;
        self.attach(inode, &place)
    }

    /// A file with no name, held, that can never be linked.
    pub fn anonymous(&mut self, user: User, mode: u32) -> Result<Inode> {
        let node = self.add(S_IFREG | mode & MODE_BITS, Upper::Nothing)?;
        (node.stat.uid, node.stat.gid, node.holds) = (user.uid, user.gid, 1);
        Ok(node.stat.inode)
    }

    /// A name that is free, and that the user may take.
    fn vacancy<'a>(&self, at: At<'a>, kind: u32) -> Result<Place<'a>> {
        let place = self.place(at)?;
        ensure(place.is_ordinary() && self.child(place.folder, place.name)?.is_none(), EEXIST)?;
        ensure(!place.slash || kind == S_IFDIR, ENOENT)?;
        self.may_add_to(at.user, place.folder)?;
        Ok(place)
    }

    pub(crate) fn create(&mut self, user: User, place: &Place<'_>, mode: u32, upper: Upper) -> Result<Inode> {
        let inode = self.add_in(user, place.folder, mode, upper)?;
        self.attach(inode, place).inspect_err(|_| self.forget_if_unused(inode))?;
        Ok(inode)
    }

    /// Adds an inode with no links, owned as one made in `folder` is.
    pub(crate) fn add_in(&mut self, user: User, folder: Inode, mode: u32, upper: Upper) -> Result<Inode> {
        let folder = self.stat(folder)?;
        let size = match &upper {
            Upper::Nothing => 0,
            Upper::Listing(_) => PAGE,
            Upper::Target(target) => target.len() as u64,
        };
        let stat = &mut self.add(mode, upper)?.stat;
        (stat.uid, stat.gid, stat.size) = (user.uid, user.gid, size);
        if folder.mode & S_ISGID != 0 {
            stat.gid = folder.gid;
            if stat.is_folder() {
                stat.mode |= S_ISGID;
            } else if mode & S_IXGRP != 0 && !user.acts_for_group(folder.gid) {
                stat.mode &= !S_ISGID;
            }
        }
        Ok(stat.inode)
    }

    /// Gives a name to an inode that is in memory.
    fn attach(&mut self, inode: Inode, place: &Place<'_>) -> Result<()> {
        let (stat, now) = (self.stat(inode)?, (self.now)());
        self.listing(place.folder)?.set(place.name, &stat)?;
        let node = self.change(inode)?;
        node.stat.links = stat.links.saturating_add(if stat.is_folder() { 2 } else { 1 });
        (node.stat.ctime, node.awaits_link) = (now, false);
        self.touch_folder(place.folder, stat.is_folder().into())
    }
}
