//! The fixed parts of the virtual machine, and the tables that describe them.

pub mod acpi;
pub mod apic;
#[cfg(feature = "network")]
pub mod button;
pub mod pci;
pub mod power;
pub mod pvpanic;
pub mod serial;
pub mod start_info;

/// A little-endian integer of `bytes` bytes, or 0 past the end: firmware tables grow by appending fields.
fn field(table: &[u8], offset: usize, bytes: usize) -> usize {
    let bytes = table.get(offset..offset + bytes).unwrap_or_default();
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}
