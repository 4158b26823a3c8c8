//! A split virtqueue (section 2.7). Free descriptors are chained by their own `next` fields, and reused newest first.

use super::{Device, Doorbell, F_EVENT_IDX, Rings, mmio::QUEUE_NOTIFY};
use crate::PAGE_BYTES;
use crate::metal::memory::{kernel_map::physical_run, mmio::Mmio};
use core::sync::atomic::{Ordering, fence};

pub const USED_ALIGNMENT: usize = 64;
const DESCRIPTOR_BYTES: usize = 16;
const F_NEXT: u16 = 1;
/// In a ring's flags: the other side need not be told of new entries.
const F_QUIET: u16 = 1;

#[derive(Clone, Copy)]
pub enum Direction {
    ToDevice = 0,
    FromDevice = 2,
}

#[cfg(feature = "volumes")]
pub struct Chain {
    next: u16,
    last_at: usize,
    length: u16,
}

pub struct Queue {
    memory: Mmio,
    doorbell: Doorbell,
    available_at: usize,
    used_at: usize,
    index: u16,
    size: u16,
    has_event_index: bool,
    first_free: u16,
    free: u16,
    /// How many chains have been offered, announced by `kick`, and taken back. All wrap.
    offered: u16,
    announced: u16,
    taken: u16,
}

impl Queue {
    /// Only the first `usable` descriptors are used.
    pub(super) fn start(device: &Device, index: u16, size: u16, usable: u16) -> Self {
        let entries = usize::from(size);
        let available_at = entries * DESCRIPTOR_BYTES;
        let alignment = if device.transport.has_fixed_layout() { PAGE_BYTES } else { USED_ALIGNMENT };
        let used_at = (available_at + 6 + 2 * entries).next_multiple_of(alignment);
        let (memory, physical) = Mmio::shared(used_at + 6 + 8 * entries);
        (0..size).for_each(|id| memory.write(usize::from(id) * DESCRIPTOR_BYTES + 14, id + 1));
        let rings =
            Rings { descriptors: physical, available: physical + available_at, used: physical + used_at };
        let doorbell = device.transport.start_selected_queue(size, &rings);
        let has_event_index = device.has(F_EVENT_IDX);
        memory.write(available_at, if has_event_index { 0 } else { F_QUIET });
        Self {
            memory,
            doorbell,
            available_at,
            used_at,
            index,
            size,
            has_event_index,
            first_free: 0,
            free: usable,
            offered: 0,
            announced: 0,
            taken: 0,
        }
    }

    /// Offers the buffers as one chain, split where their pages lie apart, and returns the chain's id. `None` if it does not fit.
    ///
    /// # Safety
    /// The buffers must stay in place until `pop` returns the id, unchanged and (if the device writes them) unread.
    #[inline]
    pub unsafe fn push<'a>(
        &mut self,
        buffers: impl Iterator<Item = &'a [u8]>,
        direction: Direction,
    ) -> Option<u16> {
        let (head, mut next, mut free, mut last_at) = (self.first_free, self.first_free, self.free, None);
        for mut buffer in buffers {
            while let Some(first) = buffer.first() {
                free = free.checked_sub(1)?;
                let (address, run) = physical_run(first);
                let bytes = buffer.len().min(run);
                let at = usize::from(next) * DESCRIPTOR_BYTES;
                self.memory.write(at, address as u64);
                self.memory.write(at + 8, bytes as u32);
                self.memory.write(at + 12, direction as u16 | F_NEXT);
                (next, last_at, buffer) = (self.memory.read(at + 14), Some(at), &buffer[bytes..]);
            }
        }
        self.memory.write(last_at? + 12, direction as u16);
        (self.first_free, self.free) = (next, free);
        self.offer(head);
        Some(head)
    }

    /// Offers one run of physical memory, and returns the chain's id.
    ///
    /// # Safety
    /// As for `push`.
    #[cfg(feature = "router")]
    #[inline]
    pub unsafe fn push_run(&mut self, address: usize, bytes: usize, direction: Direction) -> u16 {
        self.free = self.free.checked_sub(1).expect("the queue has room");
        let (head, at) = (self.first_free, usize::from(self.first_free) * DESCRIPTOR_BYTES);
        self.memory.write(at, address as u64);
        self.memory.write(at + 8, bytes as u32);
        self.memory.write(at + 12, direction as u16);
        self.first_free = self.memory.read(at + 14);
        self.offer(head);
        head
    }

    /// Starts a chain of runs of physical memory. It takes no descriptor until it is pushed.
    #[cfg(feature = "volumes")]
    pub fn new_chain(&self) -> Chain {
        Chain { next: self.first_free, last_at: 0, length: 0 }
    }

    /// The caller has made sure of room.
    #[cfg(feature = "volumes")]
    #[inline]
    pub fn add(&mut self, chain: &mut Chain, address: usize, bytes: usize, direction: Direction) {
        assert!(chain.length < self.free);
        let at = usize::from(chain.next) * DESCRIPTOR_BYTES;
        self.memory.write(at, address as u64);
        self.memory.write(at + 8, bytes as u32);
        self.memory.write(at + 12, direction as u16 | F_NEXT);
        *chain = Chain { next: self.memory.read(at + 14), last_at: at, length: chain.length + 1 };
    }

    /// Offers the latest chain, which is not empty, and returns its id.
    ///
    /// # Safety
    /// As for `push`.
    #[cfg(feature = "volumes")]
    pub unsafe fn push_chain(&mut self, chain: Chain) -> u16 {
        self.memory.write(chain.last_at + 12, self.memory.read::<u16>(chain.last_at + 12) & !F_NEXT);
        let head = core::mem::replace(&mut self.first_free, chain.next);
        self.free -= chain.length;
        self.offer(head);
        head
    }

    #[cfg(any(feature = "router", feature = "volumes"))]
    pub fn free_descriptors(&self) -> u16 {
        self.free
    }

    #[inline(always)]
    fn offer(&mut self, head: u16) {
        self.memory.write(self.available_at + 4 + 2 * self.slot(self.offered), head);
        self.offered = self.offered.wrapping_add(1);
        fence(Ordering::Release);
        self.memory.write(self.available_at + 2, self.offered);
    }

    /// The id of a chain that the device is done with, and how many bytes it wrote.
    #[inline]
    pub fn pop(&mut self) -> Option<(u16, usize)> {
        if !self.has_used() {
            return None;
        }
        fence(Ordering::Acquire);
        let entry_at = self.used_at + 4 + 8 * self.slot(self.taken);
        self.taken = self.taken.wrapping_add(1);
        let head = self.memory.read::<u32>(entry_at) as u16;
        let mut at = usize::from(head) * DESCRIPTOR_BYTES;
        self.free += 1;
        while self.memory.read::<u16>(at + 12) & F_NEXT != 0 {
            at = usize::from(self.memory.read::<u16>(at + 14)) * DESCRIPTOR_BYTES;
            self.free += 1;
        }
        self.memory.write(at + 14, core::mem::replace(&mut self.first_free, head));
        Some((head, self.memory.read::<u32>(entry_at + 4) as usize))
    }

    #[inline]
    pub fn has_used(&self) -> bool {
        self.memory.read::<u16>(self.used_at + 2) != self.taken
    }

    /// How many chains are offered and not yet taken back.
    pub fn outstanding(&self) -> u16 {
        self.offered.wrapping_sub(self.taken)
    }

    /// Tells the device of new chains, unless it has said that it is still looking.
    pub fn kick(&mut self) {
        let added = self.offered.wrapping_sub(core::mem::replace(&mut self.announced, self.offered));
        if added == 0 {
            return;
        }
        fence(Ordering::SeqCst);
        let wanted = if self.has_event_index {
            let event: u16 = self.memory.read(self.used_at + 4 + 8 * usize::from(self.size));
            self.offered.wrapping_sub(event).wrapping_sub(1) < added
        } else {
            self.memory.read::<u16>(self.used_at) & F_QUIET == 0
        };
        crate::counts::NOTIFICATIONS.add(wanted.into());
        match self.doorbell {
            Doorbell::Mmio(registers) if wanted => registers.write(QUEUE_NOTIFY, u32::from(self.index)),
            Doorbell::Pci(registers, at) if wanted => registers.write(at, self.index),
            #[cfg(feature = "network")]
            Doorbell::Port(port) if wanted => port.write_u16(self.index),
            _ => {}
        }
    }

    /// Asks for one interrupt, when the next chain is used. Check `has_used` afterwards.
    #[cfg(feature = "network")]
    pub fn request_interrupt(&mut self) {
        self.memory.write(self.available_at, 0_u16);
        self.memory.write(self.available_at + 4 + 2 * usize::from(self.size), self.taken);
        fence(Ordering::SeqCst);
    }

    fn slot(&self, count: u16) -> usize {
        usize::from(count & (self.size - 1))
    }
}
