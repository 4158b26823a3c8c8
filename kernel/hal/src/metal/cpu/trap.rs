//! Running a program until it traps. Interrupts are on only in a program and in `idle`. Their entry runs no Rust code:
//! it returns from those two, which note the interrupt for this CPU's `take_interrupts`.

use super::descriptors::{RING_0_STACK_AT, TABLES, Tables, USER_CODE, USER_DATA, tables};
use crate::metal::solo5::{self, SOLO5};
use crate::metal::{platform::apic, smp};
use crate::sync::{AtomicU32, PerCpu};
use crate::{Access, Interrupts, MAX_CPUS, Registers, Trap, USER_END};
use core::arch::{asm, global_asm};

pub const TIMER_VECTOR: u32 = 32;
pub const NETWORK_VECTOR: u32 = 33;
pub const POKE_VECTOR: u32 = 34;
#[cfg(feature = "network")]
pub const BUTTON_VECTOR: u32 = 35;
pub const XEN_VECTOR: u32 = 36;
#[cfg(feature = "volumes")]
pub const DISK_VECTOR: u32 = 37;
#[cfg(feature = "channel")]
pub const CHANNEL_VECTOR: u32 = 38;
#[cfg(feature = "smp")]
pub const FLUSH_VECTOR: u32 = 46;
pub const SPURIOUS_VECTOR: u32 = 47;
pub const VECTORS: usize = 48;

const SYSCALL: u32 = u32::MAX;
const GENERAL_PROTECTION: usize = 13;
const PAGE_FAULT: u32 = 14;
/// The flags that a program may set, those that are always set, and those that `sysret` cannot restore.
const USER_FLAGS: usize = 0x25_0dd5;
const FIXED_FLAGS: usize = 0x202;
const IRET_FLAGS: usize = 0x1_0100;

global_asm!(
    include_str!("trap.s"),
    tables = sym TABLES,
    tables_bytes = const size_of::<Tables>(),
    ring_0_stack = const RING_0_STACK_AT,
    cpus = const MAX_CPUS,
    fatal = sym fatal,
    vectors = const VECTORS,
);

unsafe extern "C" {
    pub fn syscall_entries();
    pub fn trap_stubs();
    fn halt_once() -> u32;
}

const TIMER: u32 = 1;
const NETWORK: u32 = 2;
const BUTTON: u32 = 4;
const DISK: u32 = 8;
/// Only for `has_fired`. The channel keeps a flag of its own, which any CPU may take.
#[cfg(feature = "channel")]
const CHANNEL: u32 = 16;

/// What has interrupted each CPU since it last asked. Only that CPU touches its word.
static FIRED: PerCpu<AtomicU32> = crate::per_cpu!(AtomicU32::new(0));

/// Returns the trap's vector. A kernel may expand this only once, since traps come back to it by name: a direct jump
/// is always predicted, and a `ret` with no `call` never is.
///
/// # Safety
/// `registers` must hold safe flags and a canonical address. With `needs_iret` not 0, they must hold ring 3
/// selectors too, and otherwise rcx and r11 must equal rip and rflags.
#[inline(always)]
#[expect(named_asm_labels, reason = "a second copy fails the build")]
unsafe fn enter(registers: &mut Registers, tables: *mut Tables, needs_iret: usize) -> u32 {
    let vector: u32;
    // SAFETY: the program can reach only user pages. The code keeps rbx and rbp, and writes only to `registers`.
    unsafe {
        asm!(
            "push rbx",
            "push rbp",
            "mov [rdi], rsp",
            "lea rax, [rdi + {registers_bytes}]",
            "mov [rsi + {ring_0_stack}], rax",
            "lea rsp, [rdi + 16]",
            "test rdx, rdx",
            ".irp register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx",
            "pop \\register",
            ".endr",
            "jnz 2f",
            "mov rsp, [rsp + 40]",
            "sysretq",
            "2: add rsp, 16",
            "iretq",
            ".weak back_from_user",
            "back_from_user: mov rsp, [rsp - 16]",
            "pop rbp",
            "pop rbx",
            registers_bytes = const size_of::<Registers>(),
            ring_0_stack = const RING_0_STACK_AT,
            inout("rdi") core::ptr::from_mut(registers) => _, inout("rsi") tables => _, inout("rdx") needs_iret => _,
            out("eax") vector, out("r12") _, out("r13") _, out("r14") _, out("r15") _, clobber_abi("C"),
        )
    };
    vector
}

#[inline(always)]
pub fn run_user(registers: &mut Registers) -> Trap {
    if SOLO5 && solo5::take_timer() {
        fire(TIMER);
        return Trap::Interrupt;
    }
    let Registers { rip, rcx, r11, rflags, .. } = *registers;
    // After most system calls nothing has changed, which one test can tell.
    let needs_iret = (rcx ^ rip)
        | (r11 ^ rflags)
        | (r11 ^ FIXED_FLAGS) & (IRET_FLAGS | !USER_FLAGS)
        | usize::from(rip >= USER_END);
    if needs_iret != 0 {
        registers.rflags = rflags & USER_FLAGS | FIXED_FLAGS;
        (registers.cs, registers.ss) = (USER_CODE, USER_DATA);
        if rip >= USER_END {
            (registers.vector, registers.error) = (GENERAL_PROTECTION, 0);
            return Trap::Exception;
        }
    }
    let tables = tables(smp::current_cpu());
    // SAFETY: each condition has just been seen to.
    let vector = unsafe { enter(registers, tables, needs_iret) };
    match vector {
        SYSCALL => Trap::Syscall,
        PAGE_FAULT => page_fault(registers.error),
        0..32 => Trap::Exception,
        _ => {
            note_interrupt(vector);
            Trap::Interrupt
        }
    }
}

fn page_fault(error: usize) -> Trap {
    let address;
    // SAFETY: reads the address of the fault that has just happened.
    unsafe { asm!("mov {}, cr2", out(reg) address, options(nomem, nostack)) };
    let access = match (error & 2 != 0, error & 16 != 0) {
        (true, _) => Access::Write,
        (_, true) => Access::Execute,
        _ => Access::Read,
    };
    Trap::PageFault { address, access }
}

/// Sleeps until an interrupt arrives.
pub fn idle() {
    if SOLO5 {
        solo5::sleep();
        return fire(TIMER);
    }
    #[cfg(feature = "smp")]
    note_interrupt(smp::halt());
    #[cfg(not(feature = "smp"))]
    note_interrupt(halt());
}

/// Returns the vector of the interrupt that woke the processor.
pub fn halt() -> u32 {
    // SAFETY: it changes only rax, and returns with interrupts off.
    unsafe { halt_once() }
}

pub fn note_interrupt(vector: u32) {
    match vector {
        TIMER_VECTOR => fire(TIMER),
        NETWORK_VECTOR => fire(NETWORK),
        POKE_VECTOR => {}
        #[cfg(feature = "smp")]
        FLUSH_VECTOR => smp::answer_flushes(),
        #[cfg(feature = "volumes")]
        DISK_VECTOR => {
            fire(DISK);
            crate::metal::disk::acknowledge_interrupts();
            crate::park::DISK.wake_all();
        }
        #[cfg(feature = "network")]
        BUTTON_VECTOR => fire(BUTTON * u32::from(crate::metal::platform::button::was_pressed())),
        #[cfg(feature = "channel")]
        CHANNEL_VECTOR => {
            fire(CHANNEL);
            crate::metal::channel::note_interrupt();
        }
        #[cfg(feature = "network")]
        XEN_VECTOR => return note_xen_events(),
        _ => return,
    }
    crate::counts::INTERRUPTS.add(1);
    apic::end_of_interrupt();
}

#[inline(always)]
fn fire(sources: u32) {
    FIRED.get().store(FIRED.get().load() | sources);
}

/// Xen's vector bypasses the APIC.
#[cfg(feature = "network")]
fn note_xen_events() {
    use crate::metal::xen::events;
    let events = events::take();
    crate::counts::INTERRUPTS.add(1);
    fire(NETWORK * u32::from(events.device));
    #[cfg(feature = "volumes")]
    if events.device {
        crate::park::DISK.wake_all();
    }
    fire(BUTTON * u32::from(events.store && events::take_shutdown_request()));
}

/// Whether `take_interrupts` would have any to give.
#[cfg(feature = "paging")]
pub fn has_fired() -> bool {
    FIRED.get().load() != 0
}

/// The interrupts that this CPU has had since it last asked.
#[inline]
pub fn take_interrupts() -> Interrupts {
    // A CPU that polls a device may go long without running a program or idling.
    #[cfg(feature = "smp")]
    smp::answer_flushes();
    let fired = FIRED.get().load();
    FIRED.get().store(0);
    let [timer, network, power_button, disk] =
        [TIMER, NETWORK, BUTTON, DISK].map(|source| fired & source != 0);
    Interrupts { timer, network, power_button, disk }
}

extern "C" fn fatal(vector: usize, ip: usize, address: usize) -> ! {
    // Not every variant prints a panic's message.
    crate::console::log(format_args!("Exception {vector} in the kernel at {ip:#x}, address {address:#x}."));
    panic!("exception in the kernel")
}
