//! A copy of a thread's registers, in the layouts that `ptrace(2)` and core dumps share.

use crate::signal::Set;
use crate::{Errno, Result, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::elf_uapi::{NT_PRFPREG, NT_PRSTATUS, NT_X86_XSTATE};
use unikiln_hal::{Breakpoints, USER_END, VectorState};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The part of the vector state that `fxsave` writes: `struct user_fpregs_struct`.
pub const FXSAVE_BYTES: usize = 512;
/// Where a debugger finds XCR0, in bytes of that part which the processor leaves to software.
const FEATURES_AT: usize = 464;
/// The bits of the XSAVE header's first byte which say that the x87 and SSE registers are to be loaded.
const X87_AND_SSE: u8 = 3;
const XSAVE_HEADER_BYTES: usize = 64;

/// `struct user_regs_struct`.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct GeneralRegisters {
    /// r15 to r12, rbp, rbx, and r11 to r8.
    pub upper: [usize; 10],
    pub rax: usize,
    pub rcx: usize,
    pub rdx: usize,
    pub rsi: usize,
    pub rdi: usize,
    /// The number of the system call by which the thread entered the kernel, or -1.
    pub orig_rax: usize,
    pub rip: usize,
    pub cs: usize,
    pub rflags: usize,
    pub rsp: usize,
    pub ss: usize,
    /// FS and GS.
    pub segment_bases: [usize; 2],
    /// DS, ES, FS and GS, which are always 0.
    pub selectors: [usize; 4],
}

impl GeneralRegisters {
    pub fn call_arguments(&self) -> [usize; 6] {
        let [.., r10, r9, r8] = self.upper;
        [self.rdi, self.rsi, self.rdx, r10, r8, r9]
    }
}

#[derive(Default)]
pub struct Context {
    pub general: GeneralRegisters,
    pub vectors: VectorState,
    pub breakpoints: Breakpoints,
    pub blocked: Set,
}

impl Context {
    /// `kind` is the `NT_*` that names a set of registers.
    pub fn register_set(&self, kind: u32) -> Result<Vec<u8>> {
        Ok(match kind {
            NT_PRSTATUS => self.general.as_bytes().to_vec(),
            NT_PRFPREG => self.vectors.bytes()[..FXSAVE_BYTES].to_vec(),
            NT_X86_XSTATE => {
                ensure(VectorState::features() != 0, Errno::ENODEV)?;
                let mut bytes = self.vectors.bytes().to_vec();
                bytes[FEATURES_AT..FXSAVE_BYTES].fill(0);
                bytes[FEATURES_AT..][..8].copy_from_slice(VectorState::features().as_bytes());
                bytes
            }
            _ => return Err(Errno::EINVAL),
        })
    }

    /// `bytes` are the whole of a set, as `register_set` gives it.
    pub fn replace_register_set(&mut self, kind: u32, bytes: &[u8]) -> Result<()> {
        if kind == NT_PRSTATUS {
            let general = GeneralRegisters::read_from_bytes(bytes).or(Err(Errno::EINVAL))?;
            ensure(general.segment_bases.iter().all(|&base| base < USER_END), Errno::EIO)?;
            self.general = general;
            return Ok(());
        }
        // The header may name only the features that are in use, and the rest of it must be 0.
        let allowed =
            (VectorState::features() as u8).to_le_bytes().into_iter().chain([0; XSAVE_HEADER_BYTES - 1]);
        let is_valid =
            bytes.iter().skip(FXSAVE_BYTES).zip(allowed).all(|(byte, allowed)| byte & !allowed == 0);
        ensure(is_valid, Errno::EINVAL)?;
        self.vectors.edit(|own| {
            own[FXSAVE_BYTES] |= X87_AND_SSE;
            own.iter_mut().zip(bytes).for_each(|(own, &new)| *own = new);
        });
        Ok(())
    }
}
