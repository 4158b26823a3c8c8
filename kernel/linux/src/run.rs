//! The loop that each CPU runs: run a thread until it traps, handle the trap, and see to whatever that has left to do.
//!
//! After most system calls nothing is left, which one flag tells. Kernel code is never preempted.

use crate::gated::Gated;
use crate::process::{clock, power_button, usage::Sampler};
use crate::sched::{NEVER, SLICE_NANOSECONDS, Waker, alarms, cpu, jobs, parking, run_queue};
use crate::task::Task;
use crate::{PROCESSES, SMP, VOLUMES, file, network, profile, report, syscall, volumes};
use alloc::boxed::Box;
use linux_raw_sys::general::RLIMIT_CPU;
use unikiln_hal::{self as hal, Trap, counts, park, smp, time};

/// A CPU enters this again, on a new stack, when a call parks and there is no spare one.
#[inline(never)]
pub fn run(_cpu: usize) -> ! {
    let mut scheduler = Scheduler::default();
    let mut task = scheduler.next_task();
    loop {
        if cpu::needs_attention() {
            task = scheduler.attend(task);
        }
        match hal::run_user(&mut task.registers) {
            Trap::Syscall if task.is_observed.get() != Some(&true) => syscall::run(&mut task),
            trap => scheduler.handle(&mut task, trap),
        }
    }
}

/// Whether the boot has asked for anything that the fast path leaves out.
pub fn observes_all_calls() -> bool {
    report::traces_calls() || profile::is_on()
}

/// What one CPU remembers from one trap to the next.
#[derive(Default)]
pub struct Scheduler {
    slice_end: u64,
    /// Whether the thread has waited for something since it last used up a slice.
    has_waited: bool,
    sampler: Gated<Sampler>,
    /// The FS and GS bases that the CPU holds.
    segment_bases: [usize; 2],
}

impl Scheduler {
    #[inline(never)]
    fn handle(&mut self, task: &mut Task, trap: Trap) {
        if task.thread.has_tracing() {
            task.disarm_traps(trap);
        }
        profile::account(Some(task), profile::PROGRAM);
        let number = task.registers.rax;
        match trap {
            Trap::Syscall => {
                counts::SYSTEM_CALLS.add(1);
                if PROCESSES {
                    *task.is_observed = observes_all_calls() || task.thread.is_watched();
                    syscall::watched::enter(task);
                } else {
                    syscall::run_slowly(task);
                }
            }
            Trap::Interrupt => {
                let hands_off = run_queue::set_hands_off(false);
                let now = take_interrupts();
                if now >= self.slice_end && run_queue::is_contended() {
                    cpu::reschedule();
                }
                if PROCESSES {
                    self.sampler.on_interrupt(now, &task.thread, &task.registers);
                    if task.process.limits.soft(RLIMIT_CPU) != usize::MAX {
                        task.process.enforce_cpu_limit();
                    }
                }
                run_queue::set_hands_off(hands_off);
                cpu::need_attention();
            }
            Trap::PageFault { address, access } => {
                if PROCESSES {
                    self.sampler.fault_at = task.registers.rip;
                    task.thread.meter.faults.add_one();
                }
                task.handle_page_fault(address, access);
                if VOLUMES && cpu::needs_attention() {
                    // Other threads may have run while it waited for the disk.
                    task.restart_sequence();
                }
            }
            Trap::Exception => task.handle_exception(),
        }
        // Finding a call's name takes longer than most calls, so it waits until a sample needs it.
        profile::account_with(Some(task), || match trap {
            Trap::Syscall => syscall::name(number),
            Trap::Interrupt => profile::INTERRUPT,
            Trap::PageFault { .. } | Trap::Exception => "page fault",
        });
    }

    /// Returns a task that is ready for its program: it has finished the call that it slept in, and has its signals.
    #[inline(never)]
    pub fn attend(&mut self, mut task: Box<Task>) -> Box<Task> {
        while cpu::needs_attention() {
            if let parked @ 1.. = parking::take_time_parked() {
                (self.slice_end, self.has_waited) = (self.slice_end + parked, true);
            }
            let may_stay = task.thread.waker.affinity().contains(smp::current_cpu());
            if cpu::take_yield_request() | task.is_blocked() | !may_stay | self.gives_way_to_call() {
                if !task.is_blocked() {
                    task.restart_sequence();
                }
                task = self.switch(task);
            }
            tidy();
            cpu::clear_attention();
            task.thread.waker.acknowledge();
            task.leave_queues();
            if SMP && !task.thread.waker.affinity().contains(smp::current_cpu()) || self.gives_way_to_call() {
                cpu::need_attention();
            }
            if task.thread.is_watched() {
                *task.is_observed = true;
                if task.thread.has_tsc_faulting() {
                    hal::set_tsc_faulting(true);
                }
                if task.thread.has_tracing() && syscall::watched::attend_tracee(&mut task) {
                    continue;
                }
            }
            if !task.thread.is_alive() {
                task = self.replace(task);
            } else if task.process.is_stopped() {
                task.suspend();
                cpu::need_attention();
            } else {
                task.run_work();
                if task.last_wait().is_some() {
                    syscall::run_slowly(&mut task);
                }
                if !task.is_blocked() {
                    task.deliver_signals();
                    task.publish_cpu();
                }
            }
        }
        profile::account(Some(&task), profile::BETWEEN_THREADS);
        task.load_vectors();
        hal::set_segment_bases(
            core::mem::replace(&mut self.segment_bases, task.segment_bases),
            task.segment_bases,
        );
        self.set_timer();
        task
    }

    /// Whether a parked call that is ready takes the CPU at once. A thread that has just waited is likely to wait again
    /// soon, so it keeps the CPU until then, or to the end of its slice. That saves two switches of address space.
    #[inline(always)]
    fn gives_way_to_call(&self) -> bool {
        park::has_ready() && !self.has_waited
    }

    /// A thread alone is interrupted only for what is due, and once a second so that the clock can follow the host's.
    #[inline]
    fn set_timer(&mut self) {
        let slice_end = self.slice_end;
        let since = slice_end.saturating_sub(SLICE_NANOSECONDS);
        let sample_at = self.sampler.get_mut().map_or(NEVER, |sampler| sampler.deadline(since));
        let preempt_at = if run_queue::is_contended() { slice_end } else { NEVER - 1 };
        let due = alarms::next_when_busy(slice_end).min(network::deadline()).min(profile::deadline());
        cpu::interrupt_by(preempt_at.min(due).min(sample_at));
    }

    /// For a task that has blocked, or whose turn is over. Returns the next to run, which may be the same.
    fn switch(&mut self, mut task: Box<Task>) -> Box<Task> {
        let mut now = time::now();
        task.thread.waker.stop_clock(now);
        parking::set_running(None);
        task.habit.learn(now);
        run_queue::set_hands_off(task.is_blocked());
        look_for_work(now);
        // With one CPU nothing else could take the task. So it stays until another is runnable, with its registers loaded.
        let is_asleep = |task: &Task| task.is_blocked() && !task.thread.waker.is_woken();
        while !SMP && is_asleep(&task) && !run_queue::is_contended() {
            now = idle(Some(&task.thread.waker));
        }
        let waker = &task.thread.waker;
        if !is_asleep(&task) && !run_queue::is_contended() && waker.affinity().contains(smp::current_cpu()) {
            self.start_slice(&task, now);
            return task;
        }
        let (waker, is_blocked) = (waker.clone(), task.is_blocked());
        if PROCESSES && !is_blocked {
            task.thread.meter.preemptions.add_one();
        }
        task.save_vectors();
        waker.store_context(task);
        if is_blocked {
            waker.block()
        } else {
            run_queue::add_preempted(waker)
        }
        self.take_task(now)
    }

    /// For a task that must exit.
    #[cold]
    fn replace(&mut self, task: Box<Task>) -> Box<Task> {
        task.thread.waker.stop_clock(time::now());
        parking::set_running(None);
        run_queue::set_hands_off(true);
        task.exit();
        self.next_task()
    }

    /// For a CPU that has no task.
    pub fn next_task(&mut self) -> Box<Task> {
        let now = time::now();
        look_for_work(now);
        self.take_task(now)
    }

    #[inline]
    fn take_task(&mut self, mut now: u64) -> Box<Task> {
        let task: Box<Task> = loop {
            while park::has_ready() || parking::is_write_back_due() || jobs::is_due() {
                // Each returns when the stack is next needed, which may be much later.
                if park::has_ready() {
                    park::resume_ready()
                } else if jobs::is_due() {
                    jobs::run_next()
                } else {
                    volumes::write_back()
                }
                now = time::now();
                look_for_work(now);
            }
            match run_queue::take_next() {
                Some(waker) => break waker.take_context(),
                None => now = idle(None),
            }
        };
        counts::THREAD_SWITCHES.add(1);
        cpu::set_current_tid(task.thread.tid());
        cpu::need_attention();
        task.memory.activate();
        self.start_slice(&task, now);
        task
    }

    #[inline(always)]
    fn start_slice(&mut self, task: &Task, now: u64) {
        self.slice_end = now + run_queue::slice_for(&task.thread.waker);
        if VOLUMES {
            self.has_waited = task.is_blocked();
        }
        task.thread.waker.start_clock(now);
        parking::set_running(Some(&task.thread.waker));
        task.habit.apply();
    }
}

/// Does the work that was put off because a lock was held.
#[inline]
fn tidy() {
    loop {
        file::finish_closing();
        network::deliver_events();
        if !cpu::run_deferred() {
            return file::finish_closing();
        }
    }
}

/// Wakes the threads whose waits have ended meanwhile.
#[inline]
fn look_for_work(now: u64) {
    alarms::ring_due(now);
    network::poll();
    tidy();
}

/// Sends what programs have written and, unless that wakes a thread, halts until an interrupt. Returns the time.
/// `held` is a blocked thread that is still on this CPU.
#[inline(never)]
fn idle(held: Option<&Waker>) -> u64 {
    run_queue::set_hands_off(true);
    network::flush();
    tidy();
    if !run_queue::is_contended() && !held.is_some_and(Waker::is_woken) && network::quiet() {
        cpu::interrupt_by(alarms::next().min(network::deadline()).min(profile::idle_deadline()));
        profile::account(None, profile::BETWEEN_THREADS);
        run_queue::halt();
        profile::account(None, profile::IDLE);
    }
    let now = take_interrupts();
    profile::account(None, profile::INTERRUPT);
    tidy();
    now
}

/// Returns the time.
fn take_interrupts() -> u64 {
    let (interrupts, now) = (cpu::take_interrupts(), time::now());
    if time::follow_host(now) {
        clock::note_step();
        network::probe_peers();
    }
    power_button::handle(interrupts);
    file::channel::handle_interrupt();
    network::handle_interrupt(interrupts.network, now);
    alarms::ring_due(now);
    now
}
