//! Setting and slewing the wall clock. Monotonic time is never changed.

use crate::process::clock::{Clock, note_step};
use crate::task::Task;
use crate::time::{SECOND, TICK_NANOSECONDS, Unit};
use crate::{Errno, Result, errno::ensure};
use linux_raw_sys::general::{CAP_SYS_TIME, CLOCK_REALTIME};
use unikiln_hal::sync::{Rank, SpinLock};
use unikiln_hal::time;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const ADJ_OFFSET: u32 = 0x1;
const ADJ_FREQUENCY: u32 = 0x2;
const ADJ_MAXERROR: u32 = 0x4;
const ADJ_ESTERROR: u32 = 0x8;
const ADJ_STATUS: u32 = 0x10;
const ADJ_TIMECONST: u32 = 0x20;
const ADJ_SETOFFSET: u32 = 0x100;
const ADJ_MICRO: u32 = 0x1000;
const ADJ_NANO: u32 = 0x2000;
const ADJ_TICK: u32 = 0x4000;
/// The interface of `adjtime`. With it, the bit of `ADJ_NANO` means "only read".
const ADJ_ADJTIME: u32 = 0x8000;

const STA_PLL: u32 = 0x1;
const STA_UNSYNC: u32 = 0x40;
const STA_NANO: u32 = 0x2000;
const STA_READ_ONLY: u32 = 0xff00;
const TIME_OK: usize = 0;
const TIME_ERROR: usize = 5;

/// 500 ppm, in the unit of `frequency`, which is 2⁻¹⁶ ppm.
const MAX_FREQUENCY: i64 = 500 << 16;
const MAX_PHASE_NANOSECONDS: i64 = 500_000_000;
const MAX_ERROR_MICROSECONDS: i64 = 16_000_000;
const TICK_MICROSECONDS: i64 = TICK_NANOSECONDS as i64 / 1000;
/// As on Linux, the clock cannot be set within 30 years of the end of 64-bit nanoseconds.
const LATEST: u64 = i64::MAX as u64 - 30 * 365 * 86_400 * SECOND;

/// `struct timex`.
#[derive(Clone, Copy, Default, FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct Timex {
    modes: u32,
    _padding: u32,
    offset: i64,
    frequency: i64,
    max_error: i64,
    estimated_error: i64,
    status: u32,
    _more_padding: u32,
    time_constant: i64,
    precision: i64,
    tolerance: i64,
    time: [i64; 2],
    tick: i64,
    _pulse_per_second_and_tai: [u64; 14],
}

/// What `adjtimex` was last given.
struct Discipline {
    frequency: i64,
    tick: i64,
    max_error: i64,
    estimated_error: i64,
    status: u32,
    time_constant: i64,
}

static DISCIPLINE: SpinLock<Discipline> = SpinLock::new(
    Rank::Object,
    Discipline {
        frequency: 0,
        tick: TICK_MICROSECONDS,
        max_error: MAX_ERROR_MICROSECONDS,
        estimated_error: MAX_ERROR_MICROSECONDS,
        status: STA_UNSYNC,
        time_constant: 2,
    },
);

fn require_privilege(task: &Task) -> Result<()> {
    ensure(task.process.can(CAP_SYS_TIME), Errno::EPERM)
}

/// As on Linux, the wall clock cannot be put before monotonic time.
fn check_date(realtime: u64) -> Result<()> {
    ensure((time::now()..LATEST).contains(&realtime), Errno::EINVAL)
}

fn set(task: &Task, realtime: u64) -> Result<()> {
    ensure(realtime < LATEST, Errno::EINVAL)?;
    require_privilege(task)?;
    check_date(realtime)?;
    time::set_realtime(realtime);
    note_step();
    Ok(())
}

pub fn clock_settime(task: &mut Task, clock: u32, address: usize) -> Result<()> {
    ensure(clock == CLOCK_REALTIME, Errno::EINVAL)?;
    let realtime = Unit::Nanoseconds.decode(task.read(address)?)?;
    set(task, realtime)
}

/// The time zone is read, and then ignored.
pub fn settimeofday(task: &mut Task, address: usize, zone_at: usize) -> Result<()> {
    let realtime = task.read_optional(address)?.map(|pair| Unit::Microseconds.decode(pair)).transpose()?;
    task.read_optional::<u64>(zone_at)?;
    match realtime {
        Some(realtime) => set(task, realtime),
        None => require_privilege(task),
    }
}

impl Discipline {
    fn unit(&self) -> Unit {
        if self.status & STA_NANO == 0 { Unit::Microseconds } else { Unit::Nanoseconds }
    }

    fn apply(&mut self, request: &Timex) {
        let has = |mode: u32| request.modes & mode != 0;
        if has(ADJ_STATUS) {
            self.status = self.status & STA_READ_ONLY | request.status & !STA_READ_ONLY;
        }
        if has(ADJ_NANO) {
            self.status |= STA_NANO;
        }
        if has(ADJ_MICRO) {
            self.status &= !STA_NANO;
        }
        for (mode, field, value) in [
            (ADJ_FREQUENCY, &mut self.frequency, request.frequency.clamp(-MAX_FREQUENCY, MAX_FREQUENCY)),
            (ADJ_TICK, &mut self.tick, request.tick),
            (ADJ_MAXERROR, &mut self.max_error, request.max_error.clamp(0, MAX_ERROR_MICROSECONDS)),
            (
                ADJ_ESTERROR,
                &mut self.estimated_error,
                request.estimated_error.clamp(0, MAX_ERROR_MICROSECONDS),
            ),
            (ADJ_TIMECONST, &mut self.time_constant, request.time_constant.clamp(0, 10)),
        ] {
            if has(mode) {
                *field = value;
            }
        }
        if has(ADJ_FREQUENCY | ADJ_TICK) {
            let by_tick = (self.tick - TICK_MICROSECONDS) * (SECOND as i64 / TICK_MICROSECONDS);
            time::set_frequency(by_tick + ((self.frequency * 1000) >> 16));
        }
        if has(ADJ_OFFSET) && self.status & STA_PLL != 0 {
            let offset = request.offset.saturating_mul(self.unit() as i64);
            time::set_slew(offset.clamp(-MAX_PHASE_NANOSECONDS, MAX_PHASE_NANOSECONDS));
        }
    }
}

fn step(request: &Timex) -> Result<()> {
    let unit = if request.modes & ADJ_NANO == 0 { Unit::Microseconds } else { Unit::Nanoseconds };
    let [seconds, fraction] = request.time;
    let step = seconds.saturating_mul(SECOND as i64).saturating_add(unit.decode([0, fraction])? as i64);
    check_date(time::realtime().saturating_add_signed(step))?;
    time::step_realtime(step);
    note_step();
    Ok(())
}

pub fn clock_adjtime(task: &mut Task, clock: u32, address: usize) -> Result {
    let request: Timex = task.read(address)?;
    Clock::named(clock.cast_signed())?;
    ensure(clock == CLOCK_REALTIME, Errno::EOPNOTSUPP)?;
    let has = |mode: u32| request.modes & mode != 0;
    let is_adjtime = has(ADJ_ADJTIME);
    ensure(!is_adjtime || has(ADJ_OFFSET), Errno::EINVAL)?;
    let only_reads = if is_adjtime { has(ADJ_NANO) } else { request.modes == 0 };
    if !only_reads || has(ADJ_SETOFFSET) {
        require_privilege(task)?;
    }
    let ticks = TICK_MICROSECONDS * 9 / 10..=TICK_MICROSECONDS * 11 / 10;
    ensure(is_adjtime || !has(ADJ_TICK) || ticks.contains(&request.tick), Errno::EINVAL)?;
    if has(ADJ_SETOFFSET) {
        step(&request)?;
    }
    let mut state = DISCIPLINE.lock();
    let offset = match (is_adjtime, only_reads) {
        (true, true) => time::slew() / 1000,
        (true, false) => time::set_slew(request.offset.saturating_mul(1000)) / 1000,
        (false, _) => {
            state.apply(&request);
            if state.status & STA_PLL == 0 { 0 } else { time::slew() / state.unit() as i64 }
        }
    };
    let reply = Timex {
        modes: request.modes,
        offset,
        frequency: state.frequency,
        max_error: state.max_error,
        estimated_error: state.estimated_error,
        status: state.status,
        time_constant: state.time_constant,
        precision: 1,
        tolerance: MAX_FREQUENCY,
        time: state.unit().encode(time::realtime()).map(u64::cast_signed),
        tick: state.tick,
        ..Timex::default()
    };
    drop(state);
    task.write(address, reply)?;
    Ok(if reply.status & STA_UNSYNC == 0 { TIME_OK } else { TIME_ERROR })
}
