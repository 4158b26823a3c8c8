//! `N` queues of socket indices with O(1) push, pop and removal. An index is in at most one of them, so they
//! take a fixed amount of memory per socket whatever happens.

use alloc::vec::Vec;

const NONE: u32 = u32::MAX;

/// Each list is circular, so its head's `previous` is its tail.
#[derive(Clone, Copy)]
struct Node {
    list: u32,
    previous: u32,
    next: u32,
}

pub struct Lists<const N: usize> {
    heads: [u32; N],
    nodes: Vec<Node>,
}

impl<const N: usize> Lists<N> {
    pub const fn new() -> Self {
        Self { heads: [NONE; N], nodes: Vec::new() }
    }

    /// Makes the indices below `count` usable. Those above must be in no list.
    pub fn resize(&mut self, count: u32) -> Option<()> {
        self.nodes.try_reserve((count as usize).saturating_sub(self.nodes.len())).ok()?;
        self.nodes.resize(count as usize, Node { list: NONE, previous: NONE, next: NONE });
        crate::memory::trim_vec(&mut self.nodes);
        Some(())
    }

    pub fn is_empty(&self, list: usize) -> bool {
        self.heads[list] == NONE
    }

    #[inline(always)]
    pub fn list_of(&self, index: u32) -> Option<usize> {
        let list = self.nodes[index as usize].list;
        (list != NONE).then_some(list as usize)
    }

    /// Does nothing if `index` is already in some list.
    #[inline(always)]
    pub fn push(&mut self, list: usize, index: u32) {
        if self.list_of(index).is_some() {
            return;
        }
        let (previous, next) = match self.heads[list] {
            NONE => {
                self.heads[list] = index;
                (index, index)
            }
            head => {
                let tail = core::mem::replace(&mut self.nodes[head as usize].previous, index);
                self.nodes[tail as usize].next = index;
                (tail, head)
            }
        };
        self.nodes[index as usize] = Node { list: list as u32, previous, next };
    }

    #[inline(always)]
    pub fn pop(&mut self, list: usize) -> Option<u32> {
        let head = self.heads[list];
        if head == NONE {
            return None;
        }
        let nodes = &mut self.nodes[..];
        let Node { previous, next, .. } = nodes[head as usize];
        nodes[head as usize].list = NONE;
        nodes[previous as usize].next = next;
        nodes[next as usize].previous = previous;
        self.heads[list] = if next == head { NONE } else { next };
        Some(head)
    }

    pub fn remove(&mut self, index: u32) {
        let Some(list) = self.list_of(index) else { return };
        let Node { previous, next, .. } = self.nodes[index as usize];
        self.nodes[index as usize].list = NONE;
        if next == index {
            self.heads[list] = NONE;
            return;
        }
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
        if self.heads[list] == index {
            self.heads[list] = next;
        }
    }

    pub fn move_all(&mut self, from: usize, to: usize) {
        while let Some(index) = self.pop(from) {
            self.push(to, index);
        }
    }
}
