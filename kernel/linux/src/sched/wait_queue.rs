//! Who is told when an object changes.
//!
//! The object changes under its own lock, and then calls `notify`. A thread takes a [`Ticket`], looks at the object,
//! and joins the queue. If a `notify` came in between, the ticket shows it and the thread is woken at once.

use super::Waker;
use crate::SMP;
use alloc::vec::Vec;
use linux_raw_sys::general::{POLLERR, POLLHUP, POLLIN, POLLOUT, POLLRDNORM, POLLWRNORM};
use unikiln_hal::sync::{AtomicU32, Rank, Shareable, Shared, SpinLock};

/// The bits of `poll`.
pub type Events = u32;

pub const IN: Events = POLLIN | POLLRDNORM;
pub const OUT: Events = POLLOUT | POLLWRNORM;
/// Reported whether or not they were asked for.
pub const ALWAYS: Events = POLLERR | POLLHUP;

#[inline(always)]
pub fn events_if(condition: bool, events: Events) -> Events {
    if condition { events } else { 0 }
}

/// What stays in a queue until it is removed, such as an epoll's interest. It runs under the queue's lock.
pub trait Observer: Shareable {
    fn notify(self: Shared<Self>, events: Events);
}

impl Observer for Waker {
    fn notify(self: Shared<Self>, _: Events) {
        self.wake();
    }
}

/// How many notifications a queue had given when a thread began to look at its object.
#[derive(Clone, Copy, Default)]
pub struct Ticket(u32);

struct Watcher {
    observer: Shared<dyn Observer>,
    wanted: Events,
    /// A thread that will use up what it waits for. Only the first is woken, and it wakes the next if anything is left.
    is_exclusive: bool,
}

pub struct WaitQueue {
    watchers: SpinLock<Vec<Watcher>>,
    notifications: AtomicU32,
}

impl Default for WaitQueue {
    fn default() -> Self {
        Self::new()
    }
}

impl WaitQueue {
    pub const fn new() -> Self {
        Self { watchers: SpinLock::new(Rank::Watchers, Vec::new()), notifications: AtomicU32::new(0) }
    }

    /// With one CPU nothing can come between a look and a wait.
    #[inline(always)]
    pub fn ticket(&self) -> Ticket {
        Ticket(if SMP { self.notifications.load() } else { 0 })
    }

    pub fn notify(&self, events: Events) {
        // An epoll's queue is notified under the queue of a file that it watches. Epolls never form a cycle.
        let watchers = self.watchers.lock_nested();
        if SMP {
            self.notifications.store(self.notifications.load().wrapping_add(1));
        }
        let mut untaken = events;
        for watcher in watchers.iter() {
            if (watcher.wanted | ALWAYS) & if watcher.is_exclusive { untaken } else { events } != 0 {
                untaken &= !events_if(watcher.is_exclusive, watcher.wanted);
                watcher.observer.clone().notify(events);
            }
        }
    }

    /// Has `observer` told of the `wanted` events from now on. Returns false if there is no room.
    #[must_use]
    pub fn add(&self, observer: Shared<dyn Observer>, wanted: Events) -> bool {
        self.push(Watcher { observer, wanted, is_exclusive: false })
    }

    /// Has `thread` woken by the `wanted` events, along with all others that wait for them.
    pub fn join(&self, thread: &Shared<Waker>, wanted: Events, ticket: Ticket) {
        self.push_thread(thread, wanted, ticket, false);
    }

    /// As `join`, for a thread that will use up the event. It must call `pass_on` if it leaves any.
    pub fn join_exclusively(&self, thread: &Shared<Waker>, wanted: Events, ticket: Ticket) {
        self.push_thread(thread, wanted, ticket, true);
    }

    /// A thread for which there is no room is woken at once, and so polls.
    fn push_thread(&self, thread: &Shared<Waker>, wanted: Events, ticket: Ticket, is_exclusive: bool) {
        if !self.push(Watcher { observer: thread.clone(), wanted, is_exclusive })
            || self.ticket().0 != ticket.0
        {
            thread.wake();
        }
    }

    fn push(&self, watcher: Watcher) -> bool {
        let mut watchers = self.watchers.lock();
        watchers.try_reserve(1).map(|()| watchers.push(watcher)).is_ok()
    }

    /// The caller holds `observer`, so it is not dropped under the lock.
    pub fn remove<T: Observer>(&self, observer: &T) {
        self.remove_at(core::ptr::from_ref(observer).cast());
    }

    fn remove_at(&self, address: *const ()) {
        let mut watchers = self.watchers.lock();
        let is_it = |watcher: &Watcher| core::ptr::addr_eq(Shared::as_ptr(&watcher.observer), address);
        if let Some(at) = watchers.iter().position(is_it) {
            watchers.remove(at);
        }
    }

    /// Wakes the next thread that waits exclusively for `wanted`, if there is one and `is_ready` says so.
    #[inline]
    pub fn pass_on(&self, wanted: Events, is_ready: impl FnOnce() -> bool) {
        let next = self.first_exclusive(wanted);
        if next.is_some()
            && is_ready()
            // With several CPUs, the one that was first may have left meanwhile.
            && let Some(next) = if SMP { self.first_exclusive(wanted) } else { next }
        {
            next.notify(wanted);
        }
    }

    /// Whether a thread is blocked until it can use up `wanted`.
    pub fn has_exclusive(&self, wanted: Events) -> bool {
        self.first_exclusive(wanted).is_some()
    }

    fn first_exclusive(&self, wanted: Events) -> Option<Shared<dyn Observer>> {
        let watchers = self.watchers.lock();
        let first = watchers.iter().find(|watcher| watcher.is_exclusive && watcher.wanted == wanted);
        first.map(|watcher| watcher.observer.clone())
    }
}
