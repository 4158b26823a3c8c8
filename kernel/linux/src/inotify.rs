//! `inotify(7)`. The VFS reports each change to a watched inode, and this module queues it for the instances.
//!
//! A watch holds its inode, but not its mount, and ends when the inode loses its last name.

use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, WaitQueue, events_if};
use crate::{Errno, Outcome, Result, budget, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use core::ops::Range;
use linux_raw_sys::general::*;
use unikiln_fs::Inode;
use unikiln_hal::sync::{AtomicU32, Rank, Shared, SpinLock};
use zerocopy::IntoBytes;

const MAX_QUEUED_EVENTS: usize = 16384;
const HEADER_BYTES: usize = 16;

/// In the order of their inodes' keys.
static WATCHES: SpinLock<Vec<Watch>> = SpinLock::new(Rank::Regions, Vec::new());

struct Watch {
    inode: Shared<Inode>,
    instance: Shared<Instance>,
    number: u32,
    mask: u32,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.inode.unwatch();
    }
}

struct Instance {
    /// Each is a `struct inotify_event` with its name. There is always room for one more, to tell of an overflow.
    events: SpinLock<VecDeque<Vec<u8>>>,
    last_number: AtomicU32,
    readers: WaitQueue,
}

impl Instance {
    fn queue(&self, number: u32, event: u32, cookie: u32, name: &[u8]) {
        let name_bytes = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
        let mut record = [[number, event, cookie, name_bytes as u32].as_bytes(), name].concat();
        record.resize(HEADER_BYTES + name_bytes, 0);
        let mut events = self.events.lock();
        if events.len() >= MAX_QUEUED_EVENTS
            || budget::ensure_room().is_err()
            || events.try_reserve(2).is_err()
        {
            record = [u32::MAX, IN_Q_OVERFLOW, 0, 0].as_bytes().to_vec();
        }
        if events.back() != Some(&record) {
            events.push_back(record);
            drop(events);
            self.readers.notify(IN);
        }
    }
}

fn range_of(watches: &[Watch], inode: &Inode) -> Range<usize> {
    let start = watches.partition_point(|watch| watch.inode.key() < inode.key());
    start..start + watches[start..].iter().take_while(|watch| watch.inode.is(inode)).count()
}

fn end_watch(watches: &mut Vec<Watch>, at: usize) {
    let watch = watches.remove(at);
    watch.instance.queue(watch.number, IN_IGNORED, 0, b"");
}

/// The VFS's hook.
pub fn notify(inode: &Inode, event: u32, cookie: u32, name: &[u8]) {
    let mut watches = WATCHES.lock();
    for at in range_of(&watches, inode).rev() {
        let watch = &watches[at];
        let is_wanted = watch.mask & event & IN_ALL_EVENTS != 0;
        if is_wanted {
            watch.instance.queue(watch.number, event, cookie, name);
        }
        if event == IN_DELETE_SELF || is_wanted && watch.mask & IN_ONESHOT != 0 {
            end_watch(&mut watches, at);
        }
    }
}

pub struct Inotify(Shared<Instance>);

impl Inotify {
    pub fn new() -> Self {
        let events = SpinLock::new(Rank::Object, VecDeque::with_capacity(1));
        Self(Shared::new(Instance { events, last_number: AtomicU32::new(0), readers: WaitQueue::new() }))
    }

    fn owns(&self, watch: &Watch) -> bool {
        Shared::ptr_eq(&watch.instance, &self.0)
    }

    /// Returns the watch's number.
    pub fn add_watch(&self, inode: &Shared<Inode>, mask: u32) -> Result<u32> {
        let mut watches = WATCHES.lock();
        let range = range_of(&watches, inode);
        if let Some(watch) = watches[range.clone()].iter_mut().find(|watch| self.owns(watch)) {
            ensure(mask & IN_MASK_CREATE == 0, Errno::EEXIST)?;
            watch.mask = if mask & IN_MASK_ADD == 0 { mask } else { watch.mask | mask };
            return Ok(watch.number);
        }
        ensure(budget::ensure_room().is_ok() && watches.try_reserve(1).is_ok(), Errno::ENOSPC)?;
        let number = self.0.last_number.fetch_add(1) + 1;
        inode.watch();
        watches.insert(range.end, Watch { inode: inode.clone(), instance: self.0.clone(), number, mask });
        Ok(number)
    }

    pub fn remove_watch(&self, number: u32) -> Result<()> {
        let mut watches = WATCHES.lock();
        let at = watches.iter().position(|watch| self.owns(watch) && watch.number == number);
        at.map(|at| end_watch(&mut watches, at)).ok_or(Errno::EINVAL)
    }
}

impl Object for Inotify {
    fn kind(&self) -> Kind {
        Kind::Anonymous("inotify")
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        let (mut events, mut done) = (self.0.events.lock(), 0);
        ensure(events.front().ok_or(Errno::EAGAIN)?.len() <= to.len(), Errno::EINVAL)?;
        while let Some(event) =
            events.pop_front_if(|event| done + event.len() <= to.len() && to.store(done, event).is_ok())
        {
            done += event.len();
        }
        Ok(done)
    }

    fn readiness(&self) -> Events {
        events_if(!self.0.events.lock().is_empty(), IN)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.readers)
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        Ok(self.0.events.lock().iter().map(Vec::len).sum())
    }
}

impl Drop for Inotify {
    fn drop(&mut self) {
        WATCHES.lock().retain(|watch| !self.owns(watch));
    }
}
