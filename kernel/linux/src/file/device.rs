//! The character devices, and the standard streams. Those act as pipes, as they do in a container with no terminal.

use super::watch::{Events, IN, OUT};
use crate::buffers::Buffers;
use crate::{Errno, Kernel, Result};
use chacha20::rand_core::Rng;
use linux_raw_sys::general::{POLLHUP, S_IFCHR};
use unikiln_abi::record::{HEADER_BYTES, Kind};
use unikiln_fs::{At, Follow};
use unikiln_hal::{PAGE_BYTES, console};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    Stdin,
    Stdout,
    Stderr,
}

/// Linux's device numbers. The streams have none there, and take some from the range for local use.
const NODES: [(&[u8], u32, Device); 8] = [
    (b"/dev/null", 0x103, Device::Null),
    (b"/dev/zero", 0x105, Device::Zero),
    (b"/dev/full", 0x107, Device::Full),
    (b"/dev/random", 0x108, Device::Random),
    (b"/dev/urandom", 0x109, Device::Random),
    (b"/dev/stdin", 0x3c00, Device::Stdin),
    (b"/dev/stdout", 0x3c01, Device::Stdout),
    (b"/dev/stderr", 0x3c02, Device::Stderr),
];

/// Where there is a `/proc`, these follow redirection, and come before the nodes of the same names.
const LINKS: [(&[u8], &[u8]); 4] = [
    (b"/dev/fd", b"/proc/self/fd"),
    (b"/dev/stdin", b"/proc/self/fd/0"),
    (b"/dev/stdout", b"/proc/self/fd/1"),
    (b"/dev/stderr", b"/proc/self/fd/2"),
];

impl Device {
    pub fn with_number(number: u32) -> Result<Self> {
        NODES.iter().find(|node| node.1 == number).map(|node| node.2).ok_or(Errno::ENXIO)
    }

    pub fn is_stream(self) -> bool {
        matches!(self, Self::Stdin | Self::Stdout | Self::Stderr)
    }

    pub(super) fn readiness(self) -> Events {
        match self {
            Self::Stdin => POLLHUP,
            Self::Stdout | Self::Stderr => OUT,
            _ => IN | OUT,
        }
    }

    #[inline(never)]
    pub(super) fn write(self, from: &mut Buffers) -> Result {
        let kind = match self {
            Self::Stdout => Kind::Stdout,
            Self::Stderr => Kind::Stderr,
            Self::Full => return Err(Errno::ENOSPC),
            _ => return Ok(from.len()),
        };
        let mut piece = alloc::vec![0; from.len().min(PAGE_BYTES - HEADER_BYTES)];
        from.fetch(0, &mut piece)?;
        console::send(kind, &piece);
        Ok(piece.len())
    }
}

impl Kernel {
    #[inline(never)]
    pub fn read_device(&mut self, device: Device, to: &mut Buffers) -> Result {
        if device == Device::Null || device.is_stream() {
            return Ok(0);
        }
        let mut block = [0; 512];
        for done in (0..to.len()).step_by(block.len()) {
            let piece = &mut block[..(to.len() - done).min(512)];
            if device == Device::Random {
                self.random.fill_bytes(piece);
            }
            if to.store(done, piece).is_err() {
                return Ok(done);
            }
        }
        Ok(to.len())
    }

    /// What the image already has at one of these paths stays.
    #[cold]
    pub(super) fn create_special_files(&mut self) {
        self.has_special_files = true;
        let root = self.as_kernel(b"/");
        let at = |path| At { path, ..root };
        for (name, target) in LINKS.into_iter().filter(|_| crate::EXTENDED) {
            let _ = self.fs.symlink(at(name), target);
        }
        for (path, number, _) in NODES {
            let _ = self.fs.mknod(at(path), S_IFCHR | 0o666, number);
        }
        let _ = self.fs.mkdir(at(b"/dev/shm"), 0o1777);
        if crate::EXTENDED {
            let _ = self.fs.mkdir(at(b"/dev/pts"), 0o755);
            let _ = self.fs.mknod(at(b"/dev/ptmx"), S_IFCHR | 0o666, super::terminal::MULTIPLEXER);
            let _ = self.fs.mknod(at(b"/dev/tty"), S_IFCHR | 0o666, super::terminal::CONTROLLING);
            self.fs.mount_points =
                [&b"/proc"[..], b"/sys"].map(|path| self.fs.lookup(at(path), Follow::No).ok());
        }
    }
}
