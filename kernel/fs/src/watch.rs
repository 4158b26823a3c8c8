//! Telling inotify of changes. While no inode is watched, each report costs one load.

use crate::hooks::HOOKS;
use crate::types::copy_of;
use crate::{Inode, MOUNTS};
use linux_raw_sys::general::{IN_ATTRIB, IN_DELETE_SELF, IN_EXCL_UNLINK, IN_ISDIR};
use unikiln_hal::sync::AtomicU32;

static WATCHES: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn is_any_watched() -> bool {
    MOUNTS && WATCHES.load() > 0
}

/// A number that pairs the two halves of a rename.
pub fn new_cookie() -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    LAST.fetch_add(1).wrapping_add(1)
}

impl Inode {
    /// Has events reported until the matching [`Self::unwatch`]. The caller holds the inode until then.
    pub fn watch(&self) {
        self.watches.fetch_add(1);
        WATCHES.fetch_add(1);
    }

    pub fn unwatch(&self) {
        self.watches.fetch_sub(1);
        WATCHES.fetch_sub(1);
    }

    /// Reports an event to the watchers of the inode and of its folder. It has `IN_EXCL_UNLINK` if the inode has no name.
    #[inline(always)]
    pub fn announce(&self, event: u32) {
        if is_any_watched() {
            self.announce_to_both(event);
        }
    }

    #[inline(never)]
    fn announce_to_both(&self, event: u32) {
        let state = self.state();
        let parent = state.parent.as_ref().filter(|parent| parent.watches.load() > 0);
        let place = parent.map(|parent| (parent.clone(), copy_of(&state.name)));
        let event = if state.stat.links == 0 { event | IN_EXCL_UNLINK } else { event };
        drop(state);
        if let Some((parent, Ok(name))) = place {
            parent.announce_entry(event, 0, &name, self);
        }
        self.announce_entry(event, 0, b"", self);
    }

    /// Reports what happened to the entry `name` of this folder.
    #[inline]
    pub(crate) fn announce_entry(&self, event: u32, cookie: u32, name: &[u8], entry: &Self) {
        self.tell(event | if entry.is_folder() { IN_ISDIR } else { 0 }, cookie, name);
    }

    pub(crate) fn announce_lost_link(&self, links_left: u32) {
        if !self.is_folder() {
            self.tell(IN_ATTRIB, 0, b"");
        }
        if links_left == 0 {
            self.tell(IN_DELETE_SELF, 0, b"");
        }
    }

    #[inline]
    pub(crate) fn tell(&self, event: u32, cookie: u32, name: &[u8]) {
        if MOUNTS && self.watches.load() > 0 {
            (HOOKS.notify)(self, event, cookie, name);
        }
    }
}
