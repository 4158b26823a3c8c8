//! The threads that wait on futexes, oldest first in each bucket.
//!
//! A waiter reads the futex's word under its bucket's lock, and a waker takes that lock after it has changed the word.
//! So no wake-up is lost. The word is never faulted in under the lock: the access fails, and the task tries again.

use crate::ids::Pid;
use crate::memory::AddressSpace;
use crate::sched::Waker;
use crate::{Errno, Result, errno::ensure};
use alloc::collections::VecDeque;
use unikiln_hal::sync::{AtomicUsize, CacheLine, Rank, Shared, SpinGuard, SpinLock};
use unikiln_hal::{Fault, compare_exchange_user_u32, load_user_u32};

const BUCKETS: usize = if crate::PROCESSES { 64 } else { 8 };
/// In place of a bucket's index: a waker has taken the waiter out.
const WOKEN: usize = usize::MAX;
pub const ALL_BITS: u32 = u32::MAX;

static TABLE: [CacheLine<SpinLock<VecDeque<Entry>>>; BUCKETS] =
    [const { CacheLine(SpinLock::new(Rank::FutexBucket, VecDeque::new())) }; _];

/// An address space and an address, or for a shared mapping an inode and an offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(usize, u64);

/// Whether a futex may lie in memory that is mapped more than once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Private,
    Shared,
}

impl Key {
    #[inline]
    pub fn new(memory: &AddressSpace, address: usize, scope: Scope) -> Result<Self> {
        ensure(address.is_multiple_of(size_of::<u32>()), Errno::EINVAL)?;
        if scope == Scope::Shared {
            let mappings = memory.lock();
            let region = mappings.regions().find(address).ok_or(Errno::EFAULT)?;
            if let Some(view) = region.view.as_ref().filter(|_| region.is_shared()) {
                return Ok(Self(Shared::as_ptr(view.file.inode()).addr(), region.offset_of(address)));
            }
        }
        Ok(Self(core::ptr::from_ref(memory).addr(), address as u64))
    }

    /// A Fibonacci hash. Forked processes have their futexes at the same addresses, so the space counts too.
    fn bucket(self) -> usize {
        ((self.1 ^ self.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % BUCKETS
    }
}

/// One thread's place in the table. The thread keeps it, and uses it for each of its waits.
pub struct Waiter {
    waker: Shared<Waker>,
    /// The bucket that it is in. It changes only under that bucket's lock.
    bucket: AtomicUsize,
}

struct Entry {
    key: Key,
    bits: u32,
    tid: Pid,
    waiter: Shared<Waiter>,
}

impl Waiter {
    pub fn new(waker: Shared<Waker>) -> Shared<Self> {
        Shared::new(Self { waker, bucket: AtomicUsize::new(WOKEN) })
    }

    /// Ends all these waits. Returns the index of one that a waker had already ended.
    #[cold]
    pub fn leave_all(waiters: &[Shared<Self>]) -> Option<usize> {
        (0..waiters.len()).fold(None, |woken, index| if waiters[index].leave() { Some(index) } else { woken })
    }

    /// Ends its wait. Returns whether a waker had already done so.
    #[inline]
    pub fn leave(&self) -> bool {
        while let Some(bucket) = TABLE.get(self.bucket.load()) {
            let mut entries = bucket.0.lock();
            // It is not there if it has just been woken, or moved to another futex.
            if let Some(at) = entries.iter().position(|entry| core::ptr::eq(&*entry.waiter, self)) {
                entries.remove(at);
                self.bucket.store(WOKEN);
                return false;
            }
        }
        true
    }
}

/// One futex, with its bucket locked.
pub struct Futex {
    key: Key,
    entries: SpinGuard<'static, VecDeque<Entry>>,
}

impl Futex {
    #[inline]
    pub fn lock(key: Key) -> Self {
        Self { key, entries: TABLE[key.bucket()].0.lock() }
    }

    /// Makes room for one more waiter.
    pub fn reserve(&mut self) -> Result<()> {
        Ok(self.entries.try_reserve(1)?)
    }

    /// Call `reserve` first.
    pub fn enqueue(&mut self, waiter: &Shared<Waiter>, tid: Pid, bits: u32) {
        waiter.bucket.store(self.key.bucket());
        self.entries.push_back(Entry { key: self.key, bits, tid, waiter: waiter.clone() });
    }

    /// The thread that has waited longest.
    pub fn first_waiter(&self) -> Option<Pid> {
        self.entries.iter().find(|entry| entry.key == self.key).map(|entry| entry.tid)
    }

    fn take(&mut self, bits: u32) -> Option<Entry> {
        let at = self.entries.iter().position(|entry| entry.key == self.key && entry.bits & bits != 0)?;
        self.entries.remove(at)
    }

    /// Each woken thread's call returns 0 without running again.
    pub fn wake(&mut self, most: usize, bits: u32) -> usize {
        let mut woken = 0;
        while woken < most
            && let Some(entry) = self.take(bits)
        {
            entry.waiter.bucket.store(WOKEN);
            entry.waiter.waker.wake();
            woken += 1;
        }
        woken
    }
}

/// Wakes up to `counts[0]` waiters of `from`, and moves up to `counts[1]` more to `to`. Returns how many it woke or moved,
/// or `None` if `is_unchanged`, which runs under the locks, says no.
pub fn requeue(
    from: Key,
    to: Key,
    counts: [usize; 2],
    is_unchanged: impl FnOnce() -> core::result::Result<bool, Fault>,
) -> core::result::Result<Option<usize>, Fault> {
    // Two buckets are locked in the order of their indices.
    let earlier = (to.bucket() < from.bucket()).then(|| TABLE[to.bucket()].0.lock());
    let mut source = Futex { key: from, entries: TABLE[from.bucket()].0.lock_nested() };
    let mut other =
        earlier.or_else(|| (to.bucket() > from.bucket()).then(|| TABLE[to.bucket()].0.lock_nested()));
    if !is_unchanged()? {
        return Ok(None);
    }
    let woken = source.wake(counts[0], ALL_BITS);
    let moved = source.entries.iter().filter(|entry| entry.key == from).count().min(counts[1]);
    if other.as_mut().is_some_and(|other| other.try_reserve(moved).is_err()) {
        // A waiter must allow for a needless wake-up.
        return Ok(Some(woken + source.wake(moved, ALL_BITS)));
    }
    for _ in 0..moved {
        let Some(entry) = source.take(ALL_BITS) else { break };
        entry.waiter.bucket.store(to.bucket());
        other.as_mut().unwrap_or(&mut source.entries).push_back(Entry { key: to, ..entry });
    }
    Ok(Some(woken + moved))
}

/// Replaces a futex's word, atomically, with what `change` makes of it. Returns the old one.
pub fn update(address: usize, change: &dyn Fn(u32) -> u32) -> core::result::Result<u32, Fault> {
    loop {
        let old = load_user_u32(address)?;
        if compare_exchange_user_u32(address, old, change(old))? == old {
            return Ok(old);
        }
    }
}
