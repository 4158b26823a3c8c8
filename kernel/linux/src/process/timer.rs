//! The repeating timers behind `setitimer`, `timer_create` and `timerfd_create`.
//!
//! A running timer has one alarm, which holds it. So whoever owns a timer must stop it before letting go.

use super::Target;
use super::clock::{Clock, steps};
use crate::sched::alarms::{Alarm, Ring};
use crate::sched::{IN, Slot, WaitQueue};
use crate::signal::Info;
use crate::{Errno, Result, budget, time::Unit};
use alloc::vec::Vec;
use linux_raw_sys::general::{SI_TIMER, TFD_TIMER_CANCEL_ON_SET, TIMER_ABSTIME};
use unikiln_hal::sync::{AtomicU32, Rank, Shared, SpinLock};
use unikiln_hal::time;

/// However short a timer's interval, the program gets this long to run between two of its interrupts.
const LEAST_GAP_NANOSECONDS: u64 = 200_000;
/// In a process's table, the three `ITIMER_*` come before the timers of `timer_create`.
pub const FIRST_POSIX: usize = 3;

/// The time to the next expiry, which is 0 for a stopped timer, and the interval.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub left: u64,
    pub interval: u64,
}

impl Setting {
    pub fn decode([interval, left]: [[i64; 2]; 2], unit: Unit) -> Result<Self> {
        Ok(Self { left: unit.decode(left)?, interval: unit.decode(interval)? })
    }

    pub fn encode(self, unit: Unit) -> [[u64; 2]; 2] {
        [unit.encode(self.interval), unit.encode(self.left)]
    }
}

#[derive(Default)]
struct State {
    /// The next expiry, as a reading of the clock.
    due: Option<u64>,
    interval: u64,
    /// A relative wait on the wall clock goes by the monotonic one, so that setting the time does not move it.
    is_monotonic: bool,
    alarm: Option<Alarm>,
    unread_expiries: u64,
    /// With `TFD_TIMER_CANCEL_ON_SET`: the wall clock's count of steps, as of the last read or setting.
    known_steps: Option<u32>,
}

impl State {
    fn is_cancelled(&self) -> bool {
        self.known_steps.is_some_and(|known| known != steps())
    }
}

pub struct Timer {
    clock: Clock,
    signal: Option<(Target, Info)>,
    state: SpinLock<State>,
    /// As of the last of its signals to be taken.
    pub overruns: AtomicU32,
    /// Those of its `timerfd`.
    pub watchers: WaitQueue,
    _slot: Slot,
}

impl Timer {
    pub fn new(clock: Clock, signal: Option<(Target, Info)>, slot: Slot) -> Shared<Self> {
        let state = SpinLock::new(Rank::Object, State::default());
        Shared::new(Self {
            clock,
            signal,
            state,
            overruns: AtomicU32::new(0),
            watchers: WaitQueue::new(),
            _slot: slot,
        })
    }

    pub fn setting(self: &Shared<Self>) -> Setting {
        self.catch_up(&mut self.state.lock())
    }

    /// `flags` has `TIMER_ABSTIME` where `setting.left` is a reading of the clock. Returns the old setting.
    pub fn set(self: &Shared<Self>, setting: Setting, flags: u32) -> Setting {
        let state = &mut *self.state.lock();
        let (old, is_relative) = (self.catch_up(state), flags & TIMER_ABSTIME == 0);
        state.is_monotonic = is_relative && !self.clock.is_cpu_time();
        let hears_steps =
            !is_relative && flags & TFD_TIMER_CANCEL_ON_SET != 0 && matches!(self.clock, Clock::Realtime);
        state.known_steps = hears_steps.then(steps);
        let base = if is_relative { self.clock_of(state).read() } else { 0 };
        state.due = (setting.left != 0).then(|| base.saturating_add(setting.left));
        (state.interval, state.unread_expiries) = (setting.interval, 0);
        self.catch_up(state);
        old
    }

    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.due = None;
        state.alarm.take().into_iter().for_each(|alarm| alarm.cancel(self));
    }

    pub fn has_expired(&self) -> bool {
        let state = self.state.lock();
        state.unread_expiries > 0 || state.is_cancelled()
    }

    /// Shows `take` the expiries since the last time, and forgets them if it succeeds.
    pub fn take_expiries(self: &Shared<Self>, take: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let state = &mut *self.state.lock();
        self.catch_up(state);
        if state.is_cancelled() {
            (state.known_steps, state.unread_expiries) = (Some(steps()), 0);
            return Err(Errno::ECANCELED);
        }
        take(state.unread_expiries).map(|()| state.unread_expiries = 0)
    }

    fn clock_of(&self, state: &State) -> &Clock {
        if state.is_monotonic { &Clock::Monotonic } else { &self.clock }
    }

    /// Acts on the expiries that have come, if any, and sets the alarm for the next. Returns the setting.
    fn catch_up(self: &Shared<Self>, state: &mut State) -> Setting {
        state.alarm.take().into_iter().for_each(|alarm| alarm.cancel(&**self));
        let clock = self.clock_of(state);
        let (now, mut earliest) = (clock.read(), 0);
        if let Some(due) = state.due.filter(|&due| due <= now) {
            let missed = (now - due).checked_div(state.interval);
            state.due = missed.map(|missed| due.saturating_add((missed + 1).saturating_mul(state.interval)));
            self.expire(state, missed.unwrap_or(0));
            earliest = time::now() + LEAST_GAP_NANOSECONDS;
        }
        state.alarm = state.due.map(|due| Alarm::set(clock.deadline_for(due).max(earliest), self.clone()));
        Setting { left: state.due.map_or(0, |due| due.saturating_sub(now).max(1)), interval: state.interval }
    }

    fn expire(&self, state: &mut State, missed: u64) {
        if state.unread_expiries == 0 {
            self.watchers.notify(IN);
        }
        state.unread_expiries = state.unread_expiries.saturating_add(missed + 1);
        if let Some((target, info)) = &self.signal {
            let overruns = if info.code == SI_TIMER { missed.min(i32::MAX as u64) as u32 } else { 0 };
            // A full queue loses the signal.
            let _ = target.send(Info { source: [info.source[0], overruns], ..*info });
        }
    }
}

impl Ring for Timer {
    fn ring(self: Shared<Self>) {
        let state = &mut *self.state.lock();
        self.catch_up(state);
        if state.is_cancelled() {
            self.watchers.notify(IN);
        }
    }
}

/// A process's timers, by number.
pub struct Timers(SpinLock<Vec<Option<Shared<Timer>>>>);

impl Default for Timers {
    fn default() -> Self {
        Self(SpinLock::new(Rank::Leaf, Vec::new()))
    }
}

impl Timers {
    pub fn get(&self, number: usize) -> Result<Shared<Timer>> {
        self.0.lock().get(number).cloned().flatten().ok_or(Errno::EINVAL)
    }

    /// Has `make` fill the first free place among `numbers`, and returns its number. `EAGAIN` if there is none.
    pub fn add(
        &self,
        numbers: core::ops::Range<usize>,
        make: &dyn Fn(usize, Slot) -> Shared<Timer>,
    ) -> Result {
        let (slot, mut timers) = (Slot::take()?, self.0.lock());
        let number =
            { numbers }.find(|&at| timers.get(at).is_none_or(Option::is_none)).ok_or(Errno::EAGAIN)?;
        while timers.len() <= number {
            budget::push(&mut timers, None)?;
        }
        timers[number] = Some(make(number, slot));
        Ok(number)
    }

    pub fn delete(&self, number: usize) -> Result<()> {
        let timer = self.0.lock().get_mut(number).and_then(Option::take);
        timer.map(|timer| timer.stop()).ok_or(Errno::EINVAL)
    }

    pub fn delete_from(&self, first: usize) {
        let end = self.0.lock().len();
        (first..end).for_each(|number| _ = self.delete(number));
    }

    /// `source` is that of a timer's signal, which has just been taken.
    pub(super) fn note_overruns(&self, [id, overruns]: [u32; 2]) {
        self.get(FIRST_POSIX + id as usize).into_iter().for_each(|timer| timer.overruns.store(overruns));
    }
}
