//! Advisory locks: `fcntl`'s, on ranges of a file, and `flock`'s, on all of it. The two kinds never conflict.
//!
//! One owner's locks on a file never overlap or touch. All who wait for a lock share one queue, and try again whenever
//! any lock changes.

use crate::file::{Attachment, Object, OpenFile};
use crate::sched::{IN, WaitQueue};
use crate::{Errno, Result, budget, errno::ensure, ids::Pid};
use alloc::{boxed::Box, vec::Vec};
use core::any::Any;
use linux_raw_sys::general::{F_UNLCK, F_WRLCK};
use unikiln_fs::{File, Key};
use unikiln_hal::sync::{AtomicBool, AtomicU64, Rank, SpinLock};

pub static WAITERS: WaitQueue = WaitQueue::new();
static LOCKS: SpinLock<Vec<Lock>> = SpinLock::new(Rank::Object, Vec::new());
/// So that closing a file need not take the spin lock.
static ANY_EXISTS: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Process(Pid),
    /// An open file, by the number that `number_of` gave it: for `F_OFD_SETLK`, and for `flock`.
    File(u64),
    WholeFile(u64),
}

#[derive(Clone, Copy)]
pub struct Lock {
    pub file: Key,
    pub owner: Owner,
    pub start: u64,
    pub end: u64,
    /// `F_RDLCK`, `F_WRLCK`, or in a request `F_UNLCK`.
    pub kind: u32,
}

impl Lock {
    fn conflicts_with(&self, held: &Self) -> bool {
        let is_whole = |lock: &Self| matches!(lock.owner, Owner::WholeFile(_));
        let overlaps = held.file == self.file && held.start < self.end && self.start < held.end;
        overlaps
            && held.owner != self.owner
            && is_whole(held) == is_whole(self)
            && self.kind != F_UNLCK
            && (held.kind == F_WRLCK || self.kind == F_WRLCK)
    }

    /// Of several, Linux gives an owner's lowest, and programs walk a file's locks that way.
    pub fn conflict(&self) -> Option<Self> {
        let locks = LOCKS.lock();
        let mut conflicts = locks.iter().filter(|held| self.conflicts_with(held));
        if crate::PROCESSES { conflicts.min_by_key(|held| held.start) } else { conflicts.next() }.copied()
    }

    /// Sets the lock, or else returns one that is in its way.
    pub fn set(mut self) -> Result<Option<Self>> {
        let mut locks = LOCKS.lock();
        if let Some(held) = locks.iter().find(|held| self.conflicts_with(held)) {
            return Ok(Some(*held));
        }
        let (mut rest, mut has_freed) = (None, false);
        let has_room =
            (self.kind == F_UNLCK || budget::ensure_room().is_ok()) && locks.try_reserve(2).is_ok();
        ensure(has_room, Errno::ENOLCK)?;
        locks.retain_mut(|old| {
            if old.file != self.file
                || old.owner != self.owner
                || old.end < self.start
                || self.end < old.start
            {
                return true;
            }
            if old.kind == self.kind {
                (self.start, self.end) = (self.start.min(old.start), self.end.max(old.end));
                return false;
            }
            if self.end < old.end {
                rest = Some(Self { start: self.end, ..*old });
            }
            (old.end, has_freed) = (self.start, true);
            old.start < old.end
        });
        for lock in [rest, Some(self)].into_iter().flatten().filter(|lock| lock.kind != F_UNLCK) {
            locks.push(lock);
        }
        ANY_EXISTS.store(!locks.is_empty());
        drop(locks);
        if has_freed {
            WAITERS.notify(IN);
        }
        Ok(None)
    }
}

#[inline(never)]
fn release(owners: [Owner; 2], file: Option<Key>) {
    let mut locks = LOCKS.lock();
    let before = locks.len();
    locks.retain(|lock| !owners.contains(&lock.owner) || file.is_some_and(|file| file != lock.file));
    ANY_EXISTS.store(!locks.is_empty());
    if locks.len() < before {
        WAITERS.notify(IN);
    }
}

/// Releases a process's locks on one file, or on all.
#[inline]
pub fn release_for_process(pid: Pid, file: Option<&File>) {
    if ANY_EXISTS.load() {
        release([Owner::Process(pid); 2], file.map(|file| file.key()));
    }
}

/// Releases an open file's locks when it is closed.
struct Holder(u64);

impl Attachment for Holder {
    fn detach(&self, _: &dyn Object) {
        release([Owner::File(self.0), Owner::WholeFile(self.0)], None);
    }
}

/// The number by which an open file owns locks. It is never reused.
pub fn number_of(file: &OpenFile) -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    file.with_attachments(|all| {
        let known =
            all.iter().find_map(|it| (&**it as &dyn Any).downcast_ref::<Holder>()).map(|holder| holder.0);
        known.unwrap_or_else(|| {
            let number = LAST.fetch_add(1);
            all.push(Box::new(Holder(number)));
            number
        })
    })
}
