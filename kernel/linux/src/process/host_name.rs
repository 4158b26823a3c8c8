//! The machine's names, which all processes share.

use crate::{Errno, Result};
use unikiln_abi::name_service;
use unikiln_hal::sync::{Rank, SpinLock};

/// A field of `struct utsname`: a C string, padded with zeros.
type Field = [u8; 65];

pub struct Name(SpinLock<Field>);

pub static HOST_NAME: Name = Name::new(name_service::HOST_NAME);
/// That of NIS.
pub static DOMAIN_NAME: Name = Name::new("(none)");

impl Name {
    pub const MAX_BYTES: usize = 64;

    const fn new(text: &str) -> Self {
        let mut field = [0; _];
        field.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self(SpinLock::new(Rank::Leaf, field))
    }

    pub fn get(&self) -> Field {
        *self.0.lock()
    }

    /// Has `fill` write a new name of `len` bytes.
    #[inline]
    pub fn set(&self, len: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let mut field = [0; _];
        fill(field[..Self::MAX_BYTES].get_mut(..len).ok_or(Errno::EINVAL)?)?;
        *self.0.lock() = field;
        Ok(())
    }
}
