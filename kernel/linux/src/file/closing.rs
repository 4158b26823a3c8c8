//! The clean-up of open files that nothing holds any more. Each CPU finishes those that it dropped.

use super::{Attachment, Kind, Object, OpenFile};
use crate::sched::cpu;
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::{IN_CLOSE_NOWRITE, IN_CLOSE_WRITE, O_PATH};
use unikiln_hal::per_cpu;
use unikiln_hal::sync::{AtomicBool, PerCpu, Rank, Shared, SpinLock};

/// What is left of an open file. Drop it with no lock held.
struct Closed {
    attachments: Vec<Box<dyn Attachment>>,
    object: Box<dyn Object>,
    node: Option<unikiln_fs::File>,
    /// What inotify reports, or 0.
    event: u32,
}

/// A linked list, so that no allocation is larger than the open file whose place it takes.
struct Link(Closed, Option<Box<Link>>);

struct Backlog {
    files: SpinLock<Option<Box<Link>>>,
    is_pending: AtomicBool,
}

static CLOSED: PerCpu<Backlog> =
    per_cpu!(Backlog { files: SpinLock::new(Rank::Leaf, None), is_pending: AtomicBool::new(false) });

/// Takes the place of an object that has been moved out.
struct Gone;

impl Object for Gone {
    fn kind(&self) -> Kind {
        Kind::Device
    }
}

/// No open file has these flags.
const GONE_FLAGS: u32 = u32::MAX;

impl OpenFile {
    /// Lets go of a file. The caller holds no lock, so if it was the last holder the clean-up runs at once.
    pub fn close(file: Shared<Self>) {
        if let Some(mut file) = Shared::into_inner(file) {
            file.dismantle().finish();
        }
    }

    fn dismantle(&mut self) -> Closed {
        let event = if self.is_writable() { IN_CLOSE_WRITE } else { IN_CLOSE_NOWRITE };
        Closed {
            event: if self.flags.swap(GONE_FLAGS) & O_PATH == 0 { event } else { 0 },
            attachments: core::mem::take(self.attachments.get_mut()),
            object: core::mem::replace(&mut self.object, Box::new(Gone)),
            node: self.node.take(),
        }
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if self.flags() != GONE_FLAGS {
            let (closed, mut files) = (self.dismantle(), CLOSED.get().files.lock());
            *files = Some(Box::new(Link(closed, files.take())));
            CLOSED.get().is_pending.store(true);
            cpu::need_attention();
        }
    }
}

impl Closed {
    /// Files that this one held, such as those in flight on a socket, join the list. So there is no recursion.
    fn finish(self) {
        self.attachments.into_iter().for_each(|attachment| attachment.detach(&*self.object));
        drop(self.object);
        if let Some(node) = self.node.filter(|_| self.event != 0) {
            node.announce(self.event);
        }
    }
}

/// Call this with no lock held.
#[inline]
pub fn finish_closing() {
    let own = CLOSED.get();
    while own.is_pending.load() {
        finish_last(own);
    }
}

#[cold]
fn finish_last(own: &Backlog) {
    let mut files = own.files.lock();
    let Some(Link(last, rest)) = files.take().map(|link| *link) else { return own.is_pending.store(false) };
    *files = rest;
    drop(files);
    last.finish();
}
