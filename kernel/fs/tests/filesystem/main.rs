//! The filesystem over images from `mkfs.erofs`, with the host's own filesystem as the oracle.

mod corrupt;
mod disk;
mod image;
mod layer;
mod mounts;
mod names;
mod operation;
mod oracle;
mod support;
mod threads;
