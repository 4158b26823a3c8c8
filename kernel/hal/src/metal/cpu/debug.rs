//! The debug registers. They hold a program's breakpoints only while that program runs.
//!
//! After `mov ss`, the processor holds a debug exception back for one instruction, which may be `syscall`. The exception
//! then arrives in the kernel, on the program's stack pointer. So it has a stack of its own, and is ignored there.

use crate::Breakpoints;
use core::arch::asm;

/// The bits of DR7 that enable the slots and say what they watch.
const CONTROL_BITS: usize = 0xffff_00ff;
const CLEAR_STATUS: usize = 0xffff_0ff0;

// For an exception in a program, it moves the processor's five words to the thread's registers, where those of every
// other trap are.
#[cfg(feature = "breakpoints")]
core::arch::global_asm!(
    ".pushsection .text.entry, \"ax\"",
    ".global debug_entry",
    "debug_entry:",
    "test byte ptr [rsp + 8], 3",
    "jnz 2f",
    "iretq",
    "2: push rax",
    "mov rax, rsp",
    "mov rsp, [rsp + 48 - {debug_stack} + {ring_0_stack}]",
    ".irp offset, 40, 32, 24, 16, 8",
    "push [rax + \\offset]",
    ".endr",
    "mov rax, [rax]",
    "jmp trap_stubs + 16",
    ".popsection",
    debug_stack = const super::descriptors::DEBUG_STACK_AT,
    ring_0_stack = const super::descriptors::RING_0_STACK_AT,
);

#[cfg(feature = "breakpoints")]
unsafe extern "C" {
    pub(super) fn debug_entry();
}

/// It does nothing with breakpoints that are not valid.
pub fn arm_breakpoints(breakpoints: &Breakpoints) {
    let [first, second, third, fourth] = breakpoints.addresses;
    if cfg!(feature = "breakpoints") && breakpoints.is_valid() {
        // SAFETY: the kernel runs no code at a program's addresses, and goes on after a hit on its data.
        unsafe {
            asm!(
                "mov dr0, {}", "mov dr1, {}", "mov dr2, {}", "mov dr3, {}", "mov dr6, {}", "mov dr7, {}",
                in(reg) first, in(reg) second, in(reg) third, in(reg) fourth,
                in(reg) CLEAR_STATUS, in(reg) breakpoints.control & CONTROL_BITS,
                options(nostack),
            )
        };
    }
}

/// Returns DR6.
pub fn disarm_breakpoints() -> usize {
    let status;
    // SAFETY: it only turns breakpoints off.
    unsafe { asm!("mov dr7, {}", "mov {}, dr6", in(reg) 0_usize, lateout(reg) status, options(nostack)) };
    status
}
