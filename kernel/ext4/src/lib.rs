//! The metadata and journal of an ext4 volume, as Linux's `Documentation/filesystems/ext4` describes them.
//!
//! [`open`] gives two objects, each meant for a sleeping lock of its own. The [`Volume`] changes metadata in
//! memory, and only ever reads the device. The [`Journal`] makes those changes durable, and holds the volume only
//! while it copies them. [`with_unlocked_reads`] keeps the reads out of the volume's lock too.
//!
//! File data never passes through this crate. To read, the caller asks [`Volume::map`] where the bytes lie. To
//! write, it calls [`Volume::allocate`], writes to the device with no lock held, and then calls
//! [`Volume::mark_written`]. New blocks read as zeros until then, and a commit flushes the device before its commit
//! block, so a power cut never shows a block's former contents.
//!
//! What must stay true:
//! - An operation that fails changes nothing. One that frees or allocates many extents does so in such steps.
//! - Every allocation is fallible, and no contents of the device can cause a panic.
//! - A volume that is refused has not been written to. Once damage is found later, no further change is accepted.
//!
//! Permissions are the caller's to check.
#![no_std]

extern crate alloc;

mod attributes;
mod blocks;
mod bytes;
mod cache;
mod checksum;
mod data;
mod error;
mod extents;
mod fetch;
mod folder;
mod groups;
mod inode;
mod journal;
mod layout;
mod mount;
mod names;
mod orphans;
mod rename;
mod types;
mod volume;

pub use checksum::crc32c;
pub use error::{Error, Result};
pub use fetch::with_unlocked_reads;
pub use journal::Journal;
pub use layout::label;
pub use mount::open;
pub use types::*;
pub use volume::Volume;

const _: () = assert!(cfg!(target_endian = "little"), "structures are read from the disk as they lie");
