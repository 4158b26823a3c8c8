//! The formats that a guest shares with the host, as `docs/image-format.md` gives them.
//! The kernel and the Linux baseline's init both use this crate.
#![cfg_attr(not(test), no_std)]

extern crate alloc;

pub mod command_line;
pub mod manifest;
pub mod name_service;
pub mod payload;
pub mod record;
