//! Single privileged instructions.

use core::arch::asm;

/// # Safety
/// The register must exist, and the value must keep the kernel's assumptions true.
pub unsafe fn write_msr(msr: u32, value: u64) {
    // SAFETY: passed on to the caller.
    unsafe {
        asm!("wrmsr", in("ecx") msr, in("eax") value as u32, in("edx") (value >> 32) as u32, options(nostack))
    };
}

pub fn read_tsc() -> u64 {
    let (low, high): (u64, u64);
    // SAFETY: reads a counter. The fence keeps the read from being made early.
    unsafe { asm!("lfence", "rdtsc", out("rax") low, out("rdx") high, options(nomem, nostack)) };
    high << 32 | low
}

pub fn invalidate_page(address: usize) {
    // SAFETY: dropping a cached translation is always sound.
    unsafe { asm!("invlpg [{}]", in(reg) address, options(nostack)) };
}

/// Drops this CPU's cached translations, but for global pages.
#[inline]
pub fn flush_tlb() {
    // SAFETY: the same table stays loaded.
    unsafe { asm!("mov {0}, cr3", "mov cr3, {0}", out(reg) _, options(nostack, preserves_flags)) };
}

/// # Safety
/// `root` must be a root table with the kernel's upper half, and must live for as long as it is loaded.
#[inline]
pub unsafe fn load_root(root: usize) {
    // SAFETY: passed on to the caller.
    unsafe { asm!("mov cr3, {}", in(reg) root, options(nostack, preserves_flags)) };
}

/// An I/O port that cannot reach memory.
#[derive(Clone, Copy)]
pub struct IoPort(u16);

macro_rules! access {
    ($read:ident, $write:ident, $type:ty, $register:tt) => {
        pub fn $read(self) -> $type {
            let value;
            // SAFETY: see `new`.
            unsafe { asm!(concat!("in ", $register, ", dx"), out($register) value, in("dx") self.0, options(nostack)) };
            value
        }

        pub fn $write(self, value: $type) {
            // SAFETY: see `new`.
            unsafe { asm!(concat!("out dx, ", $register), in($register) value, in("dx") self.0, options(nostack)) };
        }
    };
}

impl IoPort {
    /// # Safety
    /// What the owner writes to the port must not break memory safety.
    pub const unsafe fn new(number: u16) -> Self {
        Self(number)
    }

    access!(read_u8, write_u8, u8, "al");
    access!(read_u16, write_u16, u16, "ax");
    access!(read_u32, write_u32, u32, "eax");
}
