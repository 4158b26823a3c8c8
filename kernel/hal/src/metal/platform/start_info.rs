//! What the boot loader hands over: PVH's `hvm_start_info`, version 1, or else Multiboot 2's tags.

use super::field;
use crate::metal::memory::bytes;
use core::ops::Range;

pub const MAX_RAM_RANGES: usize = 16;
const PVH_MAGIC: usize = 0x336e_c578;
const MAX_COMMAND_LINE_BYTES: usize = 8192;
const RAM: usize = 1;
/// What one root entry of the direct map can hold.
const MAX_PHYSICAL: usize = 1 << 39;

const TAG_COMMAND_LINE: usize = 1;
const TAG_MODULE: usize = 3;
const TAG_MEMORY_MAP: usize = 6;
const TAG_OLD_RSDP: usize = 14;
const TAG_NEW_RSDP: usize = 15;

#[derive(Default)]
pub struct StartInfo {
    pub command_line: Range<usize>,
    pub module: Range<usize>,
    pub rsdp: Range<usize>,
    ram: [Range<usize>; MAX_RAM_RANGES],
}

impl StartInfo {
    /// # Safety
    /// `address` must be the boot loader's, and what it points to must be intact and in the first GiB.
    pub unsafe fn read(address: usize) -> Self {
        // SAFETY: passed on to the caller.
        let at = |start: usize, len: usize| unsafe { bytes(start..start + len) };
        let word = |start: usize| field(at(start, 4), 0, 4);
        let (mut line, mut module, mut rsdp, mut map) = (0, 0..0, 0, &[][..]);
        if word(address) == PVH_MAGIC {
            let info = at(address, 56);
            assert!(field(info, 4, 4) >= 1, "the boot loader gave no memory map");
            let first = at(field(info, 16, 8), if field(info, 12, 4) == 0 { 0 } else { 16 });
            module = field(first, 0, 8)..field(first, 0, 8) + field(first, 8, 8);
            (line, rsdp) = (field(info, 24, 8), field(info, 32, 8));
            map = at(field(info, 40, 8), field(info, 48, 4) * 24);
        } else {
            let mut tag = address + 8;
            while word(tag) != 0 {
                match word(tag) {
                    TAG_COMMAND_LINE => line = tag + 8,
                    TAG_MODULE => module = word(tag + 8)..word(tag + 12),
                    TAG_MEMORY_MAP => map = at(tag + 16, word(tag + 4) - 16),
                    TAG_OLD_RSDP | TAG_NEW_RSDP => rsdp = tag + 8,
                    _ => {}
                }
                tag += word(tag + 4).next_multiple_of(8);
            }
        }

        // SAFETY: passed on to the caller.
        let command_line = unsafe { text_at(line) };
        let mut info = Self { command_line, module, rsdp: rsdp..rsdp + 36, ..Self::default() };
        // Both protocols' entries are alike.
        for (range, entry) in
            info.ram.iter_mut().zip(map.chunks(24).filter(|entry| field(entry, 16, 4) == RAM))
        {
            *range = field(entry, 0, 8)..(field(entry, 0, 8) + field(entry, 8, 8)).min(MAX_PHYSICAL);
        }
        info
    }

    /// For a machine with one run of memory, and no firmware or module.
    ///
    /// # Safety
    /// As for `read`, of the command line's address.
    pub unsafe fn plain(memory_bytes: usize, command_line: usize) -> Self {
        // SAFETY: passed on to the caller.
        let mut info = Self { command_line: unsafe { text_at(command_line) }, ..Self::default() };
        info.ram[0] = crate::PAGE_BYTES..memory_bytes;
        info
    }

    pub fn ram(&self) -> &[Range<usize>] {
        &self.ram
    }
}

/// Where the command line that starts at `start` lies, without its NUL. At address 0 it is empty.
///
/// # Safety
/// It must be intact and in the first GiB.
unsafe fn text_at(start: usize) -> Range<usize> {
    // SAFETY: passed on to the caller.
    let most = unsafe { bytes(start..start + MAX_COMMAND_LINE_BYTES) };
    start..start + most.iter().take_while(|&&byte| start != 0 && byte != 0).count()
}
