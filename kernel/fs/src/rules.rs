//! What `openat2(2)` can forbid a walk: leaving its first folder or its mount, following links, and reading the disk.

use crate::types::{Result, ensure};
use crate::{Link, Location, MOUNTS};
use linux_raw_sys::errno::{EAGAIN, ELOOP, EXDEV};
use linux_raw_sys::general::{
    RESOLVE_BENEATH, RESOLVE_CACHED, RESOLVE_IN_ROOT, RESOLVE_NO_MAGICLINKS, RESOLVE_NO_SYMLINKS,
    RESOLVE_NO_XDEV,
};

/// The walk stays under its first folder, which must then be given as its root too.
const SCOPED: u32 = RESOLVE_BENEATH | RESOLVE_IN_ROOT;

/// `RESOLVE_*`. In a kernel with no mounts it has no size, and is never looked at.
#[derive(Clone, Copy)]
pub struct Rules([u8; MOUNTS as usize]);

impl Rules {
    pub const NONE: Self = Self::new(0);

    pub const fn new(flags: u32) -> Self {
        Self([flags as u8; _])
    }

    #[inline(always)]
    pub fn has(self, flags: u32) -> bool {
        self.0.first().is_some_and(|&own| u32::from(own) & flags != 0)
    }

    #[inline(always)]
    pub fn has_any(self) -> bool {
        self.has(u32::MAX)
    }

    #[inline(always)]
    pub fn is_scoped(self) -> bool {
        self.has(SCOPED)
    }

    /// For a path, or a link's target, that begins with a slash.
    pub(crate) fn check_absolute(self) -> Result<()> {
        ensure(!self.has(RESOLVE_BENEATH), EXDEV)
    }

    /// Comes before `name` is looked up in `folder`. A volume's names are not cached apart from its blocks.
    pub(crate) fn check_name(self, folder: &Location, name: &[u8], root: &Location) -> Result<()> {
        match name {
            b"" | b"." => Ok(()),
            b".." => ensure(!self.has(RESOLVE_BENEATH) || folder != root, EXDEV),
            _ => ensure(!self.has(RESOLVE_CACHED) || !folder.is_on_disk(), EAGAIN),
        }
    }

    pub(crate) fn check_link(self, link: &Link) -> Result<()> {
        ensure(!self.has(RESOLVE_NO_SYMLINKS), ELOOP)?;
        match link {
            Link::Path(target) if target.starts_with(b"/") => self.check_absolute(),
            Link::Path(_) => Ok(()),
            _ => {
                ensure(!self.has(RESOLVE_NO_MAGICLINKS), ELOOP)?;
                // What has no inode is on no mount.
                ensure(
                    !(self.is_scoped() || self.has(RESOLVE_NO_XDEV) && matches!(link, Link::Itself)),
                    EXDEV,
                )
            }
        }
    }

    pub(crate) fn check_move(self, from: &Location, to: &Location) -> Result<()> {
        ensure(!self.has(RESOLVE_NO_XDEV) || from.mount().is(to.mount()), EXDEV)
    }

    /// Comes after `..`, which leads outside if a folder has been moved there meanwhile.
    pub(crate) fn check_inside(self, here: &Location, root: &Location) -> Result<()> {
        ensure(!self.is_scoped() || here.path(root)?.is_reachable, EAGAIN)
    }
}
