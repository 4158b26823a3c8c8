//! The repeating timers behind `setitimer`, `timer_create` and `timerfd_create`.

use super::{Clock, Unit, alarms::Alarm};
use crate::file::{FileId, watch::IN};
use crate::signal::{Info, Target};
use crate::{Kernel, Result};
use unikiln_hal::time;

pub type TimerId = usize;

/// However short a timer's interval, the program gets this long to run between two of its interrupts.
const LEAST_GAP_NANOSECONDS: u64 = 200_000;

#[derive(Clone, Copy)]
pub enum Effect {
    /// For the process, or the thread, with this id.
    SignalProcess(u32, Info),
    SignalThread(u32, Info),
    Readable(FileId),
    Nothing,
}

/// The time to the next expiry, which is 0 for a stopped timer, and the interval.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub left: u64,
    pub interval: u64,
}

impl Setting {
    pub fn encode(self, unit: Unit) -> [[u64; 2]; 2] {
        [unit.encode(self.interval), unit.encode(self.left)]
    }
}

pub struct IntervalTimer {
    pub clock: Clock,
    pub effect: Effect,
    /// Made by `timer_create`, and so named by the program.
    pub is_posix: bool,
    pub unread_expiries: u64,
    pub overruns: u32,
    /// The next expiry, on `clock`.
    due: Option<u64>,
    interval: u64,
    alarm_at: u64,
}

impl IntervalTimer {
    pub fn new(clock: Clock, effect: Effect) -> Self {
        Self {
            clock,
            effect,
            is_posix: false,
            unread_expiries: 0,
            overruns: 0,
            due: None,
            interval: 0,
            alarm_at: 0,
        }
    }
}

impl Kernel {
    pub fn read_timer_setting(&mut self, address: usize, unit: Unit) -> Result<Setting> {
        let [interval, left]: [[i64; 2]; 2] = self.read(address)?;
        Ok(Setting { left: unit.decode(left)?, interval: unit.decode(interval)? })
    }

    pub fn timer_setting(&mut self, id: TimerId) -> Setting {
        self.expire_timer(id);
        let now = self.read_clock(self.timers[id].clock);
        let timer = &self.timers[id];
        Setting { left: timer.due.map_or(0, |due| due.saturating_sub(now).max(1)), interval: timer.interval }
    }

    /// `flags` has bit 0 set where `setting.left` is a reading of the clock. Returns the old setting.
    pub fn set_timer(&mut self, id: TimerId, setting: Setting, flags: u32) -> Setting {
        let old = self.timer_setting(id);
        let base = if flags & 1 == 0 { self.read_clock(self.timers[id].clock) } else { 0 };
        let timer = &mut self.timers[id];
        timer.due = (setting.left != 0).then(|| base.saturating_add(setting.left));
        (timer.interval, timer.unread_expiries) = (setting.interval, 0);
        self.expire_timer(id);
        old
    }

    pub fn delete_timer(&mut self, id: TimerId) {
        self.alarms.remove(self.timers.remove(id).alarm_at, Alarm::Timer(id));
    }

    /// Acts on the expiries that have come, if any, and sets the alarm for the next.
    pub fn expire_timer(&mut self, id: TimerId) {
        let clock = self.timers[id].clock;
        let now = self.read_clock(clock);
        let timer = &mut self.timers[id];
        self.alarms.remove(timer.alarm_at, Alarm::Timer(id));
        let mut earliest = 0;
        if let Some(due) = timer.due.filter(|&due| due <= now) {
            let missed = (now - due).checked_div(timer.interval);
            timer.due = missed.map(|missed| due.saturating_add((missed + 1).saturating_mul(timer.interval)));
            self.take_effect(id, missed.unwrap_or(0));
            earliest = time::now() + LEAST_GAP_NANOSECONDS;
        }
        if let Some(due) = self.timers[id].due {
            let at = self.monotonic_deadline(clock, due).max(earliest);
            self.timers[id].alarm_at = at;
            self.alarms.add(at, Alarm::Timer(id));
            self.needs_attention = true;
        }
    }

    fn take_effect(&mut self, id: TimerId, missed: u64) {
        let timer = &mut self.timers[id];
        let (is_posix, was_read) = (timer.is_posix, timer.unread_expiries == 0);
        timer.unread_expiries = timer.unread_expiries.saturating_add(missed + 1);
        let (target, mut info) = match timer.effect {
            Effect::SignalProcess(pid, info) => (self.find_process(pid as i32).map(Target::Process), info),
            Effect::SignalThread(tid, info) => (self.find_thread(tid as i32).map(Target::Thread), info),
            Effect::Readable(file) if was_read => return self.notify(file, IN),
            Effect::Readable(_) | Effect::Nothing => return,
        };
        if is_posix {
            info.source = [id as u32, missed.min(i32::MAX as u64) as u32];
        }
        // A thread that has ended, or a full queue, loses the signal.
        let _ = target.and_then(|target| self.send_signal(target, info));
    }
}
