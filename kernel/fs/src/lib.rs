//! The virtual filesystem (VFS). It resolves paths across mounts, checks permissions, locks inodes and caches pages.
//! A [`FileSystem`] supplies names and attributes. The root is an EROFS image, read in place, under a writable layer
//! in memory.
//!
//! Operations follow Linux, down to which error wins when several apply. Reads leave access times alone, as under
//! `noatime`. An operation that fails changes no name, and a corrupt image gives `EIO`.
//!
//! Any number of CPUs may call in at once. The locks, outermost first:
//! - one `Mutex` for changes to the mounts, and one in each filesystem for renames between folders;
//! - each inode's `Mutex`, parent first, held for the whole of a change to its names, bytes or attributes;
//! - each inode's spin lock, held to read or update its state. Lookups, reads and page faults take only this one.
#![no_std]

extern crate alloc;

mod attributes;
mod contents;
mod create;
#[cfg_attr(not(feature = "volumes"), path = "disk/absent.rs")]
mod disk;
mod erofs;
#[cfg(feature = "mounts")]
mod export;
mod file;
mod filesystem;
mod folder;
mod handle;
mod hooks;
mod inode;
mod layer;
mod location;
#[cfg_attr(not(feature = "mounts"), path = "mount/absent.rs")]
mod mount;
mod open;
mod pages;
mod path;
mod permission;
mod quota;
mod remove;
mod rename;
mod rules;
#[cfg(feature = "mounts")]
mod seals;
mod table;
mod types;
mod watch;
#[cfg(feature = "mounts")]
mod xattr;

#[cfg(feature = "volumes")]
pub use disk::{Lender, Sought, Store, has_unwritten, write_back_all};
pub use disk::{balance, cached_pages, reclaim};
pub use file::{Durability, FilePage, Purpose, Sink, Source};
pub use filesystem::{FileSystem, Link, Named, Nature};
pub use hooks::{Hooks, Unmap, install};
pub use inode::Inode;
pub use layer::mount_root;
#[cfg(feature = "mounts")]
pub use layer::mount_root_from;
pub use location::{Location, Path};
pub use mount::Mount;
#[cfg(feature = "mounts")]
pub use mount::WhenBusy;
pub use open::File;
pub use path::{At, Follow};
pub use rules::Rules;
pub use types::{Entry, Errno, Key, NAME_MAX, PATH_MAX, Result, Stat, Time, Usage, User, split_device};

const SMP: bool = cfg!(feature = "smp");
const MOUNTS: bool = cfg!(feature = "mounts");
