//! Restartable sequences, as `rseq(2)` describes them.
//!
//! A sequence may make no system call, so a thread that blocks is in none. Only one that loses its CPU, or takes a signal,
//! has its memory looked at. The CPU's number is written only when it changes.

use super::Task;
use crate::signal::Info;
use crate::{Errno, PROCESSES, Result, SMP, errno::ensure};
use linux_raw_sys::general::{SI_KERNEL, SIGSEGV};
use unikiln_hal::{USER_END, smp};

const AREA_BYTES: u32 = 32;
/// Where in `struct rseq` the pointer to the current sequence is.
const SEQUENCE_AT: usize = 8;
const UNREGISTER: u32 = 1;

#[derive(Clone, Copy, Default)]
pub struct Registration {
    /// Of the thread's `struct rseq`, or 0.
    address: usize,
    signature: u32,
    /// The CPU that it names.
    cpu: u32,
}

impl Task {
    pub fn register_sequences(
        &mut self,
        address: usize,
        bytes: u32,
        flags: u32,
        signature: u32,
    ) -> Result<()> {
        let old = *self.rseq;
        ensure(flags & !UNREGISTER == 0 && bytes == AREA_BYTES, Errno::EINVAL)?;
        if flags == UNREGISTER || old.address != 0 {
            ensure(old.address != 0 && address == old.address, Errno::EINVAL)?;
            ensure(signature == old.signature, Errno::EPERM)?;
            ensure(flags == UNREGISTER, Errno::EBUSY)?;
            return self.write(address, [0, u32::MAX]).map(|()| self.rseq.address = 0);
        }
        ensure(address.is_multiple_of(AREA_BYTES as usize), Errno::EINVAL)?;
        let cpu = smp::current_cpu() as u32;
        self.write(address, [cpu; 2]).map(|()| *self.rseq = Registration { address, signature, cpu })
    }

    /// For a thread that is about to run its program.
    #[inline(always)]
    pub fn publish_cpu(&mut self) {
        let cpu = smp::current_cpu() as u32;
        if PROCESSES && SMP && self.rseq.cpu != cpu && self.rseq.address != 0 {
            self.rseq.cpu = cpu;
            self.write(self.rseq.address, [cpu; 2]).unwrap_or_else(|_| self.fail_sequence());
        }
    }

    /// Sends a thread that is inside a sequence to its abort handler.
    #[inline(always)]
    pub fn restart_sequence(&mut self) {
        if PROCESSES && self.rseq.address != 0 {
            self.abort_sequence().unwrap_or_else(|_| self.fail_sequence());
        }
    }

    #[inline(never)]
    fn abort_sequence(&mut self) -> Result<()> {
        let pointer_at = self.rseq.address + SEQUENCE_AT;
        let descriptor = self.read(pointer_at)?;
        let Some([version_and_flags, start, bytes, abort]) = self.read_optional::<[usize; 4]>(descriptor)?
        else {
            return Ok(());
        };
        ensure(
            version_and_flags == 0 && abort < USER_END && abort.wrapping_sub(start) >= bytes,
            Errno::EINVAL,
        )?;
        ensure(self.read::<u32>(abort.wrapping_sub(4))? == self.rseq.signature, Errno::EINVAL)?;
        if self.registers.rip.wrapping_sub(start) < bytes {
            self.registers.rip = abort;
        }
        self.write(pointer_at, 0_usize)
    }

    #[cold]
    fn fail_sequence(&mut self) {
        self.rseq.address = 0;
        self.raise_fault(Info::fault(SIGSEGV, SI_KERNEL, 0));
    }
}
