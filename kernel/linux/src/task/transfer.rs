//! Reading and writing any file: bringing in the buffer's pages, and blocking when the file has no data or no room.

use super::{Task, wait::FileWait};
use crate::file::{Kind, Message, OpenFile, buffers::Buffers};
use crate::sched::{IN, NEVER, OUT, Ticket, has_passed};
use crate::{Errno, Outcome, Stop, errno::ensure};
use linux_raw_sys::general::{O_NONBLOCK, RLIMIT_FSIZE, SIGPIPE, SIGXFSZ};
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_NOSIGNAL, MSG_PEEK, MSG_WAITALL};
use unikiln_hal::Access;
use unikiln_hal::sync::Shared;

/// The minimal variant has no room for shortcuts.
const NETWORK: bool = cfg!(feature = "network");

impl Task {
    /// The bytes that earlier runs of this call have moved.
    #[inline(always)]
    pub fn progress(&self) -> usize {
        self.last_file_wait().map_or(0, |wait| wait.progress)
    }

    /// Runs `step` until it meets no absent page, and moves `buffers` past what was done. `step` gets the count so far.
    #[inline(always)]
    pub fn transfer(
        &mut self,
        buffers: &mut Buffers,
        access: Access,
        mut step: impl FnMut(&mut Buffers, usize) -> Outcome,
    ) -> Outcome {
        let mut done = 0;
        loop {
            let mut result = step(buffers, done);
            let moved = result.unwrap_or(0);
            buffers.skip(moved);
            done += moved;
            if let Some(fault) = buffers.take_fault() {
                match self.resolve_copy_fault(fault, access) {
                    Ok(()) => continue,
                    Err(error) => result = Err(error.into()),
                }
            }
            return if done > 0 { Ok(done) } else { result };
        }
    }

    /// Most calls end with their first attempt, which is therefore made here, with none of the others' bookkeeping.
    #[cfg_attr(feature = "network", inline(always))]
    pub fn read_file(
        &mut self,
        file: &Shared<OpenFile>,
        buffers: &mut Buffers,
        message: &mut Message,
    ) -> Outcome {
        ensure(file.is_readable(), Errno::EBADF)?;
        let ticket = file.ticket();
        let first =
            (NETWORK && self.last_wait().is_none()).then(|| file.object().read(file, buffers, message));
        match first {
            _ if buffers.has_faulted() => {}
            Some(Ok(moved)) if message.flags & MSG_WAITALL == 0 => return Ok(moved),
            Some(Err(Stop::WOULD_BLOCK)) if file.has_flag(O_NONBLOCK) => return Err(Stop::WOULD_BLOCK),
            _ => {}
        }
        self.go_on_reading(file, buffers, message, ticket, first)
    }

    /// `first` is the outcome of an attempt that has been made already.
    #[cfg_attr(feature = "network", inline(never))]
    fn go_on_reading(
        &mut self,
        file: &Shared<OpenFile>,
        buffers: &mut Buffers,
        message: &mut Message,
        ticket: Ticket,
        mut first: Option<Outcome>,
    ) -> Outcome {
        let mut done = self.progress();
        buffers.skip(done);
        let stop = loop {
            let step = |buffers: &mut Buffers, moved| {
                message.done = moved;
                first.take().unwrap_or_else(|| file.object().read(file, buffers, message))
            };
            match self.transfer(buffers, Access::Write, step) {
                Ok(moved) => {
                    done += moved;
                    let wants_more = message.flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL
                        && message.datagram_bytes.is_none();
                    if !wants_more || moved == 0 || buffers.len() == 0 {
                        return Ok(done);
                    }
                }
                Err(stop) => break stop,
            }
        };
        let outcome =
            self.wait_or_finish(Stalled { file, events: IN, ticket, flags: message.flags, done }, stop);
        if NETWORK
            && outcome.is_err_and(|stop| stop != Stop::BLOCKED)
            && stop == Stop::WOULD_BLOCK
            && self.last_wait().is_some()
        {
            return self.read_what_has_come(file, buffers, message).or(outcome);
        }
        outcome
    }

    /// For a wait that a timeout or a signal has ended. A socket may have data, though less than `SO_RCVLOWAT`.
    #[cold]
    fn read_what_has_come(
        &mut self,
        file: &OpenFile,
        buffers: &mut Buffers,
        message: &mut Message,
    ) -> Outcome {
        ensure(file.object().kind() == Kind::Socket && file.object().unread_bytes(file)? > 0, Errno::EAGAIN)?;
        message.flags |= MSG_DONTWAIT;
        self.transfer(buffers, Access::Write, |buffers, _| file.object().read(file, buffers, message))
    }

    /// Makes the first attempt as `read_file` does.
    #[cfg_attr(feature = "network", inline(always))]
    pub fn write_file(
        &mut self,
        file: &Shared<OpenFile>,
        buffers: &mut Buffers,
        message: &mut Message,
    ) -> Outcome {
        let (ticket, total) = (file.ticket(), buffers.len());
        let first = (NETWORK && self.last_wait().is_none() && file.is_writable()).then(|| {
            message.size_limit = self.process.limits.soft(RLIMIT_FSIZE) as u64;
            file.object().write(file, buffers, message)
        });
        if first == Some(Ok(total)) && !buffers.has_faulted() {
            return Ok(total);
        }
        self.go_on_writing(file, buffers, message, ticket, first)
    }

    #[cfg_attr(feature = "network", inline(never))]
    fn go_on_writing(
        &mut self,
        file: &Shared<OpenFile>,
        buffers: &mut Buffers,
        message: &mut Message,
        ticket: Ticket,
        first: Option<Outcome>,
    ) -> Outcome {
        let before = self.progress();
        buffers.skip(before);
        let total = before + buffers.len();
        let Err(stop) = self.write_until_full(file, buffers, message, first) else { return Ok(total) };
        let done = total - buffers.len();
        self.wait_or_finish(Stalled { file, events: OUT, ticket, flags: message.flags, done }, stop)
    }

    /// Moves `buffers` past what is written. Fails, with `EAGAIN` if the file is only full, unless that is all.
    #[inline(always)]
    pub fn write_all_that_fits(
        &mut self,
        file: &OpenFile,
        buffers: &mut Buffers,
        message: &mut Message,
    ) -> Outcome<()> {
        self.write_until_full(file, buffers, message, None)
    }

    fn write_until_full(
        &mut self,
        file: &OpenFile,
        buffers: &mut Buffers,
        message: &mut Message,
        mut first: Option<Outcome>,
    ) -> Outcome<()> {
        ensure(file.is_writable(), Errno::EBADF)?;
        message.size_limit = self.process.limits.soft(RLIMIT_FSIZE) as u64;
        let total = buffers.len();
        loop {
            let before = total - buffers.len();
            let step = |buffers: &mut Buffers, moved| {
                message.done = before + moved;
                first.take().unwrap_or_else(|| file.object().write(file, buffers, message))
            };
            let moved = self
                .transfer(buffers, Access::Read, step)
                .inspect_err(|&stop| self.signal_for(stop, message))?;
            if buffers.len() == 0 {
                return Ok(());
            }
            ensure(moved > 0, Errno::EAGAIN)?;
        }
    }

    /// Raises the signal that goes with a write's error. A write that the size limit only cuts short raises none.
    #[cold]
    fn signal_for(&self, stop: Stop, message: &Message) {
        match stop.errno() {
            Some(Errno::EPIPE) if message.flags & MSG_NOSIGNAL == 0 => self.signal_self(SIGPIPE),
            Some(Errno::EFBIG) if message.done == 0 && message.size_limit != u64::MAX => {
                self.signal_self(SIGXFSZ)
            }
            _ => {}
        }
    }

    /// Ends a transfer that got no further than `stop`, unless it can block and go on later.
    #[inline]
    pub fn wait_or_finish(&mut self, stalled: Stalled, mut stop: Stop) -> Outcome {
        let Stalled { file, events, ticket, flags, done } = stalled;
        if stop == Stop::WOULD_BLOCK && !file.has_flag(O_NONBLOCK) && flags & MSG_DONTWAIT == 0 {
            let timeout = file.object().timeout(events);
            let deadline = self.deadline_after(timeout.map(|timeout| timeout.nanoseconds));
            if !has_passed(deadline) {
                let interrupted = if deadline == NEVER { Stop::RESTARTABLE } else { Stop::INTERRUPTED };
                let wait = FileWait { file: file.clone(), events, progress: done };
                stop = self.wait_on_file(wait, ticket, deadline, interrupted);
            } else if let Some(timeout) = timeout.filter(|_| done == 0) {
                return Ok(timeout.result?);
            }
        }
        if done > 0 && stop != Stop::BLOCKED { Ok(done) } else { Err(stop) }
    }
}

/// A transfer that has stopped before its end.
pub struct Stalled<'a> {
    pub file: &'a Shared<OpenFile>,
    /// `IN` or `OUT`.
    pub events: crate::sched::Events,
    /// Taken before the transfer began.
    pub ticket: Ticket,
    /// `MSG_*`.
    pub flags: u32,
    /// The bytes that all runs of the call have moved.
    pub done: usize,
}
