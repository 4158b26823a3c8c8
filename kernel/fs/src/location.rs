//! A place in the tree of mounts: an inode, and the mount that it was reached through.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::types::{PATH_MAX, Result, Usage, ensure};
use crate::{Inode, Mount};
use alloc::vec::Vec;
use core::ops::Deref;
use linux_raw_sys::errno::{EINVAL, ENAMETOOLONG, ENOENT};
use linux_raw_sys::general::S_IFLNK;
use unikiln_hal::sync::Shared;

/// It keeps the inode alive and the mount busy. Dropping it never sleeps, but may take locks of rank `Object`.
#[derive(Clone)]
pub struct Location {
    pub(crate) mount: Mount,
    pub(crate) inode: Shared<Inode>,
}

pub struct Path {
    /// Absolute, and free of links.
    pub text: Vec<u8>,
    pub is_deleted: bool,
    /// If not, the inode lies outside the root, and the text starts from the top of its own tree.
    pub is_reachable: bool,
}

impl Deref for Location {
    type Target = Inode;

    #[inline]
    fn deref(&self) -> &Inode {
        &self.inode
    }
}

impl PartialEq for Location {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is(other) && self.mount.is(&other.mount)
    }
}

impl Location {
    #[inline]
    pub fn inode(&self) -> &Shared<Inode> {
        &self.inode
    }

    #[inline]
    pub fn mount(&self) -> &Mount {
        &self.mount
    }

    /// A clone for another process. Walks that start from it share no count with those that start from this one.
    pub fn split(&self) -> Self {
        Self { mount: self.mount.split(), inode: self.inode.clone() }
    }

    pub fn usage(&self) -> Usage {
        let (pages, inodes) = (&self.superblock.pages, &self.superblock.inodes);
        self.driver().usage().unwrap_or_else(|| Usage {
            pages: pages.total,
            free_pages: pages.free(),
            inodes: inodes.total,
            free_inodes: inodes.free(),
        })
    }

    /// `thread` is the id of the thread that asks.
    pub fn readlink(&self, thread: u32) -> Result<Vec<u8>> {
        ensure(self.kind() == S_IFLNK, EINVAL)?;
        self.driver().readlink(self, thread)
    }

    /// The path from `root`. A file with several links has the name that it was last looked up by.
    pub fn path(&self, root: &Self) -> Result<Path> {
        let (mut here, mut text) = (self.clone(), Vec::new());
        let is_reachable = loop {
            if here.leave_mounts(root) {
                break here == *root;
            }
            let state = here.state();
            ensure(text.len() + state.name.len() + 1 < PATH_MAX, ENAMETOOLONG)?;
            text.try_reserve(state.name.len() + 1)?;
            if !state.name.is_empty() {
                text.extend(state.name.iter().rev());
                text.push(b'/');
            }
            let Some(parent) = state.parent.clone() else { break false };
            drop(state);
            here.inode = parent;
        };
        if text.is_empty() {
            text.push(b'/');
        }
        text.reverse();
        Ok(Path { text, is_deleted: self.links() == 0, is_reachable })
    }

    /// Follows `..`, which stays at `root`.
    pub(crate) fn go_up(&mut self, root: &Self) -> Result<()> {
        let mut above = self.clone();
        if !above.leave_mounts(root)
            && let Some(parent) = above.parent()
        {
            above.inode = parent;
            // A rename can move a folder out of the part of its filesystem that a bind mount shows.
            ensure(above.is_inside_mount(), ENOENT)?;
            *self = above;
        }
        self.enter_mounts();
        Ok(())
    }
}
