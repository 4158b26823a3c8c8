//! The floating-point and vector registers. The kernel never uses them, so they move only between threads.

use alloc::{boxed::Box, vec};
use core::arch::asm;
use core::arch::x86_64::__cpuid_count;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// x87, SSE, AVX and AVX-512.
const WANTED_FEATURES: u32 = 0xe7;
const CR4_OSXSAVE_BIT: u32 = 18;
const LEGACY_BYTES: usize = 512;
const HEADER_END: usize = LEGACY_BYTES + 64;
const MXCSR_AT: usize = 24;

/// Zero on a processor without XSAVE.
static FEATURES: AtomicU32 = AtomicU32::new(0);
static STATE_BYTES: AtomicU32 = AtomicU32::new(HEADER_END as u32);

/// Call this on each processor, once CR4 allows XSAVE.
///
/// XCR0 is read back, since a write to it can be lost. QEMU before 8.2 emulates SVM without the intercept for `xsetbv`, so
/// a KVM inside it never learns the value, and restores its own (x87 alone) after the next exit. `xsave` would then skip
/// the SSE registers, and threads would see each other's. XSAVE is turned off altogether in that case, so that programs
/// use `fxsave` too.
pub(super) fn enable_xsave() {
    let features = __cpuid_count(13, 0).eax & WANTED_FEATURES;
    // SAFETY: XSAVE is enabled, and the processor has these features.
    unsafe { asm!("xsetbv", in("ecx") 0, in("eax") features, in("edx") 0) };
    // This is also the exit after which the value would be gone.
    let state_bytes = __cpuid_count(13, 0).ebx;
    let kept: u32;
    // SAFETY: as above.
    unsafe { asm!("xgetbv", in("ecx") 0, out("eax") kept, out("edx") _) };
    if kept != features {
        // SAFETY: the features stay 0, so no XSAVE instruction is used.
        return unsafe {
            asm!("mov {0}, cr4", "btr {0}, {1}", "mov cr4, {0}", out(reg) _, const CR4_OSXSAVE_BIT)
        };
    }
    FEATURES.store(features, Relaxed);
    STATE_BYTES.store(state_bytes, Relaxed);
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Registers in the standard XSAVE layout. The bytes are always ones that the processor will load.
#[derive(Clone)]
pub struct VectorState(Box<[Line]>);

impl Default for VectorState {
    /// The state in which a program, or a signal handler, starts.
    fn default() -> Self {
        let mut first = Line([0; 64]);
        first.0[..2].copy_from_slice(&0x37f_u16.to_le_bytes());
        first.0[MXCSR_AT..][..2].copy_from_slice(&0x1f80_u16.to_le_bytes());
        let mut lines = vec![Line([0; 64]); (STATE_BYTES.load(Relaxed) as usize).div_ceil(64)];
        lines[0] = first;
        Self(lines.into())
    }
}

impl VectorState {
    /// The XSAVE feature bits that the state covers.
    pub fn features() -> u64 {
        FEATURES.load(Relaxed).into()
    }

    pub fn save(&mut self) {
        let area = self.0.as_mut_ptr();
        // SAFETY: the area is aligned, and as large as the processor asks.
        unsafe {
            match FEATURES.load(Relaxed) {
                0 => asm!("fxsave64 [{}]", in(reg) area, options(nostack)),
                features => {
                    asm!("xsave64 [{}]", in(reg) area, in("eax") features, in("edx") 0, options(nostack))
                }
            }
        }
    }

    pub fn load(&self) {
        let area = self.0.as_ptr();
        // SAFETY: as in `save`, and the contents are valid.
        unsafe {
            match FEATURES.load(Relaxed) {
                0 => asm!("fxrstor64 [{}]", in(reg) area, options(nostack)),
                features => {
                    asm!("xrstor64 [{}]", in(reg) area, in("eax") features, in("edx") 0, options(nostack))
                }
            }
        }
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: lines are plain bytes with no padding.
        unsafe { core::slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val(&*self.0)) }
    }

    /// Lets `edit` change the bytes, then clears the bits with which loading them would fault.
    pub fn edit<R>(&mut self, edit: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: as in `bytes`.
        let bytes: &mut [u8] =
            unsafe { core::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), size_of_val(&*self.0)) };
        let result = edit(bytes);
        bytes[MXCSR_AT + 2..MXCSR_AT + 4].fill(0);
        bytes[LEGACY_BYTES] &= FEATURES.load(Relaxed) as u8;
        bytes[LEGACY_BYTES + 1..HEADER_END].fill(0);
        result
    }
}
