//! CRC-32C by the instruction of SSE 4.2, which uses only general registers.

use core::arch::{asm, x86_64::__cpuid};

/// A function that continues a CRC-32C and does not invert it, if the processor has the instruction.
pub fn crc32c() -> Option<fn(u32, &[u8]) -> u32> {
    (__cpuid(1).ecx & 1 << 20 != 0).then_some(by_instruction)
}

fn by_instruction(seed: u32, bytes: &[u8]) -> u32 {
    let ((lines, rest), mut sum) = (bytes.as_chunks::<32>(), u64::from(seed));
    for line in lines {
        // SAFETY: the processor has the instruction, and it reads the 32 bytes.
        unsafe {
            asm!(
                "crc32 {sum}, qword ptr [{at}]",
                "crc32 {sum}, qword ptr [{at} + 8]",
                "crc32 {sum}, qword ptr [{at} + 16]",
                "crc32 {sum}, qword ptr [{at} + 24]",
                sum = inout(reg) sum, at = in(reg) line, options(pure, readonly, nostack),
            );
        }
    }
    for &byte in rest {
        // SAFETY: the processor has the instruction.
        unsafe { asm!("crc32 {:e}, {}", inout(reg) sum, in(reg_byte) byte, options(pure, nomem, nostack)) };
    }
    sum as u32
}
