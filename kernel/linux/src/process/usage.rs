//! What threads and processes have used, for `getrusage`, `times`, `wait4` and `/proc`.
//!
//! A thread's CPU time is exact. As on Linux, its split into user and system time comes from sampling. The samples cost
//! an interrupt each, so they are taken only for a while after some program has asked.

use super::{Process, Thread};
use crate::sched::{NEVER, cpu};
use crate::time::{SECOND, TICK_NANOSECONDS};
use unikiln_hal::sync::{AtomicU64, Rank, SpinLock};
use unikiln_hal::time;

const SAMPLING_NANOSECONDS: u64 = 60 * SECOND;

/// When sampling stops, or 0.
static SAMPLE_UNTIL: AtomicU64 = AtomicU64::new(0);
/// Of the processes that ended with nobody to wait for them.
static UNCLAIMED: SpinLock<Usage> = SpinLock::new(Rank::Leaf, Usage::NONE);

#[derive(Clone, Copy)]
pub struct Usage {
    pub user_nanoseconds: u64,
    pub system_nanoseconds: u64,
    pub peak_pages: u64,
    pub faults: u64,
    /// How often it has given up its CPU to wait, and how often it has lost it.
    pub waits: u64,
    pub preemptions: u64,
}

impl Usage {
    pub const NONE: Self = Self {
        user_nanoseconds: 0,
        system_nanoseconds: 0,
        peak_pages: 0,
        faults: 0,
        waits: 0,
        preemptions: 0,
    };

    pub fn plus(self, other: Self) -> Self {
        Self {
            user_nanoseconds: self.user_nanoseconds + other.user_nanoseconds,
            system_nanoseconds: self.system_nanoseconds + other.system_nanoseconds,
            peak_pages: self.peak_pages.max(other.peak_pages),
            faults: self.faults + other.faults,
            waits: self.waits + other.waits,
            preemptions: self.preemptions + other.preemptions,
        }
    }

    /// User and system time, in the unit of `clock_t`.
    pub fn ticks(self) -> [u64; 2] {
        [self.user_nanoseconds, self.system_nanoseconds].map(|time| time / TICK_NANOSECONDS)
    }

    /// Of all the processes that there have been.
    pub fn of_machine() -> Self {
        let unclaimed = *UNCLAIMED.lock();
        super::processes().fold(unclaimed, |sum, process| sum.plus(process.usage_with_children()))
    }
}

/// A count that only its own thread adds to, and so needs no atomic instruction.
#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    #[inline(always)]
    pub fn add_one(&self) {
        self.0.store(self.0.load() + 1);
    }
}

pub struct Meter {
    pub faults: Count,
    pub waits: Count,
    pub preemptions: Count,
    /// The samples that found it in its program, and in the kernel.
    samples: [Count; 2],
    /// The user and system time that were last given out. Neither may go back.
    reported: SpinLock<[u64; 2]>,
}

impl Default for Meter {
    fn default() -> Self {
        let [faults, waits, preemptions] = Default::default();
        Self {
            faults,
            waits,
            preemptions,
            samples: Default::default(),
            reported: SpinLock::new(Rank::Leaf, [0; 2]),
        }
    }
}

impl Thread {
    /// All but the peak, which is the process's.
    pub fn usage(&self) -> Usage {
        let (meter, mut reported) = (&*self.meter, self.meter.reported.lock());
        let total = self.waker.cpu_nanoseconds().max(reported[0] + reported[1]);
        let [in_program, in_kernel] = meter.samples.each_ref().map(|count| count.0.load());
        let share = (in_kernel << 16).checked_div(in_program + in_kernel).unwrap_or(0);
        let system = ((total >> 16) * share).clamp(reported[1], total - reported[0]);
        *reported = [total - system, system];
        Usage {
            user_nanoseconds: total - system,
            system_nanoseconds: system,
            peak_pages: 0,
            faults: meter.faults.0.load(),
            waits: meter.waits.0.load(),
            preemptions: meter.preemptions.0.load(),
        }
    }
}

/// What a process remembers of its threads and children that have gone.
pub struct Ledger(SpinLock<Entries>);

struct Entries {
    own: Usage,
    /// Those that it has waited for, and theirs.
    children: Usage,
    last_name: [u8; 16],
}

impl Default for Ledger {
    fn default() -> Self {
        Self(SpinLock::new(
            Rank::Leaf,
            Entries { own: Usage::NONE, children: Usage::NONE, last_name: [0; 16] },
        ))
    }
}

impl Ledger {
    pub(super) fn add_thread(&self, thread: &Thread) {
        let (usage, name) = (thread.usage(), *thread.name.lock());
        let mut entries = self.0.lock();
        entries.own = entries.own.plus(usage);
        if thread.tid() == thread.process.pid {
            entries.last_name = name;
        }
    }

    pub(super) fn note_peak(&self, pages: usize) {
        let own = &mut self.0.lock().own;
        own.peak_pages = own.peak_pages.max(pages as u64);
    }

    /// The name that its first thread had at its end.
    pub fn last_name(&self) -> [u8; 16] {
        self.0.lock().last_name
    }
}

impl Process {
    pub fn usage(&self) -> Usage {
        self.memory().inspect(|memory| {
            let peak = memory.lock().peak_pages();
            self.ledger.note_peak(peak);
        });
        let state = self.signals.lock();
        let gone = self.ledger.0.lock().own;
        state.threads.iter().fold(gone, |sum, thread| sum.plus(thread.usage()))
    }

    pub fn children_usage(&self) -> Usage {
        self.ledger.get().map_or(Usage::NONE, |ledger| ledger.0.lock().children)
    }

    pub fn usage_with_children(&self) -> Usage {
        self.usage().plus(self.children_usage())
    }

    /// For a process that is reaped. `heir` is its parent, if that has waited for it.
    pub(super) fn bequeath_usage(&self, heir: Option<&Self>) {
        let used = self.usage_with_children();
        let add = |sum: &mut Usage| *sum = sum.plus(used);
        heir.map_or_else(|| add(&mut UNCLAIMED.lock()), |heir| add(&mut heir.ledger.0.lock().children));
    }
}

/// For a call that gives out user and system time.
pub fn keep_sampling() {
    if SAMPLE_UNTIL.swap(time::now() + SAMPLING_NANOSECONDS) == 0 {
        cpu::need_attention();
    }
}

/// One CPU's sampling.
#[derive(Default)]
pub struct Sampler {
    due: u64,
    /// Where the last page fault was.
    pub fault_at: usize,
}

impl Sampler {
    /// When to interrupt the thread that has had this CPU since `since`.
    #[inline(always)]
    pub fn deadline(&mut self, since: u64) -> u64 {
        if SAMPLE_UNTIL.load() == 0 {
            return NEVER;
        }
        if self.due <= since {
            self.due = (time::now() + 1).next_multiple_of(TICK_NANOSECONDS);
        }
        self.due
    }

    /// For an interrupt of a program. One that came while the kernel ran is taken as the program goes on: just after
    /// a system call, which leaves its address in `rcx`, or at the instruction that faulted.
    #[inline]
    pub fn on_interrupt(&mut self, now: u64, thread: &Thread, registers: &unikiln_hal::Registers) {
        if self.due != 0 && now >= self.due {
            self.due = 0;
            let was_in_kernel = [registers.rcx, core::mem::take(&mut self.fault_at)].contains(&registers.rip);
            thread.meter.samples[usize::from(was_in_kernel)].add_one();
            if now > SAMPLE_UNTIL.load() {
                SAMPLE_UNTIL.store(0);
            }
        }
    }
}
