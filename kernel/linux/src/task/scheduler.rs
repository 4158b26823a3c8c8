//! Round robin. A thread keeps its processor until it waits or its slice ends, and the timer runs only
//! when something is due: a thread alone is never interrupted.

use super::{State, ThreadId};
use crate::{EXTENDED, Kernel};
use alloc::collections::VecDeque;
use unikiln_hal::{self as hal, MAX_CPUS, smp, time};

pub const SLICE_NANOSECONDS: u64 = 3_000_000;
pub const NEVER: u64 = u64::MAX;
pub const NOBODY: ThreadId = usize::MAX;

#[derive(Default)]
pub struct Scheduler {
    /// The runnable threads that have no processor.
    pub queue: VecDeque<ThreadId>,
    /// The processor that is in the kernel.
    pub(super) cpu: Processor,
    /// A bit for each processor that has been asked to look at its thread or the queue, and for each that is idle.
    pub(super) poked: u32,
    pub(super) sleeping: u32,
}

pub struct Processor {
    /// Whose vector registers and segment bases it holds.
    loaded: Option<ThreadId>,
    loaded_bases: [usize; 2],
    slice_start: u64,
    /// Up to when the current thread's processor time is counted.
    counted_until: u64,
    must_yield: bool,
    /// When the hardware timer fires. It is only ever moved earlier, since setting it costs more than an idle interrupt.
    timer_at: u64,
}

impl Default for Processor {
    fn default() -> Self {
        Self {
            loaded: None,
            loaded_bases: [0; 2],
            slice_start: 0,
            counted_until: 0,
            must_yield: false,
            timer_at: NEVER,
        }
    }
}

impl Kernel {
    /// Chooses the thread to run, finishes the call that it slept in, and delivers its signals.
    /// Returns false if there is none.
    #[inline(never)]
    pub fn prepare_return(&mut self) -> bool {
        while self.needs_attention {
            while EXTENDED && let Some(file) = self.unreleased.pop() {
                self.release_file(file);
            }
            self.pass_on_network_events();
            let must_switch = self.current == NOBODY
                || self.thread().state != State::Runnable
                || self.scheduler.cpu.must_yield;
            if must_switch && !self.switch_thread() {
                return false;
            }
            self.needs_attention = !self.unreleased.is_empty();
            self.attend_to_thread();
        }
        self.load_registers();
        // A sleeper that wakes would not run before the slice ends, so it needs no interrupt until then.
        let slice_end = self.scheduler.cpu.slice_start + SLICE_NANOSECONDS;
        let contended = if self.scheduler.queue.is_empty() { NEVER } else { slice_end };
        self.interrupt_by(contended.min(self.alarms.next_when_busy(slice_end)).min(self.network.deadline()));
        true
    }

    #[inline(always)]
    fn attend_to_thread(&mut self) {
        if EXTENDED && self.thread().is_doomed {
            return self.exit_thread();
        }
        if EXTENDED && self.process().is_stopped {
            // Whatever call it is in goes on once it is continued.
            (self.thread().state, self.needs_attention) = (State::Blocked, true);
            return;
        }
        if self.thread().call.is_waiting {
            self.resume_call();
        }
        if self.thread().state == State::Runnable {
            self.deliver_signals();
        }
    }

    #[inline]
    pub fn yield_now(&mut self) {
        if !self.scheduler.queue.is_empty() || !self.alarms.is_empty() {
            self.reschedule();
        }
    }

    pub fn reschedule(&mut self) {
        (self.scheduler.cpu.must_yield, self.needs_attention) = (true, true);
    }

    /// Makes a processor look again at its thread, or at the queue.
    pub fn poke(&mut self, cpu: usize) {
        if MAX_CPUS > 1 && cpu != smp::current_cpu() && self.scheduler.poked & 1 << cpu == 0 {
            self.scheduler.poked |= 1 << cpu;
            self.scheduler.sleeping &= !(1 << cpu);
            smp::poke(cpu);
        }
    }

    #[inline(never)]
    pub fn handle_interrupts(&mut self) {
        let now = self.take_interrupts();
        let cpu = &mut self.scheduler.cpu;
        cpu.must_yield = !self.scheduler.queue.is_empty() && now >= cpu.slice_start + SLICE_NANOSECONDS;
        self.needs_attention = true;
    }

    pub fn take_interrupts(&mut self) -> u64 {
        let (interrupts, now) = (hal::take_interrupts(), time::now());
        if interrupts.timer {
            self.scheduler.cpu.timer_at = NEVER;
        }
        if EXTENDED && interrupts.power_button {
            self.press_power_button();
        }
        self.network_interrupt(interrupts.network, now);
        self.ring_alarms(now);
        now
    }

    fn switch_thread(&mut self) -> bool {
        self.scheduler.cpu.must_yield = false;
        let now = self.count_cpu_time();
        self.ring_alarms(now);
        self.give_up_processor();
        self.poll_network();
        let (queue, cpu) = (&mut self.scheduler.queue, smp::current_cpu());
        let next = match MAX_CPUS {
            1 => queue.pop_front(),
            _ => queue
                .iter()
                .position(|&id| self.threads[id].affinity & 1 << cpu != 0)
                .and_then(|at| queue.remove(at)),
        };
        next.map(|next| self.take_processor(next, now)).is_some()
    }

    #[inline(always)]
    pub fn take_processor(&mut self, id: ThreadId, now: u64) {
        let thread = &mut self.threads[id];
        hal::counts::THREAD_SWITCHES.add(1);
        thread.cpu = Some(smp::current_cpu() as u8);
        (self.current, self.current_process, self.current_space) = (id, thread.process, thread.space);
        (self.scheduler.cpu.slice_start, self.scheduler.cpu.counted_until) = (now, now);
        self.memory().activate();
    }

    #[inline(always)]
    fn give_up_processor(&mut self) {
        let id = core::mem::replace(&mut self.current, NOBODY);
        let Some(thread) = self.threads.get_mut(id) else { return };
        thread.cpu = None;
        match thread.state {
            State::Runnable => self.scheduler.queue.push_back(id),
            State::Blocked => {}
            State::Exited => {
                self.scheduler.cpu.loaded.take_if(|loaded| *loaded == id);
                self.remove_thread(id);
            }
        }
        // Another processor may be the next to run it.
        if MAX_CPUS > 1 {
            self.save_vectors();
        }
    }

    /// Sleeps until something happens, or until `limit`. Returns the time.
    pub fn idle(&mut self, limit: u64) -> u64 {
        if self.prepare_to_sleep(limit) {
            hal::idle();
        }
        self.take_interrupts()
    }

    /// Returns false if that turns up work.
    pub fn prepare_to_sleep(&mut self, limit: u64) -> bool {
        let waiting = self.scheduler.queue.len();
        self.flush_network();
        let may_sleep =
            self.scheduler.queue.len() == waiting && self.unreleased.is_empty() && self.quiet_network();
        if may_sleep {
            self.interrupt_by(self.alarms.next().min(self.network.deadline()).min(limit));
        }
        may_sleep
    }

    #[inline]
    pub fn interrupt_by(&mut self, deadline: u64) {
        if deadline < self.scheduler.cpu.timer_at {
            self.scheduler.cpu.timer_at = deadline;
            time::set_timer(deadline);
        }
    }

    /// Brings the current thread's processor time up to date, and returns the time.
    #[inline]
    pub fn count_cpu_time(&mut self) -> u64 {
        let now = time::now();
        if let Some(thread) = self.threads.get_mut(self.current) {
            let used = now.saturating_sub(core::mem::replace(&mut self.scheduler.cpu.counted_until, now));
            thread.cpu_nanoseconds += used;
            self.process().cpu_nanoseconds += used;
        }
        now
    }

    #[inline]
    fn load_registers(&mut self) {
        if self.scheduler.cpu.loaded != Some(self.current) {
            self.save_vectors();
            self.thread().vectors.load();
            self.scheduler.cpu.loaded = Some(self.current);
        }
        let bases = self.thread().segment_bases;
        hal::set_segment_bases(core::mem::replace(&mut self.scheduler.cpu.loaded_bases, bases), bases);
    }

    /// Makes the current thread's `vectors` current, so that they can be read or changed.
    pub fn unload_vectors(&mut self) {
        self.save_vectors();
        self.needs_attention = true;
    }

    #[inline]
    fn save_vectors(&mut self) {
        if let Some(loaded) = self.scheduler.cpu.loaded.take() {
            self.threads[loaded].vectors.save();
        }
    }
}
