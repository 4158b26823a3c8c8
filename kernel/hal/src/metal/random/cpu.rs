//! The seed of the kernel's random numbers.

use super::instructions::read_tsc;
use crate::metal::{console, time};
use core::arch::x86_64::{__cpuid, _rdrand64_step};

pub fn entropy() -> [u8; 32] {
    let words = from_rdrand().unwrap_or_else(|| {
        console::log(format_args!("The CPU model has no RDRAND, so random numbers rest on timing alone."));
        from_timing()
    });
    let mut seed = [0; 32];
    seed.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    seed
}

fn from_rdrand() -> Option<[u64; 4]> {
    if __cpuid(1).ecx & 1 << 30 == 0 {
        return None;
    }
    let mut words = [0; 4];
    for word in &mut words {
        // SAFETY: the processor has the instruction. It may fail for a moment when it is busy.
        (0..100).find(|_| unsafe { _rdrand64_step(word) } == 1)?;
    }
    Some(words)
}

/// `cpuid` leaves the guest, so its duration varies with everything that the host does.
fn from_timing() -> [u64; 4] {
    let mut words = [time::epoch_offset() as u64; 4];
    for round in 0..1024 {
        core::hint::black_box(__cpuid(0));
        words[round % 4] = (words[round % 4].rotate_left(7) ^ read_tsc()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    words
}
