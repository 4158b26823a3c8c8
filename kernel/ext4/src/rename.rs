//! Renaming, as one operation, so that a power cut leaves either the old names or the new.
//!
//! The two folders may be one inode, so each step loads its folder afresh and stores it.

use crate::error::{Error, Result, ensure};
use crate::folder::leaf::Target;
use crate::inode::Inode;
use crate::names::{check_name, lose_subfolder};
use crate::volume::Volume;
use crate::{Name, ROOT, Rename};
use linux_raw_sys::errno::{EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY};

impl Volume {
    /// Returns the inode that lost its name, if any, for [`Self::release`].
    pub fn rename(&mut self, from: Name, to: Name, how: Rename) -> Result<Option<u32>> {
        self.change(|volume| {
            let moved = volume.named(from)?.ok_or(Error::Errno(ENOENT))?;
            let other = volume.named(to)?;
            ensure(other.is_none() || how != Rename::NoReplace, EEXIST)?;
            ensure(other.is_some() || how != Rename::Exchange, ENOENT)?;
            ensure(!volume.is_above(&moved, to.folder)?, EINVAL)?;
            let Some(mut other) = other else { return volume.move_name(from, to, moved).map(|()| None) };
            let errno = if how == Rename::Exchange { EINVAL } else { ENOTEMPTY };
            ensure(!volume.is_above(&other, from.folder)?, errno)?;
            if other.number == moved.number {
                return Ok(None);
            }
            if how == Rename::Exchange {
                volume.set_name(to, from.folder, moved)?;
                return volume.set_name(from, to.folder, other).map(|()| None);
            }
            ensure(moved.is_folder() == other.is_folder(), if moved.is_folder() { ENOTDIR } else { EISDIR })?;
            volume.edit_folder(to.folder, |volume, folder| volume.drop_link(folder, &mut other))?;
            volume.move_name(from, to, moved).map(|()| Some(other.number))
        })
    }

    fn named(&mut self, at: Name) -> Result<Option<Inode>> {
        let folder = self.load_folder(at.folder)?;
        ensure(folder.raw.links > 0, ENOENT)?;
        check_name(at.name)?;
        self.find_entry(&folder, at.name)?.map(|slot| self.load_linked(slot.inode)).transpose()
    }

    /// Whether an inode is the folder, or one of its ancestors.
    fn is_above(&mut self, inode: &Inode, mut folder: u32) -> Result<bool> {
        for _ in 0..self.layout.inodes {
            if !inode.is_folder() || folder == ROOT || folder == inode.number {
                return Ok(folder == inode.number);
            }
            folder = self.parent(folder)?;
        }
        Err(Error::Damaged("folders that form a loop"))
    }

    fn edit_folder(
        &mut self,
        number: u32,
        edit: impl FnOnce(&mut Self, &mut Inode) -> Result<()>,
    ) -> Result<()> {
        let mut folder = self.load(number)?;
        edit(self, &mut folder)?;
        folder.modified(self.now());
        self.store(&folder)
    }

    fn move_name(&mut self, from: Name, to: Name, inode: Inode) -> Result<()> {
        self.edit_folder(from.folder, |volume, folder| {
            let slot = volume.find_entry(folder, from.name)?.ok_or(Error::Damaged("a folder"))?;
            volume.remove_entry(&slot)
        })?;
        self.set_name(to, from.folder, inode)
    }

    /// Points a name, new or not, at an inode that comes from `old_folder`.
    fn set_name(&mut self, at: Name, old_folder: u32, mut inode: Inode) -> Result<()> {
        let changes_parent = inode.is_folder() && old_folder != at.folder;
        if changes_parent {
            self.edit_folder(old_folder, |_, folder| {
                lose_subfolder(folder);
                Ok(())
            })?;
        }
        self.edit_folder(at.folder, |volume, folder| {
            if changes_parent {
                volume.gain_subfolder(folder)?;
                let parent = volume.parent_slot(&inode)?;
                volume.retarget(&parent, Target::of(folder))?;
            }
            match volume.find_entry(folder, at.name)? {
                Some(slot) => volume.retarget(&slot, Target::of(&inode)),
                None => volume.add_entry(folder, at.name, Target::of(&inode)),
            }
        })?;
        inode.changed(self.now());
        self.store(&inode)
    }
}
