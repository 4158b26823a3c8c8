//! The character devices, and the standard streams. Those act as pipes, as they do in a container with no terminal.

use super::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, OUT, WaitQueue};
use crate::{Errno, Outcome, Result, errno::ensure};
use linux_raw_sys::general::POLLHUP;
use unikiln_abi::record::{self, HEADER_BYTES};
use unikiln_hal::{PAGE_BYTES, console, random};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    /// The same, but for the right to poll it.
    Urandom,
    Stdin,
    Stdout,
    Stderr,
}

/// Linux's device numbers. The streams have none there, and take some from the range for local use.
pub const NODES: [(&[u8], u32, Device); 8] = [
    (b"/dev/null", 0x103, Device::Null),
    (b"/dev/zero", 0x105, Device::Zero),
    (b"/dev/full", 0x107, Device::Full),
    (b"/dev/random", 0x108, Device::Random),
    (b"/dev/urandom", 0x109, Device::Urandom),
    (b"/dev/stdin", 0x3c00, Device::Stdin),
    (b"/dev/stdout", 0x3c01, Device::Stdout),
    (b"/dev/stderr", 0x3c02, Device::Stderr),
];

/// The readiness of a stream or of `/dev/random` never changes, but a program may still wait for it.
static STREAM_WATCHERS: WaitQueue = WaitQueue::new();

impl Device {
    pub fn with_number(number: u32) -> Result<Self> {
        NODES.iter().find(|node| node.1 == number).map(|node| node.2).ok_or(Errno::ENXIO)
    }

    fn is_stream(self) -> bool {
        matches!(self, Self::Stdin | Self::Stdout | Self::Stderr)
    }

    /// Returns how much it stored before a fault.
    pub fn fill(self, to: &mut Buffers) -> usize {
        let mut block = [0; 512];
        for done in (0..to.len()).step_by(block.len()) {
            let piece = &mut block[..(to.len() - done).min(512)];
            if matches!(self, Self::Random | Self::Urandom) {
                random::fill(piece);
            }
            if to.store(done, piece).is_err() {
                return done;
            }
        }
        to.len()
    }
}

impl Object for Device {
    fn kind(&self) -> Kind {
        if self.is_stream() { Kind::Pipe(*self as u64) } else { Kind::Device }
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        Ok(if *self == Self::Null || self.is_stream() { 0 } else { self.fill(to) })
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, _: &Message) -> Outcome {
        let kind = match self {
            Self::Stdout => record::Kind::Stdout,
            Self::Stderr => record::Kind::Stderr,
            Self::Full => return Err(Errno::ENOSPC.into()),
            _ => return Ok(from.len()),
        };
        let mut piece = alloc::vec![0; from.len().min(PAGE_BYTES - HEADER_BYTES)];
        from.fetch(0, &mut piece)?;
        console::send(kind, &piece);
        Ok(piece.len())
    }

    fn readiness(&self) -> Events {
        match self {
            Self::Stdin => POLLHUP,
            Self::Stdout | Self::Stderr => OUT,
            Self::Random if crate::PROCESSES => IN,
            _ => IN | OUT,
        }
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        (self.is_stream() || crate::PROCESSES && *self == Self::Random).then_some(&STREAM_WATCHERS)
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        ensure(self.is_stream(), Errno::ENOTTY).map(|()| 0)
    }
}
