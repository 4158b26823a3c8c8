//! Removing names.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::hooks::now;
use crate::path::Walk;
use crate::types::{Errno, Result, Time, ensure};
use crate::{At, Inode, Named};
use linux_raw_sys::errno::{EBUSY, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY};
use linux_raw_sys::general::IN_DELETE;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    File,
    Folder,
}

impl At<'_> {
    pub fn unlink(&self) -> Result<()> {
        let walk = self.place()?;
        ensure(walk.is_ordinary(), EISDIR)?;
        self.remove(&walk, Expect::File)
    }

    pub fn rmdir(&self) -> Result<()> {
        let walk = self.place()?;
        match walk.name() {
            b"" => Err(Errno(EBUSY)),
            b"." => Err(Errno(EINVAL)),
            b".." => Err(Errno(ENOTEMPTY)),
            _ => self.remove(&walk, Expect::Folder),
        }
    }

    fn remove(&self, walk: &Walk<'_>, expect: Expect) -> Result<()> {
        let (folder, name, now) = (&walk.here.inode, walk.name(), now());
        walk.here.may_change()?;
        #[cfg(feature = "volumes")]
        let _release = crate::disk::ReleaseOrphans::after(folder);
        let folder_lock = folder.changing.lock();
        let victim = &folder.occupant(name)?.ok_or(Errno(ENOENT))?;
        let wrong_kind = if victim.is_folder() { EISDIR } else { ENOTDIR };
        ensure(expect == Expect::Folder || !walk.has_slash(), wrong_kind)?;
        folder.may_remove(&self.user, victim)?;
        ensure(victim.is_folder() == (expect == Expect::Folder), wrong_kind)?;
        let _victim = victim.changing.lock();
        victim.may_go()?;
        folder.driver().unlink(Named { folder, name, inode: victim })?;
        folder.touch_folder(-i32::from(victim.is_folder()), now);
        victim.drop_link(now);
        folder.announce_entry(IN_DELETE, 0, name, victim);
        // Others may use the folder while the victim's pages are freed.
        drop(folder_lock);
        Ok(())
    }
}

impl Inode {
    /// Whether it may lose a name. The answer holds for as long as its `Mutex` is held.
    pub(crate) fn may_go(&self) -> Result<()> {
        ensure(!self.is_covered(), EBUSY)?;
        ensure(!self.is_folder() || self.is_empty()?, ENOTEMPTY)
    }

    pub(crate) fn drop_link(&self, now: Time) {
        let mut state = self.state();
        let links = if self.is_folder() { 0 } else { state.stat.links.saturating_sub(1) };
        state.touch(now).links = links;
        // An inode that was made in memory is not in the table.
        if links == 0 && !state.is_counted {
            self.superblock.table.remove(self);
        }
        drop(state);
        self.announce_lost_link(links);
    }
}
