//! `renameat2(2)`. Everything that can fail happens before any name changes.

use crate::node::FileSystem;
use crate::page::Page;
use crate::path::Place;
use crate::types::{At, Errno, Inode, Result, Stat, User, ensure};
use linux_raw_sys::errno::{EBUSY, EEXIST, EINVAL, EIO, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY};
use linux_raw_sys::general::{RENAME_EXCHANGE, RENAME_NOREPLACE, W_OK};

impl<P: Page> FileSystem<P> {
    pub fn rename(&mut self, from: At<'_>, to: At<'_>, flags: u32) -> Result<()> {
        ensure(matches!(flags, 0 | RENAME_NOREPLACE | RENAME_EXCHANGE), EINVAL)?;
        let (old, new) = (self.place(from)?, self.place(to)?);
        ensure(old.is_ordinary(), EBUSY)?;
        ensure(new.is_ordinary(), if flags == RENAME_NOREPLACE { EEXIST } else { EBUSY })?;
        let source = self.occupant(&old)?.ok_or(Errno(ENOENT))?;
        let target = self.occupant(&new)?;
        ensure(flags != RENAME_NOREPLACE || target.is_none(), EEXIST)?;
        if flags == RENAME_EXCHANGE {
            self.exchange(from.user, (&old, &source), (&new, &target.ok_or(Errno(ENOENT))?))
        } else {
            self.replace(from.user, (&old, &source), (&new, target.as_ref()))
        }
    }

    fn replace(
        &mut self,
        user: User,
        (old, source): (&Place<'_>, &Stat),
        (new, target): (&Place<'_>, Option<&Stat>),
    ) -> Result<()> {
        ensure(source.is_folder() || !(old.slash || new.slash), ENOTDIR)?;
        ensure(!self.encloses(source, new.folder)?, EINVAL)?;
        if let Some(target) = target {
            ensure(!self.encloses(target, old.folder)?, ENOTEMPTY)?;
            if target.inode == source.inode {
                return Ok(());
            }
        }
        self.may_remove_from(user, old.folder, source)?;
        if let Some(target) = target {
            self.may_remove_from(user, new.folder, target)?;
            ensure(
                source.is_folder() == target.is_folder(),
                if source.is_folder() { ENOTDIR } else { EISDIR },
            )?;
        } else {
            self.may_add_to(user, new.folder)?;
        }
        self.prepare_move(user, source, old, new)?;
        if let Some(target) = target {
            ensure(!target.is_folder() || self.is_empty(target.inode)?, ENOTEMPTY)?;
            self.change(target.inode)?;
        }
        self.finish_move(source, old, new)?;
        self.listing(old.folder)?.remove(old.name);
        let Some(target) = target else { return Ok(()) };
        self.touch_folder(new.folder, -i32::from(target.is_folder()))?;
        self.drop_link(target.inode)
    }

    fn exchange(
        &mut self,
        user: User,
        (old, source): (&Place<'_>, &Stat),
        (new, target): (&Place<'_>, &Stat),
    ) -> Result<()> {
        ensure((source.is_folder() || !old.slash) && (target.is_folder() || !new.slash), ENOTDIR)?;
        ensure(!self.encloses(source, new.folder)? && !self.encloses(target, old.folder)?, EINVAL)?;
        if target.inode == source.inode {
            return Ok(());
        }
        self.may_remove_from(user, old.folder, source)?;
        self.may_remove_from(user, new.folder, target)?;
        self.prepare_move(user, source, old, new)?;
        self.prepare_move(user, target, new, old)?;
        self.finish_move(source, old, new)?;
        self.finish_move(target, new, old)
    }

    /// Copies up all that the move changes.
    fn prepare_move(&mut self, user: User, moved: &Stat, old: &Place<'_>, new: &Place<'_>) -> Result<()> {
        if moved.is_folder() && old.folder != new.folder {
            // Its `..` changes.
            user.may(W_OK, moved)?;
            self.listing(moved.inode)?;
        }
        self.change(moved.inode)?;
        self.listing(old.folder).map(drop)
    }

    /// Gives the new name, and leaves the old. Only the first step can fail.
    fn finish_move(&mut self, moved: &Stat, old: &Place<'_>, new: &Place<'_>) -> Result<()> {
        self.listing(new.folder)?.set(new.name, moved)?;
        if moved.is_folder() && old.folder != new.folder {
            self.listing(moved.inode)?.parent = new.folder;
        }
        self.change(moved.inode)?.stat.ctime = (self.now)();
        self.touch_folder(new.folder, moved.is_folder().into())?;
        self.touch_folder(old.folder, -i32::from(moved.is_folder()))
    }

    /// Whether `folder` is `outer` or lies below it.
    fn encloses(&self, outer: &Stat, mut folder: Inode) -> Result<bool> {
        // In a corrupt image parents may form a ring, which Brent's method finds.
        let (mut mark, mut steps) = (folder, 0_u64);
        while outer.is_folder() && folder != outer.inode && folder != self.root() {
            folder = self.parent_of(folder)?;
            ensure(folder != mark, EIO)?;
            steps += 1;
            if steps.is_power_of_two() {
                mark = folder;
            }
        }
        Ok(folder == outer.inode)
    }
}
