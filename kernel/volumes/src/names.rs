//! A volume's names and attributes, as the VFS asks for them.

use crate::mounted::Mounted;
use alloc::vec::Vec;
use linux_raw_sys::general::S_IFREG;
use unikiln_ext4::{self as ext4, Metadata, Name, NewInode, Rename, Volume};
use unikiln_fs::{Entry, FileSystem, Inode, Named, Result, Stat, Store, Time, Usage};
use unikiln_hal::{PAGE_BYTES, sync::Shared};

pub struct Ext4(pub &'static Mounted);

pub fn stat_of(stored: &ext4::Stat) -> Stat {
    let ext4::Stat { inode, metadata, links, rdev, size, blocks } = *stored;
    let Metadata { mode, uid, gid, atime, mtime, ctime } = metadata;
    let [atime, mtime, ctime] =
        [atime, mtime, ctime].map(|at| Time { seconds: at.seconds, nanoseconds: at.nanoseconds });
    Stat { device: 0, inode: inode.into(), mode, links, uid, gid, rdev, size, blocks, atime, mtime, ctime }
}

fn metadata_of(stat: &Stat) -> Metadata {
    let Stat { mode, uid, gid, atime, mtime, ctime, .. } = *stat;
    let [atime, mtime, ctime] =
        [atime, mtime, ctime].map(|at| ext4::Time { seconds: at.seconds, nanoseconds: at.nanoseconds });
    Metadata { mode, uid, gid, atime, mtime, ctime }
}

pub fn number(inode: &Inode) -> u32 {
    inode.number() as u32
}

fn name_of<'a>(named: Named<'a>) -> Name<'a> {
    Name { folder: number(named.folder), name: named.name }
}

/// Brings up to date what only the volume knows: an inode's blocks, and a folder's size.
pub fn refresh(volume: &mut Volume, inode: &Inode) {
    // The change before this has been made, so it is not failed for want of these.
    let Ok(stored) = volume.stat(number(inode)) else { return };
    inode.refresh(|stat| {
        stat.blocks = stored.blocks;
        stat.size = if stat.is_folder() { stored.size } else { stat.size };
    });
}

impl Ext4 {
    fn move_name(&self, old: Named<'_>, new: Named<'_>, how: Rename) -> Result<()> {
        self.0.with(|volume| {
            volume.rename(name_of(old), name_of(new), how).map(|_| refresh(volume, new.folder))
        })
    }
}

impl FileSystem for Ext4 {
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> Result<Option<Shared<Inode>>> {
        // The inode is adopted under the volume's lock, so that its name cannot go in between.
        self.0
            .with(|volume| {
                let found = volume.lookup(Name { folder: number(folder), name })?;
                Ok(found.map(|stored| {
                    folder
                        .cached(stored.inode.into())
                        .map_or_else(|| folder.adopt(name, &stat_of(&stored)), Ok)
                }))
            })?
            .transpose()
    }

    fn list(&self, folder: &Inode, mut cookie: u64, take: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()> {
        self.0.with(|volume| {
            volume.list(number(folder), cookie, &mut |ext4::Entry { inode, kind, name, next }| {
                // If the listing has to wait for a block, it goes on from here.
                cookie = next;
                take(Entry { inode: inode.into(), kind, name, next })
            })
        })
    }

    fn readlink(&self, link: &Inode, _: u32) -> Result<Vec<u8>> {
        self.0.with(|volume| volume.read_link(number(link)))
    }

    fn create(
        &self,
        folder: &Shared<Inode>,
        name: &[u8],
        stat: &Stat,
        target: &[u8],
    ) -> Result<Shared<Inode>> {
        let new = NewInode { mode: stat.mode, uid: stat.uid, gid: stat.gid, rdev: stat.rdev, target };
        self.0.with(|volume| {
            let stored = match name {
                b"" => volume.create_unnamed(&new)?,
                _ => volume.create(Name { folder: number(folder), name }, &new)?,
            };
            refresh(volume, folder);
            Ok(folder.adopt(name, &stat_of(&stored)))
        })?
    }

    fn link(&self, new: Named<'_>) -> Result<()> {
        self.0
            .with(|volume| volume.link(name_of(new), number(new.inode)).map(|()| refresh(volume, new.folder)))
    }

    fn unlink(&self, victim: Named<'_>) -> Result<()> {
        let remove = if victim.inode.is_folder() { Volume::remove_folder } else { Volume::unlink };
        self.0.with(|volume| remove(volume, name_of(victim)).map(drop))
    }

    fn rename(&self, old: Named<'_>, new: Named<'_>, replaced: Option<&Shared<Inode>>) -> Result<()> {
        // Many programs replace a file with no `fsync`. As under Linux's `auto_da_alloc`, the new data then gets to
        // the disk before the name does, so that a cut leaves the old file or the new, and not an empty one.
        if replaced.is_some() && old.inode.kind() == S_IFREG {
            old.inode.write_out()?;
        }
        self.move_name(old, new, Rename::Replace)
    }

    fn exchange(&self, one: Named<'_>, other: Named<'_>) -> Result<()> {
        self.move_name(one, other, Rename::Exchange)
    }

    fn set_attributes(&self, inode: &Inode, stat: &Stat) -> Result<()> {
        self.0.with(|volume| volume.set_metadata(number(inode), &metadata_of(stat)))
    }

    fn usage(&self) -> Option<Usage> {
        let usage = self.0.with(|volume| Ok(volume.usage())).ok()?;
        let pages = |blocks: u64| blocks * usage.block_bytes / PAGE_BYTES as u64;
        let (inodes, free_inodes) = (usage.inodes, usage.free_inodes);
        Some(Usage {
            pages: pages(usage.blocks),
            free_pages: pages(usage.available_blocks),
            inodes,
            free_inodes,
        })
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self.0)
    }
}
