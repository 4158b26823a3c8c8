//! Open files, and the kinds of them that know nothing of processes.
//!
//! An [`OpenFile`] is what descriptors share after `dup` or `fork`. Its [`Object`] reads and writes, and never waits:
//! it says `EAGAIN`, and the task waits on its queue. The last holder may let go under any lock, so dropping an
//! open file only queues its clean-up, which runs before the CPU returns to a program.

pub mod buffers;
pub mod channel;
mod closing;
pub mod descriptors;
pub mod device;
#[cfg(feature = "volumes")]
mod direct;
pub mod epoll;
pub mod eventfd;
mod message;
pub mod pipe;
pub mod regular;

use crate::sched::{Events, IN, OUT, Ticket, WaitQueue};
use crate::{Errno, Outcome, Result, SMP};
use alloc::{boxed::Box, vec::Vec};
use buffers::Buffers;
pub use closing::finish_closing;
use core::any::Any;
use linux_raw_sys::general::*;
pub use message::*;
use unikiln_hal::sync::{AtomicU32, Mutex, Rank, Shareable, Shared, SpinLock};

/// What sort of thing an object is, for `fstat`, `lseek`, `epoll_ctl` and `/proc`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A file or a folder, or with `O_PATH` anything that has a name.
    Regular,
    /// A character device that is always ready.
    Device,
    Terminal,
    /// With a number that its other ends share.
    Pipe(u64),
    Socket,
    /// With the name that follows `anon_inode:`.
    Anonymous(&'static str),
}

/// How long a read or a write may block, and what it then gives.
#[derive(Clone, Copy)]
pub struct Timeout {
    pub nanoseconds: u64,
    pub result: Result,
}

/// What an open file reads and writes. No method may wait or resolve a fault. Dropping the object closes it,
/// and happens with no lock held.
pub trait Object: Any + Shareable {
    fn kind(&self) -> Kind;

    fn read(&self, _file: &OpenFile, _to: &mut Buffers, _message: &mut Message) -> Outcome {
        Err(Errno::EINVAL.into())
    }

    fn write(&self, _file: &OpenFile, _from: &mut Buffers, _message: &Message) -> Outcome {
        Err(Errno::EINVAL.into())
    }

    /// Sends the start of `bytes` with no copy, if the object can. Returns how many it took.
    fn lend(&self, _bytes: &'static [u8]) -> usize {
        0
    }

    fn readiness(&self) -> Events {
        IN | OUT
    }

    /// Notified whenever `readiness` may have gained an event. `None` for what is always ready.
    fn wait_queue(&self) -> Option<&WaitQueue> {
        None
    }

    /// Whether an event wakes every thread that is blocked in a read, in place of one after another.
    fn wakes_all(&self) -> bool {
        false
    }

    /// For a wait for `IN` or for `OUT`.
    fn timeout(&self, _events: Events) -> Option<Timeout> {
        None
    }

    /// `FIONREAD`.
    fn unread_bytes(&self, _file: &OpenFile) -> Result {
        Err(Errno::ENOTTY)
    }
}

/// Something that lasts as long as an open file, and is dropped when that is closed: an epoll's interest, a lock.
pub trait Attachment: Any + Shareable {
    /// The file is being closed, and its object is about to be dropped.
    fn detach(&self, _object: &dyn Object) {}
}

pub struct OpenFile {
    object: Box<dyn Object>,
    /// The access mode and status flags.
    flags: AtomicU32,
    /// Where it was opened, if that was in a filesystem.
    node: Option<unikiln_fs::File>,
    /// Held through a whole read or write, so that those of several threads never overlap.
    pub position: Mutex<u64>,
    attachments: SpinLock<Vec<Box<dyn Attachment>>>,
}

impl OpenFile {
    /// `flags` are those of `open`.
    pub fn new(object: Box<dyn Object>, flags: u32, node: Option<unikiln_fs::File>) -> Shared<Self> {
        Shared::new(Self {
            object,
            flags: AtomicU32::new(flags & !(O_CLOEXEC | O_CREAT | O_EXCL | O_TRUNC | O_NOCTTY)),
            node,
            position: Mutex::new(Rank::FilePosition, 0),
            attachments: SpinLock::new(Rank::Object, Vec::new()),
        })
    }

    #[inline(always)]
    pub fn object(&self) -> &dyn Object {
        &*self.object
    }

    /// The object, if it is a `T`.
    #[inline(always)]
    pub fn as_a<T: Object>(&self) -> Option<&T> {
        (self.object() as &dyn Any).downcast_ref()
    }

    #[inline(always)]
    pub fn node(&self) -> Option<&unikiln_fs::File> {
        self.node.as_ref()
    }

    /// What stands in for an inode's number, if it has no node.
    pub fn number(&self) -> u64 {
        if let Kind::Pipe(number) = self.object.kind() {
            number
        } else {
            u64::from(core::ptr::from_ref(self).addr() as u32)
        }
    }

    /// The node of a file or a folder whose contents the VFS has, unlike those of `/proc`.
    pub fn regular(&self) -> Option<&unikiln_fs::File> {
        self.node().filter(|node| self.object.kind() == Kind::Regular && !node.is_generated())
    }

    #[inline(always)]
    pub fn flags(&self) -> u32 {
        self.flags.load()
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags() & flag != 0
    }

    /// Gives the flags in `mask` the values that they have in `flags`.
    pub fn set_flags(&self, mask: u32, flags: u32) {
        self.flags.fetch_and(flags | !mask);
        self.flags.fetch_or(flags & mask);
    }

    #[inline]
    pub fn is_readable(&self) -> bool {
        matches!(self.flags() & (O_PATH | O_ACCMODE), O_RDONLY | O_RDWR)
    }

    #[inline]
    pub fn is_writable(&self) -> bool {
        matches!(self.flags() & (O_PATH | O_ACCMODE), O_WRONLY | O_RDWR)
    }

    /// Take this before an attempt that may lead to a wait.
    #[inline(always)]
    pub fn ticket(&self) -> Ticket {
        SMP.then(|| self.object.wait_queue()).flatten().map(WaitQueue::ticket).unwrap_or_default()
    }

    /// Lets `action` look at the attachments, or change them. What it removes, it must return and not drop.
    pub fn with_attachments<R>(&self, action: impl FnOnce(&mut Vec<Box<dyn Attachment>>) -> R) -> R {
        action(&mut self.attachments.lock())
    }
}
