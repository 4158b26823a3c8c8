//! The descriptor tables, with Linux's selectors. There is no 32-bit code segment.

use super::instructions::write_msr;
use super::trap::{VECTORS, syscall_entry, trap_stubs};
use core::arch::asm;

const KERNEL_CODE: u64 = 0x10;
pub const USER_DATA: usize = 0x2b;
pub const USER_CODE: usize = 0x33;
const TSS_SELECTOR: u16 = 0x38;
const STUB_BYTES: usize = 16;

/// The task state segment, as 32-bit words. `trap.s` points its ring 0 stack at the running thread's registers.
pub static mut TSS: [u32; 26] = [0; 26];
static mut GDT: [u64; 9] = [
    0,
    0,
    0x00af_9b00_0000_ffff,
    0x00cf_9300_0000_ffff,
    0,
    0x00cf_f300_0000_ffff,
    0x00af_fb00_0000_ffff,
    0,
    0,
];
static mut IDT: [[u64; 2]; VECTORS] = [[0; 2]; VECTORS];
/// For the traps that can arrive on any stack: NMI, double fault and machine check.
static mut EMERGENCY_STACK: [u128; 512] = [0; 512];

#[repr(C, packed)]
struct Pointer(u16, usize);

pub fn init() {
    let tss = (&raw const TSS) as u64;
    let emergency = (&raw const EMERGENCY_STACK) as u64 + 512 * 16;
    // SAFETY: this runs once, before anything else uses the tables. They match the boot code's code segment.
    unsafe {
        (TSS[9], TSS[10]) = (emergency as u32, (emergency >> 32) as u32);
        TSS[25] = 104 << 16; // The I/O bitmap lies past the limit, so programs reach no port.
        GDT[7] = 103 | (tss & 0xff_ffff) << 16 | 0x89 << 40 | (tss >> 24 & 0xff) << 56;
        GDT[8] = tss >> 32;
        IDT = core::array::from_fn(gate);
        asm!(
            "lgdt [{}]",
            "lidt [{}]",
            "ltr {:x}",
            in(reg) &Pointer(9 * 8 - 1, (&raw const GDT) as usize),
            in(reg) &Pointer(VECTORS as u16 * 16 - 1, (&raw const IDT) as usize),
            in(reg) TSS_SELECTOR,
        );
        write_msr(0xc000_0081, (USER_DATA as u64 - 8) << 48 | KERNEL_CODE << 32); // STAR
        write_msr(0xc000_0082, syscall_entry as *const () as u64); // LSTAR
        write_msr(0xc000_0084, 0x4_4700); // SFMASK: AC, NT, DF, IF, TF
    }
}

fn gate(vector: usize) -> [u64; 2] {
    let handler = (trap_stubs as *const () as usize + vector * STUB_BYTES) as u64;
    let stack = u64::from(matches!(vector, 2 | 8 | 18));
    // A program may raise the breakpoint and overflow exceptions itself.
    let kind = if matches!(vector, 3 | 4) { 0xee } else { 0x8e };
    [
        handler & 0xffff | KERNEL_CODE << 16 | stack << 32 | kind << 40 | (handler >> 16 & 0xffff) << 48,
        handler >> 32,
    ]
}
