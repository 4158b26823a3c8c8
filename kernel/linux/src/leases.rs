//! The leases of `fcntl(2)`. Whoever opens or truncates a leased file first tells the holder, and waits for it to give way.
//! While there is no lease, opening a file costs one load.

use crate::file::{Attachment, Object, OpenFile};
use crate::process::{SignalOwner, processes};
use crate::sched::{IN, WaitQueue};
use crate::time::SECOND;
use crate::tunable::Tunable;
use crate::{Errno, PROCESSES, Result, budget, errno::ensure, ids::Fd};
use alloc::{boxed::Box, vec::Vec};
use core::any::Any;
use linux_raw_sys::general::{F_RDLCK, F_UNLCK, F_WRLCK, POLL_MSG, POLLMSG};
use unikiln_fs::Key;
use unikiln_hal::sync::{AtomicBool, Rank, Shared, SpinLock};
use unikiln_hal::time;

/// How many seconds a holder has to give way.
pub static BREAK_SECONDS: Tunable = Tunable::count(45);
/// Notified of `IN` when any lease is given up or weakened.
pub static WAITERS: WaitQueue = WaitQueue::new();
static LEASES: SpinLock<Vec<Lease>> = SpinLock::new(Rank::Object, Vec::new());
static ANY_EXISTS: AtomicBool = AtomicBool::new(false);

struct Lease {
    file: Key,
    /// It stands for the open file, too.
    owner: Shared<SignalOwner>,
    /// `F_RDLCK` or `F_WRLCK`.
    kind: u32,
    /// While it is being broken: what it must become, and by when.
    breaking: Option<(u32, u64)>,
}

/// Ends an open file's lease when it is closed.
struct Holder(Shared<SignalOwner>);

impl Attachment for Holder {
    fn detach(&self, _: &dyn Object) {
        change(|leases| leases.retain(|lease| !Shared::ptr_eq(&lease.owner, &self.0)));
    }
}

fn change<R>(action: impl FnOnce(&mut Vec<Lease>) -> R) -> R {
    let mut leases = LEASES.lock();
    let result = action(&mut leases);
    ANY_EXISTS.store(!leases.is_empty());
    WAITERS.notify(IN);
    result
}

#[inline(always)]
pub fn any_exists() -> bool {
    PROCESSES && ANY_EXISTS.load()
}

/// `F_GETLEASE`.
pub fn get(owner: &Shared<SignalOwner>) -> u32 {
    let leases = LEASES.lock();
    let own = leases.iter().find(|lease| Shared::ptr_eq(&lease.owner, owner));
    own.map_or(F_UNLCK, |lease| lease.breaking.map_or(lease.kind, |(kind, _)| kind))
}

/// Whether an open file other than `file` is in the way of a lease of this kind.
fn is_contested(file: &OpenFile, key: Key, kind: u32) -> bool {
    let conflicts = |other: &OpenFile| {
        let is_other_use = kind == F_WRLCK && !core::ptr::eq(other, file);
        other.node().is_some_and(|node| node.key() == key)
            && (is_other_use || kind == F_RDLCK && other.is_writable())
    };
    processes().any(|process| {
        let table = &process.descriptors;
        (0..table.end() as i32).any(|fd| table.file(Fd(fd)).is_ok_and(|other| conflicts(&other)))
    })
}

/// `F_SETLEASE`, on a regular file with this key.
pub fn set(file: &OpenFile, key: Key, owner: &Shared<SignalOwner>, kind: u32) -> Result<()> {
    ensure(kind <= F_UNLCK, Errno::EINVAL)?;
    ensure(kind == F_UNLCK || !is_contested(file, key, kind), Errno::EAGAIN)?;
    budget::ensure_room()?;
    file.with_attachments(|all| {
        let is_held = all.iter().any(|it| (&**it as &dyn Any).is::<Holder>());
        if is_held { Ok(()) } else { budget::push(all, Box::new(Holder(owner.clone()))) }
    })?;
    change(|leases| {
        let is_own = |lease: &Lease| Shared::ptr_eq(&lease.owner, owner);
        let own = leases.iter().position(is_own);
        if kind == F_UNLCK {
            return own.map(|at| drop(leases.remove(at))).ok_or(Errno::EAGAIN);
        }
        let mut others = leases.iter().filter(|lease| lease.file == key && !is_own(lease));
        ensure(others.all(|other| kind == F_RDLCK && other.breaking.is_none()), Errno::EAGAIN)?;
        let Some(lease) = own.map(|at| &mut leases[at]) else {
            return budget::push(leases, Lease { file: key, owner: owner.clone(), kind, breaking: None });
        };
        // A writer is waiting, which a lease for reading would be in the way of too.
        ensure(kind != F_RDLCK || !matches!(lease.breaking, Some((F_UNLCK, _))), Errno::EAGAIN)?;
        lease.kind = kind;
        lease.breaking.take_if(|(wanted, _)| *wanted == kind);
        Ok(())
    })
}

/// Begins to break the leases that are stronger than `allowed`, which is `F_RDLCK` for a reader and `F_UNLCK` for a
/// writer. While any is left, returns when its time is up. The caller holds no lock.
#[cold]
pub fn break_down_to(allowed: u32, key: Key) -> Option<u64> {
    let now = time::now();
    loop {
        let mut leases = LEASES.lock();
        leases.retain_mut(|lease| {
            if let Some((kind, _)) = lease.breaking.take_if(|(_, deadline)| *deadline <= now) {
                lease.kind = kind;
            }
            lease.kind != F_UNLCK
        });
        let is_in_the_way = |lease: &Lease| lease.file == key && lease.kind != allowed;
        let is_told =
            |lease: &Lease| lease.breaking.is_some_and(|(kind, _)| kind == F_UNLCK || kind == allowed);
        let Some(lease) = leases.iter_mut().find(|lease| is_in_the_way(lease) && !is_told(lease)) else {
            return leases.iter().filter(|it| is_in_the_way(it)).filter_map(|it| Some(it.breaking?.1)).min();
        };
        let seconds = BREAK_SECONDS.get() as u64;
        lease.breaking = Some((allowed, if seconds == 0 { u64::MAX } else { now + seconds * SECOND }));
        let owner = lease.owner.clone();
        drop(leases);
        owner.raise(POLL_MSG, IN | POLLMSG);
    }
}
