//! The threads that wait on futexes, oldest first in each bucket.

use super::{State, ThreadId};
use crate::{Errno, Kernel, Result, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};

use linux_raw_sys::general::FUTEX_WAITERS;

const BUCKETS: usize = 64;

/// An address space and an address, or for a shared mapping a file and an offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u64, u64);

/// Whether a futex may lie in memory that is mapped more than once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Private,
    Shared,
}

struct Waiter {
    key: Key,
    thread: ThreadId,
    bits: u32,
}

#[derive(Default)]
pub struct Futexes(Vec<VecDeque<Waiter>>);

impl Futexes {
    fn bucket(&mut self, key: Key) -> &mut VecDeque<Waiter> {
        if self.0.is_empty() {
            self.0.resize_with(BUCKETS, VecDeque::new);
        }
        &mut self.0[(key.1.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % BUCKETS]
    }

    fn take(&mut self, key: Key, wanted: &dyn Fn(&Waiter) -> bool) -> Option<Waiter> {
        let bucket = self.bucket(key);
        bucket.remove(bucket.iter().position(|waiter| waiter.key == key && wanted(waiter))?)
    }

    pub fn remove(&mut self, key: Key, thread: ThreadId) {
        self.take(key, &|waiter| waiter.thread == thread);
    }
}

impl Kernel {
    pub fn futex_key(&mut self, address: usize, scope: Scope) -> Result<Key> {
        ensure(address.is_multiple_of(4), Errno::EINVAL)?;
        if scope == Scope::Shared {
            let region = self.memory().regions.find(address).ok_or(Errno::EFAULT)?;
            if let Some(file) = region.file.filter(|file| file.is_shared) {
                return Ok(Key(file.inode.0, 1 << 63 | (file.offset + (address - region.start) as u64)));
            }
        }
        Ok(Key(self.current_space as u64, address as u64))
    }

    pub fn enqueue_on_futex(&mut self, key: Key, thread: ThreadId, bits: u32) {
        self.futexes.bucket(key).push_back(Waiter { key, thread, bits });
        self.threads[thread].call.futex = Some(key);
    }

    /// Each woken thread's call returns 0 without running again.
    pub fn wake_futex(&mut self, key: Key, most: usize, bits: u32) -> usize {
        let mut woken = 0;
        while woken < most
            && let Some(waiter) = self.futexes.take(key, &|waiter| waiter.bits & bits != 0)
        {
            debug_assert!(self.threads[waiter.thread].state != State::Exited);
            self.wake(waiter.thread);
            let thread = &mut self.threads[waiter.thread];
            (thread.call.is_waiting, thread.call.deadline, thread.call.futex) = (false, None, None);
            thread.registers.rax = 0;
            woken += 1;
        }
        woken
    }

    /// Makes the thread that has waited longest the owner of a lock, and adds `flags` to its word.
    pub fn hand_over_futex(&mut self, key: Key, address: usize, flags: u32) -> Result<()> {
        let next =
            self.futexes.bucket(key).iter().find(|waiter| waiter.key == key).map(|waiter| waiter.thread);
        self.write(address, flags | next.map_or(0, |thread| self.threads[thread].tid | FUTEX_WAITERS))?;
        self.wake_futex(key, 1, u32::MAX);
        Ok(())
    }

    pub fn requeue_futex(&mut self, from: Key, to: Key, most: usize) -> usize {
        let waiters: Vec<Waiter> =
            core::iter::from_fn(|| self.futexes.take(from, &|_| true)).take(most).collect();
        for waiter in &waiters {
            self.enqueue_on_futex(to, waiter.thread, waiter.bits);
        }
        waiters.len()
    }
}
