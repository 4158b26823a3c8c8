//! Attaching, binding, remounting and detaching. One lock orders these changes, and walks go on meanwhile.

use super::Mount;
use crate::Location;
use crate::types::{Errno, Result, ensure};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EBUSY, EINVAL, ENOENT, ENOMEM, ENOTDIR};
use linux_raw_sys::general::{MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, MS_REC};
use unikiln_hal::sync::{Mutex, Rank, Shared};

/// The flags that a mount keeps.
const KEPT_FLAGS: u32 = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;

static CHANGING: Mutex<()> = Mutex::new(Rank::Rename, ());

/// Whether a mount that is in use may be unmounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenBusy {
    Refuse,
    /// It leaves the tree at once, with all the mounts below it, and lives on for those who use it.
    Detach,
}

fn try_push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1).map_err(|_| Errno(ENOMEM))?;
    list.push(item);
    Ok(())
}

impl Mount {
    /// This mount and all below it, each after its parent.
    pub fn subtree(&self) -> Result<Vec<Self>> {
        let (mut mounts, mut done) = (alloc::vec![self.clone()], 0);
        while let Some(mount) = mounts.get(done).cloned() {
            let links = mount.0.links.lock();
            mounts.try_reserve(links.children.len()).map_err(|_| Errno(ENOMEM))?;
            mounts.extend(links.children.iter().map(|(_, child)| child.split()));
            done += 1;
        }
        Ok(mounts)
    }

    fn is_attached(&self) -> bool {
        self.0.links.lock().is_attached
    }

    /// Takes it out of its parent's list, if `may_go` agrees under the parent's lock, when no walk can enter it.
    fn unlink(&self, may_go: impl Fn() -> bool) -> Result<()> {
        let point = self.point().ok_or(Errno(EINVAL))?;
        let mut parent = point.mount.0.links.lock();
        ensure(may_go(), EBUSY)?;
        // The caller holds the mount and `point` the inode, so neither is freed here.
        parent.children.retain(|(_, child)| !child.is(self));
        drop(parent);
        point.covers.fetch_sub(1);
        let mut links = self.0.links.lock();
        (links.point, links.is_attached) = (None, false);
        Ok(())
    }

    /// Detaches it and all below it, leaves first. It needs no memory.
    fn detach(&self) -> Result<()> {
        let mut mount = self.clone();
        loop {
            let child = mount.0.links.lock().children.last().map(|(_, child)| child.split());
            if let Some(child) = child {
                mount = child;
                continue;
            }
            let point = mount.point().ok_or(Errno(EINVAL))?;
            mount.unlink(|| true)?;
            if mount.is(self) {
                return Ok(());
            }
            mount = point.mount;
        }
    }
}

impl Location {
    /// Covers this place with a new mount, which takes `flags`.
    pub fn attach(&self, mount: &Mount, flags: u32) -> Result<()> {
        let _changing = CHANGING.lock();
        ensure(!mount.is_attached(), EBUSY)?;
        mount.0.flags.store(flags & KEPT_FLAGS);
        self.cover_with(mount)
    }

    /// Shows `source` here too, and with `MS_REC` the mounts below it.
    pub fn bind(&self, source: &Self, flags: u32) -> Result<()> {
        let _changing = CHANGING.lock();
        ensure(source.mount.is_attached(), EINVAL)?;
        let copy_of =
            |top: &Self| Mount::showing(top.mount.0.tree.clone(), top.inode.clone(), top.mount.flags());
        // Taken first, since the copy may be attached inside the source.
        let below = if flags & MS_REC == 0 { Vec::new() } else { source.mount.subtree()? };
        let top = copy_of(source);
        self.cover_with(&top)?;
        let mut copies = alloc::vec![(source.mount.clone(), top.clone())];
        let outcome = below.iter().skip(1).try_for_each(|original| {
            let Some(point) = original.point() else { return Ok(()) };
            let parent = copies.iter().find(|(original, _)| original.is(&point.mount));
            let place = parent.map(|(_, copy)| Self { mount: copy.clone(), inode: point.inode });
            let Some(place) = place.filter(Self::is_inside_mount) else { return Ok(()) };
            let copy = copy_of(&original.root());
            place.cover_with(&copy)?;
            try_push(&mut copies, (original.clone(), copy))
        });
        outcome.or_else(|error| top.detach().and(Err(error)))
    }

    /// Changes the flags of the mount whose root this is. `EBUSY` if it is to be read-only while a file is being written.
    pub fn remount(&self, flags: u32) -> Result<()> {
        let _changing = CHANGING.lock();
        ensure(self.is_mount_root() && self.mount.is_attached(), EINVAL)?;
        // A new writer counts itself and then reads the flags, so one of the two sees the other.
        let old = self.mount.0.flags.swap(flags & KEPT_FLAGS);
        if flags & MS_RDONLY != 0 && self.mount.0.writers.iter().any(|count| count.load() > 0) {
            self.mount.0.flags.store(old);
            return Err(Errno(EBUSY));
        }
        Ok(())
    }

    /// Unmounts the mount whose root this is. It takes the location, which would otherwise keep the mount busy.
    pub fn unmount(mut self, when_busy: WhenBusy) -> Result<()> {
        let _changing = CHANGING.lock();
        self.enter_mounts();
        self.mount = self.mount.split();
        ensure(self.is_mount_root() && self.mount.is_attached(), EINVAL)?;
        ensure(self.mount.point().is_some(), EBUSY)?;
        match when_busy {
            WhenBusy::Detach => self.mount.detach(),
            // One reference is the parent's, and the other is ours.
            WhenBusy::Refuse => self.mount.unlink(|| Shared::strong_count(self.mount.0.shared()) == 2),
        }
    }

    fn cover_with(&self, mount: &Mount) -> Result<()> {
        let mut point = self.clone();
        point.enter_mounts();
        // It keeps the inode from losing its name meanwhile.
        let _inode = point.changing.lock();
        ensure(point.links() > 0, ENOENT)?;
        ensure(point.mount.is_attached(), EINVAL)?;
        ensure(point.is_folder() == mount.0.root.is_folder(), ENOTDIR)?;
        ensure(unikiln_hal::has_room(), ENOMEM)?;
        point.mount.0.links.lock().children.try_reserve(1).map_err(|_| Errno(ENOMEM))?;
        let mut links = mount.0.links.lock();
        (links.point, links.is_attached) = (Some(point.clone()), true);
        drop(links);
        point.mount.0.links.lock().children.push((point.inode.clone(), mount.split()));
        point.covers.fetch_add(1);
        Ok(())
    }
}
