//! The processor: its tables, its traps and its registers.

#[cfg(feature = "volumes")]
pub mod crc;
pub mod debug;
pub mod descriptors;
pub mod instructions;
pub mod trap;
pub mod vectors;

use crate::USER_END;
use core::arch::asm;
use core::arch::x86_64::{__cpuid, __cpuid_count};
use instructions::write_msr;

const CR4_TSD: usize = 1 << 2;
const CR4_PGE: usize = 1 << 7;
const CR4_OSXSAVE: usize = 1 << 18;
const CR4_SMEP: usize = 1 << 20;
const MSR_FS_BASE: u32 = 0xc000_0100;
const MSR_GS_BASE: u32 = 0xc000_0101;

/// # Safety
/// Each processor must call this once, with its own number, and the first before any other starts.
pub(super) unsafe fn init(cpu: usize) {
    // SAFETY: passed on to the caller.
    unsafe { descriptors::init(cpu) };
    let extended = if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 };
    let has_xsave = __cpuid(1).ecx & 1 << 26 != 0;
    let bits =
        CR4_PGE | (usize::from(has_xsave) * CR4_OSXSAVE) | (usize::from(extended & 1 << 7 != 0) * CR4_SMEP);
    // SAFETY: the processor has each of these features, and none changes what the kernel can reach.
    unsafe { asm!("mov {0}, cr4", "or {0}, {1}", "mov cr4, {0}", out(reg) _, in(reg) bits) };
    if has_xsave {
        vectors::enable_xsave();
    }
    if extended & 1 << 9 != 0 {
        super::memory::copy::use_fast_strings();
    }
}

/// Makes `rdtsc` fault in programs on this CPU, or work again. Returns whether it faulted before.
pub fn set_tsc_faulting(faults: bool) -> bool {
    let old: usize;
    // SAFETY: the bit has no effect on the kernel.
    unsafe {
        asm!("mov {}, cr4", out(reg) old, options(nomem, nostack));
        if (old & CR4_TSD != 0) != faults {
            asm!("mov cr4, {}", in(reg) old ^ CR4_TSD, options(nostack));
        }
    }
    old & CR4_TSD != 0
}

/// The feature bits that Linux passes as `AT_HWCAP`.
pub fn capabilities() -> u32 {
    __cpuid(1).edx
}

pub(super) fn hypervisor_is(signature: &[u8; 12]) -> bool {
    // One that also poses as Hyper-V moves its own leaves up.
    let leaves = [0x4000_0000, 0x4000_0100].map(__cpuid);
    leaves.iter().any(|leaf| [leaf.ebx, leaf.ecx, leaf.edx].map(u32::to_le_bytes).as_flattened() == signature)
}

#[cfg(feature = "volumes")]
pub(super) fn segment_bases() -> [usize; 2] {
    [MSR_FS_BASE, MSR_GS_BASE].map(|msr| {
        let (low, high): (usize, usize);
        // SAFETY: every 64-bit processor has these registers.
        unsafe { asm!("rdmsr", in("ecx") msr, out("rax") low, out("rdx") high, options(nomem, nostack)) };
        high << 32 | low
    })
}

/// Moves from one thread's FS and GS bases to another's.
#[inline]
pub fn set_segment_bases(from: [usize; 2], to: [usize; 2]) {
    for (index, msr) in [MSR_FS_BASE, MSR_GS_BASE].into_iter().enumerate() {
        if from[index] != to[index] && to[index] < USER_END {
            // SAFETY: the address is canonical, and the kernel uses neither segment.
            unsafe { write_msr(msr, to[index] as u64) };
        }
    }
}
