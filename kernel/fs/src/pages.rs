//! The page cache of one file: an ordered map from a page's index to its frame.
//!
//! It is a radix tree that is only as tall as its greatest index needs, so a file of one page allocates no node.
//! A node is freed with its last page. Nothing recurses deeper than the tree's 11 levels.

use alloc::boxed::Box;
use core::ops::Range;
use unikiln_hal::Frame;

const BITS: u32 = 5;
const FAN_OUT: usize = 1 << BITS;

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    Page(Frame),
    Node(Box<[Slot; FAN_OUT]>),
}

/// Is given a page and its index, and says whether the page stays.
pub type Keep<'a> = dyn FnMut(u64, &Frame) -> bool + 'a;

impl Slot {
    /// Replaces the slot by a node whose first child it is.
    #[inline(never)]
    fn push_down(&mut self) {
        let mut children = Box::new([const { Self::Empty }; FAN_OUT]);
        core::mem::swap(&mut children[0], self);
        *self = Self::Node(children);
    }

    fn first_from(&self, first: u64, shift: u32, from: u64) -> Option<u64> {
        match self {
            _ if first + (1 << shift) <= from => None,
            Self::Empty => None,
            Self::Page(_) => Some(first),
            Self::Node(children) => (0..).zip(children.iter()).find_map(|(position, child)| {
                child.first_from(first + (position << (shift - BITS)), shift - BITS, from)
            }),
        }
    }

    /// The slot covers `1 << shift` indices from `first`. Gives the number of pages removed.
    fn retain(&mut self, first: u64, shift: u32, indices: &Range<u64>, keep: &mut Keep<'_>) -> u64 {
        if first >= indices.end || first + (1 << shift) <= indices.start {
            return 0;
        }
        let (mut removed, mut is_empty) = (0, true);
        match self {
            Self::Empty => {}
            Self::Page(frame) if keep(first, frame) => is_empty = false,
            Self::Page(_) => removed = 1,
            Self::Node(children) => {
                for (position, child) in (0..).zip(children.iter_mut()) {
                    removed +=
                        child.retain(first + (position << (shift - BITS)), shift - BITS, indices, keep);
                    is_empty &= matches!(child, Self::Empty);
                }
            }
        }
        if is_empty {
            *self = Self::Empty;
        }
        removed
    }
}

#[derive(Default)]
pub struct Pages {
    root: Slot,
    /// The root covers the indices below `1 << shift`.
    shift: u32,
    count: u64,
}

impl Pages {
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn get(&self, index: u64) -> Option<&Frame> {
        let (mut slot, mut shift) = (&self.root, self.shift);
        if index >> shift != 0 {
            return None;
        }
        loop {
            match slot {
                Slot::Empty => return None,
                Slot::Page(frame) => return Some(frame),
                Slot::Node(children) => {
                    shift -= BITS;
                    slot = &children[(index >> shift) as usize % FAN_OUT];
                }
            }
        }
    }

    /// The least index, from `from` on, that has a page.
    pub fn first_from(&self, from: u64) -> Option<u64> {
        self.root.first_from(0, self.shift, from)
    }

    /// The index must be free, and that of a byte below 2⁶³. Nodes are small, and may come from the kernel's reserve.
    pub fn insert(&mut self, index: u64, frame: Frame) {
        while index >> self.shift != 0 {
            if self.count > 0 {
                self.root.push_down();
            }
            self.shift += BITS;
        }
        let (mut slot, mut shift) = (&mut self.root, self.shift);
        while shift > 0 {
            if let Slot::Empty = slot {
                slot.push_down();
            }
            let Slot::Node(children) = slot else { return };
            shift -= BITS;
            slot = &mut children[(index >> shift) as usize % FAN_OUT];
        }
        *slot = Slot::Page(frame);
        self.count += 1;
    }

    /// Shows `keep` the pages in `indices`, in order. Gives the number of pages removed.
    pub fn retain(&mut self, indices: Range<u64>, keep: &mut Keep<'_>) -> u64 {
        let removed = self.root.retain(0, self.shift, &indices, keep);
        self.count -= removed;
        removed
    }
}
