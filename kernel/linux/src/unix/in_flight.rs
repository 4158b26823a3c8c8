//! Files on their way through a Unix socket, and the collection of sockets that only hold each other that way.
//!
//! The collector locks one socket at a time while others run. It acts only if no socket was sent or received meanwhile,
//! since then all that it saw was true at once.

use super::{Endpoint, UnixSocket};
use crate::{Result, budget, file::OpenFile};
use alloc::vec::Vec;
use unikiln_hal::sync::{AtomicBool, Rank, Shared, SpinLock, Weak};

/// Collections are so far apart that each `close` pays for looking at this many sockets.
const SOCKETS_PER_CLOSE: usize = 8;

/// The place in the register of a socket that is not in flight.
pub const NOWHERE: usize = usize::MAX;

struct Register {
    /// Each Unix socket that is in flight, and how often. Its `Endpoint::in_flight_at` is its place here.
    sockets: Vec<(Weak<OpenFile>, Shared<Endpoint>, usize)>,
    moves: u64,
    /// Since the last collection.
    closes: usize,
}

static REGISTER: SpinLock<Register> =
    SpinLock::new(Rank::Leaf, Register { sockets: Vec::new(), moves: 0, closes: 0 });
/// Spares every `close` the lock.
static HAS_SOCKETS: AtomicBool = AtomicBool::new(false);

/// A packet's hold on a file.
pub struct InFlight(Shared<OpenFile>);

impl InFlight {
    pub fn new(file: &Shared<OpenFile>) -> Result<Self> {
        let held = file.clone();
        count(file, 1).map(|()| Self(held))
    }

    /// A hold for the reader.
    pub fn receive(&self) -> Shared<OpenFile> {
        let held = self.0.clone();
        _ = count(&held, 0);
        held
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        _ = count(&self.0, -1);
    }
}

/// Notes a move, if the file is a Unix socket. Only a socket's first can fail.
#[inline(never)]
fn count(file: &Shared<OpenFile>, change: isize) -> Result<()> {
    let Some(UnixSocket { end, .. }) = file.as_a() else { return Ok(()) };
    let Register { sockets, moves, .. } = &mut *REGISTER.lock();
    if end.in_flight_at.load() == NOWHERE {
        budget::push(sockets, (Shared::downgrade(file), end.clone(), 0))?;
        end.in_flight_at.store(sockets.len() - 1);
    }
    let at = end.in_flight_at.load();
    sockets[at].2 = sockets[at].2.wrapping_add_signed(change);
    if sockets[at].2 == 0 {
        sockets.swap_remove(at);
        end.in_flight_at.store(NOWHERE);
        sockets.get(at).into_iter().for_each(|(_, moved, _)| moved.in_flight_at.store(at));
        unikiln_net::trim_vec(sockets);
    }
    *moves += 1;
    HAS_SOCKETS.store(!sockets.is_empty());
    Ok(())
}

/// A socket in flight, as the collector sees it.
struct Candidate {
    end: Shared<Endpoint>,
    /// What holds it, less the packets in the queues of candidates that no program is known to reach.
    outside_holds: usize,
}

/// For each Unix socket that is closed. The caller holds no lock.
pub fn note_close() {
    let is_due = || {
        let mut register = REGISTER.lock();
        register.closes += 1;
        register.closes * SOCKETS_PER_CLOSE >= register.sockets.len()
    };
    if HAS_SOCKETS.load() && is_due() {
        collect_garbage();
    }
}

/// Empties the sockets that no program can ever read, which frees them. The caller holds no lock.
#[cold]
pub fn collect_garbage() {
    let (mut candidates, mut reached) = (Vec::new(), Vec::new());
    let moves = {
        let mut register = REGISTER.lock();
        register.closes = 0;
        if candidates
            .try_reserve(register.sockets.len())
            .and(reached.try_reserve(register.sockets.len()))
            .is_err()
        {
            return;
        }
        let candidate = |(file, end, _): &(Weak<OpenFile>, Shared<Endpoint>, usize)| Candidate {
            end: end.clone(),
            outside_holds: file.strong_count(),
        };
        candidates.extend(register.sockets.iter().map(candidate));
        register.moves
    };
    for at in 0..candidates.len() {
        each_held_by(&mut candidates, at, &mut |_, held| {
            held.outside_holds = held.outside_holds.saturating_sub(1)
        });
    }
    reached.extend((0..candidates.len()).filter(|&at| candidates[at].outside_holds > 0));
    while let Some(holder) = reached.pop() {
        each_held_by(&mut candidates, holder, &mut |at, held| {
            if held.outside_holds == 0 {
                reached.push(at);
            }
            held.outside_holds += 1;
        });
    }
    if REGISTER.lock().moves == moves {
        candidates.iter().filter(|it| it.outside_holds == 0).for_each(|garbage| garbage.end.discard_all());
    }
}

/// Visits each candidate that is in the queue of the one at `holder`, or in a connection that waits for it.
fn each_held_by(candidates: &mut [Candidate], holder: usize, visit: &mut dyn FnMut(usize, &mut Candidate)) {
    let end = candidates[holder].end.clone();
    let mut look = |InFlight(file): &InFlight| {
        let at = file.as_a::<UnixSocket>().map_or(NOWHERE, |socket| socket.end.in_flight_at.load());
        candidates.get_mut(at).into_iter().for_each(|held| visit(at, held));
    };
    let state = end.state.lock();
    state.queue.files().for_each(&mut look);
    for connection in &state.unaccepted {
        connection.end.state.lock_nested().queue.files().for_each(&mut look);
    }
}

impl Endpoint {
    fn discard_all(&self) {
        let _discarded = {
            let mut state = self.state.lock();
            self.load.store(0);
            (core::mem::take(&mut state.queue), core::mem::take(&mut state.unaccepted))
        };
    }
}
