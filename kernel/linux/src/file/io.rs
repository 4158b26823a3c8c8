//! Reading and writing any file, and blocking when it has nothing to give or no room.

use super::watch::{Events, IN, OUT};
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::signal::Target;
use crate::task::{scheduler::NEVER, wait::has_passed};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{O_NONBLOCK, SI_USER, SIGPIPE};
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_NOSIGNAL, MSG_PEEK, MSG_WAITALL};
use unikiln_hal::Access;

/// What one read or write has besides its data.
#[derive(Default)]
pub struct Message {
    /// `MSG_*`.
    pub flags: u32,
    /// Where in a file, if not at its own position.
    pub position: Option<u64>,
    /// Set by a read of a datagram: its length before it was cut to fit.
    pub datagram_bytes: Option<usize>,
    /// The destination of a write, or set by a read to its source.
    #[cfg(feature = "network")]
    pub address: Option<core::net::SocketAddr>,
    /// The same for a Unix socket, with what else travels beside its data. A read without it drops all that.
    #[cfg(feature = "network")]
    pub envelope: Option<alloc::boxed::Box<crate::unix::Envelope>>,
}

impl Kernel {
    #[inline]
    pub fn read_file(&mut self, file: FileId, buffers: &mut Buffers, message: &mut Message) -> Result {
        ensure(self.files[file].is_readable(), Errno::EBADF)?;
        let mut done = self.thread().call.progress;
        buffers.skip(done);
        let error = loop {
            match self.transfer(buffers, Access::Write, |kernel, buffers, moved| {
                kernel.read_once(file, buffers, message, moved)
            }) {
                Ok(moved) => {
                    done += moved;
                    let wants_more = message.flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL
                        && message.datagram_bytes.is_none();
                    if !wants_more || moved == 0 || buffers.len() == 0 {
                        return Ok(done);
                    }
                }
                Err(error) => break error,
            }
        };
        self.wait_or_finish(file, IN, message.flags, done, error)
    }

    pub fn write_file(&mut self, file: FileId, buffers: &mut Buffers, message: &Message) -> Result {
        let done = self.thread().call.progress;
        buffers.skip(done);
        let left = buffers.len();
        match self.write_all_that_fits(file, buffers, message) {
            Ok(()) => Ok(done + left),
            Err(error) => self.wait_or_finish(file, OUT, message.flags, done + left - buffers.len(), error),
        }
    }

    /// Moves `buffers` past what is written. Fails, with `EAGAIN` if the file is only full, unless that is all.
    #[inline]
    pub fn write_all_that_fits(
        &mut self,
        file: FileId,
        buffers: &mut Buffers,
        message: &Message,
    ) -> Result<()> {
        ensure(self.files[file].is_writable(), Errno::EBADF)?;
        let total = buffers.len();
        loop {
            let before = total - buffers.len();
            let result = self.transfer(buffers, Access::Read, |kernel, buffers, moved| {
                kernel.write_once(file, buffers, message, before + moved)
            });
            if result == Err(Errno::EPIPE) && message.flags & MSG_NOSIGNAL == 0 {
                let info = self.own_signal(SIGPIPE, SI_USER as i32);
                self.send_signal(Target::Thread(self.current), info)?;
            }
            let moved = result?;
            if buffers.len() == 0 {
                return Ok(());
            }
            ensure(moved > 0, Errno::EAGAIN)?;
        }
    }

    /// Ends a transfer that stopped with `error` after `done` bytes, unless it can block and go on later.
    pub fn wait_or_finish(
        &mut self,
        file: FileId,
        events: Events,
        flags: u32,
        done: usize,
        mut error: Errno,
    ) -> Result {
        if error == Errno::EAGAIN && self.files[file].flags & O_NONBLOCK == 0 && flags & MSG_DONTWAIT == 0 {
            let deadline = self.deadline_after(self.files[file].timeouts[usize::from(events == OUT)]);
            if !has_passed(deadline) {
                self.thread().call.progress = done;
                error = self.wait_on_file(
                    file,
                    events,
                    deadline,
                    if deadline == NEVER { Errno::RESTARTABLE } else { Errno::EINTR },
                );
            }
        }
        if done > 0 && error != Errno::BLOCKED { Ok(done) } else { Err(error) }
    }

    #[inline(always)]
    fn read_once(&mut self, file: FileId, to: &mut Buffers, message: &mut Message, done: usize) -> Result {
        match self.files[file].object {
            Object::Regular => self.read_regular(file, to, message.position.map(|at| at + done as u64)),
            Object::Device(device) => self.read_device(device, to),
            Object::Pipe(ends) => self.read_pipe(ends, to, message.flags),
            Object::Counter { .. } => self.read_counter(file, to),
            Object::Timer(timer) => self.read_timer(timer, to),
            Object::Signals(set) => self.read_signals(set, to),
            Object::Generated(_) if crate::EXTENDED => {
                self.read_generated(file, to, message.position.map(|at| at + done as u64))
            }
            Object::Terminal(id, side) if crate::EXTENDED => self.read_terminal(file, id, side, to),
            Object::Inotify(_) if crate::EXTENDED => self.read_inotify(file, to),
            Object::Epoll(_)
            | Object::Process(_)
            | Object::Generated(_)
            | Object::Terminal(..)
            | Object::Inotify(_) => Err(Errno::EINVAL),
            #[cfg(feature = "network")]
            Object::Socket(socket) => self.receive(socket, to, message),
            #[cfg(feature = "network")]
            Object::Unix(_) => self.read_unix(file, to, message),
        }
    }

    #[inline(always)]
    fn write_once(&mut self, file: FileId, from: &mut Buffers, message: &Message, done: usize) -> Result {
        match self.files[file].object {
            Object::Regular => self.write_regular(file, from, message.position, done),
            Object::Device(device) => device.write(from),
            Object::Pipe(ends) => self.write_pipe(ends, from),
            Object::Terminal(id, side) if crate::EXTENDED => self.write_terminal(id, side, from),
            Object::Counter { .. } if done == 0 => self.write_counter(file, from),
            #[cfg(feature = "network")]
            Object::Socket(socket) => self.send(socket, from, message),
            #[cfg(feature = "network")]
            Object::Unix(_) => self.write_unix(file, from, message, done),
            _ => Err(Errno::EINVAL),
        }
    }
}
