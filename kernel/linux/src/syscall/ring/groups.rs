//! Provided buffers: groups of them, from which a request takes one only when it has data to put there.
//!
//! An attempt looks at the group's first buffer, and takes it only if it has used it. The ring's lock is held between.

use crate::file::buffers::{MAX_TRANSFER_BYTES, Span};
use crate::task::Task;
use crate::{Errno, Result, errno::ensure};
use alloc::{collections::VecDeque, vec::Vec};
use linux_raw_sys::io_uring::{IORING_CQE_BUFFER_SHIFT, IORING_CQE_F_BUFFER};
use zerocopy::{FromBytes, IntoBytes};

/// `struct io_uring_buf`.
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct Buffer {
    address: usize,
    len: u32,
    id: u16,
    /// In the first buffer of a ring, the ring's tail.
    tail: u16,
}

impl Buffer {
    /// As much of it as a request wants, where 0 is all.
    #[inline]
    pub fn span(&self, wanted: u32) -> Span {
        let len = if wanted == 0 { self.len } else { self.len.min(wanted) };
        [self.address, (len as usize).min(MAX_TRANSFER_BYTES)]
    }
}

enum Group {
    /// From `IORING_OP_PROVIDE_BUFFERS`.
    List(VecDeque<Buffer>),
    /// In the program's memory. `tail` is as it was last read.
    Ring { address: usize, mask: u16, head: u16, tail: u16 },
}

/// Sorted by id.
#[derive(Default)]
pub struct Groups(Vec<(u16, Group)>);

impl Groups {
    #[inline]
    fn find(&mut self, id: u16) -> Option<&mut Group> {
        let at = self.0.binary_search_by_key(&id, |group| group.0).ok()?;
        Some(&mut self.0[at].1)
    }

    /// Makes an empty list if there is no such group.
    fn find_or_add(&mut self, id: u16) -> Result<&mut Group> {
        let at = self.0.partition_point(|group| group.0 < id);
        if self.0.get(at).is_none_or(|group| group.0 != id) {
            self.0.try_reserve(1)?;
            self.0.insert(at, (id, Group::List(VecDeque::new())));
        }
        Ok(&mut self.0[at].1)
    }

    #[inline]
    pub fn first(&mut self, task: &mut Task, id: u16) -> Result<Buffer> {
        match self.find(id).ok_or(Errno::ENOBUFS)? {
            Group::List(buffers) => buffers.front().copied().ok_or(Errno::ENOBUFS),
            Group::Ring { address, mask, head, tail } => {
                if head == tail {
                    *tail = task.read(*address + core::mem::offset_of!(Buffer, tail))?;
                    ensure(head != tail, Errno::ENOBUFS)?;
                }
                task.read(*address + usize::from(*head & *mask) * size_of::<Buffer>())
            }
        }
    }

    /// Removes the buffer that [`Self::first`] gave. Returns the flags of a result that names it.
    #[inline]
    pub fn take(&mut self, id: u16, buffer: &Buffer) -> u32 {
        match self.find(id) {
            Some(Group::List(buffers)) => _ = buffers.pop_front(),
            Some(Group::Ring { head, .. }) => *head = head.wrapping_add(1),
            None => {}
        }
        IORING_CQE_F_BUFFER | u32::from(buffer.id) << IORING_CQE_BUFFER_SHIFT
    }

    /// Adds `count` buffers that lie one after another, with ids from `first_id` on.
    pub fn provide(&mut self, id: u16, [address, len]: Span, first_id: u16, count: usize) -> Result<()> {
        crate::budget::ensure_room()?;
        let Group::List(buffers) = self.find_or_add(id)? else { return Err(Errno::EINVAL) };
        buffers.try_reserve(count)?;
        for at in 0..count {
            let id = first_id.wrapping_add(at as u16);
            buffers.push_back(Buffer { address: address + at * len, len: len as u32, id, tail: 0 });
        }
        Ok(())
    }

    /// Returns how many there were, up to `most`.
    pub fn remove(&mut self, id: u16, most: usize) -> Result {
        let Group::List(buffers) = self.find(id).ok_or(Errno::ENOENT)? else { return Err(Errno::EINVAL) };
        Ok(buffers.drain(..most.min(buffers.len())).len())
    }

    /// `size` is a power of two.
    pub fn add_ring(&mut self, id: u16, address: usize, size: u16) -> Result<()> {
        let group = self.find_or_add(id)?;
        ensure(matches!(group, Group::List(buffers) if buffers.is_empty()), Errno::EEXIST)?;
        *group = Group::Ring { address, mask: size - 1, head: 0, tail: 0 };
        Ok(())
    }

    pub fn remove_ring(&mut self, id: u16) -> Result<()> {
        ensure(matches!(self.find(id).ok_or(Errno::ENOENT)?, Group::Ring { .. }), Errno::EINVAL)?;
        self.0.retain(|group| group.0 != id);
        Ok(())
    }
}
