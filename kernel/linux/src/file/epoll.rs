//! `epoll(7)`. An interest is in its epoll's ready list whenever it may have something to report,
//! so waiting costs time for the ready files alone.
//!
//! An interest holds neither file open. It is attached to the one that it watches, and ends when either is closed.

use super::{Attachment, Kind, Object, OpenFile};
use crate::sched::{ALWAYS, Events, IN, OUT, Observer, WaitQueue, events_if};
use crate::{Errno, Result, SMP, budget, errno::ensure, ids::Fd};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
use core::any::Any;
use linux_raw_sys::general::{EPOLLET, EPOLLEXCLUSIVE, EPOLLONESHOT};
use unikiln_hal::memory_use;
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Mutex, Rank, Shared, SpinLock, Weak};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How many epolls may watch one another in a row. It bounds the recursion here.
const MAX_NESTING: usize = 5;
/// In place of Linux's `max_user_watches`, which also follows the size of memory.
const INTERESTS_FOR_A_PAGE: usize = 2;

static INTERESTS: AtomicUsize = AtomicUsize::new(0);
/// Held while one epoll begins to watch another, so that two such calls cannot close a cycle between them.
static NESTING: Mutex<()> = Mutex::new(Rank::Control, ());

/// `struct epoll_event`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Event {
    pub events: Events,
    pub data: u64,
}

pub struct Interest {
    epoll: Shared<State>,
    file: Weak<OpenFile>,
    fd: Fd,
    /// No events at all once a one-shot interest has fired, or the interest has ended.
    wanted: AtomicU32,
    /// What the file can never be ready for. A pipe's ends share a queue, so each also hears the other's events.
    impossible: Events,
    data: AtomicU64,
    is_listed: AtomicBool,
    /// Its place in `Lists::all`, or `ENDED`.
    index: AtomicUsize,
}

const ENDED: usize = usize::MAX;

#[derive(Default)]
struct Lists {
    all: Vec<Shared<Interest>>,
    /// Has room for all, so that a notification never allocates.
    ready: VecDeque<Shared<Interest>>,
}

struct State {
    lists: SpinLock<Lists>,
    /// The epoll's own, once it watches another epoll.
    file: SpinLock<Weak<OpenFile>>,
    watchers: WaitQueue,
}

pub struct Epoll(Shared<State>);

impl Observer for Interest {
    fn notify(self: Shared<Self>, events: Events) {
        if events & self.wanted.load() & !self.impossible != 0 {
            self.list();
            self.epoll.watchers.notify(IN);
        }
    }
}

impl Interest {
    #[inline]
    fn list(self: &Shared<Self>) {
        if !self.is_listed.swap(true) {
            let mut lists = self.epoll.lists.lock();
            if self.index.load() != ENDED {
                lists.ready.push_back(self.clone());
            }
        }
    }

    /// What it has to report now.
    #[inline]
    fn events(&self) -> Events {
        self.file.upgrade().map_or(0, |file| file.object().readiness() & self.wanted.load())
    }

    /// It is woken like any other, which `epoll_ctl(2)` allows.
    pub fn is_exclusive(&self) -> bool {
        self.wanted.load() & EPOLLEXCLUSIVE != 0
    }

    pub fn change(self: &Shared<Self>, event: Event) {
        self.data.store(event.data);
        self.wanted.swap(event.events | ALWAYS);
        self.clone().notify(self.events());
    }

    /// Ends it on both sides.
    pub fn remove(&self) {
        // A file that is being closed ends its interests itself.
        let Some(file) = self.file.upgrade() else { return self.leave_epoll() };
        file.object().wait_queue().into_iter().for_each(|queue| queue.remove(self));
        file.with_attachments(|all| {
            let at =
                all.iter().position(|it| as_interest(&**it).is_some_and(|it| core::ptr::eq(&**it, self)));
            at.map(|at| all.swap_remove(at))
        });
    }

    fn leave_epoll(&self) {
        self.wanted.store(0);
        let mut lists = self.epoll.lists.lock();
        let index = self.index.swap(ENDED);
        if index < lists.all.len() {
            lists.all.swap_remove(index);
            lists.all.get(index).into_iter().for_each(|moved| moved.index.store(index));
        }
        if self.is_listed.load()
            && let Some(at) = lists.ready.iter().rposition(|listed| core::ptr::eq(&**listed, self))
        {
            if crate::PROCESSES {
                lists.ready.remove(at);
            } else {
                // This is far less code, and with no sockets the list is short.
                (at + 1..lists.ready.len()).for_each(|next| lists.ready.swap(next - 1, next));
                lists.ready.pop_back();
            }
        }
    }
}

/// An interest, as the file that it watches holds it.
struct Watch(Shared<Interest>);

impl Attachment for Watch {
    fn detach(&self, object: &dyn Object) {
        object.wait_queue().into_iter().for_each(|queue| queue.remove(&*self.0));
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        INTERESTS.fetch_sub(1);
        self.0.leave_epoll();
    }
}

fn as_interest(attachment: &dyn Attachment) -> Option<&Shared<Interest>> {
    (attachment as &dyn Any).downcast_ref::<Watch>().map(|watch| &watch.0)
}

impl Epoll {
    pub fn new() -> Self {
        let lists = SpinLock::new(Rank::Leaf, Lists::default());
        Self(Shared::new(State {
            lists,
            file: SpinLock::new(Rank::Leaf, Weak::new()),
            watchers: WaitQueue::new(),
        }))
    }

    pub fn find(&self, file: &OpenFile, fd: Fd) -> Option<Shared<Interest>> {
        file.with_attachments(|all| self.find_among(all, fd).cloned())
    }

    fn find_among<'a>(&self, all: &'a [Box<dyn Attachment>], fd: Fd) -> Option<&'a Shared<Interest>> {
        let mut interests = all.iter().filter_map(|attachment| as_interest(&**attachment));
        interests.find(|interest| interest.fd == fd && Shared::ptr_eq(&interest.epoll, &self.0))
    }

    /// `own_file` is this epoll's.
    pub fn add(
        &self,
        own_file: &Shared<OpenFile>,
        file: &Shared<OpenFile>,
        fd: Fd,
        event: Event,
    ) -> Result<()> {
        let queue = file.object().wait_queue().ok_or(Errno::EPERM)?;
        let nested = file.as_a::<Self>().map(|inner| (inner, NESTING.lock()));
        if let Some((inner, _)) = nested {
            ensure(inner.depth_below(self) + depth_above(own_file) <= MAX_NESTING, Errno::ELOOP)?;
            *self.0.file.lock() = Shared::downgrade(own_file);
        }
        budget::ensure_room()?;
        ensure(INTERESTS.load() < memory_use().total_pages * INTERESTS_FOR_A_PAGE, Errno::ENOSPC)?;
        let interest = Shared::new(Interest {
            epoll: self.0.clone(),
            file: Shared::downgrade(file),
            fd,
            wanted: AtomicU32::new(0),
            impossible: events_if(!file.is_readable(), IN) | events_if(!file.is_writable(), OUT),
            data: AtomicU64::new(0),
            is_listed: AtomicBool::new(false),
            index: AtomicUsize::new(ENDED),
        });
        file.with_attachments(|all| -> Result<()> {
            ensure(self.find_among(all, fd).is_none(), Errno::EEXIST)?;
            all.try_reserve(1)?;
            ensure(queue.add(interest.clone(), Events::MAX), Errno::ENOMEM)?;
            self.0.enrol(&interest).inspect_err(|_| queue.remove(&*interest))?;
            all.push(Box::new(Watch(interest.clone())));
            INTERESTS.fetch_add(1);
            Ok(())
        })?;
        interest.change(event);
        Ok(())
    }

    /// Gives `report` up to `most` events, and returns how many it took. It is called with no lock held.
    /// A level-triggered interest goes to the back of the list, so that all get their turn.
    #[inline]
    pub fn collect(&self, most: usize, mut report: impl FnMut(usize, Event) -> Result<()>) -> Result {
        let (mut count, mut has_relisted) = (0, false);
        let mut left = self.0.lists.lock().ready.len();
        while count < most
            && left > 0
            && let Some(interest) = self.0.take_first()
        {
            left -= 1;
            let (events, wanted) = (interest.events(), interest.wanted.load());
            let is_taken = || wanted & EPOLLONESHOT != 0 && interest.wanted.swap(0) == 0;
            if events == 0 || is_taken() {
                continue;
            }
            if let Err(error) = report(count, Event { events, data: interest.data.load() }) {
                interest.wanted.store(wanted);
                interest.list();
                return if count > 0 { Ok(count) } else { Err(error) };
            }
            count += 1;
            if wanted & (EPOLLET | EPOLLONESHOT) == 0 {
                interest.list();
                has_relisted = true;
            }
        }
        if SMP && has_relisted {
            // Another thread may have found the list empty meanwhile.
            self.0.watchers.notify(IN);
        }
        Ok(count)
    }

    /// The longest chain of epolls that begins with this one. It is too long if it reaches `avoided`.
    fn depth_below(&self, avoided: &Self) -> usize {
        let (mut deepest, mut index) =
            (if core::ptr::eq(self, avoided) { MAX_NESTING } else { 0 }, usize::MAX);
        // From the end, since removing an interest moves only the last one.
        while let Some(file) = self.0.file_before(&mut index) {
            let inner = file.upgrade().and_then(|file| Some(file.as_a::<Self>()?.depth_below(avoided)));
            deepest = deepest.max(inner.unwrap_or(0));
        }
        deepest + 1
    }
}

/// The longest chain of epolls that ends in `file`, which is one.
fn depth_above(file: &OpenFile) -> usize {
    let parent = |index: usize| {
        let owner = |it: &dyn Attachment| as_interest(it).and_then(|it| it.epoll.file.lock().upgrade());
        file.with_attachments(|all| all.get(index).map(|it| owner(&**it)))
    };
    1 + (0..).map_while(parent).flatten().fold(0, |most, parent| most.max(depth_above(&parent)))
}

impl State {
    fn enrol(&self, interest: &Shared<Interest>) -> Result<()> {
        let lists = &mut *self.lists.lock();
        lists.ready.try_reserve(lists.all.len() + 1 - lists.ready.len())?;
        budget::push(&mut lists.all, interest.clone())?;
        interest.index.store(lists.all.len() - 1);
        Ok(())
    }

    /// Once it is off the list, a new event puts it back. So none that comes after the caller's look is lost.
    #[inline]
    fn take_first(&self) -> Option<Shared<Interest>> {
        let interest = self.lists.lock().ready.pop_front()?;
        interest.is_listed.swap(false);
        Some(interest)
    }

    fn file_before(&self, index: &mut usize) -> Option<Weak<OpenFile>> {
        let lists = self.lists.lock();
        *index = lists.all.len().min(*index).checked_sub(1)?;
        Some(lists.all[*index].file.clone())
    }
}

impl Object for Epoll {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[eventpoll]")
    }

    /// Drops interests from the front of the list until one has something to report.
    fn readiness(&self) -> Events {
        loop {
            let Some(first) = self.0.lists.lock().ready.front().cloned() else { return 0 };
            if first.events() != 0 {
                return IN;
            }
            // An event may have come since that look, or another thread may have taken the first.
            self.0.take_first().into_iter().for_each(|taken| taken.clone().notify(taken.events()));
        }
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.watchers)
    }
}

impl Drop for Epoll {
    fn drop(&mut self) {
        while let Some(interest) = { self.0.lists.lock().all.last().cloned() } {
            interest.remove();
            interest.leave_epoll();
        }
    }
}
