//! Job control: which session a terminal controls, and which of that session's groups may use it.

use super::{TERMINALS, Terminal};
use crate::process::{Process, Thread};
use crate::signal::bit;
use crate::{Errno, Outcome, Result, Stop, errno::ensure, ids::Pid};
use linux_raw_sys::general::{SIGHUP, SIGTTOU};
use unikiln_hal::sync::{Shared, Weak};

/// Both are 0 for a terminal that controls no session.
#[derive(Clone, Copy, Default)]
pub struct Job {
    pub session: Pid,
    pub foreground: Pid,
}

fn find(all: &[Weak<Terminal>], session: Pid) -> Option<Shared<Terminal>> {
    all.iter().filter_map(Weak::upgrade).find(|terminal| terminal.job().session == session)
}

pub(super) fn terminal_of(session: Pid) -> Option<Shared<Terminal>> {
    find(&TERMINALS.lock(), session)
}

/// The session loses its terminal, if it has one, and the foreground group is told.
pub fn end_session(session: Pid) {
    if let Some(terminal) = terminal_of(session) {
        let job = core::mem::take(&mut terminal.state.lock().job);
        Process::signal_group(job.foreground, SIGHUP);
    }
}

impl Terminal {
    pub fn job(&self) -> Job {
        self.state.lock().job
    }

    pub fn set_foreground(&self, group: Pid) {
        self.state.lock().job.foreground = group;
    }

    /// Makes it the terminal of the session that `leader` leads.
    pub fn take_control(&self, leader: &Process) -> Result<()> {
        let (session, all) = (leader.pid, TERMINALS.lock());
        ensure(leader.session.get() == session, Errno::EPERM)?;
        if self.job().session != session {
            ensure(self.job().session == Pid::ZERO && find(&all, session).is_none(), Errno::EPERM)?;
            self.state.lock().job = Job { session, foreground: session };
        }
        Ok(())
    }

    /// A background group that uses its terminal gets `signal`, and then tries again.
    pub fn require_foreground(&self, thread: &Thread, signal: u32) -> Outcome<()> {
        let (job, process) = (self.job(), &thread.process);
        if job.session != process.session.get() || job.foreground == process.group.get() {
            return Ok(());
        }
        if thread.blocked() & bit(signal) != 0 || process.action(signal).ignores(signal) {
            return Ok(ensure(signal == SIGTTOU, Errno::EIO)?);
        }
        Process::signal_group(process.group.get(), signal);
        Err(Stop::RESTARTABLE)
    }
}
