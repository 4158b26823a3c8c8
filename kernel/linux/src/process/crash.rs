//! What is gathered for a core dump between a fatal signal and the end of the process's last thread.
//!
//! No thread waits for another. Each leaves its registers here as it exits, and the last one writes the dump.

use super::{Process, WaitStatus, context::Context, usage::Usage};
use crate::signal::{Info, Set};
use crate::tunable::Tunable;
use crate::{budget, ids::Pid};
use alloc::{boxed::Box, vec::Vec};
use linux_raw_sys::general::RLIMIT_CORE;
use unikiln_hal::sync::{AtomicBool, AtomicU32, Rank, SpinLock};
use unikiln_hal::{PAGE_BYTES, console};

/// A program whose children crash again and again must not fill the console.
const MAX_BRIEF_DUMPS_OF_CHILDREN: u32 = 8;

/// `core_pattern` of `core(5)`, where `None` is the default.
static PATTERN: SpinLock<Option<Vec<u8>>> = SpinLock::new(Rank::Leaf, None);
pub static CORE_USES_PID: Tunable = Tunable::count(0);
static HOST_WANTS_WHOLE: AtomicBool = AtomicBool::new(false);
static CRASHED_CHILDREN: AtomicU32 = AtomicU32::new(0);

pub fn core_pattern() -> Vec<u8> {
    PATTERN.lock().clone().unwrap_or_else(|| b"core".into())
}

pub fn set_core_pattern(pattern: &[u8]) {
    *PATTERN.lock() = Some(pattern.into());
}

pub fn send_whole_dumps_to_host() {
    HOST_WANTS_WHOLE.store(true);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Only what is needed to name the frames of the thread that crashed.
    Brief,
    Whole,
}

pub struct Crash {
    pub info: Info,
    /// The thread that took the signal.
    pub tid: Pid,
    /// If that thread was on its alternate signal stack, the stack pointer that it had left.
    pub interrupted_stack: Option<usize>,
    /// The host owns the machine, so neither `RLIMIT_CORE` nor `PR_SET_DUMPABLE` keeps a dump from it.
    pub for_host: Option<Extent>,
    pub is_for_file: bool,
    /// The thread that took the signal comes first.
    pub threads: Vec<DumpedThread>,
}

pub struct DumpedThread {
    pub tid: Pid,
    pub name: [u8; 16],
    pub pending: Set,
    pub usage: Usage,
    pub context: Context,
}

impl Process {
    /// Settles that the process ends by the signal of `info`, with a dump if anybody wants one.
    /// It does nothing if the process is ending already. The caller then calls `end`.
    pub fn begin_crash(&self, info: Info, tid: Pid, interrupted_stack: Option<usize>) {
        let is_for_file = self.credentials().is_dumpable && self.limits.soft(RLIMIT_CORE) >= PAGE_BYTES;
        let mut state = self.signals.lock();
        if state.ending.is_some() {
            return;
        }
        state.ending = Some(WaitStatus::Killed(info.signal as u8));
        let for_host = self.extent_for_host();
        *state.crash = (is_for_file || for_host.is_some()).then(|| {
            Box::new(Crash { info, tid, interrupted_stack, for_host, is_for_file, threads: Vec::new() })
        });
    }

    fn extent_for_host(&self) -> Option<Extent> {
        if !console::has_records() || self.is_from_agent.load() {
            return None;
        }
        if HOST_WANTS_WHOLE.load() {
            return Some(Extent::Whole);
        }
        (self.pid == Pid::FIRST || CRASHED_CHILDREN.fetch_add(1) < MAX_BRIEF_DUMPS_OF_CHILDREN)
            .then_some(Extent::Brief)
    }

    /// Whether its last thread is to write a dump.
    pub fn is_crashing(&self) -> bool {
        self.signals.lock().crash.is_some()
    }

    pub fn is_dumping_to_host(&self) -> bool {
        self.signals.lock().crash.as_ref().is_some_and(|crash| crash.for_host.is_some())
    }

    /// A thread for which there is no room is left out of the dump.
    pub fn add_to_dump(&self, thread: DumpedThread) {
        let mut state = self.signals.lock();
        let Some(crash) = state.crash.as_mut() else { return };
        let (has_crashed, last) = (thread.tid == crash.tid, crash.threads.len());
        let wants_all = crash.is_for_file || crash.for_host == Some(Extent::Whole);
        let is_added = (has_crashed || wants_all) && budget::push(&mut crash.threads, thread).is_ok();
        if is_added && has_crashed {
            crash.threads.swap(0, last);
        }
    }

    /// For the last thread.
    pub fn take_crash(&self) -> Option<Box<Crash>> {
        self.signals.lock().crash.take()
    }

    /// Has `wait` report that the dump is in a file.
    pub fn note_core_file(&self, signal: u32) {
        self.signals.lock().ending = Some(WaitStatus::Killed(signal as u8 | WaitStatus::CORE_DUMPED));
    }
}
