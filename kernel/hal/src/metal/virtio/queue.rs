//! A split virtqueue (section 2.7). Free descriptors are chained by their own `next` fields, and reused newest first.

use super::{Device, Doorbell, F_EVENT_IDX, mmio::QUEUE_NOTIFY, queue_memory::QueueMemory};
use crate::metal::memory::kernel_map::physical_run;
use core::sync::atomic::{Ordering, fence};

const F_NEXT: u16 = 1;
/// In a ring's flags: the other side need not be told of new entries.
const F_QUIET: u16 = 1;

#[derive(Clone, Copy)]
pub enum Direction {
    ToDevice = 0,
    FromDevice = 2,
}

/// Descriptors that have been filled in, and are still free.
pub struct Chain {
    next: u16,
    last: u16,
    length: u16,
}

pub struct Queue {
    memory: QueueMemory,
    doorbell: Doorbell,
    index: u16,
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
        let (memory, rings) = QueueMemory::new(size, device.transport.has_fixed_layout());
        (0..size).for_each(|id| memory.set_next(id, id + 1));
        let doorbell = device.transport.start_selected_queue(size, &rings);
        let has_event_index = device.has(F_EVENT_IDX);
        memory.set_available_flags(if has_event_index { 0 } else { F_QUIET });
        Self {
            memory,
            doorbell,
            index,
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
        let mut chain = self.new_chain();
        for buffer in buffers {
            self.add_buffer(&mut chain, buffer, direction)?;
        }
        // SAFETY: passed on to the caller.
        (chain.length > 0).then(|| unsafe { self.push_chain(chain) })
    }

    /// Offers one run of physical memory, and returns the chain's id.
    ///
    /// # Safety
    /// As for `push`.
    #[cfg(feature = "router")]
    #[inline]
    pub unsafe fn push_run(&mut self, address: usize, bytes: usize, direction: Direction) -> u16 {
        let mut chain = self.new_chain();
        self.add(&mut chain, address, bytes, direction);
        // SAFETY: passed on to the caller.
        unsafe { self.push_chain(chain) }
    }

    /// Starts a chain. It takes no descriptor until it is pushed.
    #[inline(always)]
    pub fn new_chain(&self) -> Chain {
        Chain { next: self.first_free, last: 0, length: 0 }
    }

    /// The id that the next chain will have.
    #[cfg(feature = "network")]
    #[inline(always)]
    pub fn next_id(&self) -> u16 {
        self.first_free
    }

    /// Adds a run of physical memory. The caller has made sure of room.
    #[inline(always)]
    pub fn add(&mut self, chain: &mut Chain, address: usize, bytes: usize, direction: Direction) {
        assert!(chain.length < self.free);
        let next = self.memory.describe(chain.next, address, bytes, direction as u16 | F_NEXT);
        *chain = Chain { next, last: chain.next, length: chain.length + 1 };
    }

    /// Adds a buffer, split where its pages lie apart. `None` if it does not fit.
    #[inline(always)]
    pub fn add_buffer(&mut self, chain: &mut Chain, mut buffer: &[u8], direction: Direction) -> Option<()> {
        while let Some(first) = buffer.first() {
            let (address, run) = physical_run(first);
            let bytes = buffer.len().min(run);
            (chain.length < self.free).then(|| self.add(chain, address, bytes, direction))?;
            buffer = &buffer[bytes..];
        }
        Some(())
    }

    /// Offers the latest chain, which is not empty, and returns its id.
    ///
    /// # Safety
    /// As for `push`.
    #[inline(always)]
    pub unsafe fn push_chain(&mut self, chain: Chain) -> u16 {
        self.memory.set_flags(chain.last, self.memory.flags(chain.last) & !F_NEXT);
        let head = core::mem::replace(&mut self.first_free, chain.next);
        self.free -= chain.length;
        self.memory.set_available(self.offered, head);
        self.offered = self.offered.wrapping_add(1);
        fence(Ordering::Release);
        self.memory.set_available_count(self.offered);
        head
    }

    #[cfg(feature = "network")]
    pub fn free_descriptors(&self) -> u16 {
        self.free
    }

    /// The id of a chain that the device is done with, and how many bytes it wrote.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u16, usize)> {
        if !self.has_used() {
            return None;
        }
        fence(Ordering::Acquire);
        let (head, bytes) = self.memory.used(self.taken);
        let (mut last, mut length) = (head, 1);
        while self.memory.flags(last) & F_NEXT != 0 {
            (last, length) = (self.memory.next(last), length + 1);
        }
        self.memory.set_next(last, core::mem::replace(&mut self.first_free, head));
        (self.taken, self.free) = (self.taken.wrapping_add(1), self.free + length);
        Some((head, bytes))
    }

    #[inline(always)]
    pub fn has_used(&self) -> bool {
        self.memory.used_count() != self.taken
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
            self.offered.wrapping_sub(self.memory.available_event()).wrapping_sub(1) < added
        } else {
            self.memory.used_flags() & F_QUIET == 0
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
        self.memory.set_available_flags(0);
        self.memory.set_used_event(self.taken);
        fence(Ordering::SeqCst);
    }
}
