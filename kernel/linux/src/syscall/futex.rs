//! The `futex` call. With no priorities, a lock that inherits them is only one that the kernel hands over.

use super::arguments::Argument;
use crate::futex::{ALL_BITS, Futex, Key, Scope, requeue, update};
use crate::process::{clock::Clock, find_thread};
use crate::sched::{NEVER, has_passed};
use crate::task::{Task, wait::Wait};
use crate::time::Unit;
use crate::{Errno, Outcome, PROCESSES, Result, Stop, errno::ensure, ids::Pid, report};
use linux_raw_sys::general::*;
use unikiln_hal::{Access, load_user_u32};

const ROBUST_HEAD_BYTES: usize = 24;

/// `argument` is a timeout's address or a second count, by the operation.
pub fn futex(
    task: &mut Task,
    address: usize,
    operation: u32,
    value: u32,
    argument: usize,
    other: usize,
    third: u32,
) -> Outcome {
    let scope = if operation & FUTEX_PRIVATE_FLAG == 0 { Scope::Shared } else { Scope::Private };
    let (key, command) =
        (Key::new(&task.memory, address, scope)?, operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME));
    let at_least_one = |count: u32| count.cast_signed().max(1) as usize;
    match command {
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if third == 0 => Err(Errno::EINVAL.into()),
        FUTEX_WAIT | FUTEX_WAIT_BITSET => {
            let deadline = read_deadline(task, argument, operation)?;
            wait(task, (key, address), value, if command == FUTEX_WAIT { ALL_BITS } else { third }, deadline)
        }
        FUTEX_WAKE => Ok(Futex::lock(key).wake(at_least_one(value), ALL_BITS)),
        FUTEX_WAKE_BITSET => Ok(Futex::lock(key).wake(at_least_one(value), third)),
        FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => {
            let counts = [value.cast_signed(), i32::decode(argument)];
            ensure(counts[0] >= 0 && counts[1] >= 0, Errno::EINVAL)?;
            let (to, counts) = (Key::new(&task.memory, other, scope)?, counts.map(|count| count as usize));
            let is_unchanged = || Ok(command == FUTEX_REQUEUE || load_user_u32(address)? == third);
            Ok(task
                .retry_faults(Access::Read, |_| requeue(key, to, counts, is_unchanged))?
                .ok_or(Errno::EAGAIN)?)
        }
        FUTEX_WAKE_OP => {
            let second = Key::new(&task.memory, other, scope)?;
            let count = if operate(task, other, third)? { at_least_one(u32::decode(argument)) } else { 0 };
            let woken = Futex::lock(key).wake(at_least_one(value), ALL_BITS);
            Ok(woken + Futex::lock(second).wake(count, ALL_BITS))
        }
        FUTEX_LOCK_PI | FUTEX_LOCK_PI2 | FUTEX_TRYLOCK_PI => {
            let is_try = command == FUTEX_TRYLOCK_PI;
            let deadline = if is_try { 0 } else { read_deadline(task, argument, operation)? };
            lock(task, (key, address), deadline, if is_try { Errno::EAGAIN } else { Errno::ETIMEDOUT })
        }
        FUTEX_UNLOCK_PI => Ok(unlock(task, (key, address)).map(|()| 0)?),
        FUTEX_WAIT_REQUEUE_PI | FUTEX_CMP_REQUEUE_PI => {
            Err(report::not_implemented("futex_requeue_pi").into())
        }
        _ => Err(Errno::ENOSYS.into()),
    }
}

/// `FUTEX_WAIT` is given a duration, and the others a reading of a clock.
fn read_deadline(task: &mut Task, address: usize, operation: u32) -> Result<u64> {
    let Some(time) = task.read_timeout(address, Unit::Nanoseconds)? else { return Ok(NEVER) };
    Ok(match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
        FUTEX_WAIT => task.deadline_after(Some(time)),
        command if command == FUTEX_LOCK_PI || operation & FUTEX_CLOCK_REALTIME != 0 => {
            Clock::Realtime.deadline_for(time)
        }
        _ => time,
    })
}

fn wait(task: &mut Task, (key, address): (Key, usize), value: u32, bits: u32, deadline: u64) -> Outcome {
    let (is_due, is_interrupted) = (has_passed(deadline), task.thread.is_interrupted());
    // After a first run, a wake-up ends the call itself. So the word no longer counts against a timeout or a signal.
    if task.last_wait().is_none() || !is_due && !is_interrupted {
        task.retry_faults(Access::Read, |task| {
            let mut futex = Futex::lock(key);
            let result =
                ensure(load_user_u32(address)? == value, Errno::EAGAIN).and_then(|()| futex.reserve());
            if result.is_ok() && !is_due && !is_interrupted {
                task.enqueue_on(&mut futex, bits);
            }
            Ok(result)
        })??;
    }
    ensure(!is_due, Errno::ETIMEDOUT)?;
    Err(match (is_interrupted, deadline) {
        (true, NEVER) => Stop::RESTARTABLE,
        (true, _) => Stop::INTERRUPTED,
        (false, _) => task.block(Wait::Futex, deadline),
    })
}

/// `late` is the error for a lock that is still held at `deadline`.
fn lock(task: &mut Task, (key, address): (Key, usize), deadline: u64, late: Errno) -> Outcome {
    let (own, may_wait) = (task.thread.tid().0, !has_passed(deadline));
    let claim = |word: u32| match word & FUTEX_TID_MASK {
        0 => word | own,
        owner if owner != own && may_wait => word | FUTEX_WAITERS,
        _ => word,
    };
    let owner = task.retry_faults(Access::Write, |task| {
        let mut futex = Futex::lock(key);
        let owner = update(address, &claim)? & FUTEX_TID_MASK;
        let must_wait = owner != 0 && owner != own && may_wait;
        Ok(if must_wait { futex.reserve().map(|()| task.enqueue_on(&mut futex, ALL_BITS)) } else { Ok(()) }
            .map(|()| owner))
    })??;
    ensure(owner != own, Errno::EDEADLK)?;
    ensure(owner == 0 || may_wait, late)?;
    if owner == 0 { Ok(0) } else { Err(task.block(Wait::Futex, deadline)) }
}

/// Makes the thread that has waited longest the owner.
fn unlock(task: &mut Task, (key, address): (Key, usize)) -> Result<()> {
    let own = task.thread.tid().0;
    let was_owner = task.retry_faults(Access::Write, |_| {
        let mut futex = Futex::lock(key);
        let heir = futex.first_waiter().map_or(0, |tid| tid.0 | FUTEX_WAITERS);
        let old = update(address, &|word| if word & FUTEX_TID_MASK == own { heir } else { word })?;
        futex.wake(usize::from(old & FUTEX_TID_MASK == own), ALL_BITS);
        Ok(old & FUTEX_TID_MASK == own)
    })?;
    ensure(was_owner, Errno::EPERM)
}

/// Changes the word as `FUTEX_WAKE_OP` encodes, and compares its old value.
fn operate(task: &mut Task, address: usize, encoded: u32) -> Result<bool> {
    let (operand, comparand) = ((encoded << 8).cast_signed() >> 20, (encoded << 20).cast_signed() >> 20);
    let operand =
        if encoded >> 28 & FUTEX_OP_OPARG_SHIFT == 0 { operand.cast_unsigned() } else { 1 << (operand & 31) };
    let (operator, comparison) = (encoded >> 28 & 7, encoded >> 24 & 15);
    ensure(operator <= FUTEX_OP_XOR && comparison <= FUTEX_OP_CMP_GE, Errno::ENOSYS)?;
    let change = |old: u32| {
        [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand][operator as usize]
    };
    let order = task.retry_faults(Access::Write, |_| update(address, &change))?.cast_signed().cmp(&comparand);
    Ok([order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()]
        [comparison as usize])
}

pub fn set_robust_list(task: &Task, head: usize, bytes: usize) -> Result<()> {
    ensure(bytes == ROBUST_HEAD_BYTES, Errno::EINVAL).map(|()| task.thread.robust_list.store(head))
}

pub fn get_robust_list(task: &mut Task, tid: Pid, head_at: usize, bytes_at: usize) -> Result<()> {
    ensure(!PROCESSES || tid != Pid::INIT, Errno::EPERM)?;
    let thread = find_thread(tid)?;
    if PROCESSES {
        task.process.may_inspect(&thread.process)?;
    }
    task.write(head_at, thread.robust_list.load())?;
    task.write(bytes_at, ROBUST_HEAD_BYTES)
}
