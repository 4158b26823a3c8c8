//! The values that cross between the hardware layer and the rest of the kernel.

pub const PAGE_BYTES: usize = 4096;
pub const LARGE_PAGE_BYTES: usize = 2 << 20;
/// Programs live below this address. As on Linux, the last page of the lower half is left out.
pub const USER_END: usize = (1 << 47) - PAGE_BYTES;

pub const MAX_CPUS: usize = if cfg!(feature = "smp") { 16 } else { 1 };

/// A thread's general registers. The trap entry pushes straight into this layout.
#[derive(Clone, Default)]
#[repr(C, align(16))]
pub struct Registers {
    /// Where the trap entry finds the kernel's stack. The second word keeps the alignment.
    _kernel_stack: [usize; 2],
    pub r8: usize,
    pub r9: usize,
    pub r10: usize,
    pub r11: usize,
    pub r12: usize,
    pub r13: usize,
    pub r14: usize,
    pub r15: usize,
    pub rdi: usize,
    pub rsi: usize,
    pub rbp: usize,
    pub rbx: usize,
    pub rdx: usize,
    pub rax: usize,
    pub rcx: usize,
    /// The last exception's number and error code.
    pub vector: usize,
    pub error: usize,
    pub rip: usize,
    pub cs: usize,
    pub rflags: usize,
    pub rsp: usize,
    pub ss: usize,
}

/// Why a program stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    Syscall,
    /// See `take_interrupts`.
    Interrupt,
    PageFault {
        address: usize,
        access: Access,
    },
    /// Any other exception: its number is in the registers.
    Exception,
}

/// The interrupts that have arrived since the kernel last asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interrupts {
    pub timer: bool,
    pub network: bool,
    pub power_button: bool,
    pub disk: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Execute,
}

/// What a program may do with a page, in the bits of `mmap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protection(u8);

impl Protection {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const READ_WRITE: Self = Self(3);
    pub const READ_EXECUTE: Self = Self(5);

    pub const fn from_bits(bits: u32) -> Self {
        Self((bits & 7) as u8)
    }

    pub const fn bits(self) -> u32 {
        self.0 as u32
    }

    /// What could be written can still be read.
    pub const fn without_write(self) -> Self {
        Self(self.0 & !2 | self.0 >> 1 & 1)
    }

    /// On x86-64, a page that can be written or run can also be read.
    pub const fn allows(self, access: Access) -> bool {
        match access {
            Access::Read => self.0 != 0,
            Access::Write => self.0 & 2 != 0,
            Access::Execute => self.0 & 4 != 0,
        }
    }
}

/// The memory behind one page of a program.
#[derive(Clone)]
pub enum Backing {
    Frame(crate::Frame),
    /// A whole, aligned page of the image. It is never mapped writable.
    Image(&'static [u8]),
}

/// A copy to or from a program stopped at a page that is absent or forbidden. `end` is where it was to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub address: usize,
    pub end: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskError;

/// What the boot loader handed over.
pub struct Boot {
    pub command_line: &'static [u8],
    pub manifest: &'static [u8],
    pub root: &'static [u8],
}

/// What parking needs of the scheduler.
#[derive(Clone, Copy)]
pub struct ParkHooks {
    /// Tells this CPU's run loop to look at `park::has_ready` before it runs a program. It may be called under any lock.
    pub on_ready: fn(),
    /// Calls its argument once, which returns after other stacks have run. Around that call it saves and restores what
    /// the CPU knows of its current thread.
    pub around_switch: fn(&mut dyn FnMut()),
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryUse {
    pub total_pages: usize,
    pub free_pages: usize,
}
