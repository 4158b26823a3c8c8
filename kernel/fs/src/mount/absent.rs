//! The stand-in for mounts in a kernel that has only its root filesystem.

use crate::{Inode, Location};
use linux_raw_sys::general::OVERLAYFS_SUPER_MAGIC;
use unikiln_hal::sync::Shared;

pub fn new_device() -> u32 {
    1
}

#[derive(Clone)]
pub struct Mount;

impl Mount {
    pub(crate) fn first(inode: Shared<Inode>) -> Location {
        Location { mount: Self, inode }
    }

    #[inline(always)]
    pub fn is(&self, _: &Self) -> bool {
        true
    }

    #[inline(always)]
    pub fn flags(&self) -> u32 {
        0
    }

    pub fn id(&self) -> u32 {
        0
    }

    pub fn magic(&self) -> u32 {
        OVERLAYFS_SUPER_MAGIC
    }

    #[inline(always)]
    pub(crate) fn split(&self) -> Self {
        Self
    }
}

impl Location {
    #[inline(always)]
    pub(crate) fn enter_mounts(&mut self) {}

    #[inline(always)]
    pub(crate) fn leave_mounts(&mut self, root: &Self) -> bool {
        self == root
    }

    #[inline(always)]
    pub(crate) fn is_inside_mount(&self) -> bool {
        true
    }
}
