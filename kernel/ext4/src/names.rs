//! Creating, linking and unlinking. An inode that loses its last link becomes an orphan, until it is released.

use crate::bytes::copy_of;
use crate::checksum::Kind;
use crate::error::{Error, Result, ensure, intact};
use crate::folder::leaf::Target;
use crate::inode::{HAS_EXTENTS, INDEXED, Inode, KINDS};
use crate::volume::Volume;
use crate::{Metadata, Name, NewInode, ROOT, Stat, extents};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EEXIST, EINVAL, EISDIR, EMLINK, ENAMETOOLONG, ENOENT, ENOTDIR, ENOTEMPTY, EPERM};
use linux_raw_sys::general::{S_IFBLK, S_IFCHR, S_IFDIR, S_IFLNK, S_IFMT, S_IFREG};

const MAX_LINKS: u16 = 65000;
/// A link's target that is shorter than this lies in the inode.
const INLINE_TARGET_BYTES: usize = 60;

pub(crate) fn check_name(name: &[u8]) -> Result<()> {
    ensure(!matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, 0 | b'/')), EINVAL)
}

impl Volume {
    /// What a name stands for. It is neither `.` nor `..`.
    pub fn lookup(&mut self, at: Name) -> Result<Option<Stat>> {
        let folder = self.load_folder(at.folder)?;
        let slot = self.find_entry(&folder, at.name)?;
        slot.map(|slot| Ok(self.load_linked(slot.inode)?.stat())).transpose()
    }

    /// Loads an inode that an entry points at.
    pub(crate) fn load_linked(&mut self, number: u32) -> Result<Inode> {
        let inode = self.load(number)?;
        intact(inode.raw.links > 0, "an entry of a deleted file").map(|()| inode)
    }

    pub fn create(&mut self, at: Name, new: &NewInode) -> Result<Stat> {
        self.change_inode(at.folder, |volume, folder| {
            volume.check_vacant(folder, at.name)?;
            let mut inode = volume.new_inode(folder.number, new)?;
            inode.raw.links = 1;
            if inode.is_folder() {
                inode.raw.links = 2;
                let entries = [(&b"."[..], Target::of(&inode)), (b"..", Target::of(folder))];
                volume.append_leaf(&mut inode, &entries)?;
                volume.count_folder(inode.number, 1)?;
                volume.gain_subfolder(folder)?;
            }
            volume.add_name(folder, at.name, &mut inode).map(|()| inode.stat())
        })
    }

    /// A regular file with no name, as for `O_TMPFILE`.
    pub fn create_unnamed(&mut self, new: &NewInode) -> Result<Stat> {
        ensure(new.mode & S_IFMT == S_IFREG, EINVAL)?;
        self.change(|volume| {
            let mut inode = volume.new_inode(ROOT, new)?;
            volume.add_orphan(&mut inode)?;
            volume.store(&inode).map(|()| inode.stat())
        })
    }

    pub fn link(&mut self, at: Name, inode: u32) -> Result<()> {
        self.change_inode(at.folder, |volume, folder| {
            volume.check_vacant(folder, at.name)?;
            let mut inode = volume.load(inode)?;
            ensure(!inode.is_folder(), EPERM)?;
            ensure(inode.raw.links < MAX_LINKS, EMLINK)?;
            if inode.raw.links == 0 {
                volume.remove_orphan(&mut inode)?;
            }
            inode.raw.links += 1;
            volume.add_name(folder, at.name, &mut inode)
        })
    }

    /// Removes a name of anything but a folder. Returns its inode, for [`Self::release`].
    pub fn unlink(&mut self, at: Name) -> Result<u32> {
        self.remove(at, |inode| ensure(!inode.is_folder(), EISDIR))
    }

    /// Removes an empty folder. Returns its inode, for [`Self::release`].
    pub fn remove_folder(&mut self, at: Name) -> Result<u32> {
        self.remove(at, |inode| ensure(inode.is_folder(), ENOTDIR))
    }

    fn remove(&mut self, at: Name, check: fn(&Inode) -> Result<()>) -> Result<u32> {
        self.change_inode(at.folder, |volume, folder| {
            ensure(folder.is_folder(), ENOTDIR)?;
            let slot = volume.find_entry(folder, at.name)?.ok_or(Error::Errno(ENOENT))?;
            let mut inode = volume.load_linked(slot.inode)?;
            check(&inode)?;
            volume.drop_link(folder, &mut inode)?;
            volume.remove_entry(&slot)?;
            folder.modified(volume.now());
            Ok(inode.number)
        })
    }

    /// Counts the loss of an inode's name in a folder, and stores the inode.
    pub(crate) fn drop_link(&mut self, folder: &mut Inode, inode: &mut Inode) -> Result<()> {
        inode.raw.links -= 1;
        if inode.is_folder() {
            ensure(self.is_empty(inode.number)?, ENOTEMPTY)?;
            inode.raw.links = 0;
            inode.set_size(0);
            lose_subfolder(folder);
        }
        // A file that is being truncated is on the list already.
        if inode.raw.links == 0 && (inode.is_folder() || self.orphan_before(inode.number)?.is_none()) {
            self.add_orphan(inode)?;
        }
        inode.changed(self.now());
        self.store(inode)
    }

    /// With `dir_nlink`, a count of 1 stands for more subfolders than can be counted.
    pub(crate) fn gain_subfolder(&self, folder: &mut Inode) -> Result<()> {
        folder.raw.links = match folder.raw.links {
            1 => 1,
            MAX_LINKS.. => ensure(self.layout.has_dir_nlink && folder.has(INDEXED), EMLINK).map(|()| 1)?,
            links => links + 1,
        };
        Ok(())
    }

    pub fn read_link(&mut self, inode: u32) -> Result<Vec<u8>> {
        let inode = self.load(inode)?;
        ensure(inode.kind() == S_IFLNK, EINVAL)?;
        let bytes = inode.size() as usize;
        intact((1..self.layout.block_bytes).contains(&bytes), "a symbolic link")?;
        if bytes < INLINE_TARGET_BYTES {
            return copy_of(&inode.raw.body[..bytes]);
        }
        let block = self.physical_block(&inode, 0)?;
        copy_of(&self.cache.read(block, Kind::LinkTarget)?[..bytes])
    }

    fn check_vacant(&mut self, folder: &Inode, name: &[u8]) -> Result<()> {
        ensure(folder.is_folder(), ENOTDIR)?;
        ensure(folder.raw.links > 0, ENOENT)?;
        check_name(name)?;
        ensure(self.find_entry(folder, name)?.is_none(), EEXIST)
    }

    fn add_name(&mut self, folder: &mut Inode, name: &[u8], inode: &mut Inode) -> Result<()> {
        let now = self.now();
        self.add_entry(folder, name, Target::of(inode))?;
        folder.modified(now);
        inode.changed(now);
        self.store(inode)
    }

    fn new_inode(&mut self, near: u32, new: &NewInode) -> Result<Inode> {
        let (NewInode { mode, uid, gid, rdev, target }, now) = (*new, self.now());
        ensure(KINDS.contains(&(mode & S_IFMT)), EINVAL)?;
        ensure(mode & S_IFMT != S_IFLNK || !target.is_empty(), ENOENT)?;
        ensure(target.len() < self.layout.block_bytes, ENAMETOOLONG)?;
        let number = self.allocate_inode(near)?;
        let mut inode = self.blank_inode(number)?;
        inode.raw.mode = mode as u16;
        inode.set_metadata(&Metadata { mode, uid, gid, atime: now, mtime: now, ctime: now });
        match inode.kind() {
            S_IFCHR | S_IFBLK => inode.set_rdev(rdev),
            S_IFLNK if target.len() < INLINE_TARGET_BYTES => {
                inode.raw.body[..target.len()].copy_from_slice(target)
            }
            S_IFREG | S_IFDIR | S_IFLNK => {
                inode.raw.flags = HAS_EXTENTS;
                extents::format(&mut inode.raw.body, 0, &[]);
            }
            _ => {}
        }
        if inode.kind() == S_IFLNK {
            if inode.has(HAS_EXTENTS) {
                let block = self.append_block(&mut inode)?.1;
                self.cache.create(block, Kind::LinkTarget)?[..target.len()].copy_from_slice(target);
            }
            inode.set_size(target.len() as u64);
        }
        Ok(inode)
    }
}

pub(crate) fn lose_subfolder(folder: &mut Inode) {
    folder.raw.links -= u16::from(folder.raw.links > 2);
}
