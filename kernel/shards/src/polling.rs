//! When the stacks run.
//!
//! Telling the device about frames costs as much as handling many, so both directions are batched. While frames come
//! and go the kernel polls: whenever a program asks for events, before a CPU idles, and at the latest after a short
//! delay. Once a poll finds nothing, it asks for an interrupt. Loopback is delivered at once, and needs no device.
//!
//! A CPU that leaves output or an earlier timer in a shard sees to it itself. So no CPU has to wake another.

use unikiln_hal::sync::{AtomicU64, SpinGuard};
use unikiln_net::FlushNeed;

use crate::{IS_SHARDED, Kernel, NEVER, Network, State};

/// The longest that a frame waits, in either direction, for a program that neither waits nor asks for events.
const BATCH_NANOSECONDS: u64 = 1_000_000;

/// Only its own CPU uses it.
pub struct Cpu {
    /// When to poll next, or `NEVER` if this CPU has left that to an interrupt.
    poll_at: AtomicU64,
    /// No later than the deadline of any shard whose timekeeper this CPU is.
    timers_at: AtomicU64,
    /// A bit for each shard in which it has left output.
    unflushed: AtomicU64,
}

impl Cpu {
    pub fn new() -> Self {
        Self {
            poll_at: AtomicU64::new(NEVER),
            timers_at: AtomicU64::new(NEVER),
            unflushed: AtomicU64::new(0),
        }
    }
}

impl<K: Kernel> Network<K> {
    /// Starts DHCP and IPv6.
    pub fn start(&self) {
        self.with_interface(|stack| stack.start_ipv6());
        self.run(1, K::now());
        self.poll_by(0);
    }

    /// When this CPU must next call [`Self::on_interrupt`].
    #[inline]
    pub fn deadline(&self) -> u64 {
        let cpu = self.cpu();
        cpu.poll_at.load().min(cpu.timers_at.load())
    }

    /// For any interrupt. `is_from_device` if the device's is among them.
    #[inline]
    pub fn on_interrupt(&self, is_from_device: bool, now: u64) {
        if is_from_device {
            self.acknowledge_interrupt();
        }
        if is_from_device || self.deadline() <= now {
            self.serve_interrupt(now);
        }
    }

    #[inline(never)]
    fn serve_interrupt(&self, now: u64) {
        let is_busy = self.has_work();
        self.cpu().poll_at.store(NEVER);
        self.run(self.take_due_shards(now), now);
        if is_busy || !self.request_interrupt() {
            self.poll_by(now + BATCH_NANOSECONDS);
        }
    }

    /// Takes in the frames that have arrived, if any.
    #[inline]
    pub fn poll(&self) {
        if self.seems_to_have_frames() {
            self.run(0, K::now());
        }
    }

    /// For a program that has run out of work: sends what has been written on this CPU, too.
    #[inline]
    pub fn flush(&self) {
        if self.has_work() {
            self.run(0, K::now());
        }
    }

    /// Returns whether this CPU may sleep until its deadline. Call [`Self::flush`] first.
    pub fn prepare_to_sleep(&self) -> bool {
        let is_quiet = self.request_interrupt() && self.cpu().unflushed.load() == 0;
        self.cpu().poll_at.store(if is_quiet { NEVER } else { 0 });
        is_quiet
    }

    /// Runs every shard, whichever CPU it waits for.
    #[cold]
    pub fn run_all(&self) {
        self.run(u64::MAX >> (64 - self.shards.len()), K::now());
    }

    /// Frees what the stacks only keep for reuse.
    #[cold]
    pub fn shrink(&self) {
        for shard in 0..self.shards.len() {
            self.with_shard(shard, |state| {
                state.stack.shrink();
                state.trim_watchers();
            });
        }
    }

    #[inline(always)]
    fn cpu(&self) -> &Cpu {
        self.cpus.get(K::current_cpu())
    }

    #[inline(always)]
    fn has_work(&self) -> bool {
        self.cpu().unflushed.load() != 0 || self.seems_to_have_frames()
    }

    fn poll_by(&self, deadline: u64) {
        bring_forward::<K>(&self.cpu().poll_at, deadline);
    }

    fn take_due_shards(&self, now: u64) -> u64 {
        let (mut due, mut next) = (0, NEVER);
        for (index, shard) in self.shards.iter().enumerate() {
            match shard.deadline.load() {
                _ if IS_SHARDED && shard.timekeeper.load() as usize != K::current_cpu() => {}
                deadline if deadline <= now => due |= 1 << index,
                deadline => next = next.min(deadline),
            }
        }
        self.cpu().timers_at.store(next);
        due
    }

    /// Runs `shards`, those that have frames, and those in which this CPU has left output.
    #[inline(never)]
    fn run(&self, shards: u64, now: u64) {
        let (with_frames, mut has_more) = self.steer_frames();
        let mut left = shards | with_frames | self.cpu().unflushed.load();
        self.cpu().unflushed.store(0);
        // Each CPU starts with its own, so that two seldom wait for each other.
        let own = if IS_SHARDED { K::current_cpu() } else { 0 };
        left = left.rotate_right(own as u32);
        while left != 0 {
            let index = if IS_SHARDED { (left.trailing_zeros() as usize + own) % 64 } else { 0 };
            left = if IS_SHARDED { left & (left - 1) } else { 0 };
            let shard = self.shards.get(index);
            let mut state = shard.state.lock();
            has_more |= Self::poll_stack(&mut state.stack, now);
            if shard.deadline.load() <= now {
                shard.deadline.store(NEVER);
                state.trim_watchers();
            }
            if state.stack.take_new_lease() {
                K::on_lease();
            }
            self.publish(index, &mut state);
        }
        self.kick();
        if has_more {
            self.poll_by(now);
        }
    }

    /// Unlocks a shard after a socket call, and sees to what the call has left in it.
    #[inline(always)]
    pub(crate) fn release(&self, index: usize, mut state: SpinGuard<'_, State<K>>) {
        if state.stack.flush_need() != FlushNeed::Now && !state.stack.has_events() {
            self.release_quietly(index, state);
        } else if let Some(now) = self.follow_up(index, &mut state) {
            drop(state);
            self.run(0, now);
        }
    }

    /// As [`Self::release`], but gives no events. Its caller may hold locks that those take, or be about to wait for one.
    #[inline(always)]
    pub(crate) fn release_quietly(&self, index: usize, state: SpinGuard<'_, State<K>>) {
        if state.stack.flush_need() != FlushNeed::None {
            self.flush_soon(index);
        }
    }

    #[inline(always)]
    fn flush_soon(&self, index: usize) {
        let cpu = self.cpu();
        cpu.unflushed.store(cpu.unflushed.load() | 1 << if IS_SHARDED { index } else { 0 });
        if cpu.poll_at.load() == NEVER {
            self.start_polling();
        }
    }

    #[inline(never)]
    fn start_polling(&self) {
        self.poll_by(K::now() + BATCH_NANOSECONDS);
    }

    /// Returns the time if frames were sent, of which the device must be told.
    #[inline(never)]
    fn follow_up(&self, index: usize, state: &mut State<K>) -> Option<u64> {
        if state.stack.flush_need() == FlushNeed::Now {
            let (now, sent) = (K::now(), state.stack.frames_sent());
            state.stack.flush(now);
            self.publish(index, state);
            return (state.stack.frames_sent() != sent).then_some(now);
        }
        if state.stack.flush_need() == FlushNeed::Soon {
            self.flush_soon(index);
        }
        state.deliver_events();
        None
    }

    /// Passes on what a flush has brought about.
    #[inline(never)]
    fn publish(&self, index: usize, state: &mut State<K>) {
        if state.stack.has_handoffs() {
            self.hand_over(state);
        }
        state.deliver_events();
        // A deadline that has moved back is left until it passes. Most timers are stopped long before they are due.
        let (shard, deadline) = (self.shards.get(index), state.stack.next_deadline().unwrap_or(NEVER));
        if deadline < shard.deadline.load() {
            shard.deadline.store(deadline);
            if IS_SHARDED {
                shard.timekeeper.store(K::current_cpu() as u32);
            }
            bring_forward::<K>(&self.cpu().timers_at, deadline);
        }
    }

    #[cold]
    fn hand_over(&self, first: &mut State<K>) {
        let now = K::now();
        for (index, shard) in self.shards.iter().enumerate().skip(1) {
            let mut state = shard.state.lock_nested();
            first.stack.hand_over(&mut state.stack);
            state.stack.flush(now);
            self.publish(index, &mut state);
        }
        first.stack.clear_handoffs();
        self.kick();
    }
}

#[inline(always)]
fn bring_forward<K: Kernel>(time: &AtomicU64, deadline: u64) {
    if deadline < time.load() {
        time.store(deadline);
        K::interrupt_by(deadline);
    }
}
