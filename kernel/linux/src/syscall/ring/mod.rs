//! io_uring and AIO: operations that a program submits now, and whose results it collects later from shared memory.
//!
//! Both have one [`engine`]. It attempts a request at once, with the handler of the like system call. If that would
//! block, the request waits in its ring, and the thread that submitted it tries again when the file is ready. One that
//! needs a disk becomes a job, which parks in the thread's place. AIO's requests are translated into io_uring's.
//!
//! A ring's sleeping lock is held through every attempt, so a request is never cancelled half way through one.

pub mod aio;
mod engine;
mod groups;
mod index;
mod operations;
mod pages;
mod request;
mod resources;
pub mod uring;
mod waiting;

use crate::file::{Kind, Object, OpenFile, eventfd::EventFd};
use crate::sched::{Events, WaitQueue, cpu};
use crate::task::Task;
use alloc::boxed::Box;
use linux_raw_sys::general::O_RDWR;
use request::{Ending, Request};
use unikiln_hal::sync::{Mutex, Rank, Shared};

/// The memory that a ring shares with its program.
enum Interface {
    Uring(uring::Queues),
    Aio(aio::Events),
}

struct Ring {
    interface: Interface,
    state: Mutex<State>,
    /// They hear `IN` when there are new results.
    watchers: WaitQueue,
}

#[derive(Default)]
struct State {
    waiting: waiting::List,
    resources: resources::Resources,
    groups: groups::Groups,
    admission: uring::Admission,
    is_closed: bool,
}

/// A thread at work on a ring, whose lock it holds.
struct Context<'a> {
    task: &'a mut Task,
    ring: &'a Shared<Ring>,
    state: &'a mut State,
}

impl Ring {
    /// Returns the file whose closing ends the ring.
    fn open(interface: Interface, state: State) -> Shared<OpenFile> {
        let ring = Self { interface, state: Mutex::new(Rank::Ring, state), watchers: WaitQueue::new() };
        OpenFile::new(Box::new(RingFile { ring: Shared::new(ring), is_owner: true }), O_RDWR, None)
    }

    #[inline]
    fn of(file: &OpenFile) -> Option<&Shared<Self>> {
        file.as_a::<RingFile>().map(|file| &file.ring)
    }

    /// A file to wait on that does not keep the ring open. Else rings that poll each other could never be closed.
    fn view(self: &Shared<Self>) -> Shared<OpenFile> {
        OpenFile::new(Box::new(RingFile { ring: self.clone(), is_owner: false }), O_RDWR, None)
    }

    #[inline]
    fn queues(&self) -> Option<&uring::Queues> {
        if let Interface::Uring(queues) = &self.interface { Some(queues) } else { None }
    }

    /// Gives the program a request's last result. Those who wait hear of it at the next [`Self::announce`].
    #[inline]
    fn post(&self, request: &Request, ending: Ending) {
        match &self.interface {
            Interface::Uring(queues) => queues.post_last(request, ending),
            Interface::Aio(events) => events.post(request, ending),
        }
    }

    /// The caller holds no spin lock.
    #[inline]
    fn announce(&self, timing: Timing) {
        let has_news = match &self.interface {
            Interface::Uring(queues) => queues.announce(timing),
            Interface::Aio(_) => true,
        };
        if has_news {
            self.watchers.notify(crate::sched::IN);
        }
    }
}

/// Whether results came in the call that submitted their requests.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timing {
    AtOnce,
    Later,
}

struct RingFile {
    ring: Shared<Ring>,
    is_owner: bool,
}

impl Object for RingFile {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[io_uring]")
    }

    fn readiness(&self) -> Events {
        self.ring.queues().map_or(0, uring::Queues::readiness)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.ring.watchers)
    }

    fn wakes_all(&self) -> bool {
        true
    }
}

impl Drop for RingFile {
    /// The ring's lock may be this very CPU's, if an operation has closed the file.
    fn drop(&mut self) {
        if !self.is_owner {
            return;
        }
        if let Some(mut state) = self.ring.state.try_lock() {
            return state.close();
        }
        let ring = self.ring.clone();
        cpu::defer(move || ring.state.lock().close());
    }
}

impl State {
    /// Lets go of every file. Disk transfers that have been accepted still run.
    fn close(&mut self) {
        self.is_closed = true;
        self.waiting.discard();
        (self.resources, self.groups) = Default::default();
    }
}

pub fn is_ring(file: &OpenFile) -> bool {
    Ring::of(file).is_some()
}

fn signal(eventfd: &OpenFile) {
    eventfd.as_a::<EventFd>().inspect(|counter| counter.signal());
}
