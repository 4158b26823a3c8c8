//! Files on their way through a Unix socket, and the collection of sockets that only hold each other that way.
//!
//! The collector locks one socket at a time while others run. It acts only if no socket was sent or received meanwhile,
//! since then all that it saw was true at once.

use super::{Endpoint, UnixSocket};
use crate::file::OpenFile;
use alloc::{collections::BTreeMap, vec::Vec};
use unikiln_hal::sync::{AtomicBool, Rank, Shared, SpinLock, Weak};

/// Collections are so far apart that each `close` pays for looking at this many sockets.
const SOCKETS_PER_CLOSE: usize = 8;

struct Register {
    /// Each Unix socket that is in flight, and how often, by its address.
    sockets: BTreeMap<usize, (Weak<OpenFile>, usize)>,
    moves: u64,
    /// Since the last collection.
    closes: usize,
}

static REGISTER: SpinLock<Register> =
    SpinLock::new(Rank::Leaf, Register { sockets: BTreeMap::new(), moves: 0, closes: 0 });
/// Spares every `close` the lock.
static HAS_SOCKETS: AtomicBool = AtomicBool::new(false);

/// A packet's hold on a file.
pub struct InFlight(Shared<OpenFile>);

impl InFlight {
    pub fn new(file: &Shared<OpenFile>) -> Self {
        let held = Self(file.clone());
        count(file, 1);
        held
    }

    /// A hold for the reader.
    pub fn receive(&self) -> Shared<OpenFile> {
        let held = self.0.clone();
        count(&held, 0);
        held
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        count(&self.0, -1);
    }
}

/// Notes a move, if the file is a Unix socket.
fn count(file: &Shared<OpenFile>, change: isize) {
    if file.as_a::<UnixSocket>().is_none() {
        return;
    }
    let Register { sockets, moves, .. } = &mut *REGISTER.lock();
    let address = Shared::as_ptr(file).addr();
    let (_, holds) = sockets.entry(address).or_insert_with(|| (Shared::downgrade(file), 0));
    *holds = holds.wrapping_add_signed(change);
    if *holds == 0 {
        sockets.remove(&address);
    }
    *moves += 1;
    HAS_SOCKETS.store(!sockets.is_empty());
}

/// A socket that nothing holds but packets.
struct Candidate {
    file: Shared<OpenFile>,
    /// The packets that hold it, less those in the queues of candidates that no program is known to reach.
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
        let unheld = register.sockets.values().filter(|(socket, count)| socket.strong_count() == *count);
        candidates.extend(unheld.filter_map(|&(ref socket, outside_holds)| {
            Some(Candidate { file: socket.upgrade()?, outside_holds })
        }));
        register.moves
    };
    for at in 0..candidates.len() {
        each_held_by(&mut candidates, at, |_, held| {
            held.outside_holds = held.outside_holds.saturating_sub(1)
        });
    }
    reached.extend((0..candidates.len()).filter(|&at| candidates[at].outside_holds > 0));
    while let Some(holder) = reached.pop() {
        each_held_by(&mut candidates, holder, |at, held| {
            reached.extend((held.outside_holds == 0).then_some(at));
            held.outside_holds += 1;
        });
    }
    if REGISTER.lock().moves == moves {
        let garbage = candidates.iter().filter(|candidate| candidate.outside_holds == 0);
        garbage.filter_map(|it| it.file.as_a::<UnixSocket>()).for_each(|socket| socket.end.discard_all());
    }
}

/// Visits each candidate that is in the queue of the one at `holder`, or in a connection that waits for it.
fn each_held_by(candidates: &mut [Candidate], holder: usize, mut visit: impl FnMut(usize, &mut Candidate)) {
    let Some(end) = candidates[holder].file.as_a::<UnixSocket>().map(|socket| socket.end.clone()) else {
        return;
    };
    let mut look = |InFlight(file): &InFlight| {
        if let Ok(at) = candidates.binary_search_by_key(&Shared::as_ptr(file), |it| Shared::as_ptr(&it.file))
        {
            visit(at, &mut candidates[at]);
        }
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
