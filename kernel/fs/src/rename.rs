//! `renameat2(2)`. Everything that can fail happens before any name changes.
//!
//! Only a rename between folders locks two that are not parent and child, and it holds its filesystem's rename lock.
//! So it cannot deadlock with another, and no folder can come to lie inside itself.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::hooks::now;
use crate::types::{Errno, Result, Time, User, copy_of, ensure};
use crate::watch::{is_any_watched, new_cookie};
use crate::{At, MOUNTS, Named};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EBUSY, EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY, EXDEV};
use linux_raw_sys::general::{
    IN_MOVE_SELF, IN_MOVED_FROM, IN_MOVED_TO, RENAME_EXCHANGE, RENAME_NOREPLACE, W_OK,
};

impl At<'_> {
    pub fn rename(&self, to: &At<'_>, flags: u32) -> Result<()> {
        ensure(matches!(flags, 0 | RENAME_NOREPLACE | RENAME_EXCHANGE), EINVAL)?;
        let (from, to, exchanges) = (self.place()?, to.place()?, flags == RENAME_EXCHANGE);
        ensure(from.here.mount.is(&to.here.mount), EXDEV)?;
        ensure(from.is_ordinary(), EBUSY)?;
        ensure(to.is_ordinary(), if flags == RENAME_NOREPLACE { EEXIST } else { EBUSY })?;
        from.here.may_change()?;

        let (old_folder, new_folder) = (&from.here.inode, &to.here.inode);
        #[cfg(feature = "volumes")]
        let _release = crate::disk::ReleaseOrphans::after(old_folder);
        let crosses = !old_folder.is(new_folder);
        let _rename = crosses.then(|| old_folder.superblock.rename.lock());
        let (outer, inner) =
            if new_folder.encloses(old_folder) { (new_folder, old_folder) } else { (old_folder, new_folder) };
        let _folders = (outer.changing.lock(), crosses.then(|| inner.changing.lock()));

        let source = &old_folder.occupant(from.name())?.ok_or(Errno(ENOENT))?;
        let target = new_folder.occupant(to.name())?;
        let target = target.as_ref();
        ensure(new_folder.links() > 0 && (target.is_some() || !exchanges), ENOENT)?;
        ensure(flags != RENAME_NOREPLACE || target.is_none(), EEXIST)?;
        let under_new_name = target.filter(|_| exchanges).unwrap_or(source);
        ensure(
            (source.is_folder() || !from.has_slash()) && (under_new_name.is_folder() || !to.has_slash()),
            ENOTDIR,
        )?;
        ensure(!source.encloses(new_folder), EINVAL)?;
        if let Some(target) = target {
            ensure(!target.encloses(old_folder), if exchanges { EINVAL } else { ENOTEMPTY })?;
            if target.is(source) {
                return Ok(());
            }
        }

        let (user, now) = (&self.user, now());
        let old = Named { folder: old_folder, name: from.name(), inode: source };
        let new = Named { folder: new_folder, name: to.name(), inode: source };
        old_folder.may_remove(user, source)?;
        if let Some(target) = target {
            new_folder.may_remove(user, target)?;
            let wrong_kind = if source.is_folder() { ENOTDIR } else { EISDIR };
            ensure(exchanges || source.is_folder() == target.is_folder(), wrong_kind)?;
        } else {
            user.may_add_to(&new_folder.stat())?;
        }
        let forth = Move::prepare(user, old, new)?;
        if let Some(inode) = target.filter(|_| exchanges) {
            let back = Move::prepare(user, Named { inode, ..new }, Named { inode, ..old })?;
            source.driver().exchange(old, back.from)?;
            forth.finish(now);
            back.finish(now);
            return Ok(());
        }
        let _target = target.map(|target| target.changing.lock());
        target.map_or(Ok(()), |target| target.may_go())?;
        source.driver().rename(old, new, target)?;
        forth.finish(now);
        if let Some(target) = target {
            new_folder.touch_folder(-i32::from(target.is_folder()), now);
            target.drop_link(now);
        }
        Ok(())
    }
}

/// One inode's change of name.
struct Move<'a> {
    from: Named<'a>,
    to: Named<'a>,
    new_name: Vec<u8>,
}

impl<'a> Move<'a> {
    fn prepare(user: &User<'_>, from: Named<'a>, to: Named<'a>) -> Result<Self> {
        if from.inode.is_folder() && !from.folder.is(to.folder) {
            // Its `..` changes.
            from.inode.permits(user, W_OK)?;
        }
        ensure(!from.inode.is_covered(), EBUSY)?;
        Ok(Self { from, to, new_name: copy_of(to.name)? })
    }

    /// Brings the inodes up to date, once the filesystem has changed the names.
    fn finish(self, now: Time) {
        let Self { from, to, new_name } = self;
        let inode = from.inode;
        inode.state().touch(now);
        if MOUNTS || inode.is_folder() {
            inode.set_place(to.folder, new_name);
        }
        to.folder.touch_folder(inode.is_folder().into(), now);
        from.folder.touch_folder(-i32::from(inode.is_folder()), now);
        if is_any_watched() {
            let cookie = new_cookie();
            from.folder.announce_entry(IN_MOVED_FROM, cookie, from.name, inode);
            to.folder.announce_entry(IN_MOVED_TO, cookie, to.name, inode);
            inode.tell(IN_MOVE_SELF, 0, b"");
        }
    }
}
