//! A queue whose items lie in one slice. A connection's queues usually hold an item or two and then run empty, which
//! costs no more here than a stack would, and far less than a ring's wrapping does.

use alloc::vec::Vec;
use core::{
    mem,
    ops::{Deref, DerefMut},
};

#[derive(Default)]
pub struct Fifo<T> {
    /// Empty whenever the queue is.
    items: Vec<T>,
    /// The items before this are placeholders for those that have left.
    first: usize,
}

impl<T: Default> Fifo<T> {
    /// Makes room for so many calls of [`Self::push`], if there is memory.
    #[inline(always)]
    #[must_use]
    pub fn reserve(&mut self, more: usize) -> bool {
        self.items.capacity() - self.items.len() >= more || self.grow(more)
    }

    #[inline(never)]
    fn grow(&mut self, more: usize) -> bool {
        // Each item that moves here is paid for by one that has left.
        if self.first > self.len() {
            self.items.drain(..mem::take(&mut self.first));
        }
        self.items.try_reserve(more).is_ok()
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        self.items.push(item);
    }

    #[inline(always)]
    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.items.last_mut()
    }

    #[inline(always)]
    pub fn pop_last(&mut self) -> Option<T> {
        let last = self.items.pop()?;
        if self.first != 0 && self.first == self.items.len() {
            self.drop_placeholders();
        }
        Some(last)
    }

    #[inline(never)]
    fn drop_placeholders(&mut self) {
        self.items.clear();
        self.first = 0;
    }

    #[inline(never)]
    pub fn pop_first_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
        let first = mem::take(self.first_mut().filter(|first| is_due(first))?);
        self.first += 1;
        if self.first == self.items.len() {
            self.drop_placeholders();
        }
        Some(first)
    }

    /// Frees the storage that a burst has stretched, once it is mostly unused.
    #[inline(always)]
    pub fn trim(&mut self) {
        if self.items.capacity() > 8 && self.len() < self.items.capacity() / 4 {
            self.move_to_smaller();
        }
    }

    #[cold]
    fn move_to_smaller(&mut self) {
        self.items.drain(..mem::take(&mut self.first));
        crate::memory::trim_vec(&mut self.items);
    }
}

impl<T> Deref for Fifo<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.items[self.first..]
    }
}

impl<T> DerefMut for Fifo<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.first..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::collections::VecDeque;

    #[test]
    fn it_behaves_as_a_ring_and_keeps_storage_in_proportion() {
        let (mut random, mut fifo, mut ring) =
            (fastrand::Rng::with_seed(1), Fifo::default(), VecDeque::new());
        let mut longest = 0;
        for item in 1..100_000 {
            match random.u8(..8) {
                0..4 => {
                    assert!(fifo.reserve(1));
                    fifo.push(item);
                    ring.push_back(item);
                }
                4 => assert_eq!(fifo.pop_last(), ring.pop_back()),
                5 if item % 1000 == 0 => fifo.trim(),
                _ => assert_eq!(fifo.pop_first_if(|_| true), ring.pop_front()),
            }
            longest = longest.max(ring.len());
            assert_eq!(fifo.last_mut().copied(), ring.back().copied());
            assert!(ring.iter().eq(fifo.iter()) && fifo.items.capacity() <= 4 * longest + 4);
        }
    }
}
