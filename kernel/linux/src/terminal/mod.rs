//! Pseudoterminals, as `pty(7)` describes them. One lives for as long as either side of it is open.
//!
//! Signals are sent after the terminal's lock has been released, since finding a group takes the lock of `control`.

mod console;
mod discipline;
mod session;

use crate::file::{Kind, Message, Object, OpenFile, Timeout, buffers::Buffers};
use crate::process::{Process, Thread, current_thread, find_process};
use crate::sched::{Events, IN, OUT, WaitQueue, events_if};
use crate::signal::Info;
use crate::{Errno, Outcome, Result, errno::ensure, ids::Pid};
use alloc::{boxed::Box, format, vec::Vec};
pub use console::open_console;
use discipline::Discipline;
pub use discipline::Modes;
use linux_raw_sys::general::*;
pub use session::{Job, end_session};
use unikiln_abi::record;
use unikiln_fs::{At, File, User};
use unikiln_hal::sync::{Rank, Shared, SpinLock, Weak};

/// Linux's device numbers for `/dev/tty`, `/dev/ptmx` and `/dev/pts/0`.
pub const CONTROLLING: u32 = 0x500;
pub const MULTIPLEXER: u32 = 0x502;
const FIRST_SLAVE: u32 = 0x8800;
const MAX_TERMINALS: usize = 256;
const DECISECOND: u64 = 100_000_000;

/// By their numbers.
static TERMINALS: SpinLock<Vec<Weak<Terminal>>> = SpinLock::new(Rank::Regions, Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Master,
    Slave,
}

#[derive(Default)]
struct State {
    discipline: Discipline,
    /// `struct winsize`.
    window: [u16; 4],
    has_master: bool,
    slaves: usize,
    has_had_slave: bool,
    is_unlocked: bool,
    /// Whether its output goes to the host, and not to its master.
    is_console: bool,
    job: Job,
}

impl State {
    fn is_hung_up(&self, side: Side) -> bool {
        if side == Side::Master { self.has_had_slave && self.slaves == 0 } else { !self.has_master }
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

    /// How long a read waits for its first byte, where `VMIN` is 0.
    fn patience(&self, side: Side) -> Option<u64> {
        let [least, patience] = [VMIN, VTIME].map(|role| self.discipline.modes.characters[role as usize]);
        (side == Side::Slave && !self.discipline.is_canonical() && least == 0)
            .then(|| u64::from(patience) * DECISECOND)
    }
}

pub struct Terminal {
    pub number: u32,
    state: SpinLock<State>,
    /// By `Side`.
    watchers: [WaitQueue; 2],
}

pub fn is_terminal(device: u32) -> bool {
    matches!(device, CONTROLLING | MULTIPLEXER) || device >> 8 == FIRST_SLAVE >> 8
}

pub fn slave_path(number: u32) -> Vec<u8> {
    format!("/dev/pts/{number}").into_bytes()
}

/// Opens a device for which `is_terminal` holds.
pub fn open(thread: &Thread, device: u32, flags: u32, node: File) -> Result<Shared<OpenFile>> {
    let terminal = match device {
        MULTIPLEXER => return create(&thread.process).map(|end| OpenFile::new(end, flags, Some(node))),
        CONTROLLING => session::terminal_of(thread.process.session.get()).ok_or(Errno::ENXIO)?,
        _ => TERMINALS.lock().get(device as usize & 0xff).and_then(Weak::upgrade).ok_or(Errno::EIO)?,
    };
    terminal.open_slave(&thread.process, flags, node)
}

/// A new terminal's master, and a name for its slave.
fn create(opener: &Process) -> Result<Box<TerminalEnd>> {
    let mut all = TERMINALS.lock();
    let number = all.iter().position(|terminal| terminal.strong_count() == 0).unwrap_or(all.len());
    ensure(number < MAX_TERMINALS, Errno::ENOSPC)?;
    let state = SpinLock::new(Rank::Object, State { has_master: true, ..State::default() });
    let terminal = Shared::new(Terminal { number: number as u32, state, watchers: Default::default() });
    if number == all.len() {
        all.push(Weak::new());
    }
    all[number] = Shared::downgrade(&terminal);
    drop(all);

    let (path, root, owner) =
        (slave_path(terminal.number), &Process::first().folders().root, opener.credentials());
    let node = At::as_kernel(root, &path).mknod(S_IFCHR | 0o600, FIRST_SLAVE + terminal.number)?;
    let master = Box::new(TerminalEnd { terminal, side: Side::Master });
    node.chown(User::ROOT, owner.effective().uid, owner.effective().gid)?;
    Ok(master)
}

impl Terminal {
    pub fn open_slave(
        self: &Shared<Self>,
        opener: &Process,
        flags: u32,
        node: File,
    ) -> Result<Shared<OpenFile>> {
        {
            let mut state = self.state.lock();
            ensure(state.is_unlocked && state.has_master, Errno::EIO)?;
            (state.slaves, state.has_had_slave) = (state.slaves + 1, true);
        }
        if flags & O_NOCTTY == 0 && flags & O_ACCMODE != O_WRONLY {
            // Only a session's leader that has no terminal gets this one.
            let _ = self.take_control(opener);
        }
        Ok(OpenFile::new(
            Box::new(TerminalEnd { terminal: self.clone(), side: Side::Slave }),
            flags,
            Some(node),
        ))
    }

    pub fn has_master(&self) -> bool {
        self.state.lock().has_master
    }

    pub fn set_unlocked(&self, is_unlocked: bool) {
        self.state.lock().is_unlocked = is_unlocked;
    }

    pub fn modes(&self) -> Modes {
        self.state.lock().discipline.modes
    }

    pub fn set_modes(&self, modes: Modes) {
        self.state.lock().discipline.set_modes(modes);
        self.notify(IN | OUT);
    }

    /// Discards what `side` has not yet read.
    pub fn flush_input(&self, side: Side) {
        match side {
            Side::Master => self.state.lock().discipline.output.clear(),
            Side::Slave => self.state.lock().discipline.flush_input(),
        }
        self.notify(OUT);
    }

    pub fn window(&self) -> [u16; 4] {
        self.state.lock().window
    }

    pub fn set_window(&self, window: [u16; 4]) {
        if core::mem::replace(&mut self.state.lock().window, window) != window {
            Process::signal_group(self.job().foreground, SIGWINCH);
        }
    }

    fn notify(&self, events: Events) {
        self.watchers.iter().for_each(|side| side.notify(events));
    }
}

pub struct TerminalEnd {
    pub terminal: Shared<Terminal>,
    pub side: Side,
}

impl Object for TerminalEnd {
    fn kind(&self) -> Kind {
        Kind::Terminal
    }

    fn read(&self, _: &OpenFile, to: &mut Buffers, _: &mut Message) -> Outcome {
        let (terminal, side) = (&self.terminal, self.side);
        if side == Side::Slave {
            terminal.require_foreground(&current_thread(), SIGTTIN)?;
        }
        let mut state = terminal.state.lock();
        let Some(bytes) = state.readable(side).map(|bytes| bytes.min(to.len())) else {
            ensure(state.is_hung_up(side) || state.patience(side) == Some(0), Errno::EAGAIN)?;
            return Ok(ensure(side == Side::Slave, Errno::EIO).map(|()| 0)?);
        };
        let discipline = &mut state.discipline;
        if side == Side::Master {
            to.store(0, &discipline.output.make_contiguous()[..bytes])?;
            discipline.output.drain(..bytes);
        } else {
            to.store(0, &discipline.input.make_contiguous()[..bytes])?;
            discipline.consume(bytes);
        }
        drop(state);
        terminal.notify(OUT);
        Ok(bytes)
    }

    fn write(&self, _: &OpenFile, from: &mut Buffers, _: &Message) -> Outcome {
        let (terminal, side) = (&self.terminal, self.side);
        ensure(terminal.has_master(), Errno::EIO)?;
        if side == Side::Slave && terminal.modes().local & TOSTOP != 0 {
            terminal.require_foreground(&current_thread(), SIGTTOU)?;
        }
        let piece = &mut [0; 256][..from.len().min(256)];
        from.fetch(0, piece)?;
        let (mut state, mut done, mut signal) = (terminal.state.lock(), 0, None);
        while done < piece.len() && signal.is_none() && state.is_writable(side) {
            match side {
                Side::Slave => state.discipline.print(piece[done]),
                Side::Master => signal = state.discipline.type_in(piece[done]),
            }
            done += 1;
        }
        if state.is_console {
            unikiln_hal::console::send(record::Kind::Stdout, state.discipline.output.make_contiguous());
            state.discipline.output.clear();
        }
        drop(state);
        signal.into_iter().for_each(|signal| Process::signal_group(terminal.job().foreground, signal));
        if done > 0 {
            terminal.notify(IN);
        }
        Ok(done)
    }

    fn readiness(&self) -> Events {
        let (state, side) = (self.terminal.state.lock(), self.side);
        events_if(state.readable(side).is_some(), IN)
            | events_if(state.is_writable(side), OUT)
            | events_if(state.is_hung_up(side), POLLHUP | events_if(side == Side::Slave, IN | OUT | POLLERR))
    }

    fn wait_queue(&self) -> Option<&WaitQueue> {
        Some(&self.terminal.watchers[self.side as usize])
    }

    fn timeout(&self, events: Events) -> Option<Timeout> {
        let patience = self.terminal.state.lock().patience(self.side).filter(|_| events == IN);
        patience.map(|nanoseconds| Timeout { nanoseconds, result: Ok(0) })
    }

    fn unread_bytes(&self, _: &OpenFile) -> Result {
        let discipline = &self.terminal.state.lock().discipline;
        Ok(if self.side == Side::Master { discipline.output.len() } else { discipline.input.len() })
    }
}

impl Drop for TerminalEnd {
    fn drop(&mut self) {
        let mut state = self.terminal.state.lock();
        if self.side == Side::Slave {
            state.slaves -= 1;
            drop(state);
        } else {
            state.has_master = false;
            let session = core::mem::take(&mut state.job).session;
            drop(state);
            // The program may have removed the name itself.
            let _ =
                At::as_kernel(&Process::first().folders().root, &slave_path(self.terminal.number)).unlink();
            if let Some(leader) = (session != Pid::ZERO).then(|| find_process(session).ok()).flatten() {
                [SIGHUP, SIGCONT].into_iter().for_each(|signal| leader.signal(Info::from_kernel(signal)));
            }
        }
        self.terminal.notify(IN | POLLHUP);
    }
}
