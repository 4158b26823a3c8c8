//! Removing names.

use crate::node::FileSystem;
use crate::page::Page;
use crate::path::Place;
use crate::types::{At, Errno, Inode, Result, Stat, ensure};
use linux_raw_sys::errno::{EBUSY, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY};

impl<P: Page> FileSystem<P> {
    pub fn unlink(&mut self, at: At<'_>) -> Result<()> {
        let place = self.place(at)?;
        ensure(place.is_ordinary(), EISDIR)?;
        let victim = self.occupant(&place)?.ok_or(Errno(ENOENT))?;
        ensure(!place.slash, if victim.is_folder() { EISDIR } else { ENOTDIR })?;
        self.may_remove_from(at.user, place.folder, &victim)?;
        ensure(!victim.is_folder(), EISDIR)?;
        self.detach(&place, &victim)
    }

    pub fn rmdir(&mut self, at: At<'_>) -> Result<()> {
        let place = self.place(at)?;
        ensure(!place.name.is_empty(), EBUSY)?;
        ensure(place.name != b".", EINVAL)?;
        ensure(place.name != b"..", ENOTEMPTY)?;
        let victim = self.occupant(&place)?.ok_or(Errno(ENOENT))?;
        self.may_remove_from(at.user, place.folder, &victim)?;
        ensure(self.is_empty(victim.inode)?, ENOTEMPTY)?;
        self.detach(&place, &victim)
    }

    pub(crate) fn occupant(&self, place: &Place<'_>) -> Result<Option<Stat>> {
        self.child(place.folder, place.name)?.map(|inode| self.stat(inode)).transpose()
    }

    fn detach(&mut self, place: &Place<'_>, victim: &Stat) -> Result<()> {
        self.change(victim.inode)?;
        self.listing(place.folder)?.remove(place.name);
        self.touch_folder(place.folder, -i32::from(victim.is_folder()))?;
        self.drop_link(victim.inode)
    }

    pub(crate) fn drop_link(&mut self, inode: Inode) -> Result<()> {
        let now = (self.now)();
        let stat = &mut self.change(inode)?.stat;
        stat.links = if stat.is_folder() { 0 } else { stat.links.saturating_sub(1) };
        stat.ctime = now;
        self.forget_if_unused(inode);
        Ok(())
    }
}
