//! The kernel's messages to whoever runs the guest. The latest are also kept for `syslog(2)`, and so for `dmesg`.

use crate::sched::{IN, WaitQueue};
use crate::time::SECOND;
use crate::tunable::Tunable;
use crate::{PROCESSES, Result};
use alloc::{collections::VecDeque, format, vec::Vec};
use core::fmt::Arguments;
use unikiln_hal::sync::{Rank, SpinLock};
use unikiln_hal::{console, time};

pub const CAPACITY_BYTES: usize = 4096;
/// `KERN_WARNING`, which every message is.
pub const LEVEL: usize = 4;
pub const DEFAULT_CONSOLE_LEVEL: i128 = 7;

/// Only a message whose level is less than this reaches the console.
pub static CONSOLE_LEVEL: Tunable = Tunable::new(DEFAULT_CONSOLE_LEVEL, 0..=15);
/// Notified of `IN` for each message.
pub static READERS: WaitQueue = WaitQueue::new();
static LOG: SpinLock<Log> = SpinLock::new(Rank::Leaf, Log { text: VecDeque::new(), unseen_bytes: [0; 2] });

struct Log {
    /// Whole lines, oldest first.
    text: VecDeque<u8>,
    /// By `Reader`: how much of the end of `text` is new to it.
    unseen_bytes: [usize; 2],
}

/// Each has its own place in the log.
#[derive(Clone, Copy)]
pub enum Reader {
    /// A daemon, which gets each byte once.
    Follower,
    /// `dmesg`, which gets all since it last cleared the log.
    Viewer,
}

/// The caller holds no lock.
#[inline(always)]
pub fn write(line: Arguments) {
    if PROCESSES { keep(line) } else { console::log(line) }
}

#[cold]
fn keep(line: Arguments) {
    if LEVEL < CONSOLE_LEVEL.get() {
        console::log(line);
    }
    let now = time::now();
    let line = format!("<{LEVEL}>[{:5}.{:06}] {line}\n", now / SECOND, now % SECOND / 1000);
    let mut log = LOG.lock();
    while !log.text.is_empty() && log.text.len() + line.len() > CAPACITY_BYTES {
        while log.text.pop_front().is_some_and(|byte| byte != b'\n') {}
    }
    if log.text.try_reserve(line.len()).is_ok() {
        log.text.extend(line.as_bytes());
        log.unseen_bytes = log.unseen_bytes.map(|bytes| bytes + line.len());
    }
    log.unseen_bytes = log.unseen_bytes.map(|bytes| bytes.min(log.text.len()));
    drop(log);
    READERS.notify(IN);
}

/// What is new to `reader`.
pub fn unseen(reader: Reader) -> Result<Vec<u8>> {
    let (log, mut text) = (LOG.lock(), Vec::new());
    let bytes = log.unseen_bytes[reader as usize];
    text.try_reserve_exact(bytes)?;
    text.extend(log.text.iter().skip(log.text.len() - bytes));
    Ok(text)
}

pub fn mark_seen(reader: Reader, bytes: usize) {
    let unseen = &mut LOG.lock().unseen_bytes[reader as usize];
    *unseen = unseen.saturating_sub(bytes);
}
