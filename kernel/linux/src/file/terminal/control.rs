//! The requests of `ioctl_tty(2)`, and which session a terminal controls.

use super::{FIRST_SLAVE, Side, TerminalId, slave_path};
use crate::file::watch::{IN, OUT};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::*;
use unikiln_fs::Follow;
use zerocopy::IntoBytes;

/// `struct termios`, which has no speeds.
const OLD_MODES_BYTES: usize = 36;

impl Kernel {
    pub(super) fn controlling_terminal(&mut self) -> Option<TerminalId> {
        let session = self.process().settings.session;
        self.terminals.iter().find(|(_, terminal)| terminal.session == session).map(|(id, _)| id)
    }

    pub(super) fn take_control(&mut self, id: TerminalId) -> Result<()> {
        let pid = self.process().pid;
        ensure(self.process().settings.session == pid, Errno::EPERM)?;
        if self.controlling_terminal() != Some(id) {
            ensure(self.controlling_terminal().is_none() && self.terminals[id].session == 0, Errno::EPERM)?;
            (self.terminals[id].session, self.terminals[id].foreground) = (pid, pid);
        }
        Ok(())
    }

    /// If process `pid` leads a session with a terminal, the session loses it.
    pub fn give_up_terminal(&mut self, pid: u32) {
        if let Some((_, terminal)) = self.terminals.iter_mut().find(|(_, terminal)| terminal.session == pid) {
            terminal.session = 0;
            let foreground = core::mem::take(&mut terminal.foreground);
            self.signal_group(foreground, SIGHUP);
        }
    }

    #[inline(never)]
    pub fn control_terminal(&mut self, id: TerminalId, side: Side, request: u32, argument: usize) -> Result {
        ensure(self.terminals[id].master.is_some(), Errno::EIO)?;
        let is_own = self.controlling_terminal() == Some(id);
        let terminal = &mut self.terminals[id];
        let (mut modes, window, session, foreground) =
            (terminal.discipline.modes, terminal.window, terminal.session, terminal.foreground);
        let is_new = matches!(request, TCGETS2 | TCSETS2 | TCSETSW2 | TCSETSF2);
        let modes_bytes = if is_new { size_of_val(&modes) } else { OLD_MODES_BYTES };
        match (request, side) {
            (TCGETS | TCGETS2, _) => self.write_bytes(argument, &modes.as_bytes()[..modes_bytes])?,
            (TCSETS | TCSETSW | TCSETSF | TCSETS2 | TCSETSW2 | TCSETSF2, _) => {
                self.require_foreground(id, SIGTTOU)?;
                self.read_bytes(argument, &mut modes.as_mut_bytes()[..modes_bytes])?;
                let discipline = &mut self.terminals[id].discipline;
                if matches!(request, TCSETSF | TCSETSF2) {
                    discipline.flush_input();
                }
                discipline.set_modes(modes);
                self.notify_terminal(id, IN | OUT);
            }
            (TCFLSH, _) => {
                ensure(argument as u32 <= TCIOFLUSH, Errno::EINVAL)?;
                // What one side has written is already the other's input.
                match (argument as u32, side) {
                    (TCOFLUSH, _) => {}
                    (_, Side::Master) => terminal.discipline.output.clear(),
                    (_, Side::Slave) => terminal.discipline.flush_input(),
                }
                self.notify_terminal(id, OUT);
            }
            // There is no line to drain or to send a break on.
            (TCSBRK | TCSBRKP, _) => {}
            (TIOCOUTQ, _) => self.write(argument, 0_u32)?,
            (TIOCGWINSZ, _) => self.write(argument, window)?,
            (TIOCSWINSZ, _) => {
                self.terminals[id].window = self.read(argument)?;
                if self.terminals[id].window != window {
                    self.signal_group(foreground, SIGWINCH);
                }
            }
            (TIOCSCTTY, _) => self.take_control(id)?,
            (TIOCNOTTY, _) if is_own => {
                let pid = self.process().pid;
                self.give_up_terminal(pid);
            }
            (TIOCGPGRP, _) if is_own || side == Side::Master => self.write(argument, foreground)?,
            (TIOCGSID, _) if is_own || side == Side::Master && session != 0 => {
                self.write(argument, session)?
            }
            (TIOCSPGRP, _) if is_own => {
                self.require_foreground(id, SIGTTOU)?;
                let group = self.read(argument)?;
                let mut members = self.processes.iter().map(|(_, process)| &process.settings);
                ensure(
                    members.any(|member| member.group == group && member.session == session),
                    Errno::EPERM,
                )?;
                self.terminals[id].foreground = group;
            }
            (TIOCGPTN, Side::Master) => self.write(argument, id as u32)?,
            (TIOCSPTLCK, Side::Master) => self.terminals[id].is_unlocked = self.read::<u32>(argument)? == 0,
            (TIOCGPTPEER, Side::Master) => return self.open_peer(id, argument as u32 & !O_PATH),
            _ => return Err(Errno::ENOTTY),
        }
        Ok(0)
    }

    fn open_peer(&mut self, id: TerminalId, flags: u32) -> Result {
        let path = self.own_path(slave_path(id));
        let inode = self.fs.lookup(path.at(), Follow::No)?;
        self.fs.hold(inode)?;
        let file = self
            .open_terminal(FIRST_SLAVE + id as u32, flags, inode)
            .inspect_err(|_| self.fs.release(inode))?;
        self.files[file].name = Some(path.into_name());
        self.install(file, flags, 0)
    }
}
