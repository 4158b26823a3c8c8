//! Looking into a folder, whatever its filesystem.

#[cfg(not(feature = "mounts"))]
use crate::FileSystem;
use crate::Inode;
use crate::types::{Entry, Errno, NAME_MAX, Result, Time, ensure};
use linux_raw_sys::errno::{EIO, ENAMETOOLONG, ENOENT, ENOTDIR};
use linux_raw_sys::general::DT_DIR;
use unikiln_hal::sync::Shared;

/// Cookies 0 and 1 stand for `.` and `..`.
pub const FIRST_COOKIE: u64 = 2;

impl Inode {
    /// Offers `take` the entries from `cookie` on, until it declines one. A listing starts at 0. `take` may run under
    /// a spin lock.
    pub fn list(&self, cookie: u64, take: &mut dyn FnMut(Entry<'_>) -> bool) -> Result<()> {
        ensure(self.is_folder(), ENOTDIR)?;
        ensure(self.links() > 0, ENOENT)?;
        for at in cookie..FIRST_COOKIE {
            let inode = self.parent().filter(|_| at == 1).map_or(self.number(), |parent| parent.number());
            if !take(Entry { inode, kind: DT_DIR as u8, name: &b".."[..=at as usize], next: at + 1 }) {
                return Ok(());
            }
        }
        self.driver().list(self, cookie.max(FIRST_COOKIE), take)
    }

    pub(crate) fn is_empty(&self) -> Result<bool> {
        let mut is_empty = true;
        self.list(FIRST_COOKIE, &mut |_| {
            is_empty = false;
            false
        })?;
        Ok(is_empty)
    }

    /// What an ordinary name leads to in this folder. It crosses no mount.
    pub(crate) fn child(self: &Shared<Self>, name: &[u8]) -> Result<Option<Shared<Self>>> {
        if name.len() > NAME_MAX {
            return Err(Errno(if self.links() == 0 { ENOENT } else { ENAMETOOLONG }));
        }
        self.driver().lookup(self, name)
    }

    /// As `child`, for a name that is about to change, with this folder's `Mutex` held. The child can be locked next:
    /// a corrupt filesystem may list a folder inside itself, and that is refused.
    pub(crate) fn occupant(self: &Shared<Self>, name: &[u8]) -> Result<Option<Shared<Self>>> {
        let child = self.child(name)?;
        if let Some(folder) = child.as_ref().filter(|child| child.is_folder()) {
            ensure(folder.parent().is_some_and(|parent| parent.is(self)), EIO)?;
        }
        Ok(child)
    }

    /// Records that this folder's names changed, and how many subfolders it gained.
    pub(crate) fn touch_folder(&self, subfolders: i32, now: Time) {
        let mut state = self.state();
        let stat = state.touch(now);
        // An image may give its folders one link each. None at all would mean that it was removed.
        stat.links = stat.links.saturating_add_signed(subfolders).max(1);
        stat.mtime = now;
    }
}
