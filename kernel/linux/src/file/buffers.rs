//! The memory on the far side of a read or a write.
//!
//! A file copies straight to or from it under its spin lock, and so cannot bring in a page. The copy fails and notes
//! the fault instead. The task resolves that once the lock is free, and tries again.

use crate::{Errno, Result, errno::ensure};
use core::ops::Range;
use unikiln_hal::{Fault, Frame, USER_END, copy_from_user, copy_to_user, counts};

/// An address and a length, laid out as `struct iovec`.
pub type Span = [usize; 2];

pub const MAX_TRANSFER_BYTES: usize = 0x7fff_f000;

type Copied = core::result::Result<(), Fault>;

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

    #[inline(always)]
    pub fn has_faulted(&self) -> bool {
        self.fault.is_some()
    }

    #[inline]
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    /// What is left of the program's span that holds the byte at `offset`.
    #[cfg(feature = "volumes")]
    pub fn span_at(&self, offset: usize) -> Option<Span> {
        let (Memory::User(spans), mut skip) = (&self.memory, self.start + offset) else { return None };
        spans.iter().find_map(|&[address, len]| {
            let rest = (skip < len).then(|| [address + skip, len - skip]);
            skip = skip.saturating_sub(len);
            rest
        })
    }

    /// Fills `to` from `offset` on.
    #[inline(always)]
    pub fn fetch(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        match self.in_first_span(offset, to.len()) {
            Some(address) => copy_from_user(address, to).map_err(|fault| self.note(fault)),
            None => self.fetch_any(offset, to),
        }
    }

    #[cfg_attr(feature = "network", inline(never))]
    fn fetch_any(&mut self, offset: usize, to: &mut [u8]) -> Result<()> {
        if let Memory::Kernel(bytes) = self.memory {
            counts::BYTES_COPIED.add(to.len());
            to.copy_from_slice(&bytes[self.start + offset..][..to.len()]);
            return Ok(());
        }
        self.each_span(offset, to.len(), |address, part| copy_from_user(address, &mut to[part]))
    }

    #[inline(always)]
    pub fn store(&mut self, offset: usize, from: &[u8]) -> Result<()> {
        match self.in_first_span(offset, from.len()) {
            Some(address) => copy_to_user(address, from).map_err(|fault| self.note(fault)),
            None => self.store_any(offset, from),
        }
    }

    #[cfg_attr(feature = "network", inline(never))]
    fn store_any(&mut self, offset: usize, from: &[u8]) -> Result<()> {
        if let Memory::KernelMut(bytes) = &mut self.memory {
            bytes[self.start + offset..][..from.len()].copy_from_slice(from);
            return Ok(());
        }
        self.each_span(offset, from.len(), |address, part| copy_to_user(address, &from[part]))
    }

    /// The program's address of these bytes, if they all lie in its first span. Most calls have no other.
    #[inline(always)]
    fn in_first_span(&self, offset: usize, len: usize) -> Option<usize> {
        let Memory::User(&[[address, span], ..]) = self.memory else { return None };
        let skip = self.start + offset;
        (cfg!(feature = "network") && skip + len <= span).then_some(address + skip)
    }

    /// Finds a bad span among up to a page of bytes, before the good ones have overwritten anything.
    #[inline(never)]
    fn probe(&mut self, offset: usize, len: usize) -> Result<()> {
        self.each_span(offset, len, |address, part| {
            copy_from_user(address, &mut [0])
                .and_then(|()| copy_from_user(address + part.len() - 1, &mut [0]))
        })
    }

    #[inline(always)]
    fn note(&mut self, fault: Fault) -> Errno {
        self.fault = Some(fault);
        Errno::EFAULT
    }

    /// Calls `copy` with each address of the program's, and the part of the `len` bytes that belongs there.
    #[inline(always)]
    fn each_span(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(usize, Range<usize>) -> Copied,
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
                return Err(self.note(fault));
            }
            (skip, done) = (skip.saturating_sub(span), done + bytes);
        }
        Ok(())
    }
}

impl unikiln_fs::Sink for Buffers<'_> {
    fn store(&mut self, at: usize, bytes: &[u8]) -> unikiln_fs::Result<()> {
        Ok(self.store(at, bytes)?)
    }

    fn store_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> unikiln_fs::Result<()> {
        if let Memory::KernelMut(bytes) = &mut self.memory {
            frame.read(part.start, &mut bytes[self.start + at..][..part.len()]);
            return Ok(());
        }
        let copy = |address, piece: Range<_>| {
            frame.copy_to_user(part.start + piece.start..part.start + piece.end, address)
        };
        Ok(self.each_span(at, part.len(), copy)?)
    }
}

impl unikiln_fs::Source for Buffers<'_> {
    fn fetch_frame(&mut self, at: usize, frame: &Frame, part: Range<usize>) -> unikiln_fs::Result<()> {
        if let Memory::Kernel(bytes) = self.memory {
            frame.write(part.start, &bytes[self.start + at..][..part.len()]);
            return Ok(());
        }
        if crate::PROCESSES && self.in_first_span(at, part.len()).is_none() {
            self.probe(at, part.len())?;
        }
        let copy = |address, piece: Range<_>| {
            frame.copy_from_user(part.start + piece.start..part.start + piece.end, address)
        };
        Ok(self.each_span(at, part.len(), copy)?)
    }
}
