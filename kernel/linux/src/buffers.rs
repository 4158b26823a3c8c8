//! The memory on the far side of a read or a write, and the loop that moves data through it.
//!
//! A file copies straight to or from it while borrowed, and so cannot bring in a page. The copy fails and notes the
//! fault instead, and [`Kernel::transfer`] resolves that and carries on.

use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::vec::Vec;
use unikiln_hal::{Access, Fault, USER_END, copy_from_user, copy_to_user, counts};

/// An address and a length, laid out as `struct iovec`.
pub type Span = [usize; 2];

pub const MAX_TRANSFER_BYTES: usize = 0x7fff_f000;
const MAX_SPANS: usize = 1024;

enum Memory<'a> {
    User(&'a [Span]),
    /// Only ever a source.
    Kernel(&'a [u8]),
    /// Only ever a destination.
    KernelMut(&'a mut [u8]),
}

pub struct Buffers<'a> {
    memory: Memory<'a>,
    start: usize,
    end: usize,
    fault: Option<Fault>,
}

impl<'a> Buffers<'a> {
    #[inline]
    pub fn user(spans: &'a [Span]) -> Result<Self> {
        let mut end = 0;
        for &[address, len] in spans {
            ensure(len <= USER_END && address <= USER_END - len, Errno::EFAULT)?;
            end += len;
        }
        Ok(Self { memory: Memory::User(spans), start: 0, end: end.min(MAX_TRANSFER_BYTES), fault: None })
    }

    pub fn kernel(bytes: &'a [u8]) -> Self {
        Self { memory: Memory::Kernel(bytes), start: 0, end: bytes.len(), fault: None }
    }

    pub fn kernel_mut(bytes: &'a mut [u8]) -> Self {
        Self { start: 0, end: bytes.len(), memory: Memory::KernelMut(bytes), fault: None }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub fn skip(&mut self, bytes: usize) {
        self.start = (self.start + bytes).min(self.end);
    }

    #[cfg(feature = "network")]
    pub fn has_faulted(&self) -> bool {
        self.fault.is_some()
    }

    /// Fills `to` from `offset` on.
    #[inline]
    pub fn fetch(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        if let Memory::Kernel(bytes) = self.memory {
            counts::BYTES_COPIED.add(to.len());
            to.copy_from_slice(&bytes[self.start + offset..][..to.len()]);
            return Ok(());
        }
        self.each_span(offset, to.len(), |address, part| copy_from_user(address, &mut to[part]))
    }

    #[inline]
    pub fn store(&mut self, offset: usize, from: &[u8]) -> Result<()> {
        if let Memory::KernelMut(bytes) = &mut self.memory {
            bytes[self.start + offset..][..from.len()].copy_from_slice(from);
            return Ok(());
        }
        self.each_span(offset, from.len(), |address, part| copy_to_user(address, &from[part]))
    }

    #[inline(always)]
    fn each_span(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(usize, core::ops::Range<usize>) -> core::result::Result<(), Fault>,
    ) -> Result<()> {
        let Memory::User(spans) = self.memory else { return Err(Errno::EFAULT) };
        let (mut skip, mut done) = (self.start + offset, 0);
        for &[address, span] in spans {
            if done == len {
                break;
            }
            let bytes = span.saturating_sub(skip).min(len - done);
            if bytes > 0
                && let Err(fault) = copy(address + skip, done..done + bytes)
            {
                self.fault = Some(fault);
                return Err(Errno::EFAULT);
            }
            (skip, done) = (skip.saturating_sub(span), done + bytes);
        }
        Ok(())
    }
}

impl Kernel {
    pub fn read_spans(&mut self, address: usize, count: usize) -> Result<Vec<Span>> {
        ensure(count <= MAX_SPANS, Errno::EINVAL)?;
        let spans: Vec<Span> = self.read_array(address, count)?;
        ensure(spans.iter().all(|span| span[1] as isize >= 0), Errno::EINVAL)?;
        Ok(spans)
    }

    /// Runs `step` until it meets no absent page, and moves `buffers` past what was done. `step` gets the count so far.
    #[inline(always)]
    pub fn transfer(
        &mut self,
        buffers: &mut Buffers,
        access: Access,
        mut step: impl FnMut(&mut Self, &mut Buffers, usize) -> Result,
    ) -> Result {
        let mut done = 0;
        loop {
            let mut result = step(self, buffers, done);
            let moved = result.unwrap_or(0);
            buffers.skip(moved);
            done += moved;
            if let Some(fault) = buffers.fault.take() {
                match self.resolve_copy_fault(fault, access) {
                    Ok(()) => continue,
                    Err(error) => result = Err(error),
                }
            }
            return if done > 0 { Ok(done) } else { result };
        }
    }
}
