//! What a file is ready for, and who is told when that changes. Being told is only a hint to look again.

use super::{FileId, Object, epoll::InterestId};
use crate::task::{State, ThreadId};
use crate::{Errno, Kernel};
use linux_raw_sys::general::*;

/// The bits of `poll`.
pub type Events = u32;

pub const IN: Events = POLLIN | POLLRDNORM;
pub const OUT: Events = POLLOUT | POLLWRNORM;
/// Reported whether or not they were asked for.
pub const ALWAYS: Events = POLLERR | POLLHUP;
/// No program sees these: the file has given up its `flock`, and its named pipe has been opened again.
pub const UNLOCKED: Events = 1 << 24;
pub const PARTNER: Events = 1 << 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watcher {
    /// A thread in `poll` or `select`. All of them are woken.
    Polling(ThreadId, Events),
    /// A thread that will use up what it waits for. One is woken, and wakes the next if anything is left.
    Taking(ThreadId, Events),
    Interest(InterestId),
}

impl Kernel {
    pub fn readiness(&mut self, file: FileId) -> Events {
        let when = |condition: bool, events: Events| if condition { events } else { 0 };
        match self.files[file].object {
            Object::Regular | Object::Generated(_) => IN | OUT,
            Object::Process(pid) => when(
                self.find_process(pid as i32).ok().is_none_or(|id| self.processes[id].threads.is_empty()),
                IN,
            ),
            Object::Device(device) => device.readiness(),
            Object::Pipe(ends) => self.pipe_readiness(ends),
            Object::Terminal(id, side) => {
                if crate::EXTENDED {
                    self.terminals[id].readiness(side)
                } else {
                    0
                }
            }
            Object::Inotify(ref queue) => when(!queue.is_empty(), POLLIN),
            Object::Counter { value, .. } => when(value > 0, POLLIN) | when(value < u64::MAX - 1, POLLOUT),
            Object::Timer(timer) => when(self.timers[timer].unread_expiries > 0, POLLIN),
            Object::Signals(set) => when(self.pending_signals() & set != 0, POLLIN),
            Object::Epoll(_) => when(self.epoll_has_events(file), IN),
            #[cfg(feature = "network")]
            Object::Socket(socket) => self.socket_readiness(socket),
            #[cfg(feature = "network")]
            Object::Unix(_) => self.unix_readiness(file),
        }
    }

    pub fn notify(&mut self, file: FileId, events: Events) {
        if crate::EXTENDED && self.files[file].flags & FASYNC != 0 && events & (POLLIN | POLLHUP) != 0 {
            self.signal_owner(self.files[file].owner, SIGIO);
        }
        let mut untaken = events;
        for index in 0..self.files[file].watchers.len() {
            match self.files[file].watchers[index] {
                Watcher::Interest(interest) => self.notify_interest(interest, events),
                Watcher::Polling(thread, wanted) if events & (wanted | ALWAYS) != 0 => self.wake(thread),
                Watcher::Taking(thread, wanted) if untaken & (wanted | ALWAYS) != 0 => {
                    untaken &= !wanted;
                    self.wake(thread);
                }
                _ => {}
            }
        }
    }

    /// Has the current call woken by `events`, without holding the file.
    pub fn watch(&mut self, file: FileId, events: Events) {
        self.add_watcher(file, Watcher::Polling(self.current, events));
    }

    /// Blocks the current call on one file. See [`Kernel::block`].
    pub fn wait_on_file(&mut self, file: FileId, events: Events, deadline: u64, interrupted: Errno) -> Errno {
        if self.thread().call.file.replace((file, events)).is_none() {
            self.hold_file(file);
        }
        self.add_watcher(file, Watcher::Taking(self.current, events));
        self.block(deadline, interrupted)
    }

    pub fn wake_next_waiter(&mut self, file: FileId, events: Events) {
        let next = self.files[file].watchers.iter().find_map(|watcher| match *watcher {
            Watcher::Taking(thread, wanted)
                if wanted == events && self.threads[thread].state == State::Blocked =>
            {
                Some(thread)
            }
            _ => None,
        });
        if let Some(thread) = next
            && self.readiness(file) & (events | ALWAYS) != 0
        {
            self.wake(thread);
        }
    }

    /// The file may have gone since, and another may have its id: neither has this thread among its watchers.
    pub fn unwatch(&mut self, file: FileId) {
        let current = self.current;
        if let Some(file) = self.files.get_mut(file) {
            file.watchers.retain(|watcher| !matches!(*watcher, Watcher::Polling(id, _) | Watcher::Taking(id, _) if id == current));
        }
    }

    fn add_watcher(&mut self, file: FileId, watcher: Watcher) {
        self.files[file].watchers.push(watcher);
        self.thread().call.watched.push(file);
    }
}
