//! Signals. A set is 64 bits, with signal N in bit N − 1.

mod deliver;
mod exception;
mod frame;
mod send;

use alloc::vec::Vec;
use linux_raw_sys::general::*;
pub use send::Target;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub type Set = u64;

pub const MAX_SIGNAL: u32 = 64;
pub const UNBLOCKABLE: Set = bit(SIGKILL) | bit(SIGSTOP);
const IGNORED_BY_DEFAULT: Set = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
const STOPPING: Set = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);
const DEFAULT_HANDLER: usize = 0;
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

/// Signals that wait for delivery. `set` has a bit for each that is in `queue`.
#[derive(Default)]
pub struct Pending {
    pub set: Set,
    pub queue: Vec<Info>,
}

impl Pending {
    /// The oldest of the lowest signal in `wanted`.
    fn take(&mut self, wanted: Set) -> Option<Info> {
        let signal = (self.set & wanted).trailing_zeros() + 1;
        let info = self.queue.remove(self.queue.iter().position(|info| info.signal == signal)?);
        if self.queue.iter().all(|info| info.signal != signal) {
            self.set &= !bit(signal);
        }
        Some(info)
    }

    fn discard(&mut self, set: Set) {
        while self.take(set).is_some() {}
    }
}

pub struct ProcessSignals {
    pub pending: Pending,
    pub actions: [Action; MAX_SIGNAL as usize],
}

impl Default for ProcessSignals {
    fn default() -> Self {
        Self { pending: Pending::default(), actions: [Action::default(); _] }
    }
}

impl ProcessSignals {
    /// Ignored signals stay so.
    pub fn forget_handlers(&mut self) {
        for action in &mut self.actions {
            *action = Action { handler: usize::from(action.is_set_to_ignore()), ..Action::default() };
        }
    }

    pub fn action(&mut self, signal: u32) -> &mut Action {
        &mut self.actions[signal as usize - 1]
    }
}

#[derive(Default)]
pub struct ThreadSignals {
    pub pending: Pending,
    pub blocked: Set,
    /// The mask to go back to after a call such as `ppoll`, which brings its own.
    pub saved_mask: Option<Set>,
    /// What `sigtimedwait` is waiting for.
    pub awaited: Set,
    /// The call that a signal has just cut short, if it may be restarted.
    pub interrupted_call: Option<usize>,
    pub stack: AlternateStack,
}
