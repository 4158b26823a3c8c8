//! The descriptor tables, with Linux's selectors. There is no 32-bit code segment.

use super::instructions::write_msr;
use super::trap::{VECTORS, syscall_entries, trap_stubs};
use crate::MAX_CPUS;
use core::arch::asm;

const KERNEL_CODE: u64 = 0x10;
pub const USER_DATA: usize = 0x2b;
pub const USER_CODE: usize = 0x33;
/// Each CPU has its task state segment at a place of its own in its GDT, from this one on: see `cpu_number`.
const FIRST_TSS: usize = if MAX_CPUS == 1 { SEGMENTS.len() } else { MAX_CPUS };
const GDT_ENTRIES: usize = FIRST_TSS + MAX_CPUS + 1;
const STUB_BYTES: usize = 16;
const ENTRY_BYTES: usize = 128;
const SEGMENTS: [u64; 7] =
    [0, 0, 0x00af_9b00_0000_ffff, 0x00cf_9300_0000_ffff, 0, 0x00cf_f300_0000_ffff, 0x00af_fb00_0000_ffff];

/// What each processor has one of.
#[repr(C)]
pub struct Tables {
    /// Holds the program's stack pointer during the entry to a system call.
    scratch: usize,
    /// The task state segment. `trap.s` points its ring 0 stack at the running thread's registers.
    tss: [u32; 26],
    gdt: [u64; GDT_ENTRIES],
    /// For the traps that can arrive on any stack: NMI, double fault and machine check.
    emergency_stack: [u128; 256],
}

pub const RING_0_STACK_AT: usize = core::mem::offset_of!(Tables, tss) + 4;
/// The top of the debug exception's stack. It lies within the emergency stack, whose other users need only five words or
/// never return.
#[cfg(feature = "breakpoints")]
pub const DEBUG_STACK_AT: usize = core::mem::offset_of!(Tables, emergency_stack) + 2048;

pub static mut TABLES: [Tables; MAX_CPUS] =
    [const { Tables { scratch: 0, tss: [0; _], gdt: [0; _], emergency_stack: [0; _] } }; _];
static mut IDT: [[u64; 2]; VECTORS] = [[0; 2]; VECTORS];

#[repr(C, packed)]
struct Pointer(u16, usize);

#[inline(always)]
pub fn tables(cpu: usize) -> *mut Tables {
    (&raw mut TABLES).cast::<Tables>().wrapping_add(cpu)
}

/// Which CPU this is, from its task register. That touches no memory, and leaves FS and GS to the program.
#[cfg(feature = "smp")]
#[inline(always)]
pub fn cpu_number() -> usize {
    let selector: u32;
    // SAFETY: it reads a register that `init` sets once. No stack ever moves to another CPU.
    unsafe { asm!("str {:e}", out(reg) selector, options(pure, nomem, nostack, preserves_flags)) };
    selector as usize / 8 % MAX_CPUS
}

/// # Safety
/// Each processor must call this once, with its own number, and the first before any other starts.
pub unsafe fn init(cpu: usize) {
    // SAFETY: nothing else uses these tables yet. They match the boot code's code segment.
    unsafe {
        let own = &mut *tables(cpu);
        let (tss, emergency) = (own.tss.as_ptr() as u64, own.emergency_stack.as_ptr_range().end as u64);
        (own.tss[9], own.tss[10]) = (emergency as u32, (emergency >> 32) as u32);
        #[cfg(feature = "breakpoints")]
        {
            let top = tables(cpu) as usize + DEBUG_STACK_AT;
            (own.tss[11], own.tss[12]) = (top as u32, (top >> 32) as u32);
        }
        own.tss[25] = 104 << 16; // The I/O bitmap lies past the limit, so programs reach no port.
        own.gdt[..7].copy_from_slice(&SEGMENTS);
        own.gdt[FIRST_TSS + cpu] = 103 | (tss & 0xff_ffff) << 16 | 0x89 << 40 | (tss >> 24 & 0xff) << 56;
        own.gdt[FIRST_TSS + cpu + 1] = tss >> 32;
        if cpu == 0 {
            IDT = core::array::from_fn(gate);
        }
        asm!(
            "lgdt [{}]",
            "lidt [{}]",
            "ltr {:x}",
            in(reg) &Pointer(GDT_ENTRIES as u16 * 8 - 1, own.gdt.as_ptr() as usize),
            in(reg) &Pointer(VECTORS as u16 * 16 - 1, (&raw const IDT) as usize),
            in(reg) (FIRST_TSS + cpu) * 8,
        );
        write_msr(0xc000_0081, (USER_DATA as u64 - 8) << 48 | KERNEL_CODE << 32); // STAR
        write_msr(0xc000_0082, (syscall_entries as *const () as usize + cpu * ENTRY_BYTES) as u64); // LSTAR
        write_msr(0xc000_0084, 0x4_4700); // SFMASK: AC, NT, DF, IF, TF
    }
}

fn gate(vector: usize) -> [u64; 2] {
    let handler = (trap_stubs as *const () as usize + vector * STUB_BYTES) as u64;
    let stack = u64::from(matches!(vector, 2 | 8 | 18));
    #[cfg(feature = "breakpoints")]
    let (handler, stack) =
        if vector == 1 { (super::debug::debug_entry as *const () as u64, 2) } else { (handler, stack) };
    // A program may raise the breakpoint and overflow exceptions itself.
    let kind = if matches!(vector, 3 | 4) { 0xee } else { 0x8e };
    [
        handler & 0xffff | KERNEL_CODE << 16 | stack << 32 | kind << 40 | (handler >> 16 & 0xffff) << 48,
        handler >> 32,
    ]
}
