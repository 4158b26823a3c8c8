//! Making inodes and names. The caller has applied the umask to every mode.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::hooks::now;
use crate::path::{Walk, check_length};
use crate::permission::{ACCESS_BITS, MODE_BITS};
use crate::quota::ensure_room;
use crate::types::{Errno, Result, Stat, User, copy_of, ensure};
use crate::{At, File, Location, MOUNTS, Named};
use linux_raw_sys::errno::{EEXIST, EINVAL, ENOENT, EPERM, EXDEV};
use linux_raw_sys::general::{
    IN_ATTRIB, IN_CREATE, S_IFBLK, S_IFCHR, S_IFDIR, S_IFIFO, S_IFLNK, S_IFMT, S_IFREG, S_IFSOCK, S_ISGID,
    S_ISVTX, S_IXGRP, W_OK, X_OK,
};

/// An inode that is to be made.
pub(crate) struct Plan<'a> {
    pub mode: u32,
    pub rdev: u32,
    /// A symbolic link's.
    pub target: &'a [u8],
}

impl Plan<'_> {
    pub fn plain(mode: u32) -> Self {
        Self { mode, rdev: 0, target: &[] }
    }
}

impl At<'_> {
    pub fn mkdir(&self, mode: u32) -> Result<Location> {
        self.make(&Plan::plain(S_IFDIR | mode & (ACCESS_BITS | S_ISVTX)))
    }

    pub fn mknod(&self, mode: u32, rdev: u32) -> Result<Location> {
        let (kind, rdev) = match mode & S_IFMT {
            0 => (S_IFREG, 0),
            kind @ (S_IFREG | S_IFIFO | S_IFSOCK) => (kind, 0),
            kind @ (S_IFCHR | S_IFBLK) => (kind, rdev),
            S_IFDIR => return Err(Errno(EPERM)),
            _ => return Err(Errno(EINVAL)),
        };
        self.make(&Plan { mode: kind | mode & MODE_BITS, rdev, target: &[] })
    }

    pub fn symlink(&self, target: &[u8]) -> Result<Location> {
        check_length(target)?;
        self.make(&Plan { mode: S_IFLNK | ACCESS_BITS, rdev: 0, target })
    }

    /// Gives this path to an inode that exists.
    pub fn link(&self, existing: &Location) -> Result<()> {
        let walk = self.vacancy(S_IFREG)?;
        let (folder, name, inode) = (&walk.here, walk.name(), &existing.inode);
        folder.may_change()?;
        ensure(folder.mount.is(&existing.mount), EXDEV)?;
        let _folder = folder.changing.lock();
        self.user.may_add_to(&folder.stat())?;
        ensure(!inode.is_folder(), EPERM)?;
        let _inode = inode.changing.lock();
        let is_first = inode.links() == 0;
        ensure(!is_first || inode.state().awaits_link, ENOENT)?;
        ensure_room()?;
        let own_name = copy_of(name)?;
        // It must be in the table before a lookup can find its number.
        let enters_table = MOUNTS && is_first && !inode.state().is_counted;
        if enters_table {
            inode.superblock.table.insert(inode.clone())?;
        }
        folder.driver().link(Named { folder: &folder.inode, name, inode }).inspect_err(|_| {
            if enters_table {
                inode.superblock.table.remove(inode);
            }
        })?;
        let (now, mut state) = (now(), inode.state());
        state.awaits_link = false;
        state.touch(now).links = state.stat.links.saturating_add(1);
        drop(state);
        if !is_first {
            inode.has_aliases.store(true);
        } else if MOUNTS {
            inode.set_place(&folder.inode, own_name);
        }
        folder.touch_folder(0, now);
        inode.tell(IN_ATTRIB, 0, b"");
        folder.announce_entry(IN_CREATE, 0, name, inode);
        Ok(())
    }

    fn make(&self, plan: &Plan<'_>) -> Result<Location> {
        let walk = self.vacancy(plan.mode & S_IFMT)?;
        walk.here.create(&self.user, walk.name(), plan)
    }

    /// Walks to a name that is free.
    fn vacancy(&self, kind: u32) -> Result<Walk<'_>> {
        let walk = self.place()?;
        ensure(walk.is_ordinary() && walk.here.inode.child(walk.name())?.is_none(), EEXIST)?;
        ensure(!walk.has_slash() || kind == S_IFDIR, ENOENT)?;
        Ok(walk)
    }
}

impl User<'_> {
    /// The answer holds for as long as the folder's `Mutex` is held.
    pub(crate) fn may_add_to(&self, folder: &Stat) -> Result<()> {
        ensure(folder.links > 0, ENOENT)?;
        self.may(W_OK | X_OK, folder)
    }
}

impl Location {
    /// A file in this folder's filesystem that has no name, and can never be linked.
    pub fn anonymous(&self, user: User<'_>, mode: u32) -> Result<File> {
        ensure_room()?;
        let stat = Stat { uid: user.uid, gid: user.gid, ..Stat::blank(0, S_IFREG | mode & MODE_BITS, now()) };
        let inode = self.driver().create(&self.inode, b"", &stat, &[])?;
        inode.state().parent = None;
        Ok(Self { mount: self.mount.clone(), inode }.into())
    }

    /// Has the path of an anonymous file be `/NAME`.
    pub fn label(&self, name: alloc::vec::Vec<u8>) {
        if MOUNTS {
            self.state().name = name;
        }
    }

    /// Makes an inode in this folder. With an empty name it has no link.
    pub(crate) fn create(&self, user: &User<'_>, name: &[u8], plan: &Plan<'_>) -> Result<Self> {
        ensure(!self.is_generated(), ENOENT)?;
        self.may_change()?;
        let mut stat =
            Stat { uid: user.uid, gid: user.gid, rdev: plan.rdev, ..Stat::blank(0, plan.mode, now()) };
        stat.links = u32::from(!name.is_empty()) + u32::from(stat.is_folder());
        let changing = self.changing.lock();
        let folder = self.state().stat;
        ensure(folder.links > 0 || !name.is_empty(), EPERM)?;
        user.may_add_to(&folder)?;
        ensure(!matches!(stat.kind(), S_IFCHR | S_IFBLK) || user.is_root(), EPERM)?;
        ensure_room()?;
        if folder.mode & S_ISGID != 0 {
            stat.gid = folder.gid;
            if stat.is_folder() {
                stat.mode |= S_ISGID;
            } else if stat.mode & S_IXGRP != 0 && !user.acts_for_group(folder.gid) {
                stat.mode &= !S_ISGID;
            }
        }
        let inode = self.driver().create(&self.inode, name, &stat, plan.target)?;
        if !name.is_empty() {
            self.touch_folder(stat.is_folder().into(), stat.ctime);
            self.announce_entry(IN_CREATE, 0, name, &inode);
        }
        drop(changing);
        Ok(Self { mount: self.mount.clone(), inode })
    }
}
