//! The open files that report on signals, timers and processes.

use super::{Process, current_thread, timer::Timer};
use crate::file::{Kind, Message, Object, OpenFile, buffers::Buffers, eventfd::store_count};
use crate::sched::{Events, IN, WaitQueue, events_if};
use crate::signal::{Info, Set};
use crate::{Errno, Outcome, errno::ensure};

use linux_raw_sys::general::{POLLIN, SI_TIMER, SIGCHLD};
use unikiln_hal::sync::{AtomicU64, Shared};
use zerocopy::IntoBytes;

/// Of every `signalfd`. One shows the signals of whichever thread uses it, so it belongs to no process.
pub(super) static SIGNAL_WATCHERS: WaitQueue = WaitQueue::new();

/// `struct signalfd_siginfo`.
const SIGNAL_RECORD_BYTES: usize = 128;

pub struct SignalFd(AtomicU64);

impl SignalFd {
    pub fn new(set: Set) -> Self {
        Self(AtomicU64::new(set))
    }

    pub fn set_signals(&self, set: Set) {
        self.0.store(set);
        SIGNAL_WATCHERS.notify(IN);
    }
}

/// The start of a `struct signalfd_siginfo`. The rest is zeros.
fn signal_record(info: Info) -> [u32; 14] {
    let ([pid, uid], [timer, overruns]) =
        if info.code == SI_TIMER { ([0; 2], info.source) } else { (info.source, [0; 2]) };
    let (low, high) = (info.value as u32, (info.value >> 32) as u32);
    let (errno, code) = (info.errno.cast_unsigned(), info.code.cast_unsigned());
    let status = if info.signal == SIGCHLD { low } else { 0 };
    [info.signal, errno, code, pid, uid, 0, timer, 0, overruns, 0, status, low, low, high]
}

impl Object for SignalFd {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[signalfd]")
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        ensure(to.len() >= SIGNAL_RECORD_BYTES, Errno::EINVAL)?;
        let (thread, mut done) = (current_thread(), 0);
        // The first store finds any absent page while the signal is still pending.
        while to.len() - done >= SIGNAL_RECORD_BYTES
            && thread.pending_signals() & self.0.load() != 0
            && to.store(done, &[0; SIGNAL_RECORD_BYTES]).is_ok()
            && let Some(info) = thread.take_signal(self.0.load())
        {
            to.store(done, signal_record(info).as_bytes())?;
            done += SIGNAL_RECORD_BYTES;
        }
        Ok(ensure(done > 0, Errno::EAGAIN).map(|()| done)?)
    }

    fn readiness(&self) -> Events {
        events_if(current_thread().pending_signals() & self.0.load() != 0, POLLIN)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&SIGNAL_WATCHERS)
    }

    /// Its queue is shared by all processes, and an event is for only one of them.
    fn wakes_all(&self) -> bool {
        true
    }
}

pub struct TimerFd(pub Shared<Timer>);

impl Object for TimerFd {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[timerfd]")
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        self.0.take_expiries(|count| store_count(to, count))?;
        Ok(size_of::<u64>())
    }

    fn readiness(&self) -> Events {
        events_if(self.0.has_expired(), POLLIN)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.watchers)
    }
}

impl Drop for TimerFd {
    fn drop(&mut self) {
        self.0.stop();
    }
}

pub struct PidFd(pub Shared<Process>);

impl Object for PidFd {
    fn kind(&self) -> Kind {
        Kind::Anonymous("[pidfd]")
    }

    fn readiness(&self) -> Events {
        events_if(self.0.has_ended(), IN)
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.0.watchers)
    }
}
