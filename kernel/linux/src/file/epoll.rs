//! epoll. An interest is in its epoll's ready list whenever it may have something to report,
//! so waiting costs time for the ready files alone.

use super::watch::{ALWAYS, Events, IN, Watcher};
use super::{FileId, Object};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::general::{EPOLLET, EPOLLONESHOT};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub type InterestId = usize;

/// How many epolls may watch one another in a row. It bounds the recursion here.
const MAX_NESTING: usize = 5;

/// `struct epoll_event`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub struct Event {
    pub events: Events,
    pub data: u64,
}

pub struct Interest {
    epoll: FileId,
    file: FileId,
    descriptor: i32,
    /// No events at all once a one-shot interest has fired.
    wanted: Event,
    is_listed: bool,
}

impl Kernel {
    pub fn find_interest(&self, epoll: FileId, file: FileId, descriptor: i32) -> Option<InterestId> {
        self.interests_in(file)
            .find(|&id| self.interests[id].epoll == epoll && self.interests[id].descriptor == descriptor)
    }

    pub fn add_interest(
        &mut self,
        epoll: FileId,
        file: FileId,
        descriptor: i32,
        wanted: Event,
    ) -> Result<()> {
        if matches!(self.files[file].object, Object::Epoll(_)) {
            let above = self.epolls_above(epoll, file).ok_or(Errno::ELOOP)?;
            ensure(above + self.epolls_below(file) <= MAX_NESTING, Errno::ELOOP)?;
        }
        let id = self.interests.insert(Interest { epoll, file, descriptor, wanted, is_listed: false });
        self.files[file].watchers.push(Watcher::Interest(id));
        self.change_interest(id, wanted);
        Ok(())
    }

    pub fn change_interest(&mut self, id: InterestId, wanted: Event) {
        self.interests[id].wanted = Event { events: wanted.events | ALWAYS, ..wanted };
        let ready = self.readiness(self.interests[id].file);
        self.notify_interest(id, ready);
    }

    pub fn remove_interest(&mut self, id: InterestId) {
        let interest = self.interests.remove(id);
        self.files[interest.file].watchers.retain(|&watcher| watcher != Watcher::Interest(id));
        let list = self.ready_list(interest.epoll);
        if interest.is_listed
            && let Some(at) = list.iter().rposition(|&listed| listed == id)
        {
            list.remove(at);
        }
    }

    pub(super) fn remove_interests_in(&mut self, file: FileId) {
        while let Some(id) = { self.interests_in(file).next() } {
            self.remove_interest(id);
        }
    }

    pub(super) fn remove_interests_of(&mut self, epoll: FileId) {
        self.ready_list(epoll).clear();
        let own: Vec<InterestId> =
            self.interests.iter().filter(|(_, interest)| interest.epoll == epoll).map(|(id, _)| id).collect();
        own.into_iter().for_each(|id| self.remove_interest(id));
    }

    pub(super) fn notify_interest(&mut self, id: InterestId, events: Events) {
        let interest = &mut self.interests[id];
        if events & interest.wanted.events != 0 {
            let epoll = interest.epoll;
            if !core::mem::replace(&mut interest.is_listed, true) {
                self.ready_list(epoll).push_back(id);
            }
            self.notify(epoll, IN);
        }
    }

    pub(super) fn epoll_has_events(&mut self, epoll: FileId) -> bool {
        self.first_event(epoll).is_some()
    }

    /// Writes up to `most` events to `address`. A level-triggered interest goes to the back of the list.
    pub fn collect_events(&mut self, epoll: FileId, address: usize, most: usize) -> Result {
        let (mut count, mut first_relisted) = (0, None);
        while count < most
            && let Some((id, event)) = self.first_event(epoll)
            && first_relisted != Some(id)
        {
            if let Err(error) = self.write(address + count * size_of::<Event>(), event) {
                return if count > 0 { Ok(count) } else { Err(error) };
            }
            count += 1;
            self.ready_list(epoll).pop_front();
            let interest = &mut self.interests[id];
            interest.is_listed = interest.wanted.events & (EPOLLET | EPOLLONESHOT) == 0;
            if interest.wanted.events & EPOLLONESHOT != 0 {
                interest.wanted.events = 0;
            } else if interest.is_listed {
                self.ready_list(epoll).push_back(id);
                first_relisted.get_or_insert(id);
            }
        }
        Ok(count)
    }

    /// Drops interests from the front of the list until one has something to report.
    #[inline]
    fn first_event(&mut self, epoll: FileId) -> Option<(InterestId, Event)> {
        loop {
            let id = *self.ready_list(epoll).front()?;
            let Interest { file, wanted, .. } = self.interests[id];
            let events = self.readiness(file) & wanted.events;
            if events != 0 {
                return Some((id, Event { events, data: wanted.data }));
            }
            self.ready_list(epoll).pop_front();
            self.interests[id].is_listed = false;
        }
    }

    #[inline(always)]
    fn ready_list(&mut self, epoll: FileId) -> &mut VecDeque<InterestId> {
        let Object::Epoll(list) = &mut self.files[epoll].object else { unreachable!() };
        list
    }

    fn interests_in(&self, file: FileId) -> impl Iterator<Item = InterestId> + use<'_> {
        self.files[file]
            .watchers
            .iter()
            .filter_map(|watcher| if let Watcher::Interest(id) = *watcher { Some(id) } else { None })
    }

    /// The longest chain of epolls that ends in `epoll`, or `None` if `avoided` is in one.
    fn epolls_above(&self, epoll: FileId, avoided: FileId) -> Option<usize> {
        let mut parents = self.interests_in(epoll).map(|id| self.interests[id].epoll);
        parents
            .try_fold(1, |most: usize, parent| Some(most.max(1 + self.epolls_above(parent, avoided)?)))
            .filter(|_| epoll != avoided)
    }

    fn epolls_below(&self, file: FileId) -> usize {
        if !matches!(self.files[file].object, Object::Epoll(_)) {
            return 0;
        }
        let children = self.interests.iter().filter(|(_, interest)| interest.epoll == file);
        1 + children.map(|(_, interest)| self.epolls_below(interest.file)).max().unwrap_or(0)
    }
}
