//! Switching between kernel stacks.

use core::arch::naked_asm;

/// rbx, rbp and r12 to r15, which a function keeps for its caller.
const KEPT_REGISTERS: usize = 6;

/// A stack that is not running: the place of its saved stack pointer, which lies on that same stack.
pub struct Suspended(*const usize);

impl Suspended {
    /// # Safety
    /// `top` must be the aligned end of an unused stack that lasts for ever.
    pub unsafe fn new(top: usize, start: extern "C" fn() -> !) -> Self {
        let top = top as *mut usize;
        // SAFETY: passed on to the caller. After `switch` returns into `start`, the stack is aligned as after a call.
        unsafe {
            top.sub(2).write(start as usize);
            top.sub(1).write(top.sub(2 + KEPT_REGISTERS) as usize);
            Self(top.sub(1))
        }
    }

    /// Goes on with this stack, and returns when the one that `keep` got is resumed in its turn.
    ///
    /// # Safety
    /// `keep` must only store its argument, and that may be resumed only on this CPU, after this call has left it.
    pub unsafe fn resume(self, keep: &mut dyn FnMut(Self)) {
        let mut stack_pointer = 0;
        let place = &raw mut stack_pointer;
        keep(Self(place));
        // SAFETY: each `Suspended` is resumed once, and its stack has been left alone.
        unsafe { switch(place, *self.0) };
    }
}

#[unsafe(naked)]
unsafe extern "C" fn switch(save_at: *mut usize, next: usize) {
    naked_asm!(
        ".irp register, rbx, rbp, r12, r13, r14, r15",
        "push \\register",
        ".endr",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        ".irp register, r15, r14, r13, r12, rbp, rbx",
        "pop \\register",
        ".endr",
        "ret",
    )
}
