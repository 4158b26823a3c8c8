//! The calls into Xen. Each takes an operation and the address of its arguments.

use crate::PAGE_BYTES;
use crate::metal::memory::mmio::Mmio;
use core::arch::{asm, x86_64::__cpuid};

const MEMORY: usize = 12;
const SCHEDULER: usize = 29;
const EVENT_CHANNEL: usize = 32;
const HVM: usize = 34;

/// `DOMID_SELF`
const OWN_DOMAIN: u64 = 0x7ff0;

#[derive(Clone, Copy)]
pub enum Space {
    SharedInfo = 0,
    #[cfg(feature = "network")]
    GrantTable = 1,
}

/// # Safety
/// The machine must be Xen's, `arguments` as long as the operation's structure, and the effect sound.
#[inline(never)]
unsafe fn call(number: usize, operation: usize, arguments: &mut [u64]) {
    macro_rules! by {
        ($instruction:literal) => {
            // SAFETY: passed on to the caller.
            unsafe {
                asm!($instruction, inout("rax") number => _, inout("rdi") operation => _,
                    inout("rsi") arguments.as_mut_ptr() => _, options(nostack))
            }
        };
    }
    // The other makers' processors have Intel's instruction.
    if matches!(&__cpuid(0).ebx.to_le_bytes(), b"Auth" | b"Hygo") { by!("vmmcall") } else { by!("vmcall") }
}

/// Vector 0 asks for no interrupts.
pub fn send_events_to(vector: u32) {
    let route = if vector == 0 { 0 } else { 2 << 56 | u64::from(vector) };
    // SAFETY: sets `HVM_PARAM_CALLBACK_IRQ`, and every vector has a handler.
    unsafe { call(HVM, 0, &mut [OWN_DOMAIN, route]) };
}

/// The page and the event channel that this HVM parameter and the next one name.
pub fn builtin_ring(parameter: u64) -> Option<(Mmio, u32)> {
    let [page, port] = [parameter, parameter + 1].map(|index| {
        let mut arguments = [OWN_DOMAIN | index << 32, 0];
        // SAFETY: only reads the parameter.
        unsafe { call(HVM, 1, &mut arguments) };
        arguments[1] as usize
    });
    // SAFETY: Xen keeps these pages out of the RAM in the memory map.
    (page != 0).then(|| (unsafe { Mmio::memory(page * PAGE_BYTES, PAGE_BYTES) }, port as u32))
}

/// Puts the first page of one of Xen's tables in place of a page of RAM.
///
/// # Safety
/// The page must never again be used for anything else.
pub unsafe fn place(space: Space, physical: usize) {
    // SAFETY: passed on to the caller.
    unsafe { call(MEMORY, 7, &mut [OWN_DOMAIN | (space as u64) << 32, 0, (physical / PAGE_BYTES) as u64]) };
}

pub fn notify(port: u32) {
    // SAFETY: only interrupts the other end.
    unsafe { call(EVENT_CHANNEL, 4, &mut [port.into()]) };
}

/// A new event channel, for that domain to bind.
#[cfg(feature = "network")]
pub fn open_channel(peer: u16) -> u32 {
    let mut arguments = [OWN_DOMAIN | u64::from(peer) << 16];
    // SAFETY: an event only raises an interrupt.
    unsafe { call(EVENT_CHANNEL, 6, &mut arguments) };
    (arguments[0] >> 32) as u32
}

/// Lets other domains run, among them the one that this guest waits for.
pub fn give_way() {
    // SAFETY: has no effect on this guest.
    unsafe { call(SCHEDULER, 0, &mut []) };
}

pub fn shut_down() {
    // SAFETY: only stops the machine.
    unsafe { call(SCHEDULER, 2, &mut [0]) };
}
