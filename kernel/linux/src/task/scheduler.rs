//! Round robin. A thread keeps the processor until it waits or its slice ends, and the timer runs only
//! when something is due: a thread alone is never interrupted.

use super::{State, ThreadId};
use crate::Kernel;
use alloc::collections::VecDeque;
use unikiln_hal::{self as hal, time};

const SLICE_NANOSECONDS: u64 = 3_000_000;
pub const NEVER: u64 = u64::MAX;

pub struct Scheduler {
    /// Runnable threads, the current one aside.
    pub queue: VecDeque<ThreadId>,
    /// Whose vector registers and segment bases the processor holds.
    loaded: Option<ThreadId>,
    loaded_bases: [usize; 2],
    slice_start: u64,
    /// Up to when the current thread's processor time is counted. `NEVER` between threads.
    counted_until: u64,
    must_yield: bool,
    /// When the hardware timer fires. It is only ever moved earlier, since setting it costs more than an idle interrupt.
    timer_at: u64,
}

impl Default for Scheduler {
    fn default() -> Self {
        let now = time::now();
        Self {
            queue: VecDeque::new(),
            loaded: None,
            loaded_bases: [0; 2],
            slice_start: now,
            counted_until: now,
            must_yield: false,
            timer_at: NEVER,
        }
    }
}

impl Kernel {
    /// Chooses the thread to run, finishes the call that it slept in, and delivers its signals.
    #[inline(never)]
    pub fn prepare_return(&mut self) {
        while core::mem::take(&mut self.needs_attention) {
            self.pass_on_network_events();
            if self.thread().state != State::Runnable || self.scheduler.must_yield {
                self.switch_thread();
            }
            if self.thread().call.is_waiting {
                self.resume_call();
            }
            if self.thread().state == State::Runnable {
                self.deliver_signals();
            }
        }
        self.load_registers();
        // A sleeper that wakes would not run before the slice ends, so it needs no interrupt until then.
        let slice_end = self.scheduler.slice_start + SLICE_NANOSECONDS;
        let contended = if self.scheduler.queue.is_empty() { NEVER } else { slice_end };
        self.interrupt_by(contended.min(self.alarms.next_when_busy(slice_end)).min(self.network.deadline()));
    }

    pub fn yield_now(&mut self) {
        if !self.scheduler.queue.is_empty() || !self.alarms.is_empty() {
            (self.scheduler.must_yield, self.needs_attention) = (true, true);
        }
    }

    #[inline(never)]
    pub fn handle_interrupts(&mut self) {
        let now = self.take_interrupts();
        self.scheduler.must_yield =
            !self.scheduler.queue.is_empty() && now >= self.scheduler.slice_start + SLICE_NANOSECONDS;
        self.needs_attention = true;
    }

    fn take_interrupts(&mut self) -> u64 {
        let (interrupts, now) = (hal::take_interrupts(), time::now());
        if interrupts.timer {
            self.scheduler.timer_at = NEVER;
        }
        self.network_interrupt(interrupts.network, now);
        self.ring_alarms(now);
        now
    }

    fn switch_thread(&mut self) {
        self.scheduler.must_yield = false;
        let mut now = self.count_cpu_time();
        self.scheduler.counted_until = NEVER;
        let previous = self.current;
        let state = self.threads[previous].state;
        self.ring_alarms(now);
        if state == State::Runnable {
            self.scheduler.queue.push_back(previous);
        }
        self.poll_network();
        self.current = loop {
            match self.scheduler.queue.pop_front() {
                Some(next) => break next,
                None => now = self.idle(NEVER),
            }
        };
        (self.scheduler.slice_start, self.scheduler.counted_until) = (now, now);
        if state == State::Exited {
            self.scheduler.loaded.take_if(|loaded| *loaded == previous);
            self.threads.remove(previous);
        }
        self.current_process = self.thread().process;
        self.process().memory.activate();
    }

    /// Sleeps until something happens, or until `limit`. Returns the time.
    pub fn idle(&mut self, limit: u64) -> u64 {
        if self.quiet_network() && self.scheduler.queue.is_empty() {
            self.interrupt_by(self.alarms.next().min(self.network.deadline()).min(limit));
            hal::idle();
        }
        self.take_interrupts()
    }

    fn interrupt_by(&mut self, deadline: u64) {
        if deadline < self.scheduler.timer_at {
            self.scheduler.timer_at = deadline;
            time::set_timer(deadline);
        }
    }

    /// Brings the current thread's processor time up to date, and returns the time.
    pub fn count_cpu_time(&mut self) -> u64 {
        let now = time::now();
        let used = now.saturating_sub(self.scheduler.counted_until);
        self.scheduler.counted_until += used;
        self.thread().cpu_nanoseconds += used;
        self.process().cpu_nanoseconds += used;
        now
    }

    fn load_registers(&mut self) {
        if self.scheduler.loaded != Some(self.current) {
            self.save_vectors();
            self.thread().vectors.load();
            self.scheduler.loaded = Some(self.current);
        }
        let bases = self.thread().segment_bases;
        hal::set_segment_bases(core::mem::replace(&mut self.scheduler.loaded_bases, bases), bases);
    }

    /// Makes every thread's `vectors` current, so that they can be read or changed.
    pub fn unload_vectors(&mut self) {
        self.save_vectors();
        self.needs_attention = true;
    }

    fn save_vectors(&mut self) {
        if let Some(loaded) = self.scheduler.loaded.take() {
            self.threads[loaded].vectors.save();
        }
    }
}
