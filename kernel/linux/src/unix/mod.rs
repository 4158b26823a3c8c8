//! Unix sockets. Each has a queue of what it has been sent, and a sender waits while that queue is over its own limit.
//!
//! Peers hold each other's [`Endpoint`], which outlives the socket as an empty shell. Where locks nest, the
//! order is: a client that is not yet connected, a listener, a connection in that listener's queue.

mod connect;
mod in_flight;
mod names;
mod transfer;

use crate::file::{Kind, Message, Object, OpenFile, Timeout, buffers::Buffers};
use crate::network::Timeouts;
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::{Errno, Outcome, Result, budget::ensure_room, errno::ensure, process::Process};
use alloc::{boxed::Box, collections::VecDeque, vec::Vec};
pub use connect::BACKLOG_ROOM;
use linux_raw_sys::general::{POLLERR, POLLHUP, POLLRDHUP};
use linux_raw_sys::net::{SOCK_DGRAM, SOCK_STREAM};
pub use names::{Address, Name, find};
pub use transfer::Envelope;
use transfer::Queue;
use unikiln_hal::sync::{AtomicBool, AtomicU32, AtomicUsize, Rank, Shared, SpinLock, Weak};

/// Linux's default size of a socket's buffer.
const DEFAULT_CAPACITY: usize = 212_992;

/// A process, a user and a group, as in `struct ucred`.
pub type Identity = [u32; 3];

pub fn identity_of(process: &Process) -> Identity {
    let [uids, gids] = process.credentials().ids;
    [process.pid.0, uids[1], gids[1]]
}

/// Dropping it closes the socket.
pub struct UnixSocket {
    end: Shared<Endpoint>,
    pub timeouts: Timeouts,
    /// A bit for each option that is on and has no effect, by its number.
    pub idle_switches: AtomicU32,
}

/// What other sockets see of a socket.
pub struct Endpoint {
    /// `SOCK_*`.
    kind: u32,
    state: SpinLock<State>,
    watchers: WaitQueue,
    /// What its queue counts for. Written under the lock.
    load: AtomicUsize,
    /// `SO_PASSCRED`.
    passes_identity: AtomicBool,
    /// A connection that waits for `accept`. Its owner may yet ask who has sent its data.
    is_unaccepted: AtomicBool,
    /// Its place in the register of sockets in flight, under whose lock it is written.
    in_flight_at: AtomicUsize,
}

#[derive(Default)]
struct State {
    name: Name,
    /// Keeps the inode that it is bound to, and so its number.
    file: Option<unikiln_fs::Location>,
    peer: Option<Shared<Endpoint>>,
    /// For a listener, its own when it began to listen.
    peer_identity: Option<Identity>,
    /// For sending, and for receiving. As on Linux, the second has no effect.
    capacities: [usize; 2],
    /// The most connections that may wait to be accepted, once it listens.
    backlog: Option<usize>,
    unaccepted: VecDeque<Box<UnixSocket>>,
    queue: Queue,
    /// Datagram sockets that have found it full.
    blocked: Vec<Weak<Endpoint>>,
    /// Its peer was closed with data unread.
    was_reset: bool,
    has_stopped_reading: bool,
    has_stopped_writing: bool,
    is_closed: bool,
}

impl UnixSocket {
    pub fn new(kind: u32) -> Result<Box<Self>> {
        ensure_room()?;
        let end = Shared::new(Endpoint {
            kind,
            state: SpinLock::new(
                Rank::Object,
                State { capacities: [DEFAULT_CAPACITY; 2], ..State::default() },
            ),
            watchers: WaitQueue::new(),
            load: AtomicUsize::new(0),
            passes_identity: AtomicBool::new(false),
            is_unaccepted: AtomicBool::new(false),
            in_flight_at: AtomicUsize::new(in_flight::NOWHERE),
        });
        Ok(Box::new(Self { end, timeouts: Timeouts::default(), idle_switches: AtomicU32::new(0) }))
    }

    /// `SOCK_*`.
    pub fn socket_type(&self) -> u32 {
        self.end.kind
    }

    pub fn name(&self) -> Name {
        self.end.state.lock().name.clone()
    }

    pub fn peer_name(&self) -> Result<Name> {
        self.end.peer().map(|peer| peer.state.lock().name.clone()).ok_or(Errno::ENOTCONN)
    }

    pub fn peer_identity(&self) -> Option<Identity> {
        self.end.state.lock().peer_identity
    }

    pub fn is_listening(&self) -> bool {
        self.end.state.lock().backlog.is_some()
    }

    /// `SO_PASSCRED`.
    pub fn passes_identity(&self) -> &AtomicBool {
        &self.end.passes_identity
    }

    /// Lets `action` read or change the sizes of the buffers for sending and for receiving.
    pub fn with_capacities<T>(&self, action: impl FnOnce(&mut [usize; 2]) -> T) -> T {
        action(&mut self.end.state.lock().capacities)
    }

    /// `SO_ERROR`, which reading clears.
    pub fn take_error(&self) -> Result<()> {
        ensure(!core::mem::take(&mut self.end.state.lock().was_reset), Errno::ECONNRESET)
    }

    /// `SIOCOUTQ`.
    pub fn unsent_bytes(&self) -> usize {
        self.end.peer().map_or(0, |peer| peer.load.load())
    }

    pub fn shut_down(&self, reading: bool, writing: bool) {
        self.end.stop(reading, writing, false);
        if let Some(peer) = self.end.peer().filter(|_| !self.end.is_datagram()) {
            peer.stop(writing, reading, false);
        }
    }
}

impl Endpoint {
    fn is_datagram(&self) -> bool {
        self.kind == SOCK_DGRAM
    }

    fn is_stream(&self) -> bool {
        self.kind == SOCK_STREAM
    }

    fn peer(&self) -> Option<Shared<Self>> {
        self.state.lock().peer.clone()
    }

    fn stop(&self, reading: bool, writing: bool, is_reset: bool) {
        let mut state = self.state.lock();
        state.has_stopped_reading |= reading;
        state.has_stopped_writing |= writing;
        state.was_reset |= is_reset;
        state.wake_blocked();
        self.watchers.notify(IN | OUT | POLLRDHUP | POLLHUP);
        if state.backlog.is_some() {
            BACKLOG_ROOM.notify(IN);
        }
    }
}

impl State {
    fn wake_blocked(&mut self) {
        core::mem::take(&mut self.blocked)
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|it| it.watchers.notify(OUT));
    }
}

impl Object for UnixSocket {
    fn kind(&self) -> Kind {
        Kind::Socket
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, message: &mut Message) -> Outcome {
        Ok(self.end.receive(to, message)?)
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, message: &Message) -> Outcome {
        Ok(Endpoint::send(&self.end, from, message)?)
    }

    fn readiness(&self) -> Events {
        let (end, state) = (&self.end, self.end.state.lock());
        let is_unconnected = !end.is_datagram() && state.peer.is_none() && state.backlog.is_none();
        let events = events_if(!state.queue.is_empty() || !state.unaccepted.is_empty(), IN)
            | events_if(state.has_stopped_reading, IN | POLLRDHUP)
            | events_if(state.has_stopped_reading && state.has_stopped_writing || is_unconnected, POLLHUP)
            | events_if(state.was_reset, POLLERR);
        // A quarter full at most, as on Linux.
        let limit = state.capacities[0] / 4 + 1;
        let is_writable = match state.peer.as_ref().filter(|peer| peer.load.load() >= limit) {
            Some(peer) if end.is_datagram() => {
                let peer = peer.clone();
                drop(state);
                peer.has_room_or_will_wake(end, limit) != Ok(false)
            }
            Some(_) => false,
            None => state.backlog.is_none(),
        };
        events | events_if(is_writable, OUT)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.end.watchers)
    }

    fn timeout(&self, events: Events) -> Option<Timeout> {
        self.timeouts.get(events)
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        let state = self.end.state.lock();
        ensure(state.backlog.is_none(), Errno::EINVAL)?;
        Ok(state.queue.unread_bytes(if self.end.is_datagram() { 1 } else { usize::MAX }))
    }
}

impl Drop for UnixSocket {
    fn drop(&mut self) {
        let end = &self.end;
        let mut state = {
            let mut state = end.state.lock();
            end.load.store(0);
            let shell = State {
                name: state.name.clone(),
                has_stopped_reading: true,
                is_closed: true,
                ..State::default()
            };
            core::mem::replace(&mut *state, shell)
        };
        if state.name.is_some() {
            names::unbind(end);
        }
        state.wake_blocked();
        if let Some(peer) = state.peer.as_ref().filter(|_| !end.is_datagram()) {
            peer.stop(true, true, !state.queue.is_empty() || end.is_unaccepted.load());
        }
        if state.backlog.is_some() {
            BACKLOG_ROOM.notify(IN);
        }
        drop(state);
        if !end.is_unaccepted.load() {
            in_flight::note_close();
        }
    }
}
