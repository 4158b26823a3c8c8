//! The machine's name, which all processes share.

use unikiln_abi::name_service::HOST_NAME;
use unikiln_hal::sync::{Rank, SpinLock};

/// A field of `struct utsname`: a C string, padded with zeros.
pub type Field = [u8; 65];

static NAME: SpinLock<Field> = SpinLock::new(Rank::Leaf, {
    let mut name = [0; _];
    name.split_at_mut(HOST_NAME.len()).0.copy_from_slice(HOST_NAME.as_bytes());
    name
});

pub fn host_name() -> Field {
    *NAME.lock()
}

pub fn set_host_name(name: Field) {
    *NAME.lock() = name;
}
