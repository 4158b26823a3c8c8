//! Numbers in byte buffers, and fallible allocation. The caller has checked that offsets are in bounds.

use crate::Result;
use alloc::vec::Vec;
use core::hash::{BuildHasherDefault, Hasher};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub fn get<T: FromBytes>(bytes: &[u8], at: usize) -> T {
    let Ok((value, _)) = T::read_from_prefix(&bytes[at..]) else { unreachable!("the offset was checked") };
    value
}

pub fn put<T: IntoBytes + Immutable>(bytes: &mut [u8], at: usize, value: T) {
    bytes[at..][..size_of::<T>()].copy_from_slice(value.as_bytes());
}

pub fn le16(bytes: &[u8], at: usize) -> usize {
    get::<u16>(bytes, at).into()
}

pub fn le32(bytes: &[u8], at: usize) -> u32 {
    get(bytes, at)
}

pub fn be32(bytes: &[u8], at: usize) -> u32 {
    u32::from_be(get(bytes, at))
}

pub fn join(high: impl Into<u64>, low: u32) -> u64 {
    high.into() << 32 | u64::from(low)
}

pub fn zeroed(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

pub fn copy_of(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    list.try_reserve(1)?;
    list.push(item);
    Ok(())
}

/// A map by block number.
pub type BlockMap<T> = hashbrown::HashMap<u64, T, BuildHasherDefault<BlockHasher>>;

#[derive(Default)]
pub struct BlockHasher(u64);

impl Hasher for BlockHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.write_u64(get(bytes, 0));
    }

    fn write_u64(&mut self, block: u64) {
        self.0 = block.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
