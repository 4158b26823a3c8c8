//! Pseudoterminals, as `pty(7)` describes them. One lives for as long as a file names either side of it.

mod control;
mod discipline;

use super::watch::{Events, IN, OUT};
use super::{FileId, Object};
use crate::buffers::Buffers;
use crate::signal::bit;
use crate::task::wait::has_passed;
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{format, vec::Vec};
use discipline::Discipline;
use linux_raw_sys::general::*;
use unikiln_fs::{Inode, User};

pub type TerminalId = usize;

/// Linux's device numbers for `/dev/tty`, `/dev/ptmx` and `/dev/pts/0`.
pub const CONTROLLING: u32 = 0x500;
pub const MULTIPLEXER: u32 = 0x502;
const FIRST_SLAVE: u32 = 0x8800;
const MAX_TERMINALS: usize = 256;
const DECISECOND: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Master,
    Slave,
}

#[derive(Default)]
pub struct Terminal {
    discipline: Discipline,
    window: [u16; 4],
    master: Option<FileId>,
    slaves: Vec<FileId>,
    has_had_slave: bool,
    is_unlocked: bool,
    /// The session that it controls, and that session's foreground group. Both are 0 if there is none.
    session: u32,
    foreground: u32,
}

impl Terminal {
    fn is_hung_up(&self, side: Side) -> bool {
        match side {
            Side::Master => self.has_had_slave && self.slaves.is_empty(),
            Side::Slave => self.master.is_none(),
        }
    }

    fn readable(&self, side: Side) -> Option<usize> {
        match side {
            Side::Master => Some(self.discipline.output.len()).filter(|&bytes| bytes > 0),
            Side::Slave => self.discipline.readable(),
        }
    }

    fn is_writable(&self, side: Side) -> bool {
        if side == Side::Master { self.discipline.takes_input() } else { self.discipline.takes_output() }
    }

    pub fn readiness(&self, side: Side) -> Events {
        match (self.is_hung_up(side), side) {
            (true, Side::Slave) => IN | OUT | POLLHUP | POLLERR,
            (is_hung_up, _) => {
                (u32::from(self.readable(side).is_some()) * IN)
                    | (u32::from(self.is_writable(side)) * OUT)
                    | (u32::from(is_hung_up) * POLLHUP)
            }
        }
    }

    pub fn unread_bytes(&self, side: Side) -> usize {
        if side == Side::Master { self.discipline.output.len() } else { self.discipline.input.len() }
    }
}

pub fn is_terminal(device: u32) -> bool {
    matches!(device, CONTROLLING | MULTIPLEXER) || device >> 8 == FIRST_SLAVE >> 8
}

fn slave_path(id: TerminalId) -> Vec<u8> {
    format!("/dev/pts/{id}").into_bytes()
}

impl Kernel {
    /// The new file takes over the hold on `inode`, unless this fails.
    pub fn open_terminal(&mut self, device: u32, flags: u32, inode: Inode) -> Result<FileId> {
        if device == MULTIPLEXER {
            return self.create_terminal(flags, inode);
        }
        let id = if device == CONTROLLING {
            self.controlling_terminal().ok_or(Errno::ENXIO)?
        } else {
            device as usize & 0xff
        };
        ensure(self.terminals.get(id).is_some_and(|it| it.is_unlocked && it.master.is_some()), Errno::EIO)?;
        let file = self.create_file(Object::Terminal(id, Side::Slave), flags, Some(inode));
        self.terminals[id].slaves.push(file);
        self.terminals[id].has_had_slave = true;
        if flags & O_NOCTTY == 0 && flags & O_ACCMODE != O_WRONLY {
            let _ = self.take_control(id);
        }
        Ok(file)
    }

    fn create_terminal(&mut self, flags: u32, inode: Inode) -> Result<FileId> {
        let (id, owner) = (self.terminals.vacant_key(), self.process().credentials.effective());
        ensure(id < MAX_TERMINALS, Errno::ENOSPC)?;
        let path = slave_path(id);
        let node = self.fs.mknod(self.as_kernel(&path), S_IFCHR | 0o600, FIRST_SLAVE + id as u32)?;
        self.fs.chown(User::ROOT, node, owner.uid, owner.gid)?;
        let file = self.create_file(Object::Terminal(id, Side::Master), flags, Some(inode));
        self.terminals.insert(Terminal { master: Some(file), ..Terminal::default() });
        Ok(file)
    }

    pub(super) fn close_terminal(&mut self, file: FileId, id: TerminalId, side: Side) {
        self.terminals[id].slaves.retain(|&other| other != file);
        if side == Side::Master {
            self.terminals[id].master = None;
            let _ = self.fs.unlink(self.as_kernel(&slave_path(id)));
            for signal in [SIGHUP, SIGCONT] {
                self.signal_owner(self.terminals[id].session as i32, signal);
            }
            (self.terminals[id].session, self.terminals[id].foreground) = (0, 0);
        }
        self.notify_terminal(id, IN | POLLHUP);
        if self.terminals[id].master.is_none() && self.terminals[id].slaves.is_empty() {
            self.terminals.remove(id);
        }
    }

    #[inline(never)]
    pub(super) fn read_terminal(
        &mut self,
        file: FileId,
        id: TerminalId,
        side: Side,
        to: &mut Buffers,
    ) -> Result {
        if side == Side::Slave {
            self.require_foreground(id, SIGTTIN)?;
        }
        let terminal = &mut self.terminals[id];
        let Some(bytes) = terminal.readable(side).map(|bytes| bytes.min(to.len())) else {
            return self.read_nothing(file, id, side);
        };
        let discipline = &mut terminal.discipline;
        if side == Side::Master {
            to.store(0, &discipline.output.make_contiguous()[..bytes])?;
            discipline.output.drain(..bytes);
        } else {
            to.store(0, &discipline.input.make_contiguous()[..bytes])?;
            discipline.consume(bytes);
        }
        self.notify_terminal(id, OUT);
        Ok(bytes)
    }

    fn read_nothing(&mut self, file: FileId, id: TerminalId, side: Side) -> Result {
        let terminal = &self.terminals[id];
        if terminal.is_hung_up(side) {
            return if side == Side::Master { Err(Errno::EIO) } else { Ok(0) };
        }
        let [least, patience] = [VMIN, VTIME].map(|role| terminal.discipline.modes.characters[role as usize]);
        ensure(side == Side::Slave && !terminal.discipline.is_canonical() && least == 0, Errno::EAGAIN)?;
        let deadline = self.deadline_after(Some(u64::from(patience) * DECISECOND));
        if has_passed(deadline) {
            return Ok(0);
        }
        ensure(self.files[file].flags & O_NONBLOCK == 0, Errno::EAGAIN)?;
        Err(self.wait_on_file(file, IN, deadline, Errno::RESTARTABLE))
    }

    #[inline(never)]
    pub(super) fn write_terminal(&mut self, id: TerminalId, side: Side, from: &mut Buffers) -> Result {
        ensure(self.terminals[id].master.is_some(), Errno::EIO)?;
        if side == Side::Slave && self.terminals[id].discipline.modes.local & TOSTOP != 0 {
            self.require_foreground(id, SIGTTOU)?;
        }
        let piece = &mut [0; 256][..from.len().min(256)];
        from.fetch(0, piece)?;
        let mut done = 0;
        while done < piece.len() && self.terminals[id].is_writable(side) {
            let discipline = &mut self.terminals[id].discipline;
            if side == Side::Slave {
                discipline.print(piece[done]);
            } else if let Some(signal) = discipline.type_in(piece[done]) {
                self.signal_group(self.terminals[id].foreground, signal);
            }
            done += 1;
        }
        if done > 0 {
            self.notify_terminal(id, IN);
        }
        Ok(done)
    }

    /// Job control: a background group that uses its terminal gets `signal`, and then tries again.
    fn require_foreground(&mut self, id: TerminalId, signal: u32) -> Result<()> {
        let group = self.process().settings.group;
        if self.controlling_terminal() != Some(id) || self.terminals[id].foreground == group {
            return Ok(());
        }
        if self.thread().signals.blocked & bit(signal) != 0
            || self.process().signals.action(signal).ignores(signal)
        {
            return ensure(signal == SIGTTOU, Errno::EIO);
        }
        self.signal_group(group, signal);
        Err(Errno::RESTARTABLE)
    }

    fn signal_group(&mut self, group: u32, signal: u32) {
        self.signal_owner(-(group as i32), signal);
    }

    fn notify_terminal(&mut self, id: TerminalId, events: Events) {
        let terminal = &self.terminals[id];
        self.notify_each([terminal.master.as_slice(), &terminal.slaves].concat(), events);
    }
}
