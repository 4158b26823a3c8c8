//! Reading and writing the current program's memory. Absent pages are brought in, and bad ones are `EFAULT`.

use crate::{Errno, Kernel, Result};
use alloc::vec::Vec;
use unikiln_hal::{Access, PAGE_BYTES, copy_from_user, copy_to_user};
use zerocopy::{FromBytes, Immutable, IntoBytes};

impl Kernel {
    #[inline]
    pub fn read_bytes(&mut self, address: usize, to: &mut [u8]) -> Result<()> {
        while let Err(fault) = copy_from_user(address, to) {
            self.resolve_copy_fault(fault, Access::Read)?;
        }
        Ok(())
    }

    #[inline]
    pub fn write_bytes(&mut self, address: usize, from: &[u8]) -> Result<()> {
        while let Err(fault) = copy_to_user(address, from) {
            self.resolve_copy_fault(fault, Access::Write)?;
        }
        Ok(())
    }

    #[inline]
    pub fn read<T: FromBytes + IntoBytes>(&mut self, address: usize) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read_bytes(address, value.as_mut_bytes())?;
        Ok(value)
    }

    #[inline]
    pub fn write<T: IntoBytes + Immutable>(&mut self, address: usize, value: T) -> Result<()> {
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

    /// Has `action` read and write another address space.
    pub fn in_space<R>(
        &mut self,
        space: crate::memory::space::SpaceId,
        action: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let own = core::mem::replace(&mut self.current_space, space);
        self.memory().activate();
        let result = action(self);
        self.current_space = own;
        self.memory().activate();
        result
    }

    /// The caller bounds `count`.
    pub fn read_array<T: FromBytes + IntoBytes + Clone>(
        &mut self,
        address: usize,
        count: usize,
    ) -> Result<Vec<T>> {
        let mut items = alloc::vec![T::new_zeroed(); count];
        self.read_bytes(address, items.as_mut_bytes())?;
        Ok(items)
    }

    /// A C string without its NUL, or its first `limit` bytes.
    pub fn read_string(&mut self, address: usize, limit: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < limit {
            let (start, at) = (text.len(), address.checked_add(text.len()).ok_or(Errno::EFAULT)?);
            text.resize(start + (PAGE_BYTES - at % PAGE_BYTES).min(128).min(limit - start), 0);
            self.read_bytes(at, &mut text[start..])?;
            if let Some(end) = text[start..].iter().position(|&byte| byte == 0) {
                text.truncate(start + end);
                break;
            }
        }
        Ok(text)
    }
}
