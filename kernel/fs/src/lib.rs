//! The root filesystem: an EROFS image, read in place, under a writable layer in memory.
//!
//! Operations follow Linux, down to which error wins when several apply. Reads leave access times alone,
//! as under `noatime`. Every allocation is fallible, and an operation that fails changes no name.
//! A corrupt image gives `EIO`.
#![no_std]

extern crate alloc;

mod attributes;
mod contents;
mod create;
mod erofs;
mod file;
mod folder;
mod listing;
mod node;
mod open;
mod page;
mod path;
mod permission;
mod remove;
mod rename;
mod types;

pub use node::FileSystem;
pub use page::{FilePage, PAGE_BYTES, Page};
pub use types::{At, Entry, Errno, Follow, Inode, NAME_MAX, PATH_MAX, Result, Stat, Time, Usage, User};
