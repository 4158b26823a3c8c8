//! The frame that a handler runs on: Linux's `rt_sigframe`, with the vector registers above it.

use super::Task;
use crate::signal::{Action, AlternateStack, Info, Set};
use crate::{Errno, Result, errno::ensure};
use core::mem::offset_of;
use linux_raw_sys::general::{SA_ONSTACK, SS_AUTODISARM};
use unikiln_hal::{Registers, VectorState};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const RED_ZONE_BYTES: usize = 128;
/// The markers by which a program knows that XSAVE state follows the legacy area.
const XSAVE_MARKERS: [u32; 2] = [0x4650_5853, 0x4650_5845];
const XSAVE_DESCRIPTION_AT: usize = 464;
const SELECTORS: usize = 0x2b << 48 | 0x33;
/// The trap, direction and resume flags.
const CLEARED_FLAGS: usize = 0x1_0500;

/// `ucontext_t`.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Context {
    flags: usize,
    link: usize,
    stack: AlternateStack,
    general: [usize; 18],
    selectors: usize,
    error: usize,
    vector: usize,
    old_mask: Set,
    fault_address: usize,
    vectors_at: usize,
    reserved: [usize; 8],
    mask: Set,
}

#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Frame {
    return_address: usize,
    context: Context,
    info: [u8; 128],
}

/// In the order of `sigcontext`.
fn general(registers: &mut Registers) -> [&mut usize; 18] {
    let Registers {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        rflags,
        ..
    } = registers;
    [r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags]
}

/// Where the vector registers and the frame go.
#[inline(always)]
fn places_below(top: usize, state_bytes: usize) -> (usize, usize) {
    let vectors_at = top.wrapping_sub(state_bytes + 4) & !63;
    (vectors_at, (vectors_at.wrapping_sub(size_of::<Frame>()) & !15).wrapping_sub(8))
}

impl Task {
    /// For a thread on its alternate stack: the stack pointer that it had when it moved there.
    pub(super) fn stack_pointer_in_outermost_frame(&mut self) -> Result {
        let top = self.signals.stack.base.wrapping_add(self.signals.stack.bytes);
        let (_, frame_at) = places_below(top, self.vectors.bytes().len());
        let context: Context = self.read(frame_at.wrapping_add(offset_of!(Frame, context)))?;
        let [.., rsp, _rip, _rflags] = context.general;
        Ok(rsp)
    }

    pub(super) fn signal_frame_bytes(&self) -> usize {
        (self.vectors.bytes().len() + size_of::<Frame>() + 4 + 64 + 16).next_multiple_of(16)
    }

    pub(super) fn push_signal_frame(&mut self, info: Info, action: Action, old_mask: Set) -> Result<()> {
        let mut vectors = core::mem::take(self.vectors());
        let (stack, pointer) = (self.signals.stack, self.registers.rsp);
        let switches = action.has(SA_ONSTACK) && stack.bytes != 0 && !stack.contains(pointer);
        let top = if switches {
            stack.base.wrapping_add(stack.bytes)
        } else {
            pointer.wrapping_sub(RED_ZONE_BYTES)
        };
        let state_bytes = vectors.bytes().len();
        let (vectors_at, frame_at) = places_below(top, state_bytes);
        ensure(!(switches || stack.contains(pointer)) || frame_at > stack.base, Errno::EFAULT)?;

        let features = VectorState::features() as u32;
        let description =
            [XSAVE_MARKERS[0] * features.min(1), state_bytes as u32 + 4, features, 0, state_bytes as u32];
        vectors.edit(|bytes| bytes[XSAVE_DESCRIPTION_AT..][..20].copy_from_slice(description.as_bytes()));
        self.write_bytes(vectors_at, vectors.bytes())?;
        self.write(vectors_at + state_bytes, XSAVE_MARKERS[1])?;

        let registers = &mut self.registers;
        let context = Context {
            flags: 6 | features.min(1) as usize,
            link: 0,
            stack: stack.seen_from(0),
            general: general(registers).map(|register| *register),
            selectors: SELECTORS,
            error: registers.error,
            vector: registers.vector,
            old_mask,
            fault_address: if info.code > 0 { info.address() } else { 0 },
            vectors_at,
            reserved: [0; 8],
            mask: old_mask,
        };
        self.write(frame_at, Frame { return_address: action.restorer, context, info: info.padded() })?;

        if stack.flags & SS_AUTODISARM != 0 {
            self.signals.stack = AlternateStack::default();
        }
        let registers = &mut self.registers;
        (registers.rip, registers.rsp, registers.rax) = (action.handler, frame_at, 0);
        registers.rdi = info.signal as usize;
        registers.rsi = frame_at + offset_of!(Frame, info);
        registers.rdx = frame_at + offset_of!(Frame, context);
        registers.rflags &= !CLEARED_FLAGS;
        Ok(())
    }

    /// Restores all that the frame holds, and returns the alternate stack that it names.
    pub fn pop_signal_frame(&mut self) -> Result<AlternateStack> {
        let pointer = self.registers.rsp;
        let context: Context = self.read(pointer)?;
        let mut vectors = VectorState::default();
        if context.vectors_at != 0 {
            vectors.edit(|bytes| self.read_bytes(context.vectors_at, bytes))?;
        }
        *self.vectors() = vectors;
        for (register, value) in general(&mut self.registers).into_iter().zip(context.general) {
            *register = value;
        }
        self.thread.set_blocked(context.mask);
        Ok(context.stack)
    }
}
