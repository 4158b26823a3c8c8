//! Parking: a call that waits for the disk keeps the stack that it is on, and its CPU goes on with a spare.
//!
//! Every stack has the kernel's run loop at its bottom. A spare is one that is suspended in [`resume_ready`], or a new
//! one, which enters that loop from the start. A stack never moves to another CPU, and is never freed.
//!
//! When no spare can be had, the call waits where it is. It still gives way to any parked call that is ready, since
//! that one may hold what it waits for.

mod registers;
mod stack;

use super::cpu_local::{CpuLocal, cpu_local};
use super::memory::{frame, scattered};
use super::{smp, time};
use crate::ParkHooks;
use crate::sync::{AtomicBool, AtomicUsize, Once, ParkQueue, PerCpu, order::parking as order};
use alloc::vec::Vec;
use stack::Suspended;

/// The CPUs together make at most one for this many pages of memory, which is a sixteenth of it.
const PAGES_FOR_A_SPARE: usize = 256;

/// Every disk interrupt wakes it. A driver waits here, with a condition that takes in what the device has finished.
pub static DISK: ParkQueue = ParkQueue::new();

static HOOKS: Once<ParkHooks> = Once::new();
static MAIN: Once<fn(usize) -> !> = Once::new();
static PARKED_CALLS: AtomicUsize = AtomicUsize::new(0);
/// Whether one of a CPU's parked calls may be ready.
static IS_WOKEN: PerCpu<AtomicBool> = crate::per_cpu!(AtomicBool::new(false));
static STACKS: CpuLocal<Stacks> =
    cpu_local!(Stacks { parked: Vec::new(), spares: Vec::new(), made: 0, is_in_condition: false });

struct Stacks {
    /// Oldest first. Each condition lies on the stack beside it.
    parked: Vec<(Suspended, *mut dyn FnMut() -> bool)>,
    spares: Vec<Suspended>,
    made: usize,
    is_in_condition: bool,
}

/// `action` must only change the fields.
#[inline(always)]
fn stacks<R>(action: impl FnOnce(&mut Stacks) -> R) -> R {
    // SAFETY: no action comes back here, or changes stack.
    action(unsafe { STACKS.get() })
}

/// Until this has been called, and the CPUs have been started, a call waits where it is.
pub fn set_hooks(hooks: ParkHooks) {
    HOOKS.set(hooks);
}

pub(super) fn set_main(main: fn(usize) -> !) {
    MAIN.set(main);
}

/// Whether this CPU should call [`resume_ready`].
#[inline(always)]
pub fn has_ready() -> bool {
    IS_WOKEN.get().load()
}

/// Goes on with a parked call whose wait is over, if there is one. This stack then is a spare, and the function returns
/// when another call parks. So the caller must hold no lock and no thread.
pub fn resume_ready() {
    order::check_none_held();
    if let Some(call) = take_ready() {
        switch(call, registers::save_for_spare(), &mut |own| stacks(|stacks| stacks.spares.push(own)));
    }
}

/// Whether any CPU has a call that waits.
pub(crate) fn is_any_parked() -> bool {
    PARKED_CALLS.load() != 0
}

/// Has each of `cpus`, one bit each, look at the conditions of its parked calls.
#[inline(never)]
pub(crate) fn wake(cpus: u32) {
    for cpu in (0..smp::cpu_count()).filter(|cpu| cpus >> cpu & 1 != 0) {
        let was_woken = IS_WOKEN.of(cpu).swap(true);
        if cpu == smp::current_cpu() {
            HOOKS.get().inspect(|hooks| (hooks.on_ready)());
        } else if !was_woken {
            smp::poke(cpu);
        }
    }
}

/// Returns once `is_done` has returned true. Whenever it returns false, it must have seen to a later [`wake`].
pub(crate) fn wait(is_done: &mut dyn FnMut() -> bool) {
    assert!(!stacks(|stacks| stacks.is_in_condition), "a wait's condition parked");
    if is_done() {
        return;
    }
    PARKED_CALLS.fetch_add(1);
    let mut next = take_spare();
    if next.is_none() {
        time::wait_until(|| {
            is_done() || {
                next = take_ready();
                next.is_some()
            }
        });
        // `take_ready` may have taken a wake-up that was meant for this call.
        IS_WOKEN.get().store(true);
    }
    if let Some(next) = next {
        // SAFETY: only the lifetime changes. `take_ready` forgets the pointer before this stack goes on.
        let is_done = unsafe {
            core::mem::transmute::<*mut (dyn FnMut() -> bool + '_), *mut (dyn FnMut() -> bool + 'static)>(
                is_done,
            )
        };
        switch(next, registers::save_for_call(), &mut |own| {
            stacks(|stacks| stacks.parked.push((own, is_done)))
        });
    }
    PARKED_CALLS.fetch_sub(1);
    if has_ready() {
        wake(1 << smp::current_cpu());
    }
}

fn take_spare() -> Option<Suspended> {
    stacks(|stacks| stacks.spares.pop()).or_else(|| {
        let limit = frame::memory_use().total_pages / PAGES_FOR_A_SPARE / smp::cpu_count();
        let may_make = HOOKS.get().is_some() && MAIN.get().is_some() && stacks(|stacks| stacks.made) < limit;
        let top = (may_make && frame::has_room()).then(scattered::allocate_stack)?.ok()?;
        stacks(|stacks| stacks.made += 1);
        // SAFETY: the stack is new, and is never freed.
        Some(unsafe { Suspended::new(top, start) })
    })
}

extern "C" fn start() -> ! {
    registers::reset();
    MAIN(smp::current_cpu())
}

/// The oldest parked call whose wait is over.
fn take_ready() -> Option<Suspended> {
    IS_WOKEN.get().swap(false);
    let was_in_condition = stacks(|stacks| core::mem::replace(&mut stacks.is_in_condition, true));
    assert!(!was_in_condition, "a wait's condition resumed a call");
    let found = (0..stacks(|stacks| stacks.parked.len())).find(|&index| {
        // SAFETY: the condition's stack is suspended, and the flag keeps this from running twice at once.
        unsafe { (*stacks(|stacks| stacks.parked[index].1))() }
    });
    stacks(|stacks| stacks.is_in_condition = false);
    let index = found?;
    if index + 1 < stacks(|stacks| stacks.parked.len()) {
        // The later ones have not been looked at.
        IS_WOKEN.get().store(true);
    }
    Some(stacks(|stacks| stacks.parked.remove(index).0))
}

/// Gives this stack to `keep`, and goes on with `next`. It returns with `registers` in the CPU.
fn switch(next: Suspended, registers: registers::Saved, keep: &mut dyn FnMut(Suspended)) {
    let mut pending = Some((next, registers));
    (HOOKS.around_switch)(&mut || {
        let ((next, registers), held) = (pending.take().expect("a hook switched twice"), order::take_held());
        // SAFETY: `keep` only stores the stack for this CPU, which is the only one that has `next`.
        unsafe { next.resume(keep) };
        order::restore_held(held);
        registers.restore();
    });
    assert!(pending.is_none(), "a hook did not switch");
}
