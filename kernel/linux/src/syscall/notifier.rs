//! Opening `eventfd`, `signalfd` and `timerfd` files.

use crate::file::{Object, watch::IN};
use crate::signal::{Set, UNBLOCKABLE};
use crate::time::Clock;
use crate::time::interval::{Effect, IntervalTimer, TimerId};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::{EFD_SEMAPHORE, O_CLOEXEC, O_NONBLOCK, O_RDWR};

fn open_flags(flags: u32) -> Result<u32> {
    ensure(flags & !(O_CLOEXEC | O_NONBLOCK) == 0, Errno::EINVAL).map(|()| O_RDWR | flags)
}

pub fn eventfd(k: &mut Kernel, value: u32, flags: u32) -> Result {
    let counter = Object::Counter { value: value.into(), is_semaphore: flags & EFD_SEMAPHORE != 0 };
    k.open_object(counter, open_flags(flags & !EFD_SEMAPHORE)?)
}

pub fn signalfd(k: &mut Kernel, descriptor: i32, set_at: usize, set_bytes: usize, flags: u32) -> Result {
    ensure(set_bytes == size_of::<Set>(), Errno::EINVAL)?;
    let (set, flags) = (k.read::<Set>(set_at)? & !UNBLOCKABLE, open_flags(flags)?);
    if descriptor == -1 {
        return k.open_object(Object::Signals(set), flags);
    }
    let file = k.file(descriptor)?;
    let Object::Signals(old) = &mut k.files[file].object else { return Err(Errno::EINVAL) };
    *old = set;
    k.notify(file, IN);
    Ok(descriptor as usize)
}

pub fn timerfd_create(k: &mut Kernel, clock: i32, flags: u32) -> Result {
    let (clock, flags) = (k.clock(clock)?, open_flags(flags)?);
    ensure(matches!(clock, Clock::Realtime | Clock::Monotonic), Errno::EINVAL)?;
    let timer = k.timers.insert(IntervalTimer::new(clock, Effect::Nothing));
    let file = k.create_file(Object::Timer(timer), flags, None);
    k.timers[timer].effect = Effect::Readable(file);
    k.install(file, flags, 0)
}

pub fn timer_of(k: &mut Kernel, descriptor: i32) -> Result<TimerId> {
    let file = k.file(descriptor)?;
    if let Object::Timer(timer) = k.files[file].object { Ok(timer) } else { Err(Errno::EINVAL) }
}
