//! System V message queues. A call that must wait is woken by any change to its queue, and tries again.

use super::{Lookup, Permissions, Settings, Status, Table, pair, seconds};
use crate::process::{Process, credentials::Credentials};
use crate::sched::{IN, WaitQueue};
use crate::tunable::Tunable;
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::general::{CAP_SYS_RESOURCE, R_OK, W_OK};
use unikiln_hal::sync::{Mutex, Rank};

/// The flags of `msgrcv`.
const MAY_TRUNCATE: u32 = 0o10000;
pub const EXCEPT: u32 = 0o20000;
pub const COPY: u32 = 0o40000;

pub static SETTINGS: Settings = Settings::new(32_000);
/// `msgmax`, and `msgmnb`.
pub static MESSAGE_BYTES: Tunable = Tunable::count(8192);
pub static QUEUE_BYTES: Tunable = Tunable::count(16_384);

static QUEUES: Mutex<Table<Queue>> = Mutex::new(Rank::Control, Table::new(&SETTINGS));
static WATCHERS: [WaitQueue; 32] = [const { WaitQueue::new() }; _];

pub struct Message {
    pub kind: i64,
    pub text: Vec<u8>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Message>,
    bytes: usize,
    /// It bounds the number of messages too.
    capacity: usize,
    sent_at: u64,
    received_at: u64,
    last_sender: Pid,
    last_receiver: Pid,
}

/// Notified of `IN` at any change to this queue, and to a few others.
pub fn watchers(id: i32) -> &'static WaitQueue {
    &WATCHERS[id as usize % WATCHERS.len()]
}

/// `msgget`.
pub fn get(user: &Credentials, key: i32, flags: u32) -> Result {
    QUEUES
        .lock()
        .find_or_add(user, (key, 0, flags), |_| Ok(Queue { capacity: QUEUE_BYTES.get(), ..Queue::default() }))
}

/// `EAGAIN` while there is no room.
pub fn send(caller: &Process, id: i32, message: Message) -> Result<()> {
    let mut queues = QUEUES.lock();
    let queue = &mut queues.open(&caller.credentials(), id, W_OK)?.content;
    let bytes = queue.bytes + message.text.len();
    ensure(bytes <= queue.capacity && queue.messages.len() < queue.capacity, Errno::EAGAIN)?;
    budget::ensure_room()?;
    queue.messages.try_reserve(1)?;
    queue.messages.push_back(message);
    (queue.bytes, queue.sent_at, queue.last_sender) = (bytes, seconds(), caller.pid);
    watchers(id).notify(IN);
    Ok(())
}

/// Takes the message that `wanted` and `flags` choose, as `msgrcv` does. `ENOMSG` while there is none.
pub fn receive(caller: &Process, id: i32, room: usize, wanted: i64, flags: u32) -> Result<Message> {
    let mut queues = QUEUES.lock();
    let queue = &mut queues.open(&caller.credentials(), id, R_OK)?.content;
    let mut kinds = queue.messages.iter().map(|message| message.kind).enumerate();
    let found = match wanted {
        _ if flags & COPY != 0 => kinds.nth(wanted as usize),
        0 => kinds.next(),
        1.. => kinds.find(|&(_, kind)| (kind == wanted) == (flags & EXCEPT == 0)),
        _ => kinds.filter(|&(_, kind)| kind <= wanted.saturating_neg()).min_by_key(|&(_, kind)| kind),
    };
    let (place, kind) = found.ok_or(Errno::ENOMSG)?;
    let whole = &queue.messages[place].text;
    ensure(whole.len() <= room || flags & MAY_TRUNCATE != 0, Errno::E2BIG)?;
    if flags & COPY != 0 {
        ensure(whole.len() <= room, Errno::EINVAL)?;
        let mut text = budget::zeroed(whole.len())?;
        text.copy_from_slice(whole);
        return Ok(Message { kind, text });
    }
    let mut message = queue.messages.remove(place).ok_or(Errno::ENOMSG)?;
    (queue.bytes, queue.received_at, queue.last_receiver) =
        (queue.bytes - message.text.len(), seconds(), caller.pid);
    watchers(id).notify(IN);
    message.text.truncate(room);
    Ok(message)
}

pub fn remove(user: &Credentials, id: i32) -> Result<()> {
    QUEUES.lock().remove(user, id).map(|()| watchers(id).notify(IN))
}

pub fn set(user: &Credentials, id: i32, permissions: Permissions, capacity: usize) -> Result<()> {
    let mut queues = QUEUES.lock();
    let object = queues.get(id)?;
    ensure(capacity <= QUEUE_BYTES.get() || user.can(CAP_SYS_RESOURCE), Errno::EPERM)?;
    object.set_permissions(user, permissions)?;
    object.content.capacity = capacity;
    watchers(id).notify(IN);
    Ok(())
}

/// `struct msqid64_ds`.
pub fn status(user: &Credentials, lookup: Lookup) -> Result<Status<9>> {
    let mut queues = QUEUES.lock();
    let object = queues.inspect(user, lookup)?;
    let Queue { messages, bytes, capacity, sent_at, received_at, last_sender, last_receiver } =
        &object.content;
    let [bytes, count, capacity] = [*bytes, messages.len(), *capacity].map(|it| it as u64);
    let pids = pair(*last_sender, *last_receiver);
    Ok(object.status([*sent_at, *received_at, object.changed_at, bytes, count, capacity, pids, 0, 0]))
}

/// The highest index in use, and how many queues, messages and bytes there are.
pub fn totals() -> (usize, [usize; 3]) {
    let queues = QUEUES.lock();
    let sum = |of: fn(&Queue) -> usize| queues.objects.values().map(|object| of(&object.content)).sum();
    (queues.highest_index(), [queues.objects.len(), sum(|it| it.messages.len()), sum(|it| it.bytes)])
}
