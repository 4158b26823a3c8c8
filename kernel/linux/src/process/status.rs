//! A change in a process that `wait` reports.

use super::Process;
use crate::signal::Info;
use linux_raw_sys::general::{CLD_CONTINUED, CLD_DUMPED, CLD_EXITED, CLD_KILLED, CLD_STOPPED, SIGCONT};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitStatus {
    Exited(u8),
    /// By a signal, to which `CORE_DUMPED` may have been added.
    Killed(u8),
    Stopped(u8),
    Continued,
}

impl WaitStatus {
    pub const CORE_DUMPED: u8 = 0x80;

    pub fn is_final(self) -> bool {
        matches!(self, Self::Exited(_) | Self::Killed(_))
    }

    /// As `wait4` gives it.
    pub fn encode(self) -> u32 {
        match self {
            Self::Exited(code) => u32::from(code) << 8,
            Self::Killed(signal) => signal.into(),
            Self::Stopped(signal) => u32::from(signal) << 8 | 0x7f,
            Self::Continued => 0xffff,
        }
    }

    /// `si_code` and `si_status`.
    pub(super) fn code_and_value(self) -> (u32, u32) {
        let (code, value) = match self {
            Self::Exited(code) => (CLD_EXITED, code),
            Self::Killed(signal @ Self::CORE_DUMPED..) => (CLD_DUMPED, signal - Self::CORE_DUMPED),
            Self::Killed(signal) => (CLD_KILLED, signal),
            Self::Stopped(signal) => (CLD_STOPPED, signal),
            Self::Continued => (CLD_CONTINUED, SIGCONT as u8),
        };
        (code, value.into())
    }

    /// As `waitid` gives it, and as the parent's `signal` carries it.
    pub fn info(self, signal: u32, child: &Process) -> Info {
        let (code, value) = self.code_and_value();
        Info { value: value as usize, ..child.own_signal(signal, code as i32) }
    }
}
