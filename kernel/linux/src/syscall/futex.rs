//! The `futex` call. With no priorities, a lock that inherits them is only one that the kernel hands over.

use crate::task::{
    futex::{Key, Scope},
    scheduler::NEVER,
    wait::has_passed,
};
use crate::time::{Clock, Unit};
use crate::{Errno, Kernel, Result, errno::ensure};
use linux_raw_sys::general::*;

const ROBUST_HEAD_BYTES: usize = 24;

/// `argument` is a timeout's address or a second count, by the operation.
pub fn futex(
    k: &mut Kernel,
    address: usize,
    operation: u32,
    value: u32,
    argument: usize,
    other: usize,
    third: u32,
) -> Result {
    let scope = if operation & FUTEX_PRIVATE_FLAG == 0 { Scope::Shared } else { Scope::Private };
    let clock = if operation & FUTEX_CLOCK_REALTIME == 0 { Clock::Monotonic } else { Clock::Realtime };
    let (key, count) = (k.futex_key(address, scope)?, (value as i32).max(1) as usize);
    match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
        FUTEX_WAIT_BITSET | FUTEX_WAKE_BITSET if third == 0 => Err(Errno::EINVAL),
        command @ (FUTEX_WAIT | FUTEX_WAIT_BITSET) => {
            let timeout = k.read_timeout(argument, Unit::Nanoseconds)?;
            let (deadline, bits) = match command {
                FUTEX_WAIT => (k.deadline_after(timeout), u32::MAX),
                _ => (timeout.map_or(NEVER, |at| k.monotonic_deadline(clock, at)), third),
            };
            // After a first run, only the timeout or a signal leads here: a wake-up ends the call itself.
            let is_due = has_passed(deadline);
            ensure(
                is_due && k.thread().call.is_waiting
                    || k.read::<u32>(address)? == value
                    || k.has_signal_to_handle(),
                Errno::EAGAIN,
            )?;
            ensure(!is_due, Errno::ETIMEDOUT)?;
            k.enqueue_on_futex(key, k.current, bits);
            Err(k.block(deadline, if timeout.is_some() { Errno::EINTR } else { Errno::RESTARTABLE }))
        }
        FUTEX_WAKE => Ok(k.wake_futex(key, count, u32::MAX)),
        FUTEX_WAKE_BITSET => Ok(k.wake_futex(key, count, third)),
        command @ (FUTEX_REQUEUE | FUTEX_CMP_REQUEUE) => {
            ensure(value as i32 >= 0 && argument as i32 >= 0, Errno::EINVAL)?;
            let to = k.futex_key(other, scope)?;
            ensure(command == FUTEX_REQUEUE || k.read::<u32>(address)? == third, Errno::EAGAIN)?;
            Ok(k.wake_futex(key, value as usize, u32::MAX)
                + k.requeue_futex(key, to, argument as u32 as usize))
        }
        FUTEX_WAKE_OP => {
            let second = k.futex_key(other, scope)?;
            let wakes_second = operate(k, other, third)?;
            let second_count = if wakes_second { (argument as i32).max(1) as usize } else { 0 };
            Ok(k.wake_futex(key, count, u32::MAX) + k.wake_futex(second, second_count, u32::MAX))
        }
        FUTEX_LOCK_PI | FUTEX_LOCK_PI2 => {
            let clock = if operation as u8 & 0x7f == FUTEX_LOCK_PI as u8 { Clock::Realtime } else { clock };
            let deadline = k
                .read_timeout(argument, Unit::Nanoseconds)?
                .map_or(NEVER, |at| k.monotonic_deadline(clock, at));
            lock(k, key, address, deadline)
        }
        FUTEX_TRYLOCK_PI => lock(k, key, address, 0)
            .map_err(|error| if error == Errno::ETIMEDOUT { Errno::EAGAIN } else { error }),
        FUTEX_UNLOCK_PI => unlock(k, key, address),
        FUTEX_WAIT_REQUEUE_PI | FUTEX_CMP_REQUEUE_PI => k.not_implemented("futex_requeue_pi"),
        _ => Err(Errno::ENOSYS),
    }
}

fn lock(k: &mut Kernel, key: Key, address: usize, deadline: u64) -> Result {
    k.memory().stop_users();
    let (word, own) = (k.read::<u32>(address)?, k.thread().tid);
    ensure(word & FUTEX_TID_MASK != own, Errno::EDEADLK)?;
    if word & FUTEX_TID_MASK == 0 {
        return k.write(address, word | own).map(|()| 0);
    }
    ensure(!has_passed(deadline), Errno::ETIMEDOUT)?;
    k.write(address, word | FUTEX_WAITERS)?;
    k.enqueue_on_futex(key, k.current, u32::MAX);
    Err(k.block_despite_signals(deadline))
}

fn unlock(k: &mut Kernel, key: Key, address: usize) -> Result {
    k.memory().stop_users();
    ensure(k.read::<u32>(address)? & FUTEX_TID_MASK == k.thread().tid, Errno::EPERM)?;
    k.hand_over_futex(key, address, 0).map(|()| 0)
}

/// Changes the word as `FUTEX_WAKE_OP` encodes, and compares its old value.
fn operate(k: &mut Kernel, address: usize, encoded: u32) -> Result<bool> {
    let (operand, comparand) = ((encoded << 8) as i32 >> 20, (encoded << 20) as i32 >> 20);
    let operand = if encoded >> 28 & FUTEX_OP_OPARG_SHIFT == 0 { operand } else { 1 << (operand & 31) };
    k.memory().stop_users();
    let old: i32 = k.read(address)?;
    let results = [operand, old.wrapping_add(operand), old | operand, old & !operand, old ^ operand];
    k.write(address, *results.get(encoded as usize >> 28 & 7).ok_or(Errno::ENOSYS)?)?;
    let tests = [
        old == comparand,
        old != comparand,
        old < comparand,
        old <= comparand,
        old > comparand,
        old >= comparand,
    ];
    tests.get(encoded as usize >> 24 & 15).copied().ok_or(Errno::ENOSYS)
}

pub fn set_robust_list(k: &mut Kernel, head: usize, bytes: usize) -> Result {
    ensure(bytes == ROBUST_HEAD_BYTES, Errno::EINVAL)?;
    k.thread().robust_list = head;
    Ok(0)
}

pub fn get_robust_list(k: &mut Kernel, tid: i32, head_at: usize, bytes_at: usize) -> Result {
    let head = k.threads[k.find_thread(tid)?].robust_list;
    k.write(head_at, head)?;
    k.write(bytes_at, ROBUST_HEAD_BYTES).map(|()| 0)
}
