//! The randomness that the processor gives.

use crate::metal::cpu::instructions::read_tsc;
use crate::sync::AtomicBool;
use core::arch::x86_64::{__cpuid, _rdrand64_step};

static HAS_RDRAND: AtomicBool = AtomicBool::new(false);

pub fn init() {
    HAS_RDRAND.store(__cpuid(1).ecx & 1 << 30 != 0);
}

/// RDRAND, if the processor has it and it works. It may fail for a moment when it is busy.
pub fn word() -> Option<u64> {
    let mut word = 0;
    // SAFETY: the processor has the instruction.
    let mut attempt = |_| unsafe { _rdrand64_step(&mut word) } == 1;
    (HAS_RDRAND.load() && (0..100).any(&mut attempt)).then_some(word)
}

/// A last resort. `cpuid` leaves the guest, so its duration varies with everything that the host does.
pub fn word_from_timing() -> u64 {
    (0..256).fold(crate::time::epoch_offset() as u64, |word, _| {
        core::hint::black_box(__cpuid(0));
        (word.rotate_left(7) ^ read_tsc()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    })
}
