//! POSIX message queues, as `mq_overview(7)` describes them. A queue lives while it has a name, or is open.

use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers};
use crate::process::{Process, credentials::Credentials};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::signal::Info;
use crate::tunable::Tunable;
use crate::{Errno, Outcome, Result, budget, errno::ensure};
use alloc::{boxed::Box, collections::VecDeque, format, vec::Vec};
use linux_raw_sys::general::*;
use unikiln_fs::{Stat, Time};
use unikiln_hal::sync::{Mutex, Rank, Shareable, Shared, SpinLock, Weak};

/// The bounds that even root is held to, on a queue's messages and on their size.
const MOST: [usize; 2] = [1 << 16, 16 << 20];
/// What Linux charges to `RLIMIT_MSGQUEUE` for a message, besides its text.
const MESSAGE_OVERHEAD: usize = 96;

pub static MOST_QUEUES: Tunable = Tunable::count(256);
/// The same two bounds for other users, and what a queue gets if it asks for nothing.
pub static LIMITS: [Tunable; 2] =
    [Tunable::new(10, 1..=MOST[0] as i128), Tunable::new(8192, 128..=MOST[1] as i128)];
pub static DEFAULTS: [Tunable; 2] =
    [Tunable::new(10, 1..=MOST[0] as i128), Tunable::new(8192, 128..=MOST[1] as i128)];

static QUEUES: Mutex<Vec<Entry>> = Mutex::new(Rank::Control, Vec::new());

/// A queue stays in the table after it has lost its name, since it counts against its maker until it is closed.
struct Entry {
    queue: Weak<Queue>,
    named: Option<(Vec<u8>, Shared<Queue>)>,
}

/// What `mq_notify` does for `SIGEV_THREAD`. Its argument says whether a message has come, or the request has ended.
pub trait Callback: Fn(bool) + Shareable {}
impl<T: Fn(bool) + Shareable> Callback for T {}

pub enum Delivery {
    None,
    Signal {
        signal: u32,
        value: usize,
    },
    #[cfg_attr(not(feature = "network"), expect(dead_code, reason = "the call is made through netlink"))]
    Call(Box<dyn Callback>),
}

struct Subscription {
    process: Shared<Process>,
    /// The address of the descriptor's object, whose closing ends it.
    through: usize,
    delivery: Delivery,
}

#[derive(Default)]
struct State {
    /// Each with its priority, highest first.
    messages: VecDeque<(u32, Vec<u8>)>,
    subscription: Option<Subscription>,
}

pub struct Queue {
    /// How many messages it holds at most, and how long each may be.
    pub capacity: [usize; 2],
    stat: Stat,
    state: SpinLock<State>,
    watchers: WaitQueue,
}

/// An open queue.
pub struct Handle(pub Shared<Queue>);

fn charge([messages, bytes]: [usize; 2]) -> usize {
    messages * (bytes + MESSAGE_OVERHEAD)
}

fn find<'a>(entries: &'a mut [Entry], name: &[u8]) -> Result<Option<&'a mut Entry>> {
    ensure(!name.is_empty(), Errno::ENOENT)?;
    ensure(!name.contains(&b'/') && !matches!(name, b"." | b".."), Errno::EACCES)?;
    ensure(name.len() <= unikiln_fs::NAME_MAX, Errno::ENAMETOOLONG)?;
    Ok(entries.iter_mut().find(|entry| entry.named.as_ref().is_some_and(|(own, _)| own == name)))
}

/// `flags` are those of `open`. The caller has applied the umask to `mode`.
pub fn open(
    caller: &Process,
    name: Vec<u8>,
    flags: u32,
    mode: u32,
    capacity: Option<[usize; 2]>,
) -> Result<Handle> {
    let (credentials, mut entries) = (caller.credentials(), QUEUES.lock());
    let user = credentials.effective();
    if let Some(Entry { named: Some((_, queue)), .. }) = find(&mut entries, &name)? {
        ensure(flags & (O_CREAT | O_EXCL) != O_CREAT | O_EXCL, Errno::EEXIST)?;
        user.may(
            *[R_OK, W_OK, R_OK | W_OK].get((flags & O_ACCMODE) as usize).ok_or(Errno::EINVAL)?,
            &queue.stat,
        )?;
        return Ok(Handle(queue.clone()));
    }
    ensure(flags & O_CREAT != 0, Errno::ENOENT)?;
    entries.retain(|entry| entry.queue.strong_count() > 0);
    let is_privileged = credentials.can(CAP_SYS_RESOURCE);
    ensure(is_privileged || entries.len() < MOST_QUEUES.get(), Errno::ENOSPC)?;
    let capacity = capacity.unwrap_or([0, 1].map(|at| DEFAULTS[at].get().min(LIMITS[at].get())));
    let fits =
        |at: usize| (1..=if is_privileged { MOST[at] } else { LIMITS[at].get() }).contains(&capacity[at]);
    ensure(fits(0) && fits(1), Errno::EINVAL)?;
    let own = entries.iter().filter_map(|entry| entry.queue.upgrade()).filter(|it| it.stat.uid == user.uid);
    let charged = own.fold(charge(capacity), |sum, queue| sum + charge(queue.capacity));
    ensure(charged <= caller.limits.soft(RLIMIT_MSGQUEUE), Errno::EMFILE)?;
    budget::ensure_room()?;
    let stat = Stat { uid: user.uid, gid: user.gid, ..Stat::blank(0, mode & 0o777, Time::default()) };
    let state = SpinLock::new(Rank::Object, State::default());
    let queue = Shared::new(Queue { capacity, stat, state, watchers: WaitQueue::new() });
    budget::push(
        &mut entries,
        Entry { queue: Shared::downgrade(&queue), named: Some((name, queue.clone())) },
    )?;
    Ok(Handle(queue))
}

pub fn unlink(user: &Credentials, name: &[u8]) -> Result<()> {
    let mut entries = QUEUES.lock();
    let named = &mut find(&mut entries, name)?.ok_or(Errno::ENOENT)?.named;
    let may_remove = |queue: &Queue| user.effective().uid == queue.stat.uid || user.can(CAP_FOWNER);
    named.take_if(|(_, queue)| may_remove(queue)).map(drop).ok_or(Errno::EPERM)
}

impl Queue {
    pub fn len(&self) -> usize {
        self.state.lock().messages.len()
    }

    /// `EAGAIN` while it is full.
    pub fn send(&self, sender: &Process, priority: u32, text: Vec<u8>) -> Result<()> {
        budget::ensure_room()?;
        let mut state = self.state.lock();
        ensure(state.messages.len() < self.capacity[0], Errno::EAGAIN)?;
        state.messages.try_reserve(1)?;
        let is_news = state.messages.is_empty() && !self.watchers.has_exclusive(IN);
        let place = state.messages.partition_point(|message| message.0 >= priority);
        state.messages.insert(place, (priority, text));
        let subscription = state.subscription.take_if(|_| is_news);
        drop(state);
        self.watchers.notify(IN);
        match subscription {
            Some(Subscription {
                process,
                delivery: Delivery::Signal { signal: signal @ 1.., value },
                ..
            }) => {
                process.signal(Info { value, ..sender.own_signal(signal, SI_MESGQ) });
            }
            Some(Subscription { delivery: Delivery::Call(callback), .. }) => callback(true),
            _ => {}
        }
        Ok(())
    }

    /// `EAGAIN` while it is empty.
    pub fn receive(&self) -> Result<(u32, Vec<u8>)> {
        let message = self.state.lock().messages.pop_front().ok_or(Errno::EAGAIN)?;
        self.watchers.notify(OUT);
        Ok(message)
    }

    pub fn unsubscribe(&self, caller: &Process) {
        self.end_subscription(&|it| it.process.pid == caller.pid);
    }

    fn end_subscription(&self, is_meant: &dyn Fn(&Subscription) -> bool) {
        let ended = self.state.lock().subscription.take_if(|it| is_meant(it));
        if let Some(Subscription { delivery: Delivery::Call(callback), .. }) = ended {
            callback(false);
        }
    }
}

impl Handle {
    fn address(&self) -> usize {
        core::ptr::from_ref(self).addr()
    }

    pub fn subscribe(&self, process: Shared<Process>, delivery: Delivery) -> Result<()> {
        self.0.end_subscription(&|it| it.process.has_ended());
        let new = Subscription { process, through: self.address(), delivery };
        let subscription = &mut self.0.state.lock().subscription;
        ensure(subscription.is_none(), Errno::EBUSY).map(|()| *subscription = Some(new))
    }
}

impl Object for Handle {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[mqueue]")
    }

    /// Gives a line about the queue.
    fn read(&self, file: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        let (mut position, state) = (file.position.lock(), self.0.state.lock());
        let bytes: usize = state.messages.iter().map(|message| message.1.len()).sum();
        let (kind, signal, pid) = state.subscription.as_ref().map_or((0, 0, 0), |it| match it.delivery {
            Delivery::None => (SIGEV_NONE, 0, it.process.pid.0),
            Delivery::Signal { signal, .. } => (SIGEV_SIGNAL, signal, it.process.pid.0),
            Delivery::Call(_) => (SIGEV_THREAD, 0, it.process.pid.0),
        });
        let line = format!("QSIZE:{bytes:<10} NOTIFY:{kind:<5} SIGNO:{signal:<5} NOTIFY_PID:{pid:<6}\n");
        let rest = line.as_bytes().get(*position as usize..).unwrap_or_default();
        let len = rest.len().min(to.len());
        to.store(0, &rest[..len])?;
        *position += len as u64;
        Ok(len)
    }

    fn readiness(&self) -> Events {
        let len = self.0.len();
        events_if(len > 0, IN) | events_if(len < self.0.capacity[0], OUT)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.watchers)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.end_subscription(&|it| it.through == self.address());
    }
}
