//! The signal that each processor exception raises.

use super::Task;
use crate::{PROCESSES, signal::Info};
use linux_raw_sys::general::*;

impl Task {
    #[cold]
    pub fn handle_exception(&mut self) {
        let ip = self.registers.rip;
        let info = match self.registers.vector {
            0 => Info::fault(SIGFPE, FPE_INTDIV, ip),
            1 if self.tracee.get().is_some_and(|it| it.breakpoints.has_hit()) => {
                Info::fault(SIGTRAP, TRAP_HWBKPT, ip)
            }
            1 => Info::fault(SIGTRAP, TRAP_TRACE, ip),
            3 => Info::fault(SIGTRAP, SI_KERNEL, 0),
            6 => Info::fault(SIGILL, ILL_ILLOPN, ip),
            11 | 12 => Info::fault(SIGBUS, SI_KERNEL, 0),
            // Another thread may have left `rdtsc` faulting on this CPU. The instruction then runs again.
            13 if PROCESSES && !self.thread.has_tsc_faulting() && unikiln_hal::set_tsc_faulting(false) => {
                return;
            }
            17 => Info::fault(SIGBUS, BUS_ADRALN, 0),
            vector @ (16 | 19) => Info::fault(SIGFPE, self.floating_point_code(vector), ip),
            _ => Info::fault(SIGSEGV, SI_KERNEL, 0),
        };
        self.raise_fault(info);
    }

    /// The first exception that is both raised and unmasked, in the x87 unit (vector 16) or in SSE.
    fn floating_point_code(&mut self, vector: usize) -> u32 {
        let state = self.vectors().bytes();
        let word = |at: usize| u16::from_le_bytes([state[at], state[at + 1]]);
        let raised = if vector == 16 { word(2) & !word(0) } else { word(24) & !(word(24) >> 7) };
        let codes = [(1, FPE_FLTINV), (4, FPE_FLTDIV), (8, FPE_FLTOVF), (0x12, FPE_FLTUND)];
        codes.iter().find(|(flags, _)| raised & flags != 0).map_or(FPE_FLTRES, |&(_, code)| code)
    }
}
