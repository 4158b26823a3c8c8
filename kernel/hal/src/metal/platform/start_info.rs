//! PVH's `hvm_start_info`, version 1.

use super::field;
use crate::metal::memory::bytes;
use core::ops::Range;

pub const MAX_RAM_RANGES: usize = 8;
const MAGIC: usize = 0x336e_c578;
const MAX_COMMAND_LINE_BYTES: usize = 8192;
const RAM: usize = 1;
/// What one root entry of the direct map can hold.
const MAX_PHYSICAL: usize = 1 << 39;

pub struct StartInfo {
    pub command_line: Range<usize>,
    pub module: Range<usize>,
    pub rsdp: usize,
    ram: [Range<usize>; MAX_RAM_RANGES],
}

impl StartInfo {
    /// # Safety
    /// `address` must be the boot loader's, and what it points to must be intact and in the first GiB.
    pub unsafe fn read(address: usize) -> Self {
        // SAFETY: passed on to the caller.
        let at = |start: usize, len: usize| unsafe { bytes(start..start + len) };
        let info = at(address, 56);
        assert!(field(info, 0, 4) == MAGIC && field(info, 4, 4) >= 1, "the boot loader gave no memory map");

        let line = field(info, 24, 8);
        let line_bytes =
            at(line, MAX_COMMAND_LINE_BYTES).iter().take_while(|&&byte| line != 0 && byte != 0).count();
        let module = at(field(info, 16, 8), if field(info, 12, 4) == 0 { 0 } else { 16 });
        let mut ram = [const { 0..0 }; MAX_RAM_RANGES];
        let entries = at(field(info, 40, 8), field(info, 48, 4) * 24).chunks(24);
        for (range, entry) in ram.iter_mut().zip(entries.filter(|entry| field(entry, 16, 4) == RAM)) {
            *range = field(entry, 0, 8)..(field(entry, 0, 8) + field(entry, 8, 8)).min(MAX_PHYSICAL);
        }
        Self {
            command_line: line..line + line_bytes,
            module: field(module, 0, 8)..field(module, 0, 8) + field(module, 8, 8),
            rsdp: field(info, 32, 8),
            ram,
        }
    }

    pub fn ram(&self) -> &[Range<usize>] {
        &self.ram
    }
}
