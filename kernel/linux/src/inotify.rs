//! `inotify(7)`. The VFS reports each change to a watched inode, and this module queues it for the instances.
//!
//! A watch holds its inode, but not its mount, and ends when the inode loses its last name.

use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::sched::{Events, IN, WaitQueue, events_if};
use crate::tunable::Tunable;
use crate::{Errno, Outcome, Result, budget, errno::ensure};
use alloc::{collections::BTreeMap, collections::VecDeque, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, Key};
use unikiln_hal::sync::{AtomicU32, AtomicUsize, Rank, Shared, SpinLock};
use zerocopy::IntoBytes;

pub static MOST_EVENTS: Tunable = Tunable::count(16_384);
/// Linux counts these two for each user. Here all users share them.
pub static MOST_INSTANCES: Tunable = Tunable::count(8192);
pub static MOST_WATCHES: Tunable = Tunable::count(1 << 20);
static INSTANCES: AtomicUsize = AtomicUsize::new(0);
const HEADER_BYTES: usize = 16;

/// By inode, and then by the instance's address.
type Watches = BTreeMap<(Key, usize), Watch>;

static WATCHES: SpinLock<Watches> = SpinLock::new(Rank::Regions, BTreeMap::new());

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
    /// The number and inode of each of its watches, in the order of their numbers. It changes with `WATCHES`.
    watched: SpinLock<VecDeque<(u32, Key)>>,
    last_number: AtomicU32,
    readers: WaitQueue,
}

impl Instance {
    fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    fn end_watch(&self, watches: &mut Watches, number: u32) -> Result<()> {
        let mut watched = self.watched.lock();
        let at = watched.binary_search_by_key(&number, |watch| watch.0).ok();
        let (_, inode) = at.and_then(|at| watched.remove(at)).ok_or(Errno::EINVAL)?;
        drop(watched);
        watches.remove(&(inode, self.address()));
        self.queue(number, IN_IGNORED, 0, b"");
        Ok(())
    }

    fn queue(&self, number: u32, event: u32, cookie: u32, name: &[u8]) {
        let name_bytes = if name.is_empty() { 0 } else { (name.len() + 1).next_multiple_of(HEADER_BYTES) };
        let mut record = [[number, event, cookie, name_bytes as u32].as_bytes(), name].concat();
        record.resize(HEADER_BYTES + name_bytes, 0);
        let mut events = self.events.lock();
        if events.len() >= MOST_EVENTS.get()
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

/// The VFS's hook.
pub fn notify(inode: &Inode, event: u32, cookie: u32, name: &[u8]) {
    let (mut watches, key, mut from) = (WATCHES.lock(), inode.key(), 0);
    while let Some((_, watch)) = watches.range((key, from)..).next().filter(|(place, _)| place.0 == key) {
        let (instance, number, mask) = (watch.instance.clone(), watch.number, watch.mask);
        // The VFS marks an event of a file that has lost its name with the flag that excludes it.
        let is_wanted = mask & event & IN_ALL_EVENTS != 0 && mask & event & IN_EXCL_UNLINK == 0;
        if is_wanted {
            instance.queue(number, event & !IN_EXCL_UNLINK, cookie, name);
        }
        if event == IN_DELETE_SELF || is_wanted && mask & IN_ONESHOT != 0 {
            let _ = instance.end_watch(&mut watches, number);
        }
        from = instance.address() + 1;
    }
}

pub struct Inotify(Shared<Instance>);

impl Inotify {
    pub fn new() -> Result<Self> {
        ensure(INSTANCES.load() < MOST_INSTANCES.get(), Errno::EMFILE)?;
        INSTANCES.fetch_add(1);
        let events = SpinLock::new(Rank::Object, VecDeque::with_capacity(1));
        let watched = SpinLock::new(Rank::Object, VecDeque::new());
        Ok(Self(Shared::new(Instance {
            events,
            watched,
            last_number: AtomicU32::new(0),
            readers: WaitQueue::new(),
        })))
    }

    /// Returns the watch's number.
    pub fn add_watch(&self, inode: &Shared<Inode>, mask: u32) -> Result<u32> {
        let (mut watches, place) = (WATCHES.lock(), (inode.key(), self.0.address()));
        if let Some(watch) = watches.get_mut(&place) {
            ensure(mask & IN_MASK_CREATE == 0, Errno::EEXIST)?;
            watch.mask = if mask & IN_MASK_ADD == 0 { mask } else { watch.mask | mask };
            return Ok(watch.number);
        }
        let (mut watched, number) = (self.0.watched.lock(), self.0.last_number.load() + 1);
        let has_room = watches.len() < MOST_WATCHES.get()
            && budget::ensure_room().is_ok()
            && watched.try_reserve(1).is_ok();
        ensure(has_room && number.cast_signed() > 0, Errno::ENOSPC)?;
        self.0.last_number.store(number);
        watched.push_back((number, inode.key()));
        inode.watch();
        watches.insert(place, Watch { inode: inode.clone(), instance: self.0.clone(), number, mask });
        Ok(number)
    }

    /// The number, inode and mask of each watch.
    pub fn watches(&self) -> Result<Vec<(u32, Key, u32)>> {
        let (watches, mut all) = (WATCHES.lock(), Vec::new());
        for &(number, key) in self.0.watched.lock().iter() {
            let mask = watches.get(&(key, self.0.address())).map_or(0, |watch| watch.mask);
            budget::push(&mut all, (number, key, mask & (IN_ALL_EVENTS | IN_ONESHOT | IN_EXCL_UNLINK)))?;
        }
        Ok(all)
    }

    pub fn remove_watch(&self, number: u32) -> Result<()> {
        self.0.end_watch(&mut WATCHES.lock(), number)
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
        INSTANCES.fetch_sub(1);
        let mut watches = WATCHES.lock();
        for (_, inode) in self.0.watched.lock().drain(..) {
            watches.remove(&(inode, self.0.address()));
        }
    }
}
