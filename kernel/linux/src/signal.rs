//! Signals as plain values, and a queue of them. A set is 64 bits, with signal N in bit N − 1.

use crate::{Errno, Result, budget, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::general::*;
use unikiln_hal::sync::{AtomicU64, Rank, SpinLock};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub type Set = u64;

pub const MAX_SIGNAL: u32 = 64;
pub const UNBLOCKABLE: Set = bit(SIGKILL) | bit(SIGSTOP);
const IGNORED_BY_DEFAULT: Set = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
pub const STOPPING: Set = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);
/// Those whose default action leaves a core dump.
pub const DUMPING: Set = bit(SIGQUIT)
    | bit(SIGILL)
    | bit(SIGTRAP)
    | bit(SIGABRT)
    | bit(SIGBUS)
    | bit(SIGFPE)
    | bit(SIGSEGV)
    | bit(SIGXCPU)
    | bit(SIGXFSZ)
    | bit(SIGSYS);
pub const DEFAULT_HANDLER: usize = 0;
const IGNORE_HANDLER: usize = 1;

pub const fn bit(signal: u32) -> Set {
    1 << (signal - 1)
}

/// The used part of a `siginfo_t`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Info {
    pub signal: u32,
    pub errno: i32,
    pub code: i32,
    pub padding: u32,
    /// By `code`: a process and a user, a timer and its overruns, or the halves of an address.
    pub source: [u32; 2],
    pub value: usize,
}

impl Info {
    pub fn new(signal: u32, code: i32, source: [u32; 2]) -> Self {
        Self { signal, code, source, ..Self::default() }
    }

    pub fn from_kernel(signal: u32) -> Self {
        Self::new(signal, SI_KERNEL as i32, [0; 2])
    }

    pub fn fault(signal: u32, code: u32, address: usize) -> Self {
        Self::new(signal, code as i32, [address as u32, (address >> 32) as u32])
    }

    pub fn address(&self) -> usize {
        (self.source[1] as usize) << 32 | self.source[0] as usize
    }

    pub fn padded(self) -> [u8; 128] {
        let mut bytes = [0; 128];
        bytes[..size_of::<Self>()].copy_from_slice(self.as_bytes());
        bytes
    }
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: u64,
    pub restorer: usize,
    pub mask: Set,
}

impl Action {
    pub fn has(&self, flag: u32) -> bool {
        self.flags & u64::from(flag) != 0
    }

    pub fn is_set_to_ignore(&self) -> bool {
        self.handler == IGNORE_HANDLER
    }

    pub fn has_handler(&self) -> bool {
        self.handler > IGNORE_HANDLER
    }

    pub fn ignores(&self, signal: u32) -> bool {
        self.handler == IGNORE_HANDLER
            || self.handler == DEFAULT_HANDLER && IGNORED_BY_DEFAULT & bit(signal) != 0
    }
}

/// `stack_t`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct AlternateStack {
    pub base: usize,
    pub flags: u32,
    pub padding: u32,
    pub bytes: usize,
}

impl AlternateStack {
    pub fn contains(&self, pointer: usize) -> bool {
        self.flags & SS_AUTODISARM == 0 && pointer > self.base && pointer - self.base <= self.bytes
    }

    /// As `sigaltstack` reports it to a thread with this stack pointer.
    pub fn seen_from(self, pointer: usize) -> Self {
        let state = if self.bytes == 0 { SS_DISABLE } else { u32::from(self.contains(pointer)) * SS_ONSTACK };
        Self { flags: self.flags & SS_AUTODISARM | state, ..self }
    }
}

/// The signals that wait for delivery to one thread, or to any thread of one process.
pub struct Pending {
    queue: SpinLock<Vec<Info>>,
    /// A bit for each signal in `queue`, for a look with no lock.
    set: AtomicU64,
}

impl Default for Pending {
    fn default() -> Self {
        Self { queue: SpinLock::new(Rank::Thread, Vec::new()), set: AtomicU64::new(0) }
    }
}

impl Pending {
    #[inline(always)]
    pub fn set(&self) -> Set {
        self.set.load()
    }

    /// A standard signal that is already pending is merged with it, and so is a timer's. Up to `limit` real-time ones queue.
    pub fn add(&self, info: Info, limit: usize) -> Result<()> {
        let mut queue = self.queue.lock();
        let same_timer = |old: &&mut Info| old.code == SI_TIMER && old.source[0] == info.source[0];
        if info.code == SI_TIMER
            && let Some(old) = queue.iter_mut().find(same_timer)
        {
            old.source[1] =
                old.source[1].saturating_add(info.source[1]).saturating_add(1).min(i32::MAX as u32);
        } else if info.signal >= SIGRTMIN || self.set() & bit(info.signal) == 0 {
            ensure(info.signal < SIGRTMIN || queue.len() < limit && unikiln_hal::has_room(), Errno::EAGAIN)?;
            budget::push(&mut queue, info).or(Err(Errno::EAGAIN))?;
            self.set.fetch_or(bit(info.signal));
        }
        Ok(())
    }

    /// The oldest of the lowest signal in `wanted`.
    pub fn take(&self, wanted: Set) -> Option<Info> {
        let mut queue = self.queue.lock();
        let signal = (self.set() & wanted).trailing_zeros() + 1;
        let at = queue.iter().position(|info| info.signal == signal)?;
        let info = queue.remove(at);
        if queue.iter().all(|info| info.signal != signal) {
            self.set.fetch_and(!bit(signal));
        }
        Some(info)
    }

    /// Makes `set` show a signal that cannot be blocked while `action` runs. That is `SIGKILL`, which is never queued.
    pub fn with_phantom(&self, action: impl FnOnce()) {
        self.set.fetch_or(bit(SIGKILL));
        action();
        self.set.fetch_and(!bit(SIGKILL));
    }

    pub fn discard(&self, set: Set) {
        while self.set() & set != 0 && self.take(set).is_some() {}
    }
}
