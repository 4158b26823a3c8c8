//! The filesystem in memory, over an EROFS image. With no image it is tmpfs.
//!
//! Nothing is copied up whole: a folder keeps only the names that changed, and a file only the pages. An inode of the
//! image is in the superblock's table while it is used or changed. A new inode is held by the folders that list it.
//! Inode numbers are never reused.

mod listing;

use crate::erofs::{Extent, Image};
use crate::filesystem::Superblock;
use crate::folder::FIRST_COOKIE;
use crate::inode::State;
use crate::types::{Entry, Errno, PAGE, PATH_MAX, Result, Stat, copy_of, ensure};
use crate::{FileSystem, Inode, Location, Mount, Named, Nature};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::errno::{EEXIST, EIO, ENOSPC};
use linux_raw_sys::general::OVERLAYFS_SUPER_MAGIC;
use listing::Listing;
use unikiln_hal::smp::{cpu_count, current_cpu};
use unikiln_hal::sync::{AtomicU64, PerCpu, Shared};

/// What a folder or a symbolic link has in memory.
pub(crate) enum Upper {
    Nothing,
    Listing(Box<Listing>),
    Target(Vec<u8>),
}

pub(crate) struct Layer {
    image: Image,
    /// How many inodes each CPU has made.
    made: PerCpu<AtomicU64>,
}

impl Layer {
    fn over(image: Image) -> Self {
        Self { image, made: PerCpu::from_fn(|_| AtomicU64::new(0)) }
    }

    /// The numbers above the image's are dealt to the CPUs in turn. The first is a tmpfs's root's.
    fn new_number(&self) -> u64 {
        let turn = self.made.get().fetch_add(1);
        self.image.last_inode() + 2 + turn * cpu_count() as u64 + current_cpu() as u64
    }
}

/// The root of all paths. Its layer takes at most `capacity_pages` pages, and as many new inodes.
pub fn mount_root(image: &'static [u8], capacity_pages: u64) -> Result<Location> {
    mount_image(Image::parse(image)?, capacity_pages)
}

/// The same, for an image whose pages are read from a disk when they are first used.
#[cfg(feature = "mounts")]
pub fn mount_root_from(disk: crate::erofs::ReadBlocks, capacity_pages: u64) -> Result<Location> {
    mount_image(Image::on_disk(disk)?, capacity_pages)
}

#[cfg_attr(not(feature = "mounts"), inline(always))]
fn mount_image(image: Image, capacity_pages: u64) -> Result<Location> {
    static OVERLAY: Nature = Nature { name: "overlay", magic: OVERLAYFS_SUPER_MAGIC, is_generated: false };
    let (stat, lower) = image.inode(image.root)?;
    ensure(stat.is_folder(), EIO)?;
    let layer = Layer::over(image);
    let superblock = Superblock::new(layer, &OVERLAY, capacity_pages, capacity_pages);
    let root = Inode::new(superblock, &stat, lower);
    Ok(Mount::first(root))
}

#[cfg(feature = "mounts")]
impl Mount {
    /// An empty tmpfs, whose root has the mode and owner of `root`.
    pub fn tmpfs(root: &Stat, pages: u64, inodes: u64) -> Self {
        use linux_raw_sys::general::{S_IFDIR, TMPFS_MAGIC};
        static TMPFS: Nature = Nature { name: "tmpfs", magic: TMPFS_MAGIC, is_generated: false };
        let layer = Layer::over(Image::default());
        let blank = Stat::blank(1, S_IFDIR | root.mode, crate::hooks::now());
        let stat = Stat { links: 2, uid: root.uid, gid: root.gid, size: PAGE, ..blank };
        Self::of(Inode::new(Superblock::new(layer, &TMPFS, pages, inodes), &stat, Extent::default()))
    }
}

/// Frees a tree that can no longer be reached, whose folders and their children hold each other. It needs no memory
/// but that of the listings themselves.
#[cfg(feature = "mounts")]
pub(crate) fn dismantle(root: &Shared<Inode>) {
    let mut next = Some(root.clone());
    while let Some(folder) = next {
        let child = match &mut folder.state().upper {
            Upper::Listing(listing) => listing.pop(),
            _ => None,
        };
        next = match child {
            Some(child) if child.is_folder() => Some(child),
            Some(_) => Some(folder),
            None => folder.parent(),
        };
    }
}

impl State {
    fn listing(&self) -> Option<&Listing> {
        if let Upper::Listing(listing) = &self.upper { Some(listing) } else { None }
    }

    /// As `Listing::set`.
    fn set_name(&mut self, name: &[u8], inode: Option<&Shared<Inode>>, is_taken: bool) -> Result<()> {
        if let Upper::Nothing = self.upper {
            let lower = &mut self.contents.lower;
            // Then a lookup that misses has nothing more to search.
            if lower.entry_from(FIRST_COOKIE)?.is_none() {
                *lower = Extent::default();
            }
            self.upper = Upper::Listing(Box::new(Listing::new(lower.end_cookie())));
            self.is_changed = true;
        }
        let Upper::Listing(listing) = &mut self.upper else { return Err(Errno(EIO)) };
        listing.set(name, inode, is_taken)
    }
}

fn repoint(place: Named<'_>, inode: Option<&Shared<Inode>>) -> Result<()> {
    place.folder.state().set_name(place.name, inode, true)
}

/// Gives a name a slot, with its present meaning, so that changing it later cannot fail.
fn give_slot(place: Named<'_>) -> Result<()> {
    repoint(place, Some(place.inode))
}

fn entry_for<'a>(inode: &Inode, name: &'a [u8], next: u64) -> Entry<'a> {
    Entry { inode: inode.number(), kind: (inode.kind() >> 12) as u8, name, next }
}

impl FileSystem for Layer {
    fn lookup(&self, folder: &Shared<Inode>, name: &[u8]) -> Result<Option<Shared<Inode>>> {
        let state = folder.state();
        if let Some(slot) = state.listing().and_then(|listing| listing.find(name)) {
            return Ok(slot.inode.clone());
        }
        let Some(number) = state.contents.lower.find(name)? else { return Ok(None) };
        if let Some(inode) = folder.cached(number) {
            return Ok(Some(inode));
        }
        // In a corrupt image a name may lead to the root, which is not in the table.
        ensure(number != self.image.root, EIO)?;
        let (stat, lower) = self.image.inode(number)?;
        folder.superblock.table.insert(folder.new_child(name, &stat, lower)?).map(Some)
    }

    fn list(&self, folder: &Inode, mut cookie: u64, take: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()> {
        let state = folder.state();
        while let Some(mut entry) = state.contents.lower.entry_from(cookie)? {
            cookie = entry.next;
            if let Some(slot) = state.listing().and_then(|listing| listing.find(entry.name)) {
                let Some(inode) = &slot.inode else { continue };
                entry = entry_for(inode, entry.name, cookie);
            }
            if !take(entry) {
                return Ok(());
            }
        }
        for slot in state.listing().map_or(&[][..], |listing| listing.slots_from(cookie)) {
            if let (Some(inode), false) = (&slot.inode, slot.hides)
                && !take(entry_for(inode, &slot.name, slot.next))
            {
                break;
            }
        }
        Ok(())
    }

    fn readlink(&self, link: &Inode, _: u32) -> Result<Vec<u8>> {
        let state = link.state();
        ensure((1..PATH_MAX as u64).contains(&state.stat.size), EIO)?;
        state.contents.lower.load(0, 1)?;
        copy_of(if let Upper::Target(target) = &state.upper { target } else { state.contents.lower.block(0) })
    }

    fn create(
        &self,
        folder: &Shared<Inode>,
        name: &[u8],
        stat: &Stat,
        target: &[u8],
    ) -> Result<Shared<Inode>> {
        let size = if stat.is_folder() { PAGE } else { target.len() as u64 };
        let stat = Stat { inode: self.new_number(), size, ..*stat };
        let mut inode = folder.new_child(name, &stat, Extent::default())?;
        let state = Shared::get_mut(&mut inode).ok_or(Errno(ENOSPC))?.state_mut();
        if !target.is_empty() {
            state.upper = Upper::Target(copy_of(target)?);
        }
        folder.superblock.inodes.take_one()?;
        state.is_counted = true;
        if !name.is_empty() {
            self.link(Named { folder, name, inode: &inode })?;
        }
        Ok(inode)
    }

    fn link(&self, new: Named<'_>) -> Result<()> {
        // The VFS found the name free, so if the image has it, a slot hides it.
        let mut state = new.folder.state();
        let slot = state.listing().and_then(|listing| listing.find(new.name));
        ensure(slot.is_none_or(|slot| slot.inode.is_none()), EEXIST)?;
        state.set_name(new.name, Some(new.inode), false)
    }

    fn unlink(&self, victim: Named<'_>) -> Result<()> {
        repoint(victim, None)
    }

    fn rename(&self, old: Named<'_>, new: Named<'_>, replaced: Option<&Shared<Inode>>) -> Result<()> {
        give_slot(old)?;
        new.folder.state().set_name(new.name, Some(new.inode), replaced.is_some())?;
        repoint(old, None)
    }

    fn exchange(&self, one: Named<'_>, other: Named<'_>) -> Result<()> {
        give_slot(one)?;
        repoint(other, Some(one.inode))?;
        repoint(one, Some(other.inode))
    }
}
