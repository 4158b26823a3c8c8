//! Reading folders, wherever they are, and copying them up.

use crate::listing::Listing;
use crate::node::{FileSystem, Node, Upper};
use crate::page::Page;
use crate::types::{Entry, Errno, Inode, NAME_MAX, PATH_MAX, Result, copy_of, ensure};
use alloc::vec::Vec;
use linux_raw_sys::errno::{EIO, ENAMETOOLONG, ENOENT, ENOTDIR};
use linux_raw_sys::general::DT_DIR;

impl<P: Page> FileSystem<P> {
    /// The first entry at or after `cookie`. A listing starts at 0.
    pub fn readdir(&self, folder: Inode, cookie: u64) -> Result<Option<Entry<'_>>> {
        let node = self.node(folder)?;
        ensure(node.stat.is_folder(), ENOTDIR)?;
        ensure(node.stat.links > 0, ENOENT)?;
        let dots = |inode, name| Ok(Some(Entry { inode, kind: DT_DIR as u8, name, next: cookie + 1 }));
        match (cookie, self.loaded(folder)) {
            (0, _) => dots(folder, b"."),
            (1, _) => dots(self.parent_of(folder)?, b".."),
            (_, Some(Node { upper: Upper::Listing(listing), .. })) => Ok(listing.entry_from(cookie)),
            _ => node.contents.lower.entry_from(cookie),
        }
    }

    /// The absolute path of a folder. `ENOENT` if it has been removed.
    pub fn path_of(&self, mut folder: Inode) -> Result<Vec<u8>> {
        let mut path = Vec::new();
        while folder != self.root() {
            let parent = self.parent_of(folder)?;
            let name = self.name_in(parent, folder)?;
            ensure(path.len() + name.len() + 1 < PATH_MAX, ENAMETOOLONG)?;
            path.try_reserve(name.len() + 1)?;
            path.extend(name.iter().rev());
            path.push(b'/');
            folder = parent;
        }
        path.reverse();
        if path.is_empty() { copy_of(b"/") } else { Ok(path) }
    }

    fn name_in(&self, folder: Inode, inode: Inode) -> Result<&[u8]> {
        let mut cookie = 2;
        loop {
            let entry = self.readdir(folder, cookie)?.ok_or(Errno(ENOENT))?;
            if entry.inode == inode {
                return Ok(entry.name);
            }
            cookie = entry.next;
        }
    }

    pub(crate) fn child(&self, folder: Inode, name: &[u8]) -> Result<Option<Inode>> {
        let node = self.node(folder)?;
        match (name, &node.upper) {
            (b".", _) => Ok(Some(folder)),
            (b"..", _) if folder == self.root() => Ok(Some(folder)),
            (b"..", Upper::Listing(listing)) => Ok(Some(listing.parent)),
            _ if node.stat.links == 0 && name != b".." => Err(Errno(ENOENT)),
            _ if name.len() > NAME_MAX => Err(Errno(ENAMETOOLONG)),
            (_, Upper::Listing(listing)) => Ok(listing.find(name)),
            _ => node.contents.lower.find(name),
        }
    }

    pub(crate) fn parent_of(&self, folder: Inode) -> Result<Inode> {
        self.child(folder, b"..")?.ok_or(Errno(EIO))
    }

    pub(crate) fn is_empty(&self, folder: Inode) -> Result<bool> {
        Ok(self.readdir(folder, 2)?.is_none())
    }

    /// The folder's names, about to be changed. Once this has succeeded for a folder, it always will.
    pub(crate) fn listing(&mut self, folder: Inode) -> Result<&mut Listing> {
        let parent = self.parent_of(folder)?;
        let node = self.change(folder)?;
        if let Upper::Nothing = node.upper {
            node.upper = Upper::Listing(Listing::new(parent, &node.contents.lower)?);
        }
        match &mut node.upper {
            Upper::Listing(listing) => Ok(listing),
            _ => Err(Errno(ENOTDIR)),
        }
    }

    /// Records that a folder's names changed, and how many subfolders it gained.
    pub(crate) fn touch_folder(&mut self, folder: Inode, subfolders: i32) -> Result<()> {
        let now = (self.now)();
        let stat = &mut self.change(folder)?.stat;
        // An image may give its folders one link each. None at all would mean that it was removed.
        stat.links = stat.links.saturating_add_signed(subfolders).max(1);
        stat.modified(now);
        Ok(())
    }
}
