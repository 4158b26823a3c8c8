//! A thread's own state, and what the kernel does on its behalf.
//!
//! A [`Task`] belongs to the CPU that runs it, so it needs no lock. It is also the only way to resolve a fault or to
//! wait. The layers below it own the spin locks and cannot name it, so neither can happen under one of those locks.

mod context;
mod descriptors;
mod exception;
pub mod exec;
mod exit;
mod fault;
mod frame;
mod paths;
mod rseq;
mod signals;
pub mod tracee;
pub mod transfer;
pub mod user;
pub mod wait;
#[cfg_attr(not(feature = "network"), allow(dead_code, reason = "it is for rings"))]
pub mod work;

use crate::futex::Waiter;
use crate::gated::Gated;
use crate::memory::AddressSpace;
use crate::process::{Process, Thread};
use crate::sched::{cpu, run_queue};
use alloc::boxed::Box;
use unikiln_hal::sync::Shared;
use unikiln_hal::{Registers, VectorState};

#[repr(C)]
pub struct Task {
    pub registers: Registers,
    pub thread: Shared<Thread>,
    pub process: Shared<Process>,
    /// Active while the task runs.
    pub memory: Shared<AddressSpace>,
    /// Whether its calls take the slow path, for a trace, a profile, a tracer or a filter. It may be set needlessly.
    pub is_observed: Gated<bool>,
    pub signals: signals::State,
    /// FS and GS. A change takes effect once the CPU is told that it needs attention.
    pub segment_bases: [usize; 2],
    /// The word that is cleared, and woken as a futex, when the thread exits.
    pub clear_tid_at: usize,
    pub habit: run_queue::Habit,
    pub rseq: Gated<rseq::Registration>,
    pub work: Gated<work::State>,
    pub keyring: Gated<Option<Shared<crate::keys::Anchor>>>,
    #[cfg(feature = "network")]
    pub batch: wait::Batch,
    /// Stale while the CPU's own registers hold the state.
    vectors: VectorState,
    are_vectors_loaded: bool,
    wait: wait::State,
    futex_waiter: Shared<Waiter>,
    pub tracee: Gated<tracee::State>,
}

impl Task {
    pub fn new(thread: Shared<Thread>, memory: Shared<AddressSpace>) -> Box<Self> {
        Box::new(Self {
            registers: Registers::default(),
            process: thread.process.clone(),
            futex_waiter: Waiter::new(thread.waker.clone()),
            thread,
            memory,
            is_observed: Gated::default(),
            signals: signals::State::default(),
            segment_bases: [0; 2],
            clear_tid_at: 0,
            habit: run_queue::Habit::default(),
            rseq: Gated::default(),
            work: Gated::default(),
            keyring: Gated::default(),
            #[cfg(feature = "network")]
            batch: wait::Batch::default(),
            vectors: VectorState::default(),
            are_vectors_loaded: false,
            wait: wait::State::default(),
            tracee: Gated::default(),
        })
    }

    /// Makes a new task runnable.
    pub fn start(self: Box<Self>) {
        let waker = self.thread.waker.clone();
        waker.store_context(self);
        run_queue::add_woken(waker);
    }

    /// The floating-point and vector registers, to read or to change.
    pub fn vectors(&mut self) -> &mut VectorState {
        self.save_vectors();
        cpu::need_attention();
        &mut self.vectors
    }

    #[inline]
    pub fn save_vectors(&mut self) {
        if core::mem::take(&mut self.are_vectors_loaded) {
            self.vectors.save();
        }
    }

    #[inline]
    pub fn load_vectors(&mut self) {
        if !core::mem::replace(&mut self.are_vectors_loaded, true) {
            self.vectors.load();
        }
    }
}
