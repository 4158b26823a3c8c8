//! TLB shootdown: making other CPUs drop the translations that they have cached.
//!
//! The sender changes the page table, leaves a request in the mailbox of each CPU that uses it, interrupts them and
//! waits. A CPU answers by flushing everything. In the kernel its interrupts are off, so it answers when it next runs a
//! program or idles, or while it spins: two CPUs that wait for each other therefore both go on.
//!
//! A sleeping CPU is left asleep if only pages are stale, and flushes as it wakes. Stale tables are another matter,
//! since a CPU may walk them speculatively in the few instructions before that flush.

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::atomic::{AtomicU32, AtomicU64, fence};
use crate::MAX_CPUS;

/// The low bit of `Mailbox::requests`. A CPU that has not started counts as asleep.
const AWAKE: u64 = 1;
const ONE_REQUEST: u64 = 2;

/// What the sender is about to free.
#[derive(Clone, Copy, PartialEq)]
pub enum Stale {
    Pages,
    Tables,
}

/// The CPUs that have one page table loaded, one bit each.
#[derive(Default)]
pub struct Users(AtomicU32);

impl Users {
    /// Call it before loading the table. Either a sender sees the bit, or this CPU sees the sender's changes.
    #[inline]
    pub fn join(&self, cpu: usize) {
        self.0.fetch_or(1 << cpu, Relaxed);
        fence(SeqCst);
    }

    /// Call it after loading another table.
    #[inline]
    pub fn leave(&self, cpu: usize) {
        self.0.fetch_and(!(1 << cpu), Release);
    }

    /// Call it after changing the table.
    #[inline]
    pub fn others(&self, cpu: usize) -> u32 {
        fence(SeqCst);
        self.0.load(Acquire) & !(1 << cpu)
    }
}

#[derive(Default)]
pub struct Mailbox {
    /// The count of requests and the `AWAKE` bit, in one word so that a request cannot slip past a CPU that wakes.
    pub(super) requests: AtomicU64,
    /// The count as it was before the last flush. Only the mailbox's CPU writes it.
    pub(super) answered: AtomicU64,
}

/// The hardware, as one CPU sees it.
pub trait Cpu {
    fn number(&self) -> usize;
    fn mailbox(&self, cpu: usize) -> &Mailbox;
    fn interrupt(&self, cpu: usize);
    fn flush_tlb(&self);
    /// Calls [`answer`] while it waits.
    fn spin_until(&self, is_done: impl FnMut() -> bool);
}

/// Returns once none of `targets` can use a translation that it cached before this call.
pub fn send(cpu: &impl Cpu, targets: u32, stale: Stale) {
    let mut awaited = [0; MAX_CPUS];
    let awaited = &mut awaited[..(u32::BITS - targets.leading_zeros()) as usize];
    for (target, request) in awaited.iter_mut().enumerate().filter(|(target, _)| targets >> target & 1 != 0) {
        let before = cpu.mailbox(target).requests.fetch_add(ONE_REQUEST, AcqRel);
        if before & AWAKE != 0 || stale == Stale::Tables {
            *request = (before & !AWAKE) + ONE_REQUEST;
            cpu.interrupt(target);
        }
    }
    for (target, &request) in awaited.iter().enumerate().filter(|(_, request)| **request != 0) {
        cpu.spin_until(|| cpu.mailbox(target).answered.load(Acquire) >= request);
    }
}

/// Flushes, if another CPU has asked for it.
#[inline]
pub fn answer(cpu: &impl Cpu) {
    let mailbox = cpu.mailbox(cpu.number());
    let requests = mailbox.requests.load(Acquire) & !AWAKE;
    if requests != mailbox.answered.load(Relaxed) {
        cpu.flush_tlb();
        mailbox.answered.store(requests, Release);
    }
}

/// From here until [`wake`], the CPU may use only the kernel's permanent mappings.
#[inline]
pub fn sleep(cpu: &impl Cpu) {
    cpu.mailbox(cpu.number()).requests.fetch_and(!AWAKE, Release);
}

#[inline]
pub fn wake(cpu: &impl Cpu) {
    cpu.mailbox(cpu.number()).requests.fetch_or(AWAKE, Acquire);
    answer(cpu);
}
