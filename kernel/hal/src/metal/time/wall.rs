//! The machine's wall clock: it follows the host's, and is published to the kernel and to the vDSO.
//!
//! Readers take no lock. They use a sequence count, which is odd while the course changes, and they read the TSC inside
//! it. So no reader applies an old course to a time after that course's end.

use super::{now, paravirtual, rtc, vdso};
use crate::metal::lock::Lock;
use crate::metal::solo5::{self, SOLO5};
use crate::sync::{AtomicU64, fence};
use crate::wall_clock::{Course, WallClock};

const FOLLOW_NANOSECONDS: u64 = 100_000_000;

static CLOCK: Lock<WallClock> = Lock::new(WallClock::EPOCH);
/// The sequence count, and then the fields of `Course`.
static PUBLISHED: [AtomicU64; 5] = [const { AtomicU64::new(0) }; 5];
static FOLLOW_AT: AtomicU64 = AtomicU64::new(0);

/// Monotonic time, and what to add to it for the time since 1970.
pub(crate) fn now_and_offset() -> (u64, i64) {
    loop {
        let sequence = PUBLISHED[0].load();
        let field = |index: usize| PUBLISHED[index].load() as i64;
        let course = Course { start: field(1), offset_at_start: field(2), gain: field(3), slew: field(4) };
        let now = now();
        if !cfg!(parallel) || PUBLISHED[0].load() == sequence & !1 {
            return (now, course.offset(now as i64));
        }
        core::hint::spin_loop();
    }
}

/// `change` is given the clock with its course starting now. It must be brief, as readers spin meanwhile.
pub(crate) fn update_wall_clock<R>(change: impl FnOnce(&mut WallClock) -> R) -> R {
    CLOCK.with(|clock| update(clock, change))
}

fn update<R>(clock: &mut WallClock, change: impl FnOnce(&mut WallClock) -> R) -> R {
    let sequence = PUBLISHED[0].load();
    publish(0, sequence + 1);
    fence();
    clock.advance(now() as i64);
    let result = change(clock);
    let Course { start, offset_at_start, gain, slew } = clock.course;
    for (index, field) in [start, offset_at_start, gain, slew].iter().enumerate() {
        publish(1 + index, *field as u64);
    }
    publish(0, sequence + 2);
    result
}

fn publish(index: usize, word: u64) {
    PUBLISHED[index].store(word);
    vdso::publish(index, word);
}

/// Compares the wall clock with the host's, if that is due, and says whether it stepped, as a restore always
/// counts. Call it after each interrupt.
#[inline]
pub fn follow_host(now: u64) -> bool {
    #[cfg(feature = "network")]
    if crate::metal::restore::is_marked() {
        compare_with_host();
        return true;
    }
    now >= FOLLOW_AT.load() && compare_with_host()
}

#[cold]
pub(super) fn compare_with_host() -> bool {
    #[cfg(feature = "network")]
    crate::metal::restore::acknowledge();
    // The lock also keeps two CPUs from reading the host's clock at once.
    CLOCK.with(|clock| {
        // The host may stop this vCPU at any moment, so its reading is only known to lie between two of ours.
        let before = now();
        let reading = if SOLO5 {
            Some((solo5::wall_time(), 0))
        } else {
            paravirtual::read().map(|clock| (clock.realtime, 0)).or_else(rtc::read)
        };
        let after = now();
        let has_stepped = reading.is_some_and(|(time, resolution)| {
            update(clock, |clock| clock.follow(time - after as i64..=time + resolution - before as i64))
        });
        FOLLOW_AT.store(after + FOLLOW_NANOSECONDS);
        has_stepped
    })
}
