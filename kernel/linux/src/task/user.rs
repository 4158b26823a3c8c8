//! Reading and writing the program's memory. Absent pages are brought in, and bad ones are `EFAULT`.

use super::Task;
use crate::file::buffers::Span;
use crate::time::Unit;
use crate::{Errno, PROCESSES, Result, budget, errno::ensure};
use alloc::vec::Vec;
use unikiln_hal::{
    Access, Fault, PAGE_BYTES, copy_from_user, copy_to_user, try_value_from_user, try_value_to_user,
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `IOV_MAX`.
const MAX_SPANS: usize = 1024;

#[derive(Default)]
pub struct SpanRoom {
    few: [Span; 4],
    many: Vec<Span>,
}

impl Task {
    /// Runs `attempt`, which may take a spin lock, until it meets no absent page.
    #[inline(always)]
    pub fn retry_faults<T>(
        &mut self,
        access: Access,
        mut attempt: impl FnMut(&Self) -> core::result::Result<T, Fault>,
    ) -> Result<T> {
        loop {
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(fault) => self.resolve_copy_fault(fault, access)?,
            }
        }
    }

    #[inline(never)]
    pub fn read_bytes(&mut self, address: usize, to: &mut [u8]) -> Result<()> {
        if PROCESSES && copy_from_user(address, to).is_ok() {
            Ok(())
        } else {
            self.fault_and_read(address, to)
        }
    }

    /// Apart, so that a copy that meets no absent page saves no registers.
    #[cfg_attr(feature = "processes", cold, inline(never))]
    fn fault_and_read(&mut self, address: usize, to: &mut [u8]) -> Result<()> {
        if PROCESSES && let Some(saved) = self.work.saved_from(address) {
            // A string is read in pieces that may pass its end.
            let (inside, past) = to.split_at_mut(saved.len().min(to.len()));
            inside.copy_from_slice(&saved[..inside.len()]);
            past.fill(0);
            return Ok(());
        }
        self.retry_faults(Access::Read, |_| copy_from_user(address, to))
    }

    #[inline(never)]
    pub fn write_bytes(&mut self, address: usize, from: &[u8]) -> Result<()> {
        if PROCESSES && copy_to_user(address, from).is_ok() {
            Ok(())
        } else {
            self.fault_and_write(address, from)
        }
    }

    #[cfg_attr(feature = "processes", cold, inline(never))]
    fn fault_and_write(&mut self, address: usize, from: &[u8]) -> Result<()> {
        if PROCESSES && let Some(saved) = self.work.saved_from(address) {
            return saved.get_mut(..from.len()).map(|saved| saved.copy_from_slice(from)).ok_or(Errno::EFAULT);
        }
        self.retry_faults(Access::Write, |_| copy_to_user(address, from))
    }

    #[inline]
    pub fn read<T: FromBytes + IntoBytes>(&mut self, address: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        if !(PROCESSES && try_value_from_user(address, value.as_mut_bytes())) {
            self.read_bytes(address, value.as_mut_bytes())?;
        }
        Ok(value)
    }

    #[inline]
    pub fn write<T: IntoBytes + Immutable>(&mut self, address: usize, value: T) -> Result<()> {
        if PROCESSES && try_value_to_user(address, value.as_bytes()) {
            return Ok(());
        }
        self.write_bytes(address, value.as_bytes())
    }

    /// For the arguments where a null pointer means "none".
    #[inline]
    pub fn read_optional<T: FromBytes + IntoBytes>(&mut self, address: usize) -> Result<Option<T>> {
        if address == 0 { Ok(None) } else { self.read(address).map(Some) }
    }

    #[inline]
    pub fn write_optional<T: IntoBytes + Immutable>(&mut self, address: usize, value: T) -> Result<()> {
        if address == 0 { Ok(()) } else { self.write(address, value) }
    }

    pub fn read_array<T: FromBytes + IntoBytes + Clone>(
        &mut self,
        address: usize,
        count: usize,
    ) -> Result<Vec<T>> {
        let mut items = budget::zeroed::<T>(count)?;
        self.read_bytes(address, items.as_mut_bytes())?;
        Ok(items)
    }

    /// For a structure that may grow: whether all is zero from the `known` bytes on to its length.
    pub fn is_zero_past(&mut self, address: usize, known: usize, len: usize) -> Result<bool> {
        let rest: Vec<u8> = self.read_array(address.wrapping_add(known), len.saturating_sub(known))?;
        Ok(rest.iter().all(|&byte| byte == 0))
    }

    /// A C string without its NUL, or its first `limit` bytes.
    pub fn read_string(&mut self, address: usize, limit: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.append_string(&mut text, address, limit).map(|_| text)
    }

    /// As `read_string`, onto the end of `text`. Returns how many bytes it added.
    pub fn append_string(&mut self, text: &mut Vec<u8>, address: usize, limit: usize) -> Result {
        let (first, mut done) = (text.len(), 0);
        while done < limit {
            let at = address.checked_add(done).ok_or(Errno::EFAULT)?;
            let bytes = (PAGE_BYTES - at % PAGE_BYTES).min(128).min(limit - done);
            text.try_reserve(bytes)?;
            text.resize(first + done + bytes, 0);
            let piece = &mut text[first + done..];
            self.read_bytes(at, piece)?;
            if let Some(end) = piece.iter().position(|&byte| byte == 0) {
                text.truncate(first + done + end);
                return Ok(done + end);
            }
            done += bytes;
        }
        Ok(done)
    }

    /// An array of `struct iovec`.
    pub fn read_spans(&mut self, address: usize, count: usize) -> Result<Vec<Span>> {
        ensure(count <= MAX_SPANS, Errno::EINVAL)?;
        let spans: Vec<Span> = self.read_array(address, count)?;
        ensure(spans.iter().all(|span| span[1].cast_signed() >= 0), Errno::EINVAL)?;
        Ok(spans)
    }

    /// As `read_spans`, with no allocation for the few that most calls have.
    #[inline(always)]
    pub fn read_spans_into<'a>(
        &mut self,
        room: &'a mut SpanRoom,
        address: usize,
        count: usize,
    ) -> Result<&'a [Span]> {
        let Some(spans) = room.few.get_mut(..count).filter(|_| PROCESSES) else {
            room.many = self.read_spans(address, count)?;
            return Ok(&room.many);
        };
        self.read_bytes(address, spans.as_mut_bytes())?;
        ensure(spans.iter().all(|span| span[1].cast_signed() >= 0), Errno::EINVAL).map(|()| &*spans)
    }

    /// A duration in nanoseconds, which a null pointer makes endless.
    pub fn read_timeout(&mut self, address: usize, unit: Unit) -> Result<Option<u64>> {
        self.read_optional(address)?.map(|pair| unit.decode(pair)).transpose()
    }
}
