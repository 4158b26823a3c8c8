//! The stand-in for `/proc` in a kernel that has no mounts. No inode is generated there.

use crate::file::{Object, OpenFile, regular::Regular};
use alloc::boxed::Box;
use unikiln_fs::Inode;
use unikiln_hal::sync::Shared;

pub fn open(_: &Inode) -> crate::Result<Box<dyn Object>> {
    Ok(Box::new(Regular))
}

pub fn process_of_folder(_: &Inode) -> Option<crate::ids::Pid> {
    None
}

pub fn file_behind(_: &Inode) -> Option<Shared<OpenFile>> {
    None
}
